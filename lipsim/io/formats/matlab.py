"""Read MATLAB files: v5 with SciPy, and v7.3, which is HDF5, with h5py.

Both keep MATLAB's shapes. Squeezing would confuse one trial with one unit, and one spike with a number.
"""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from lipsim.recording.storage.hdf5 import explain_lock
from lipsim.recording.trials import native

from ..cutting import RawSpikes
from ..importer import Import
from ..options import TIME_ALIASES, TRIAL_NAMES, option
from ..tables import cells
from ..tables.sheets import plain_name

_NUMERIC_CLASS = re.compile(r"double|single|logical|u?int\d+")


class MatFile:
    """The variables of a file by dotted name: arrays, text, or cells as arrays of objects.

    A field of a struct array is a cell with an entry for each element.
    """

    def __init__(self, path: Path, job: Import) -> None:
        from scipy.io.matlab import MatReadError, loadmat  # Slow to import, and only this format needs it.

        self.path = path
        self.job = job
        try:
            if h5py.is_hdf5(path):
                with h5py.File(path, "r") as file:
                    variables = {name: _from_hdf5(file[name]) for name in file if not name.startswith("#")}
            else:
                stored = loadmat(path, appendmat=False)
                variables = {name: _from_v5(stored[name]) for name in stored if not name.startswith("__")}
        except PermissionError:
            raise
        except (MatReadError, ValueError, TypeError, LookupError, OSError, zlib.error) as error:
            explain_lock(path, error)
            raise ValueError(f"{path} is damaged, or is not a MATLAB file ({error})") from None
        self.variables = _flatten(variables, "")

    def contents(self) -> str:
        listed = [f"{name} ({_kind(value)})" for name, value in self.variables.items()]
        return f"{self.path.name} holds {', '.join(listed[:60]) or 'nothing'}{', …' * (len(listed) > 60)}"

    def _matches(self, *names: str) -> list[str]:
        """The variables with one of these names, or else with one as their last part."""
        wanted = set(map(plain_name, names))
        loose = [one for one in self.variables if {plain_name(one), plain_name(one.split(".")[-1])} & wanted]
        return [name for name in self.variables if name in names] or loose

    def _named(self, *names: str) -> str | None:
        found = self._matches(*names)
        if len(found) > 1:
            remedy = option("columns", {names[0].split(".")[-1]: found[0]})
            raise ValueError(f"{' and '.join(found)} could both be {names[0]!r}; pick one, as in {remedy}")
        return found[0] if found else None

    def _get(self, expression: str) -> Any:
        """A variable, or a column of a matrix as x(:,3) or x:3, counted from 1."""
        column = re.fullmatch(r"(.+?)(?:\(:, *(\d+)\)|:(\d+))", expression)
        name = self._named(column[1] if column else expression)
        if name is None:
            return None
        value = self.variables[name]
        number = int(column[2] or column[3]) if column else None
        has_column = number is None or (np.ndim(value) == 2 and 1 <= number <= value.shape[1])
        if value is None or not has_column:
            raise ValueError(f"Cannot read {expression}, as {name} is {_kind(value)}; columns count from 1")
        self.job.offered.append(expression)
        return value if number is None else value[:, [number - 1]]

    def trials(self) -> pd.DataFrame:
        """The vectors that are mapped or have our names, and those of the same length beside them."""
        mapping = self.job.options.columns
        chosen = {}
        for ours in dict.fromkeys([*mapping, *TRIAL_NAMES]):
            if ours in ("time", "unit", "area", "target", "spike_trial", "trial"):
                continue
            name = mapping.get(ours) or self._named(ours)
            value = None if name is None else self._get(name)
            values = _vector(value)
            if ours in mapping and values is None:
                raise ValueError(f"There is no vector {name} to read as {ours}; {self.contents()}")
            letters = isinstance(value, str) and len(set(value)) < len(value) / 2
            if letters and ours in ("choice", "direction"):
                values = np.array(list(str(value)), object)  # A letter for each trial, as in 'LRRL'.
            if name is not None and values is not None:
                chosen[name] = values
        sizes = {len(values): name for name, values in chosen.items()}
        if not sizes:
            remedy = option("columns", {"rt": "NAME", "choice": "MATRIX(:,2)"})
            raise ValueError(
                f"No variable has one of lipsim's names; map them with {remedy}. {self.contents()}"
            )
        if len(sizes.keys() - {1}) > 1:
            lengths = ", ".join(f"{name} has {size:,}" for size, name in sizes.items())
            raise ValueError(f"The trials' vectors differ in length: {lengths}; pick others with --column")
        size = max(sizes)
        parents = {name.rpartition(".")[0] for name in chosen}
        ours_too = (*mapping, "time", "unit", *TIME_ALIASES)
        taken = {name for ours in ours_too for name in self._matches(mapping.get(ours, ours))}
        for name, value in self.variables.items():
            is_cell = isinstance(value, np.ndarray) and value.dtype == object
            if is_cell and value.size == max(value.shape) == size and name not in (*taken, *chosen):
                self.job.cells[name] = value.ravel()
                if _vector(value) is not None:  # It is a plain column, unless events are asked of it.
                    self.job.cells_read.add(name)
        beside = [name for name in self.variables if name.rpartition(".")[0] in parents]
        untaken = [name for name in beside if name not in taken]
        for name in [*untaken, *filter(None, [mapping.get("trial")])]:
            values = _vector(self.variables[name] if name in self.variables else self._get(name))
            if name not in chosen and values is not None and len(values) == size:
                chosen[name] = values
        short = {name: name if name in mapping.values() else name.split(".")[-1] for name in chosen}
        uses = Counter(short.values())
        names = {name: brief if uses[brief] == 1 else name for name, brief in short.items()}
        return pd.DataFrame({names[name]: np.resize(values, size) for name, values in chosen.items()})

    def spikes(self, trials: pd.DataFrame, required: bool) -> RawSpikes | None:
        """Spikes from a cell array, or from vectors with an element for each spike."""
        mapping = self.job.options.columns
        found = self._matches(*TIME_ALIASES)
        if found and not required and not self.job.wants_spikes(trials, found[0]):
            return None
        name = mapping.get("time") or self._named(*TIME_ALIASES, *["time"] * required)
        times = None if name is None else self._get(name)
        if name is None or times is None:
            if required or name is not None:
                remedy = option("columns", {"spikes": "NAME"})
                raise ValueError(f"Found no spike times; name them with {remedy}. {self.contents()}")
            return None
        unit = _vector(self._get(mapping.get("unit", "unit")))
        if np.asarray(times).dtype == object:
            if any(cell is None for cell in times.ravel()):
                raise ValueError(f"A cell of {name} holds {_kind(None)}")
            grid, held = _grid(name, times)
            raw = self._from_cells(name, grid, len(trials), unit)
            if not held.all() and len(held) == len(trials):
                observed = np.ones(len(raw.units), bool) if raw.observed is None else raw.observed
                raw.observed = held[:, None] & observed
            return self._describe_units(raw, unit, len(trials))
        if isinstance(times, str) or times.size not in (0, max(times.shape)):
            raise ValueError(
                f"{name} is {_kind(times)}, and no vector of spike times; if it has a row for each spike, pick "
                f"its column, as in {option('columns', {'spikes': f'{name}:1'})}, and if it is a raster or has "
                "a row for each trial, put each trial's times in a cell"
            )
        table = {"time": cells.joined(name, [times])[0]}
        trial_name = mapping.get("spike_trial") or mapping.get("trial")
        trial = _vector(self._get(trial_name or "trial"))
        for ours, values, declared in (("unit", unit, True), ("trial", trial, "spike_trial" in mapping)):
            if values is not None and len(values) == len(table["time"]):
                table[ours] = values
            elif values is not None and declared and len(values) > 1:
                counts = f"{times.size:,} spikes, but their {ours}s number {len(values):,}"
                raise ValueError(f"{name} has {counts}")
        raw = self.job.spike_table(pd.DataFrame(table), trials)
        return self._describe_units(raw, table.get("unit"), len(trials))

    def _describe_units(self, raw: RawSpikes, unit: np.ndarray | None, n_trials: int) -> RawSpikes:
        """Add `area` and `target`, from vectors with a value for each unit, or for each entry of `unit`."""
        mapping = self.job.options.columns
        for ours in ("area", "target"):
            name = mapping.get(ours, ours)
            values = _vector(self._get(name))
            if values is None or ours in self.job.options.constants:
                continue
            of_units = ours == "area" or ours in mapping  # A `target` for each trial is the stimulus's.
            labelled = unit is not None and len(values) == len(unit)
            by_unit = pd.Series(values).groupby(unit) if labelled else None
            if len(values) in (1, len(raw.units)) and (len(values) != n_trials or of_units):
                raw.units[name] = np.resize(values, len(raw.units))
            elif by_unit is not None and (by_unit.nunique() < 2).all():
                raw.units[name] = raw.units["unit_id"].map(by_unit.first())
            elif of_units:
                found = f"{len(values):,} values of {ours} for {len(raw.units):,} units"
                raise ValueError(f"There are {found}; give one each")
        return raw

    def _from_cells(self, name: str, grid: np.ndarray, n_trials: int, unit: np.ndarray | None) -> RawSpikes:
        axes = self.job.options.cells
        doubt = None
        if min(grid.shape) <= 1:
            if axes is None and grid.size == n_trials:
                remedy = f"set {option('cells', 'unit')} or trial"
                doubt = f"The cells of {name} could be trials or units; {remedy}"
            by_trial = axes == "trial" or doubt is not None or (axes != "unit" and grid.size == n_trials)
            if not by_trial and (axes == "unit" or n_trials > 1):
                times, count = cells.joined(name, grid.ravel())
                trains = [self.job.timed(train) for train in np.split(times, np.cumsum(count))[:-1]]
                labels = unit if unit is not None and len(unit) == len(trains) else np.arange(len(trains)) + 1
                return RawSpikes(pd.DataFrame({"unit_id": labels}), trains)
            grid = grid.reshape((-1, 1) if by_trial else (1, -1))
        elif axes is None and grid.shape[0] == grid.shape[1]:
            raise ValueError(f"{name} is square; set {option('cells', 'trial,unit')} or unit,trial")
        elif axes == "unit,trial" or (axes is None and grid.shape[1] == n_trials):
            grid = grid.T
        if len(grid) != n_trials:
            raise ValueError(f"{name} is a {_kind(grid)}, but there are {n_trials:,} trials")
        raw = self.job.spike_grid(name, grid, pd.DataFrame({"unit_id": np.arange(grid.shape[1]) + 1}))
        raw.if_outside = doubt
        if unit is not None and grid.shape[1] == 1 and len(unit) == n_trials:  # One unit at a time.
            numbers, labels = pd.factorize(unit, sort=True, use_na_sentinel=False)
            raw.units = pd.DataFrame({"unit_id": labels})
            raw.unit = numbers[raw.trial]
            raw.observed = numbers[:, None] == np.arange(len(labels))
        elif unit is not None and len(unit) == len(raw.units):
            raw.units = pd.DataFrame({"unit_id": unit})
        return raw


