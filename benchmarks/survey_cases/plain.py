"""Baselines for the analyses: what a careful user would write for the `dots` preset, without our errors."""

import numpy as np
import pandas as pd

from .table import behaviour, peer, rng, session

WINDOW = (0.19, 0.55)


def count(rec, width, window=WINDOW):
    """[train, bin], and NaN within 0.1 s of the response."""
    spikes, (start, stop, step) = rec.spikes, np.rint(np.array([*window, width]) * 1e6).astype(np.int32)
    bins = (stop - start) // step
    slot = np.repeat(np.arange(len(spikes)) * (bins + 2), spikes.count) + (
        (spikes.times - start) // step + 1
    ).clip(0, bins + 1)
    values = np.bincount(slot, minlength=len(spikes) * (bins + 2)).reshape(len(spikes), -1)[:, 1:-1]
    latest = np.rint(1e6 * np.fmin(rec.trials["response"] - 0.1, rec.trials["stop"]).to_numpy())
    return np.where(start + step * np.arange(1, bins + 1) <= latest[spikes.trial, None], values, np.nan)


def cells(rec):
    condition = rec.trials.groupby("coherence").ngroup().to_numpy()
    return condition[rec.spikes.trial] * len(rec.units) + rec.spikes.unit


def residuals(rec, values):
    """Counts less their mean for the unit and condition, that mean, and each count's degrees of freedom."""
    grouped = pd.DataFrame(values).groupby(cells(rec))
    mean, n = (grouped.transform(name).to_numpy() for name in ("mean", "count"))
    used = (n > 1) & ~np.isnan(values)
    return np.where(used, values - mean, 0), np.where(used, mean, 0), used * (1 - 1 / np.maximum(n, 1))


def psth(rec, width):
    return np.nanmean(count(rec, width), 0) / width


def buildup(rec, width):
    values = count(rec, width)
    n = np.isfinite(values).sum(0)
    used = np.flatnonzero(2 * n >= n.max())
    return np.polyfit(used * width, np.nanmean(values, 0)[used] / width, 1)[0]


def fano(rec, width):
    residual, mean, freedom = residuals(rec, count(rec, width))
    return (residual**2).sum(0) / (freedom * mean).sum(0)


def bootstrap(statistic, sums):
    """A statistic of sums [term, trial, bin] over the trials, and over 1,000 resamples of them."""
    random, n = rng(), sums.shape[1]
    resamples = [
        statistic(*(np.bincount(random.integers(n, size=n), minlength=n) @ sums)) for _ in range(1000)
    ]
    return statistic(*sums.sum(1)), resamples


def varce(rec, width):
    residual, mean, freedom = residuals(rec, count(rec, width))
    terms = np.array([residual**2, freedom, mean, freedom > 0])
    sums = np.add.reduceat(terms, np.unique(rec.spikes.trial, return_index=True)[1], axis=1)
    return bootstrap(lambda squares, freedom, spikes, n: squares / freedom - 0.5 * spikes / n, sums)


def shared_varce(rec, width):
    residual, mean, freedom = (
        part.reshape(len(rec.trials), len(rec.units), -1) for part in residuals(rec, count(rec, width))
    )
    used, sums = freedom > 0, np.zeros((2, *mean[:, 0].shape))
    gain = mean.sum((0, 2)) / used.sum((0, 2))
    for target in (0, 1):
        pool = (rec.units["target"] == target).to_numpy()
        r, g = residual[:, pool] / np.sqrt(np.where(used, freedom, 1)[:, pool]), gain[pool]
        if (pairs := g.sum() ** 2 - g @ g) > 1e-9:
            sums += [(r.sum(1) ** 2 - (r**2).sum(1)) * (g @ g) / pairs, used[:, pool].sum(1)]
    return bootstrap(np.divide, sums)


def noise_correlation(rec):
    """Between the two pools."""
    residual, _, freedom = (
        part.reshape(len(rec.trials), -1) for part in residuals(rec, count(rec, 0.3, (0.1, 0.4)))
    )
    used = freedom.any(1)
    z = residual[used] / np.sqrt(freedom[used] * (residual**2).sum(0) / freedom.sum(0))
    first = (rec.units["target"] == 0).to_numpy()
    return np.nanmean(z[:, first].T @ z[:, ~first]) / len(z)


def choice_probability(rec, _):
    choice = rec.trials["choice"].to_numpy()[rec.spikes.trial]
    toward = choice == rec.units["target"].to_numpy()[rec.spikes.unit]
    table = pd.DataFrame(
        {"count": count(rec, 0.3, (0.1, 0.4))[:, 0], "cell": cells(rec), "toward": toward, "n": 1}
    )
    table = table[choice >= 0].dropna()
    sums = table.assign(rank=table.groupby("cell")["count"].rank() * table["toward"]).groupby("cell").sum()
    k = sums["toward"]
    return (sums["rank"] - k * (k + 1) / 2).sum() / (k * (sums["n"] - k)).sum()


def pynapple_count(s):
    """Bins start half a microsecond early, so that no spike is on an edge."""
    (trials, trains), nap = session(s), peer("pynapple")
    windows = trials[["stim_on"]].to_numpy() + WINDOW - 5e-7
    if s.singly:
        pairs = [
            (nap.Ts(train), nap.IntervalSet(own))
            for train, own in zip(trains, np.split(windows, s.units), strict=True)
        ]
        return lambda: np.concatenate([train.count(s.width, epochs).values for train, epochs in pairs])
    group, epochs = nap.TsGroup(dict(enumerate(map(nap.Ts, trains)))), nap.IntervalSet(windows)
    return lambda: group.count(s.width, epochs).values


def same_counts(ours, theirs):
    return np.array_equal(
        ours.values, theirs.reshape(len(ours.trials), ours.bins, -1).swapaxes(1, 2).reshape(-1, ours.bins)
    )


def logistic(s):
    trials, sm = behaviour(s).trials.query("choice >= 0"), peer("statsmodels.api")
    return lambda: sm.Logit(trials["choice"], sm.add_constant(trials["coherence"])).fit(disp=0).params


def shape_weights(s):
    rec, sm = behaviour(s, "shapes"), peer("statsmodels.api")

    def fit():
        design = rec.events["shapes"].groupby(["trial", "value"]).size().unstack(fill_value=0)
        return sm.Logit(rec.trials["choice"], design).fit(disp=0).params.to_numpy() / np.log(10)

    return fit


def same_weights(ours, theirs):
    """Where ours is infinite, statsmodels stops at some large value."""
    weights = ours.table["weight"].to_numpy()
    return np.allclose(weights[np.isfinite(weights)], theirs[np.isfinite(weights)], atol=1e-3)
