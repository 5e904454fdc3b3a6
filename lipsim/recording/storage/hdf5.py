"""Tables and arrays as plain, checksummed HDF5 datasets."""

import errno
import math
import operator
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import h5py
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..errors import FormatError
from ..trials import native

FORMAT = "lipsim"
VERSION = 1
LAYOUT = ("v110", "v110")  # HDF5 1.10's has checksums on the file's own structure too.
IMPORT_REMEDY = "`lipsim import` converts tables, and MATLAB, NWB and phy files"
_CHUNK_BYTES = 1 << 18  # Smaller chunks cost more calls, and larger ones slow the reading of one train.
_HEADER_BYTES = 96  # HDF5's superblock. A file that is cut inside it is not recognised as truncated.


def fixed_text(text: ArrayLike) -> np.ndarray:
    """Text as fixed-length UTF-8, which unlike variable-length text is covered by checksums."""
    encoded = np.char.encode(np.asarray(text, str), "utf-8")
    return encoded.astype(h5py.string_dtype("utf-8", max(encoded.dtype.itemsize, 1)))


def as_text(value: object) -> Any:
    """An attribute as Python sees it. MATLAB and R write a single value as an array of one."""
    if isinstance(value, np.ndarray):
        return as_text(value.item()) if value.size == 1 else [as_text(item) for item in value]
    if isinstance(value, bytes):
        return value.decode()
    return value.item() if isinstance(value, np.generic) else value


def create(group: h5py.Group, name: str, like: np.ndarray, expected: int) -> h5py.Dataset:
    """An empty dataset for about `expected` rows like those of `like`, to be filled by `append`."""
    chunks = chunk_shape(like, expected)
    return group.create_dataset(
        name, data=like[:0], maxshape=(None, *chunks[1:]), chunks=chunks, fletcher32=True
    )


