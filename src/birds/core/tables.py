"""Reading tables as people save them, and writing tables that are safe in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from birds.core.errors import RequestError
from birds.core.files import atomic_file
from birds.core.names import name_key

MAX_TABLE_BYTES = 1_000_000_000
MAX_LINES_ABOVE_HEADER = 100

_SEPARATORS = ",;\t|"
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


@dataclass(frozen=True)
class Row:
    """A table's row: every column that was asked for, empty where the file has none."""

    line: int
    cells: dict[str, str]


def read_text(path: Path) -> str:
    """The text of a user's file, or a `RequestError` that says why there is none."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            limit = MAX_TABLE_BYTES // 10**6
            raise RequestError(f"{path} is past the limit of {limit} MB. Divide it into parts.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise RequestError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except OSError as error:
        raise RequestError(f"Cannot read {path}: {error.strerror}.") from error


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> list[Row]:
    """Read `columns` (each name with its other accepted headings) from a CSV or TSV file.

    The separator, letter case, column order, padding, empty rows and lines above the header
    make no difference.
    """
    lines = io.StringIO(read_text(path)).readlines()
    for number, line in enumerate(lines[:MAX_LINES_ABOVE_HEADER], start=1):
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            header = _split([line], separator, path, number, strict=False)[0][1]
            places = _find_columns(header, columns, path)
            if all(name in places for name in required):
                body = _split(lines[number:], separator, path, number + 1, strict=True)
                return _rows(body, header, places, list(columns), path)
    wanted = " and ".join(f"'{name}'" for name in required)
    raise RequestError(f"{path} has no header row naming {wanted}. Add one above the data.")


def _split(
    lines: list[str], separator: str, path: Path, first_line: int, *, strict: bool
) -> list[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    records, line = [], first_line
    try:
        for cells in reader:
            records.append((line, [cell.strip() for cell in cells]))
            line = first_line + reader.line_num
    except csv.Error as error:
        raise RequestError(f"{path}, line {line}: {error}. Check its quotation marks.") from error
    return records


def _find_columns(
    header: list[str], columns: Mapping[str, Sequence[str]], path: Path
) -> dict[str, int]:
    headings = [name_key(cell) for cell in header]
    places = {}
    for name, others in columns.items():
        heading = next((key for key in map(name_key, (name, *others)) if key in headings), None)
        if heading is None:
            continue
        if headings.count(heading) > 1:
            raise RequestError(f"{path} has two columns named '{heading}'. Rename one.")
        places[name] = headings.index(heading)
    return places


def _rows(
    body: list[tuple[int, list[str]]],
    header: list[str],
    places: dict[str, int],
    names: list[str],
    path: Path,
) -> list[Row]:
    rows = []
    for line, cells in body:
        if not any(cells) or cells == header:
            continue
        if any(cells[len(header) :]):
            raise RequestError(
                f"{path}, line {line} has more cells than the header. "
                "Put quotation marks around a value that contains the separator."
            )
        found = {name: _unescape(cells[at]) for name, at in places.items() if at < len(cells)}
        rows.append(Row(line, dict.fromkeys(names, "") | found))
    return rows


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
