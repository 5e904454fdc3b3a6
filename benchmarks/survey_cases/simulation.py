"""Every preset, behaviour alone, and spikes from given rates."""

from functools import partial

import numpy as np

import lipsim as ls
from lipsim.model.presets import PRESETS

from .table import FIXED, SIZES, TOGETHER, TRIALS, args, beside, by_paths, cases, model, peer, rng, same_mean

FLAT = ls.Model(ls.Dots([0.1], before=0, after=0), ls.Gaussian(10), ls.Diffusion(1))


def rates(s):
    return s.rate * (1 + 0.5 * np.sin(np.arange(100) / 9 + rng().uniform(0, 7, (s.n, 1))))


def elephant_spikes(s):
    import neo
    import quantities

    signal = neo.AnalogSignal(rates(s).ravel(), units="Hz", sampling_period=10 * quantities.ms)
    process = peer("elephant.spike_train_generation").NonStationaryPoissonProcess
    return lambda: process(signal).generate_n_spiketrains(s.units, as_array=True)


def elephant_pools(name, s):
    """Only the LIP spikes of a preset, from rates that are handed to Elephant ready-made."""
    whole = ls.preset(name)
    rec = ls.simulate(whole.replace({"neurons.gain_spread": 0}), s.n // 4, seed=1, truth=True)
    paths = rec.truth["rates"].values[:: round(0.001 / rec.truth["rates"].dt)]
    each = -(-whole.neurons.units // paths.shape[1])
    make = peer("bench_simulation").elephant_trains
    return lambda: [train for pool in paths.T.astype(float) for train in make(pool, whole.neurons.phi, each)]


def same_spikes(rec, trains):
    counts = np.bincount(rec.spikes.unit, rec.spikes.count)[rec.units["area"] != "MT"]
    return same_mean(counts, [len(train) for train in trains], bias=0.02)


CASES = beside(
    [
        *cases(FIXED, {"preset": lambda s: args("dots")}, "model"),
        *cases(FIXED, {"Model.from_toml": lambda s: args(ls.preset("dots").to_toml())}, "model"),
        *cases(TRIALS, {"simulate: behaviour": lambda s: args(FLAT, s.n, seed=1)}, "simulation"),
        *cases(
            SIZES,
            {
                f"simulate: {name}": lambda s, name=name: args(ls.preset(name), s.n // 4, seed=1)
                for name in PRESETS
            },
            "simulation",
        ),
        *cases(
            TOGETHER,
            {
                "simulate: LIP units": lambda s: args(model("dots", s), s.n, seed=1),
                "sample_spikes": lambda s: args(rates(s), 0.01, s.units, seed=1),
            },
            "simulation",
            work=by_paths,
        ),
    ],
    {
        # The peer's steps overshoot the bound, which makes its times 3% too long.
        "simulate: behaviour": (
            "sinistra",
            lambda s: partial(peer("sinistra").simulate, 1, 2, 0.5, 0, s.n, 1),
            lambda rec, run: same_mean(rec.trials["rt"], run[1], bias=0.04),
        ),
        "simulate: LIP units": ("see simulate: dots",),
        "sample_spikes": ("Elephant", elephant_spikes, same_spikes),
    }
    | {
        f"simulate: {name}": ("Elephant, LIP spikes alone", partial(elephant_pools, name), same_spikes)
        for name in PRESETS
    },
)
