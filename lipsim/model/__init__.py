"""Frozen, validated descriptions of an experiment and the brain doing it."""

from .bounds import Bound, ExponentialBound, LinearBound, TabulatedBound
from .decision import SPRT, Attractor, Diffusion, PopulationCode, Race
from .evidence import MT, Gaussian, LogLR
from .model import Model
from .neurons import LIP
from .parts import LONGEST_DECISION, By, Part
from .presets import PRESETS, preset
from .stimuli import Distribution, Fluctuations, Pulses, TruncatedExponential, Uniform
from .tasks import Clicks, Dots, MemorySaccade, Shapes, ShapeStream

__all__ = [
    "LIP",
    "LONGEST_DECISION",
    "MT",
    "PRESETS",
    "SPRT",
    "Attractor",
    "Bound",
    "By",
    "Clicks",
    "Diffusion",
    "Distribution",
    "Dots",
    "ExponentialBound",
    "Fluctuations",
    "Gaussian",
    "LinearBound",
    "LogLR",
    "MemorySaccade",
    "Model",
    "Part",
    "PopulationCode",
    "Pulses",
    "Race",
    "ShapeStream",
    "Shapes",
    "TabulatedBound",
    "TruncatedExponential",
    "Uniform",
    "preset",
]
