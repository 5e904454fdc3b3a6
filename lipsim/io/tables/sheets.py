"""Read a table as people save them. Rows keep their line numbers as the index, for messages."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from lipsim._support.files import PathLike
from lipsim._support.messages import plural, suggest
from lipsim._support.tables import unescape
from lipsim.recording.trials import as_table, plain_text

from ..options import LABELS, Options, Source, library, option

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"})
_NOT_READ = {
    (".rda", ".rdata", ".rds"): "is R's own format; in R, save the table with write.csv",
    (".zip", ".gz", ".tar", ".tgz", ".7z", ".rar", ".bz2", ".xz"): "is an archive; unpack it first",
    (".zarr",): "is Zarr; export it as an HDF5 .nwb file with hdmf-zarr",
    (".h5", ".hdf5"): "is HDF5; if it is a lipsim recording it needs no import, and if NWB, name it .nwb",
}
_TEXT = ("", ".csv", ".tsv", ".txt", ".dat", ".tab")
_NUMBER = r"[+-]?(\d+{0}?\d*|{0}\d+)([eE][+-]?\d+)?"
_GROUPED = r"[+-]?[1-9]\d{{0,2}}({0}\d{{3}})+"
_Cells = tuple[list[str], pd.DataFrame, str]  # The header, the rows below it, and the decimal mark.
_SAMPLE = 1000
"""Rows from which the separator, header and decimal mark are taken."""


def plain_name(name: object) -> str:
    """A column's name without the differences that do not matter: 'Stim On' is 'stim_on'."""
    return re.sub(r"[\s-]+", "_", plain_text(str(name)).casefold())


def existing(source: PathLike) -> Path:
    path = Path(source).expanduser()
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}; check the name")
    return path


def split_sheet(source: object) -> tuple[str, str | None]:
    """The file and sheet of 'book.xlsx:Sheet', or the file and table of 'day.nwb:table'."""
    match = re.fullmatch(r"(.+\.(?:xls[xm]|nwb)):(.+)", str(source), re.IGNORECASE)
    return (match[1], match[2]) if match else (str(source), None)


def read_sheet(source: Source, names: Collection[str], options: Options) -> pd.DataFrame:
    """The table in a file or DataFrame. Its header is the row that has most of `names`."""
    if isinstance(source, pd.DataFrame | dict):
        return as_table(source, "table's rows")
    file, sheet = split_sheet(source)
    path = existing(file)
    suffix = Path(file).suffix.lower()
    for suffixes, reason in _NOT_READ.items():
        if suffix in suffixes:
            raise ValueError(f"lipsim does not import {path.name}, which {reason}")
    if path.is_dir():
        raise ValueError(f"{path} is a folder; name the table, and give any phy folder as --spikes")
    if suffix in (".pkl", ".pickle", ".npy", ".npz", ".xls", ".ods", ".json", ".mat", ".nwb"):
        raise ValueError(f"{path} is not a table that lipsim reads; save it as CSV, xlsx or Parquet")
    wanted = {plain_name(name) for name in (*names, *options.columns.values())}
    labels = {plain_name(options.columns.get(name, name)) for name in LABELS}
    try:
        if suffix in (".parquet", ".pq"):
            library("pyarrow", "lipsim[tables]")
            return as_table(pd.read_parquet(path), "table's rows")
        if suffix in (".xlsx", ".xlsm"):
            header, body, decimal = _read_workbook(path, sheet, wanted, options)
        else:
            header, body, decimal = _read_text(path, wanted, labels, options)
        return _tidy(header, body, labels, decimal, grouped=options.decimal is not None)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path.name}: {error}") from None


def _read_workbook(path: Path, sheet: str | None, wanted: set[str], options: Options) -> _Cells:
    library("openpyxl", "lipsim[tables]")
    try:
        book = pd.read_excel(path, None, header=None, dtype=object, keep_default_na=False, engine="openpyxl")
    except (BadZipFile, KeyError, SyntaxError):
        raise ValueError("it is damaged, or is not an xlsx workbook; save it again") from None
    filled = [name for name, cells in book.items() if cells.size]
    if sheet is None and len(filled) > 1:
        raise ValueError(f"it has the sheets {', '.join(filled)}; name one, as in {path.name}:{filled[0]}")
    if sheet is not None and sheet not in book:
        raise ValueError(f"it has no sheet {sheet!r}; {suggest(sheet, book)}")
    cells = book[sheet or (filled or list(book))[0]]
    rows = [[str(cell) for cell in row] for row in cells.head(_SAMPLE).to_numpy()]
    top = _header_row(rows, wanted)
    cells.index += 1
    return rows[top], cells[top + 1 :], options.decimal or "."


