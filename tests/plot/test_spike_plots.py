import numpy as np
import pytest

import lipsim as ls
from lipsim import analysis, plot


@pytest.fixture(scope="module")
def rec():
    return ls.simulate(ls.preset("dots").replace({"neurons.units": 10, "evidence.units": 2}), 600, seed=9)


def drawn(draw, result, **options):
    """The y values of every line."""
    ax = plot.figure()[1]
    assert draw(result, ax=ax, **options) is ax
    return np.concatenate([np.asarray(line.get_ydata(), float) for line in ax.lines])


@pytest.mark.parametrize(
    ("name", "field", "options"),
    [
        ("psth", "rate", {"by": "side", "window": (0, 0.2)}),
        ("buildup", "slope", {"by": ["side", "strength"]}),
        ("buildup", "slope", {}),
        ("fano", "fano", {"window": (0, 0.2)}),
        ("neurometric", "roc", {}),
        ("neurometric", "roc", {"by": None}),
        ("choice_probability", "cp", {"by": "unit"}),
    ],
)
def test_each_plot_draws_its_results_values(rec, name, field, options):
    result = getattr(analysis, name)(rec, **options)
    values = getattr(result, field)
    assert np.isin(values[~np.isnan(values)], drawn(getattr(plot, name), result)).all()
    assert len(result.to_frame()) == values.size


def test_a_trace_ends_once_half_of_its_trials_have(rec):
    result = analysis.psth(rec).where(area="LIP")
    assert np.isfinite(drawn(plot.psth, result)).sum() == (result.n >= 0.5 * result.n.max()).sum() < 50


def test_a_raster_has_a_tick_for_each_spike(rec):
    result = analysis.raster(rec, 3, by="side", most=20)
    assert np.isnan(drawn(plot.raster, result)).sum() == len(result.time) > 0


def test_varce_and_corce(rec):
    both = analysis.varce(analysis.count(rec, window=(0.19, 0.43)), permutations=99, seed=1)
    lip = both.where(area="LIP")
    assert np.isin(both.varce, drawn(plot.varce, both)).all()
    assert np.isin([lip.corce[0, 1:], lip.predicted[0, 1:]], drawn(plot.corce, both)).all()
    image = plot.corce(lip, ax=plot.figure()[1], matrix=True).collections[0]
    np.testing.assert_array_equal(image.get_array(), lip.corce)
    with pytest.raises(ValueError, match="one group"):
        plot.corce(both, matrix=True)
