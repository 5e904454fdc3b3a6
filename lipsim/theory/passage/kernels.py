"""First-passage densities: the series for flat bounds, and the integral equation for the rest."""

import math

import numpy as np

from lipsim._support.jit import inlined, kernel

_ROUNDER = 1.5 * 2.0**52  # Adding this leaves the nearest integer in a float's low bits.
_EXP_TERMS = tuple(1 / math.factorial(power) for power in range(11, -1, -1))

# The kernel from a bound to itself falls to zero like √(t − s). These factors on the trapezoid rule's last
# four points cancel its leading errors, which are ζ(−1/2), ζ(−3/2), … (Navot 1961).
_ZETA = np.array([-0.20788622497735457, -0.02548520188983304, 0.00851692877785033, 0.00444101133547943])
_END_FACTORS = 1 + np.linalg.solve(np.arange(1.0, 5) ** (np.arange(4)[:, None] + 0.5), -_ZETA)


@inlined
def quick_exp(x: float) -> float:
    """exp(x) to 1e-14, in a form that vectorises, which the C library's does not."""
    safe = min(max(x, -700.0), 700.0)
    rounded = safe * 1.4426950408889634 + _ROUNDER
    rest = safe - (rounded - _ROUNDER) * 0.6931471805599453
    total = 0.0
    for term in _EXP_TERMS:
        total = total * rest + term
    power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return total * power if x > -700.0 else 0.0  # type: ignore[return-value]


def _tail_terms() -> np.ndarray:
    """A polynomial in u = (4 − z)/(4 + z) for the Gaussian's tail beyond z, over exp(−z²/2). It holds to z = 36."""
    u = 0.1 + 0.9 * np.polynomial.chebyshev.chebpts1(60)
    ratios = [math.erfc(z / math.sqrt(2)) / 2 * math.exp(z * z / 2) for z in 4 * (1 - u) / (1 + u)]
    return np.polyfit(u, ratios, 16)


_TAIL_TERMS = _tail_terms()


@kernel
def free_paths(
    centres: np.ndarray,
    gain: np.ndarray,
    spread: np.ndarray,
    drifts: np.ndarray,
    above: bool,
    out: np.ndarray,
) -> None:
    """out[drift, source]: the density at 0 of a Gaussian about centre + drift·gain, or its mass above 0.

    That mass is right to 1e-12, and several times quicker than SciPy's, which does not vectorise.
    """
    for row in range(len(drifts)):
        for i in range(0 if above else len(centres)):
            sharpness = 1 / spread[i]
            z = (centres[i] + drifts[row] * gain[i]) * sharpness
            out[row, i] = quick_exp(-0.5 * z * z) * sharpness * (2 * math.pi) ** -0.5
        for i in range(len(centres) if above else 0):
            z = (centres[i] + drifts[row] * gain[i]) / spread[i]
            u = (4 - abs(z)) / (4 + abs(z))
            ratio = 0.0
            for power in range(len(_TAIL_TERMS)):
                ratio = ratio * u + _TAIL_TERMS[power]
            tail = quick_exp(-0.5 * z * z) * ratio
            out[row, i] = 1 - tail if z > 0 else tail


@kernel
def flat_series(
    times: np.ndarray,
    sides: np.ndarray,
    drifts: np.ndarray,
    bound: float,
    start: float,
    drift_sd: float,
    out: np.ndarray,
) -> None:
    """The density of reaching −bound (side 0) or +bound (side 1) at each time, without leak.

    Four images serve short times and four sines long ones, each to a relative 1e-10.
    """
    width = 2 * bound
    angle = math.pi * (bound + start) / width
    sin1 = math.sin(angle)
    sin2 = math.sin(2 * angle)
    sin3 = math.sin(3 * angle)
    sin4 = math.sin(4 * angle)
    for i in range(len(times)):
        t = max(times[i], 1e-12)
        sign = 2.0 * sides[i] - 1.0
        gap = bound - sign * start
        toward = sign * drifts[i]
        rate = 1 / t
        shrink = 1 / (1 + drift_sd**2 * t)
        tilt = 0.5 * shrink * ((drift_sd * gap) ** 2 + 2 * toward * gap - toward**2 * t)
        short = t < 0.25 * width**2
        slowest = -0.5 * t * (math.pi / width) ** 2

        near = quick_exp(-2 * width * (width - gap) * rate if short else slowest)
        far = quick_exp(-2 * width * (width + gap) * rate)
        images = gap + (gap - 2 * width) * near + (gap + 2 * width) * far + (gap - 4 * width) * near**3 * far
        sines = sin1 - 2 * sign * sin2 * near**3 + 3 * sin3 * near**8 - 4 * sign * sin4 * near**15
        series = images * rate if short else sines * math.pi / width**2
        scale = math.sqrt(shrink * (rate / (2 * math.pi) if short else 1.0))
        density = series * scale * quick_exp(tilt + (-0.5 * gap**2 * rate if short else slowest))
        out[i] = density if times[i] > 0 else 0.0


