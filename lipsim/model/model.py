"""The Model: a task, its evidence, a decision rule and the neurons that show it."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from lipsim._support.files import PathLike, write_text
from lipsim._support.messages import html_facts

from . import toml
from .combinations import check_combination
from .decision import SPRT, Attractor, Diffusion, Race
from .evidence import MT, Gaussian, LogLR
from .neurons import LIP
from .parts import Part, one_of
from .tasks import Clicks, Dots, MemorySaccade, Shapes, ShapeStream


@dataclass(frozen=True)
class Model(Part):
    """An experiment and the brain doing it. It never changes: `replace` returns a new one."""

    task: Annotated[Any, one_of(Dots, Clicks, MemorySaccade, Shapes, ShapeStream)]
    evidence: Annotated[Any, one_of(Gaussian, MT, LogLR)]
    decision: Annotated[Any, one_of(Diffusion, Race, Attractor, SPRT)]
    neurons: Annotated[LIP | None, one_of(LIP, None)] = None

    def _check(self) -> None:
        check_combination(self.task, self.evidence, self.decision, self.neurons)

    def to_toml(self) -> str:
        """The model as TOML text, with every default written out."""
        return toml.dumps(self)

    @classmethod
    def from_toml(cls, text: str) -> "Model":
        """Read what `to_toml` wrote. Fields left out take their defaults."""
        return toml.loads(cls, text)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write a TOML file that `lipsim simulate` runs."""
        write_text(path, self.to_toml(), overwrite)

    @classmethod
    def load(cls, path: PathLike) -> "Model":
        """Read a TOML file."""
        try:
            return cls.from_toml(Path(path).expanduser().read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8 text; a model file is TOML, saved as UTF-8") from None
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    def _repr_html_(self) -> str:
        parts = {field.name: repr(getattr(self, field.name)) for field in dataclasses.fields(self)}
        return html_facts("lipsim Model", parts)