def _read_text(path: Path, wanted: set[str], labels: set[str], options: Options) -> _Cells:
    unknown = f"lipsim does not read {path.suffix} files; save it as CSV, xlsx or Parquet, or if it is text, as .txt"
    is_text = path.suffix.lower() in _TEXT
    try:
        text = path.read_text(options.encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        if not is_text:
            raise ValueError(unknown) from None
        raise ValueError(
            f"it is not {options.encoding} text ({error}); give its encoding, such as "
            f"{option('encoding', 'cp1252')} for Excel on Windows or utf-16 for Excel's Unicode text"
        ) from None
    if "\0" in text and not is_text:
        raise ValueError(unknown)
    if "\0" in text:
        raise ValueError(f"it holds zero bytes; if it is text, try {option('encoding', 'utf-16-le')}")
    data = text.rstrip("\n\x1a").encode()
    del text
    separator = _separator(list(islice(_lines(data), _SAMPLE)))
    if separator == " ":
        data = "\n".join(line.strip() for line in _lines(data)).encode()
    reader = csv.reader(_lines(data), delimiter=separator, skipinitialspace=True)
    rows = []
    line_numbers = []
    for row in islice(reader, _SAMPLE):
        rows.append(row)
        line_numbers.append(reader.line_num)
    top = _header_row(rows, wanted)
    header = rows[top]
    skipped = line_numbers[top]
    labelled = {place for place, name in enumerate(header) if plain_name(name) in labels}
    below = rows[top + 1 :]
    cells = [cell.strip() for row in below for place, cell in enumerate(row) if place not in labelled]
    decimal = options.decimal or _decimal_mark(cells, separator)
    data = data[sum(map(len, islice(io.BytesIO(data), skipped))) :]
    width = len(header)
    if not _is_even(data, separator, width):
        width = _check_widths(_lines(data), separator, header, skipped)
    body = pd.read_csv(
        io.BytesIO(data),
        sep=separator,
        names=range(width),
        dtype=dict.fromkeys(labelled, object),
        decimal=decimal,
        keep_default_na=False,
        na_values=[""],
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    )
    body.index += skipped + 1
    return header + [""] * (width - len(header)), body, decimal


def _lines(data: bytes) -> Iterator[str]:
    return (line.decode().removesuffix("\n") for line in io.BytesIO(data))


def _is_even(data: bytes, separator: str, width: int) -> bool:
    """Whether every line has `width` fields and no quotes, judged from its separators alone."""
    marks = data.translate(None, bytes(set(range(256)) - set(f'{separator}"\n'.encode()))) + b"\n"
    line = f"{separator * (width - 1)}\n".encode()
    return marks.count(line) * len(line) == len(marks)


def _separator(lines: list[str]) -> str:
    """The mark that splits the most lines into equally many fields. Commas come last: they can be decimal."""

    def agreeing(mark: str) -> int:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=mark, skipinitialspace=True))
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max("\t;|,", key=agreeing)
    return " " if agreeing(best) < sum(map(bool, lines)) / 2 < agreeing(" ") and agreeing(best) < 2 else best


def _header_row(rows: Sequence[Sequence[str]], wanted: set[str]) -> int:
    scores = [
        (len(wanted.intersection(map(plain_name, row))), sum(bool(cell.strip()) for cell in row))
        for row in rows[:100]
    ]
    if not any(filled for _, filled in scores):
        raise ValueError("it is empty")
    fullest = max(filled for _, filled in scores)
    top = max(range(len(scores)), key=lambda row: (scores[row][1] > fullest / 2, *scores[row]))
    if not scores[top][0] and any(re.fullmatch(_NUMBER.format("[.,]"), cell) for cell in rows[top]):
        raise ValueError("it has no header; add a first line that names the columns")
    return top