@kernel
def _transitions(times: np.ndarray, since: float, leak: float, table: np.ndarray) -> None:
    """Free motion from `since`: what is kept of x, the gain on drift, 1/variance and the peak density."""
    kept = table[0]
    gain = table[1]
    precision = table[2]
    peak = table[3]
    for i in range(len(times)):
        elapsed = times[i] - since
        z = leak * elapsed
        kept[i] = quick_exp(-z)
        gain[i] = elapsed * (1 - z / 2 + z * z / 6 - z**3 / 24 if abs(z) < 1e-3 else (1 - kept[i]) / z)
        precision[i] = 2 / (gain[i] * (1 + kept[i]))
        peak[i] = math.sqrt(precision[i] / (2 * math.pi))


@inlined
def _flux(
    table: np.ndarray, i: int, wall: float, slope: float, source: float, drift: float, leak: float
) -> float:
    """The upward flux through a wall of free paths that left `source`, after transition i."""
    gap = wall - source * table[0, i] - drift * table[1, i]
    speed = gap * table[2, i] + drift - leak * wall - slope
    return speed * table[3, i] * quick_exp(-0.5 * gap * gap * table[2, i])


@kernel
def _add_flux(
    out: np.ndarray,
    wall: np.ndarray,
    slope: np.ndarray,
    table: np.ndarray,
    source: float,
    drift: float,
    leak: float,
    amount: float,
) -> None:
    for i in range(len(out)):
        out[i] += amount * _flux(table, i, wall[i], slope[i], source, drift, leak)


@kernel
def integral_equation(
    times: np.ndarray,
    steps: np.ndarray,
    walls: np.ndarray,
    slopes: np.ndarray,
    leak: float,
    drifts: np.ndarray,
    starts: np.ndarray,
    shares: np.ndarray,
    table: np.ndarray,
    mass: np.ndarray,
    out: np.ndarray,
) -> None:
    """Solve the second-kind Volterra equation of Buonocore, Giorno, Nobile & Ricciardi (1990).

    The density of crossing is the flux of all free paths, less that of the paths that crossed before.
    walls, slopes: [side, time], lower first; they need not mirror each other.
    Problem p has drifts[p], and starts[p] in the proportions `shares`. `out` is [p, side, time]; it and
    `mass` [p] come in as zeros. `table` [4, time] is scratch.
    """
    _transitions(times, 0.0, leak, table)
    for p in range(len(drifts)):
        for side in range(2):
            for s in range(len(shares)):
                amount = (2 * side - 1) * shares[s]
                start = starts[p, s]
                _add_flux(out[p, side], walls[side], slopes[side], table, start, drifts[p], leak, amount)
    for now in range(len(times) - 1):
        after = now + 1
        _transitions(times[after:], times[now], leak, table)
        for p in range(len(drifts)):
            crossed = (out[p, 0, now] + out[p, 1, now]) * steps[now]
            # Once nothing is left only rounding remains, which a drift against the leak would amplify.
            if mass[p] + crossed / 2 > 1 - 1e-10 or (mass[p] > 0.9999 and crossed <= 0):
                mass[p] = 2.0
                out[p, 0, after] = 0.0
                out[p, 1, after] = 0.0
                continue
            mass[p] += crossed
            for side in range(2):
                later = out[p, side, after:]
                wall = walls[side, after:]
                slope = slopes[side, after:]
                for source in range(2):
                    amount = (1 - 2 * side) * out[p, source, now] * steps[now]
                    origin = walls[source, now]
                    _add_flux(later, wall, slope, table, origin, drifts[p], leak, amount)
                    for lag in range(min(4, len(later)) if source == side else 0):
                        flux = _flux(table, lag, wall[lag], slope[lag], origin, drifts[p], leak)
                        later[lag] += (_END_FACTORS[lag] - 1) * amount * flux