def _cell(values: Sequence[object], shape: tuple[int, ...]) -> np.ndarray:
    return np.fromiter(values, object, len(values)).reshape(shape)


def _from_v5(value: np.ndarray) -> object:
    if type(value) is not np.ndarray:  # An object, a function or a sparse matrix.
        return None
    if value.dtype.names:
        record = value.flat[0] if value.size == 1 else value
        return {name: _from_v5(record[name]) for name in value.dtype.names}
    if value.dtype == object:
        return _cell([_from_v5(item) for item in value.ravel()], value.shape)
    if value.dtype.kind == "U":
        return _text(value.ravel().tolist())
    return native(value) if value.dtype.kind in "biuf" else None


def _from_hdf5(node: h5py.Group | h5py.Dataset) -> object:
    kind = bytes(node.attrs.get("MATLAB_class", b"cell")).decode()  # A struct array's fields have no class.
    if isinstance(node, h5py.Group):
        return {name: _from_hdf5(node[name]) for name in node} if kind == "struct" else None
    if node.attrs.get("MATLAB_empty"):  # The dataset then holds the dimensions.
        return "" if kind == "char" else np.empty((0, 0), object if kind == "cell" else float)
    values = np.atleast_2d(node[()]).T
    if kind == "cell" and values.dtype == object:
        return _cell([_from_hdf5(node.file[reference]) for reference in values.ravel()], values.shape)
    if kind == "char":
        return _text([row.astype("<u2").tobytes().decode("utf-16-le") for row in values])
    numeric = _NUMERIC_CLASS.fullmatch(kind) and values.dtype.kind in "biuf"
    return native(values) if numeric else None


