"""Reading tables as people save them, and writing tables that are safe in a spreadsheet."""

import csv
import io
import re
import string
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from birds.core.errors import RequestError
from birds.core.files import atomic_file
from birds.core.names import name_key

MAX_TABLE_BYTES = 1_000_000_000
MAX_LINES_ABOVE_HEADER = 100

_SEPARATORS = ",;\t|"
_PADDING = string.whitespace + "\0\xa0\u200b\u3000\ufeff"
_NO_VALUE = re.compile(r"|n/?a|nan|null|[?-]|#(n/a|ref!|value!|name\?|div/0!|num!|null!)", re.I)
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


@dataclass(frozen=True)
class Row:
    """A table's row: every column that was asked for, empty where the file has none."""

    line: int
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    name: str  # For messages.
    header: list[str]
    rows: list[tuple[int, list[str]]]  # Each line's number, and a cell for every heading.

    def find(self, headings: Iterable[str]) -> int | None:
        """The place of the first of these headings that the table has."""
        keys = [name_key(cell) for cell in self.header]
        key = next((key for key in map(name_key, headings) if key in keys), None)
        if key and keys.count(key) > 1:
            raise RequestError(f"{self.name} has two columns named '{key}'. Rename one.")
        return keys.index(key) if key else None


def read_text(path: Path, name: str = "") -> str:
    """The text of a user's file, or a `RequestError` that calls it `name` and says why not."""
    name = name or str(path)
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            limit = MAX_TABLE_BYTES // 10**6
            raise RequestError(f"{name} is past the limit of {limit} MB. Divide it into parts.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise RequestError(f"{name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except OSError as error:
        raise RequestError(f"Cannot read {name}: {error.strerror}.") from error


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> list[Row]:
    """Read `columns` (each name with its other accepted headings) from a CSV or TSV file."""
    accepted = [set(map(name_key, (name, *columns[name]))) for name in required]
    table = open_table(path, lambda keys: all(one.intersection(keys) for one in accepted))
    if table is None:
        wanted = " and ".join(f"'{name}'" for name in required)
        raise RequestError(f"{path} has no header row naming {wanted}. Add one above the data.")
    places = {name: table.find((name, *others)) for name, others in columns.items()}
    return [
        Row(line, {name: "" if at is None else cells[at] for name, at in places.items()})
        for line, cells in table.rows
    ]


def open_table(path: Path, is_header: Callable[[list[str]], bool], name: str = "") -> Table | None:
    """The table under the first row whose cells, as `name_key` writes them, pass `is_header`.

    The separator, letter case, column order, padding, empty rows and lines above the header
    make no difference.
    """
    name = name or str(path)
    lines = io.StringIO(read_text(path, name)).readlines()
    for number, line in enumerate(lines[:MAX_LINES_ABOVE_HEADER], start=1):
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            header = _split([line], separator, name, number, strict=False)[0][1]
            if is_header([name_key(cell) for cell in header]):
                body = _split(lines[number:], separator, name, number + 1, strict=True)
                return Table(name, header, list(_rows(body, header, name)))
    return None


def _split(
    lines: list[str], separator: str, name: str, first_line: int, *, strict: bool
) -> list[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    records, line = [], first_line
    try:
        for cells in reader:
            records.append((line, [_unescape(cell.strip(_PADDING)) for cell in cells]))
            line = first_line + reader.line_num
    except csv.Error as error:
        raise RequestError(f"{name}, line {line}: {error}. Check its quotation marks.") from error
    return records


def _rows(
    body: list[tuple[int, list[str]]], header: list[str], name: str
) -> Iterator[tuple[int, list[str]]]:
    width = len(header)
    for line, cells in body:
        if any(cells[width:]):
            raise RequestError(
                f"{name}, line {line} has more cells than the header. "
                "Put quotation marks around a value that contains the separator."
            )
        # Ruled lines count as empty.
        if any(map(str.isalnum, "".join(cells))) and cells != header:
            yield line, cells[:width] + [""] * (width - len(cells))


def has_value(cell: str) -> bool:
    """False for what people, R, pandas and spreadsheets write where they know nothing."""
    return not _NO_VALUE.fullmatch(cell)


def group_tie(cell: str) -> str:
    """The tie for a `group` cell. Two spellings of one group would let it cross the splits."""
    return f"list/{re.sub(r'[.,]0$', '', name_key(cell))}" if has_value(cell) else ""


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a UTF-8 CSV file. Text that a spreadsheet would run gets a leading apostrophe."""
    with (
        atomic_file(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_escape, columns))
        writer.writerows(map(_escape, row) for row in rows)


def _escape(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
