"""Carry each trial's density of x through its evidence.

As in the filter, x lives on a grid that scales with the bound, and a step is a Gaussian times the chance that the
bridge between its two points misses the bounds. A trial's own drift tilts that step, and a click is a jump after it.
"""

import math

import numpy as np
from scipy.special import ndtr

from ..filter.steps import crosses, misses
from ..passage.time_grid import OutOfReach, Shift
from .drive import DrivenSolution, Slots
from .kernels import LANES, REACH, WIDENED_REACH, Moves, advance, bell, sharpen

_SIZES = 2 * np.rint(8 * 2 ** (np.arange(22) / 3)).astype(int)  # The numbers of states that a grid can have.
_BLENDED = 0.35  # The share of the way from one size to the next over which the grid changes.
_MOST_STATES = 500  # At a resolution of 1.
_JUMP_SHARE = (
    0.02  # Jumps that dwarf the noise set the grid's scale, as if this much of their square were noise.
)
_LEAST_HEIGHT = 1e-3  # A bound that has closed keeps this much, so that its states stay in order.
_CHUNK = 48  # Steps whose matrices are held at once.


class Course:
    """What some trials meet in each step, with an `extra` drift. They come longest first.

    A trial has `counts` slots. The first takes no time, and the last is the `rest` before it `ends`.
    """

    def __init__(
        self,
        solution: DrivenSolution,
        trials: np.ndarray,
        counts: np.ndarray,
        ends: np.ndarray,
        step: float,
        extra: float,
    ) -> None:
        self.decision = solution.decision
        self.drive = solution.drive
        self.resolution = solution.resolution
        self.step = step
        self.counts = counts
        self.rest = ends - (counts - 2) * step
        drifts = solution.drifts[trials] + extra
        # Noise that comes with clicks may leave a step too narrow to tilt, so their steady drift is in the matrix.
        self.common = float(drifts.mean()) if self.drive.discrete else 0.0
        self.slots = self._slots(solution.shift, trials, ends, drifts)
        self._ceiling = np.inf
        self._ceiling = self._farthest()

    def gain(self, duration: np.ndarray | float, power: int = 1) -> np.ndarray:
        """What the leak leaves of a unit drift over this time, or with a `power` of 2, of a unit variance."""
        rate = power * self.decision.leak
        return -np.expm1(-rate * duration) / rate if rate else np.asarray(duration)

    def _slots(self, shift: Shift, trials: np.ndarray, ends: np.ndarray, drifts: np.ndarray) -> Slots:
        leak = self.decision.leak
        slots = self.drive.slots(trials, self.counts, ends, self.step, 0.5, leak)
        steady = np.repeat((drifts - self.common) * self.gain(self.step), self.counts)
        steady[slots.first[:-1]] = 0
        steady[slots.first[1:] - 1] = drifts * self.gain(self.rest)
        if shift:  # A prior's growing bias, which does not leak.
            times = self.step * (np.arange(len(steady)) - slots.first[:-1].repeat(self.counts))
            times[slots.first[1:] - 1] = ends
            grown = shift(times)
            steady[1:] += (grown[1:] - np.exp(-leak * np.diff(times).clip(0)) * grown[:-1]) * (times[1:] > 0)
        slots.push[:] += steady
        return slots

    def _farthest(self) -> float:
        """The height beyond which no path goes, to which a higher bound is lowered."""
        decision = self.decision
        slots = self.slots
        spans = self.step * self.counts
        sds = np.sqrt(self.drive.diffusion * spans + np.add.reduceat(slots.variance, slots.first[:-1]))
        if self._highest() < REACH * sds.max():
            return np.inf
        means = np.add.reduceat(np.abs(slots.push + slots.jump), slots.first[:-1]) + abs(self.common) * spans
        farthest = (means + REACH * sds).max() + abs(decision.start) + decision.start_range
        return farthest * math.exp(min(max(-decision.leak, 0) * spans[0], 50))

    def heights(self, steps: np.ndarray) -> np.ndarray:
        return np.clip(self.decision.heights(self.step * np.maximum(steps, 0)), _LEAST_HEIGHT, self._ceiling)

    def _highest(self) -> float:
        return self.heights(np.arange(self.counts[0])).max()

    def sizes(self) -> list[tuple[int, float]]:
        """The number of states that puts them within a step's SD of each other, with a share of 1.

        Near a change of size there are two, whose shares change smoothly, so that the likelihood has no step there.
        """
        drive = self.drive
        variance = drive.diffusion
        if drive.discrete:
            early = (drive.variance + _JUMP_SHARE * drive.size**2) @ (drive.time < drive.typical)
            variance += early / (len(drive.reach) * drive.typical)
        wanted = (
            2 * self._highest() / math.sqrt(variance * min(float(self.gain(self.step, 2)), self.step) + 1e-18)
        )
        most = min(_MOST_STATES * math.sqrt(self.resolution), _SIZES[-2])
        if wanted > most and not drive.discrete:
            raise OutOfReach(
                f"A bound of {self._highest():.3g} is too high to be solved under evidence this strong; lower the "
                "bound or k, or check the unit of the events' values"
            )
        wanted = min(wanted, most)
        rung = int(np.searchsorted(_SIZES, wanted))
        size, larger = _SIZES[rung : rung + 2].tolist()
        into = 1 - (size - wanted) / (_BLENDED * (larger - size) * size / larger)
        share = into**2 * (3 - 2 * into)
        return [(size, 1.0)] if into <= 0 else [(size, 1 - share), (larger, share)]


