"""Frozen, validated descriptions of an experiment and the brain doing it."""

from .bounds import Bound, ExponentialBound, LinearBound, TabulatedBound
from .decision import Diffusion
from .evidence import MT, Gaussian
from .model import Model
from .neurons import LIP
from .parts import By, Part
from .presets import PRESETS, preset
from .tasks import LONGEST_DECISION, Distribution, Dots, TruncatedExponential, Uniform

__all__ = [
    "LIP",
    "LONGEST_DECISION",
    "MT",
    "PRESETS",
    "Bound",
    "By",
    "Diffusion",
    "Distribution",
    "Dots",
    "ExponentialBound",
    "Gaussian",
    "LinearBound",
    "Model",
    "Part",
    "TabulatedBound",
    "TruncatedExponential",
    "Uniform",
    "preset",
]