def chunk_shape(like: np.ndarray, expected: int, size: int = _CHUNK_BYTES) -> tuple[int, ...]:
    """Chunks of at most `size` bytes for about `expected` rows. Equal chunks waste no space in the last one."""
    row = like.shape[1:]
    most = max(size // (like.dtype.itemsize * math.prod(row)), 1)
    n_chunks = max(math.ceil(expected / most), 1)
    return max(math.ceil(expected / n_chunks), 1), *row


def append(dataset: h5py.Dataset, values: np.ndarray) -> None:
    end = len(dataset)
    dataset.resize(end + len(values), axis=0)
    dataset[end:] = values


def _dataset_name(column: str) -> str:
    return quote(column, safe="").replace(".", "%2E") if "/" in column or column == "." else column


def write_table(group: h5py.Group, table: pd.DataFrame) -> None:
    group.attrs["columns"] = fixed_text(list(table.columns))
    for name, column in table.items():
        values, missing = _plain(name, column)
        dataset = create(group, _dataset_name(name), values, len(values))
        append(dataset, values)
        if missing is not None:
            dataset.attrs["missing"] = fixed_text(missing)


def _plain(name: str, column: pd.Series) -> tuple[np.ndarray, str | None]:
    """A column as numbers or text, and the text that stands for a missing value if any is."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column.to_numpy(), None
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:
        raise ValueError(f"Column {name!r} holds lists or arrays; move it to a table in `events`") from None
    labels = np.asarray(distinct, object)
    complete = (codes >= 0).all()
    kind = pd.api.types.infer_dtype(labels)
    if len(labels) and kind in ("integer", "floating", "mixed-integer-float", "boolean"):
        numbers = np.array(labels.tolist())
        return (numbers if complete else np.append(numbers, np.nan))[codes], None
    if not all(pd.api.types.is_scalar(label) for label in labels):
        raise ValueError(f"Column {name!r} holds objects that are not numbers or text; convert or drop it")
    text = [str(as_text(label)) for label in labels]
    if complete:
        return fixed_text(text)[codes], None
    missing = ""
    while missing in text:
        missing += "?"
    return fixed_text([*text, missing])[codes], missing


def vector(group: h5py.Group, name: str) -> h5py.Dataset:
    """The 1-D dataset of this name."""
    if name not in group:
        raise ValueError(f"{group.name}/{name} is missing")
    dataset = group[name]
    if not isinstance(dataset, h5py.Dataset) or dataset.ndim != 1:
        raise ValueError(f"{dataset.name} must be a 1-D dataset")
    return dataset


def read_table(group: h5py.Group, categorical: Container[str] = ()) -> pd.DataFrame:
    """The group's datasets as columns. Those named in `categorical` are read as that if they hold text."""
    listed = [as_text(name) for name in np.atleast_1d(group.attrs.get("columns", []))]
    names = {_dataset_name(name): name for name in listed}
    names |= {stored: stored for stored in group if stored not in names}
    columns = {
        name: _read_column(vector(group, stored), name in categorical) for stored, name in names.items()
    }
    lengths = {len(values): name for name, values in columns.items()}
    if len(lengths) > 1:
        sizes = ", ".join(f"{name} has {length}" for length, name in lengths.items())
        raise ValueError(f"the columns of {group.name} differ in length: {sizes}")
    return pd.DataFrame(columns, copy=False)


def _read_column(dataset: h5py.Dataset, categorical: bool) -> np.ndarray | pd.api.extensions.ExtensionArray:
    values = dataset[:]
    if h5py.check_string_dtype(dataset.dtype):
        codes, distinct = factorize_text(values)
        missing = as_text(dataset.attrs.get("missing"))
        labels = [np.nan if label.decode() == missing else label.decode() for label in distinct]
        text = pd.Series(labels, dtype=None if labels else str)
        return (text.astype("category") if categorical else text).array.take(codes)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{dataset.name} must hold numbers or text")
    return decoded(native(values), dataset)


def factorize_text(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`pd.factorize` of bytes. Short ones are hashed as numbers, which is several times faster."""
    if values.dtype.kind != "S" or values.itemsize > 8:
        return pd.factorize(values.astype(object, copy=False))
    codes, distinct = pd.factorize(values.astype("S8", copy=False).view(np.uint64))
    return codes, distinct.view("S8")


def decoded(values: np.ndarray, dataset: h5py.Dataset) -> np.ndarray:
    """A dataset's numbers, with an enum's codes as their labels and R's NA as NaN."""
    if values.dtype.kind not in "iu":
        return values
    if enum := h5py.check_enum_dtype(dataset.dtype):
        if {"FALSE", "TRUE"} <= enum.keys() <= {"FALSE", "TRUE", "NA"}:
            labels = {enum["FALSE"]: False, enum["TRUE"]: True}
            truth = pd.Series(values).map(labels)
            return truth.to_numpy(float if truth.isna().any() else bool)
        return pd.Series(values).map({code: label for label, code in enum.items()}).to_numpy(object)
    # R's NA is the lowest integer, which rhdf5 narrows to 8 bits in a logical vector.
    if values.dtype.kind == "i" and (values.itemsize >= 4 or "storage.mode" in dataset.attrs):
        missing = values == np.iinfo(values.dtype).min
        return np.where(missing, np.nan, values) if missing.any() else values
    return values


def inconsistent(path: Path, problem: object) -> FormatError:
    return FormatError(f"{path} is inconsistent: {problem}")


def explain_lock(path: Path, error: Exception) -> None:
    """If HDF5 failed to open a file for want of a lock, say why."""
    if getattr(error, "errno", None) == errno.EAGAIN or "already open" in str(error):
        raise OSError(f"{path} is open for writing in another process; close it there and retry") from None
    if "lock file" in str(error):
        raise OSError(
            f"{path} cannot be locked; close any program that is writing it, or if its file system has no "
            "locks, set the environment variable HDF5_USE_FILE_LOCKING=FALSE"
        ) from None


@contextmanager
def open_file(path: Path) -> Iterator[h5py.File]:
    """Open a file for reading, and turn HDF5's failures into messages that name their cause."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}; check the name")
    try:
        # Whole chunks are read once, so a chunk cache would only add a copy.
        with h5py.File(path, "r", rdcc_nbytes=0) as file:
            yield file
    except (FormatError, PermissionError):
        raise
    except (OSError, KeyError, RuntimeError) as error:
        detail = str(error)
        explain_lock(path, error)
        size = path.stat().st_size
        cut_in_header = size < _HEADER_BYTES and b"\x89HDF".startswith(path.read_bytes()[:4])
        if "truncated file" in detail or cut_in_header:
            raise FormatError(f"{path} is truncated; copy or write it again") from None
        if "signature not found" in detail:
            raise FormatError(f"{path} is not an HDF5 file; {IMPORT_REMEDY}") from None
        raise FormatError(f"{path} is corrupt; restore it from a copy (HDF5 says: {detail})") from None
    except ValueError as error:
        raise inconsistent(path, error) from None


@contextmanager
def streaming(scratch: Path, mode: str, libver: tuple[str, str] | None) -> Iterator[h5py.File]:
    """Open a scratch file for writing blocks, so that a full disk raises an error."""
    # Nobody else knows the scratch file, and some file systems have no locks. There is no chunk cache,
    # because HDF5 crashes the process if the disk fills while it empties one.
    file = h5py.File(scratch, mode, libver=libver, rdcc_nbytes=0, locking=False)
    try:
        yield file
    except BaseException:
        with suppress(Exception):  # Closing fails again on a full disk, and would hide the cause.
            file.close()
        raise
    file.close()


class StoredArray:
    """A dataset that is read when sliced. No file stays open, so others can move or replace it."""

    def __init__(self, path: Path, name: str, read: Callable[..., np.ndarray] = operator.getitem) -> None:
        self.path = path
        self.name = name
        self._read = read
        self._stamp = self._current_stamp()

    def _current_stamp(self) -> tuple[int, ...]:
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    @contextmanager
    def open(self) -> Iterator[h5py.File]:
        if not self.path.exists() or self._current_stamp() != self._stamp:
            raise FormatError(f"{self.path} has changed or moved since it was loaded; load it again")
        with open_file(self.path) as file:
            yield file

    def __getitem__(self, rows: slice) -> np.ndarray:
        with self.open() as file:
            return self._read(file[self.name], rows)
