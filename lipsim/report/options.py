"""The choices that a user can make about a report's analyses."""

from dataclasses import dataclass
from typing import Any

from lipsim._support.messages import suggest
from lipsim.analysis.core.drift import Detrend
from lipsim.analysis.core.windows import WIDTH, WINDOW, Window, check_window
from lipsim.analysis.variance.gamma_spiking import check_phi
from lipsim.analysis.variance.rate_variance import METHODS


@dataclass(frozen=True)
class Options:
    """`analyze` describes each. They are checked here, so that a slip is refused before any work."""

    window: Window = WINDOW
    width: float = WIDTH
    phi: float | str | None = None
    method: str | None = None
    detrend: Detrend = None
    probability: bool = False
    log_lr: str | None = None
    shape_window: Window | None = None
    tuning_window: Window | None = None

    def __post_init__(self) -> None:
        for window in (self.shape_window, self.tuning_window):
            if window is not None:
                check_window(window)
        start, stop = check_window(self.window)
        if stop >= 20:
            raise ValueError(f"The window {self.window} looks like milliseconds; give seconds")
        if not 0.001 <= self.width <= stop - start + 5e-7:
            raise ValueError(
                f"A width of {self.width:g} s must be from 0.001 s to the length of the window {self.window}; "
                "give both in seconds"
            )
        if self.method not in (None, *METHODS):
            raise ValueError(f"There is no method {self.method!r}; {suggest(self.method, METHODS)}")
        if self.phi is not None:
            check_phi(self.method or "renewal", self.phi)

    @property
    def varce(self) -> dict[str, Any]:
        """The arguments that every estimate of VarCE takes."""
        return {"width": self.width, "method": self.method, "phi": self.phi, "detrend": self.detrend}
