import pytest


@pytest.fixture
def recovers():
    """recovers(fit, name=truth, …): each estimate is within four standard errors, which are small enough to matter."""

    def check(fit, **truth):
        assert fit.converged
        for name, value in truth.items():
            assert abs(fit.params[name] - value) < 4 * fit.errors[name], (name, fit)
            assert not value or fit.errors[name] < abs(value) / 2, (name, fit)

    return check