def _decimal_mark(cells: Sequence[str], separator: str) -> str:
    sure = set()
    unsure = {}
    for mark in ".,":
        number, grouped = (re.compile(form.format(f"[{mark}]")) for form in (_NUMBER, _GROUPED))
        for cell in cells:
            if mark in cell and grouped.fullmatch(cell):
                unsure[mark] = cell
            elif mark in cell and number.fullmatch(cell):
                sure.add(mark)
    if not sure and (doubtful := unsure.get(",") or (separator == ";" and unsure.get("."))):
        raise ValueError(
            f"{doubtful} could have a decimal mark or a thousands mark; "
            f"declare the decimal mark with {option('decimal', ',')} or {option('decimal', '.')}"
        )
    return "," if sure == {","} else "."


def _check_widths(lines: Iterable[str], separator: str, header: list[str], skipped: int) -> int:
    """Refuse rows whose values could have slipped into other columns, and give the widest row's width."""
    named = max(place for place, name in enumerate(header) if name.strip()) + 1
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    widest = len(header)
    for row in reader:
        widest = max(widest, len(row))
        if "".join(row[len(header) :] if len(row) >= named else row).strip():
            raise ValueError(
                f"line {skipped + reader.line_num} has {plural(len(row), 'field')} where the header has "
                f"{named}; complete or delete that line, and quote any value that holds {separator!r}"
            )
    return widest


def _tidy(
    header: list[str], body: pd.DataFrame, labels: set[str], decimal: str, grouped: bool
) -> pd.DataFrame:
    columns = {}
    for place, cell in enumerate(header):
        name = unescape(cell.strip()) or f"column_{place + 1}"
        values = _typed(body[place], plain_name(name) in labels, decimal, grouped)
        if name in columns:
            raise ValueError(f"it has two columns named {name!r}; rename one")
        if cell.strip() or values.notna().any():
            columns[name] = values
    table = pd.DataFrame(columns).dropna(how="all")
    for line, row in table.tail(3).iterrows():
        for cell in row.iloc[:2]:
            if re.fullmatch(r"(grand )?(totals?|sum|mean|average):?", str(cell).lower()):
                raise ValueError(f"line {line} looks like a summary ({cell!r}) and not data; delete it")
    whole = [name for name in table.select_dtypes(float) if table[name].notna().all()]
    if len(table) < len(body):  # Blank rows made these columns floats.
        return table.astype({name: np.int64 for name in whole if (table[name] % 1 == 0).all()})
    return table


def _typed(column: pd.Series, is_label: bool, decimal: str, grouped: bool) -> pd.Series:
    """Numbers if every cell is one or is missing, and otherwise text without stray spaces."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    codes, distinct = pd.factorize(column)
    text = pd.Series([*(str(cell).strip() for cell in distinct), ""], dtype=object)  # Code −1 is the last.
    text = text.map(unescape).astype(object)
    values = text.where(text != "")
    numbers = text.str.replace("−", "-")
    if is_label:  # The labels 007 and 7 differ, and so do 1.1 and 1.10.
        numbers = numbers.str.removesuffix(f"{decimal}0")
        pattern = r"0|-?[1-9]\d{0,14}"  # A float holds 15 digits exactly.
        missing = text == ""
    else:
        pattern = _NUMBER.format(f"[{decimal}]")
        missing = text.str.lower().isin(MISSING)
        if grouped:
            mark = "." if decimal == "," else ","
            thousands = numbers.str.fullmatch(_GROUPED.format(f"[{mark}]") + rf"([{decimal}]\d*)?")
            numbers = numbers.mask(thousands, numbers.str.replace(mark, ""))
        # A workbook's numeric cells have no decimal mark to doubt.
        native = np.array([isinstance(cell, float) for cell in (*distinct, "")])
        numbers = numbers.mask(native, text.str.replace(".", decimal))
    if (numbers.str.fullmatch(pattern) | missing).all():
        values = numbers.mask(missing, "nan").str.replace(",", ".").astype(float)
        if not missing.to_numpy()[codes].any() and not numbers.str.contains("[.,eE]").any():
            values = values.fillna(0).astype(np.int64)
    return pd.Series(values.to_numpy()[codes], column.index)