def _text(rows: list[str]) -> str | np.ndarray:
    return "".join(rows) if len(rows) < 2 else _cell([row.strip() for row in rows], (len(rows), 1))


def _flatten(value: object, name: str) -> dict[str, Any]:
    if isinstance(value, np.ndarray) and value.dtype == object and value.size:
        items = value.ravel()
        if all(isinstance(item, dict) for item in items):  # A cell of structs reads like a struct array.
            fields = dict.fromkeys(field for item in items for field in item)
            empty = np.empty(0)
            value = {key: _cell([item.get(key, empty) for item in items], value.shape) for key in fields}
    if not isinstance(value, dict):
        return {name: value}
    prefix = f"{name}." if name else ""
    return {full: leaf for key, item in value.items() for full, leaf in _flatten(item, prefix + key).items()}


def _kind(value: str | np.ndarray | None) -> str:
    if value is None:
        return "a table, string or other object, which only MATLAB reads: use table2struct, cellstr or full"
    if isinstance(value, str):
        return "text"
    return f"{'×'.join(map(str, value.shape))} {'cell' if value.dtype == object else value.dtype.name}"


def _vector(value: str | np.ndarray | None) -> np.ndarray | None:
    """A value for each trial, if that is what this holds. An empty cell is a missing value."""
    if isinstance(value, str):
        return np.array([value], object)
    if value is None or not value.size or value.size != max(value.shape):
        return None
    if value.dtype != object:
        return _doubles(value.ravel())
    items = []
    for item in value.ravel():
        is_number = isinstance(item, np.ndarray) and item.size < 2 and item.dtype != object
        if not isinstance(item, str) and not is_number:
            return None
        items.append((item or np.nan) if isinstance(item, str) else item.item() if item.size else np.nan)
    return _doubles(pd.Series(items).to_numpy())


def _doubles(values: np.ndarray) -> np.ndarray:
    """MATLAB stores doubles that are whole numbers in the narrowest integers that hold them."""
    exact = values.dtype.kind in "iu" and -(2**53) < int(values.min()) <= int(values.max()) < 2**53
    return values.astype(float) if exact else values


def _grid(name: str, cell: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A cell as rows and columns, and which rows were recorded.

    A cell of cells has a row for each inner one. An empty entry among them is a row that was not recorded.
    """
    items = cell.ravel()
    inner = [one.ravel() for one in items if isinstance(one, np.ndarray) and one.dtype == object and one.size]
    held = np.array([not inner or np.size(item) > 0 for item in items], bool)
    if cell.ndim > 2 or (inner and (len(inner) < held.sum() or len(set(map(len, inner))) > 1)):
        raise ValueError(f"{name} needs a cell for each trial and unit, with as many units on every trial")
    if not inner:
        return cell, held
    shape = (len(items), len(inner[0]))
    grid = _cell([np.empty(0)] * (shape[0] * shape[1]), shape)
    grid[held] = np.stack(inner)
    return grid, held