class Propagation:
    """A course, followed through all but its last slots on a grid of so many states."""

    def __init__(self, course: Course, states: int) -> None:
        self.course = course
        self.states = states
        self.places = (2 * np.arange(states) + 1) / states - 1
        self._jumps = course.drive.discrete or not course.drive.duration.all()
        self.crossed = np.zeros((course.slots.first[-1], 2))
        state = np.full((-(-len(course.counts) // LANES), states, LANES), 1 / states)
        blocks = np.arange(len(state))
        steps = course.counts[0] - 1
        for begin in range(0, steps, _CHUNK):
            moves = self._moves(np.arange(begin, min(begin + _CHUNK, steps)))
            blocks = blocks[advance(moves, course.slots, begin, blocks, state, self.crossed)]
            if not len(blocks):
                break
        self._state = state

    def _points(self, steps: np.ndarray) -> np.ndarray:
        """[step, state] after these steps. Trials keep their exact starts until a step or a jump moves them."""
        course = self.course
        starts = course.decision.start + course.decision.start_range / 2 * self.places
        waiting = steps < (0 if self._jumps else 1)
        return np.where(waiting[:, None], starts, course.heights(steps)[:, None] * self.places)

    def _moves(self, steps: np.ndarray) -> Moves:
        course = self.course
        decision = course.decision
        heights = course.heights(steps)
        duration = course.step * (steps > 0)
        origins = self._points(steps - 1)
        ends = self._points(steps)
        means = origins * np.exp(-decision.leak * duration)[:, None]
        means += course.common * course.gain(duration)[:, None]
        variances = course.drive.diffusion * course.gain(duration, 2)
        widened = 2 * heights / self.states * (course.drive.discrete | (steps == 0))
        widths = np.maximum(REACH * np.sqrt(variances), WIDENED_REACH * widened)
        # A stronger tilt would overflow.
        strongest = np.minimum(500 * variances / heights.max(), 20 * np.sqrt(variances)) * (
            not course.drive.discrete
        )
        # Under a flat bound, every step after the first two is the same.
        own = slice(None if decision.moving_bound else 3)
        earlier = course.heights(steps - 1)
        gap = 2 * heights / self.states
        narrow = course.drive.discrete | (duration == 0)
        wide = np.maximum(variances, narrow * gap**2)
        # On a fine grid most moves are too long to be taken.
        moves = ends[own, :, None] - means[own, None]
        taken = np.abs(moves) < 1.01 * (widths + strongest)[own, None, None]
        taken[steps[own] < 2] = True  # Paths may not be on the grid yet.
        step, to, source = np.nonzero(taken)
        z = moves[taken] / np.sqrt(wide)[step]
        chances = np.exp(-z * z / 2) * (gap / np.sqrt(2 * np.pi * wide))[step]
        if narrow.any():
            chances *= bell.py_func(z, (1 - variances / wide)[step])
        bridge = np.maximum(course.drive.diffusion * duration, 1e-30)
        chances *= misses(origins[step, source], ends[step, to], earlier[step], heights[step], bridge[step])
        matrices = np.zeros(moves.shape)
        matrices[taken] = chances
        sides = crosses(origins[own], means[own], earlier[own, None], heights[own, None], wide[own, None])
        crossings = np.stack(sides, axis=1)
        if steps[0] == 0 and not self._jumps:
            matrices[0] = np.eye(self.states)
            crossings[0] = 0
        # A path that crosses does so mid-step, and the leak would have carried it on from there.
        exits = course.heights(steps - 0.5) * np.exp(-decision.leak * duration / 2) - heights
        origin_grid, end_grid = (
            np.column_stack([x[:, 0], (x[:, -1] - x[:, 0]) / (self.states - 1)]) for x in (means, ends)
        )
        return Moves(matrices, crossings, origin_grid, end_grid, variances, strongest, widths, exits)

    def sharpened(self) -> np.ndarray:
        """[slot, side]: the weights of quadratic B-splines whose sum is the density of crossings."""
        course = self.course
        gaps = 2 * course.heights(np.arange(course.counts[0])) / self.states
        # The grid's sum overstates the mass inside, as if it left gap²/12 seconds late.
        late = gaps**2 / (12 * course.step) * (not course.drive.discrete)
        late[0] = 0
        sharpen(course.slots.first, late, self.crossed)
        return self.crossed

    def above_zero(self) -> np.ndarray:
        """The chance of the upper bound or of ending above 0. The last slot is too short for a bound to matter."""
        course = self.course
        slots = course.slots
        mass = self._state.transpose(0, 2, 1).reshape(-1, self.states)[: len(course.counts)]
        last = slots.first[1:] - 1
        x = self._points(course.counts - 2)
        mean = (
            x * np.exp(-course.decision.leak * course.rest)[:, None] + (slots.push + slots.jump)[last, None]
        )
        variance = (course.drive.diffusion * course.gain(course.rest, 2) + slots.variance[last])[:, None]
        wide = np.maximum(variance, course.drive.discrete * (x[:, 1:2] - x[:, :1]) ** 2)
        z = mean / np.sqrt(wide)
        above = ndtr(z)
        if course.drive.discrete:  # The integral of the widened Gaussian times its `bell`.
            excess = 1 - variance / wide
            above += z * np.exp(-z * z / 2) / math.sqrt(8 * math.pi) * excess * (1 - excess * (z * z - 3) / 4)
        return np.add.reduceat(self.crossed[:, 1], slots.first[:-1]) + np.einsum("ij,ij->i", mass, above)
