"""The Recording, its checks and its HDF5 format."""

from .clock import to_microseconds
from .concatenate import concat
from .errors import FormatError, LooksWrong
from .ragged import Spikes, Trace
from .recording import Recording, load, verify
from .trials import OUTCOMES, TIME_COLUMNS

__all__ = [
    "OUTCOMES",
    "TIME_COLUMNS",
    "FormatError",
    "LooksWrong",
    "Recording",
    "Spikes",
    "Trace",
    "concat",
    "load",
    "to_microseconds",
    "verify",
]
