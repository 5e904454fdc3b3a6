"""Checks of arguments that several layers make."""

import numbers


def whole(name: str, value: object, most: int = 10**7, fewest: int = 1) -> int:
    """A count, as of trials, steps or threads."""
    if not isinstance(value, numbers.Integral) or not fewest <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from {fewest} to {most:,}, not {value!r}")
    return int(value)
