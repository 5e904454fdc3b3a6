"""The logarithm and exponential as polynomials, since LLVM vectorises only loops that call no library."""

import math

from numpy import float32, int32

from lipsim._support.jit import inlined

_LN2 = float32(math.log(2))
_LOG2_E = float32(1 / math.log(2))


@inlined
def log32(x: float32) -> float32:
    """The natural logarithm of a positive number, to about 1e-7."""
    shifted = int32(float32(x).view(int32) - int32(0x3F3504F3))  # So that the mantissa is in [√½, √2).
    mantissa = int32(int32(shifted & int32(0x7FFFFF)) + int32(0x3F3504F3)).view(float32)
    s = (mantissa - float32(1)) / (mantissa + float32(1))
    s2 = s * s
    twice_atanh = s * (float32(2) + s2 * (float32(2 / 3) + s2 * (float32(2 / 5) + s2 * float32(2 / 7))))
    return float32(int32(shifted >> int32(23))) * _LN2 + twice_atanh


@inlined
def exp32(x: float32) -> float32:
    """The exponential function, to a relative 1e-6, with its argument held within ±80."""
    x = float32(-80) if x < float32(-80) else float32(80) if x > float32(80) else x
    doublings = int32(x * _LOG2_E + float32(127.5))  # Biased, as in a float's exponent.
    r = x - (float32(doublings) - float32(127)) * _LN2
    series = float32(1 / 24) + r * (float32(1 / 120) + r * float32(1 / 720))
    series = float32(1) + r * (float32(1) + r * (float32(0.5) + r * (float32(1 / 6) + r * series)))
    return series * int32(doublings << int32(23)).view(float32)
