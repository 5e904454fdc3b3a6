"""A twin's MT units, which follow the stimulus and take no part in its decisions."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from lipsim._support.seeds import new_seed
from lipsim.analysis.core.counting import count
from lipsim.analysis.core.grouping import group_rows, ratio
from lipsim.analysis.core.needs import require
from lipsim.analysis.variance.variability import fano
from lipsim.recording import Recording, Spikes
from lipsim.simulation.noise import make_key

from .behaviour import STEP
from .neurons import Trains, fire_block

_LATENCY = 0.1  # About MT's, in seconds.


def sensory_spikes(rec: Recording, trials: pd.DataFrame, random: Generator) -> Spikes:
    """Independent spikes on the twin's `trials`, with each real unit's Fano factor as its φ.

    From 0.1 s after the stimulus until as long after the response, a unit has its mean rate at that
    coherence. Otherwise it has its mean rate at all other times.
    """
    require(rec.trials, "stim_on", "response")
    zeros = np.zeros(len(trials), np.int64)
    unit = rec.spikes.unit
    pool = np.zeros(len(rec.units), np.int64)
    real = Trains.of(rec, pool, zeros)
    new = Trains.of(Recording.assemble(trials, rec.units, rec.spikes), pool, zeros)
    lag = round(_LATENCY * 1e6)
    on, off = (np.clip(event + lag, real.start, real.stop) for event in (real.onset, real.saccade))
    driven = np.zeros(len(unit))
    for rows, times in rec.spikes.blocks():
        owner = np.repeat(np.arange(rows.start, rows.stop), rec.spikes.count[rows])
        driven += np.bincount(owner, (on[owner] <= times) & (times < off[owner]), len(unit))
    design = pd.DataFrame({"unit": unit, "coherence": trials["coherence"].to_numpy()[real.trial]})
    cell = group_rows(design, list(design)).index
    during = 1e6 * ratio(np.bincount(cell, driven), np.bincount(cell, off - on), 0)[cell]
    idle = real.stop - real.start - (off - on)
    otherwise = 1e6 * ratio(np.bincount(unit, rec.spikes.count - driven), np.bincount(unit, idle), 0)[unit]
    counts = count(rec, "stim_on", (_LATENCY, _LATENCY + 0.2), None, until=("response", 0))
    table = fano(counts, by="unit", detrend=False).to_frame()
    phi = table.set_index("unit")["fano"].reindex(range(len(rec.units))).fillna(1).clip(0.05, 5).to_numpy()
    key = make_key(new_seed(random))
    blocks = []
    for rows, block, steps in new.blocks():
        owner = np.repeat(np.arange(len(steps)), steps)
        within = np.arange(len(owner)) - (steps.cumsum() - steps)[owner] + 0.5
        shown = block.start[owner] + 1e6 * (STEP * within - _LATENCY)
        moving = (block.onset[owner] <= shown) & (shown < block.saccade[owner])
        values = np.where(moving, during[rows][owner], otherwise[rows][owner]).astype(np.float32)
        blocks.append(fire_block(key, block, steps, values, phi))
    return Spikes.join(blocks)
