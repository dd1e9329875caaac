"""Reading a table of files and labels, or a list of the files in one split."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from birds.core.errors import RequestError, some_of
from birds.core.names import name_key
from birds.core.tables import Table, has_value, open_table, read_text
from birds.datasets.layouts.split_names import split_mentioned, split_named

MAX_LABEL_LENGTH = 200

# In order of preference.
_PATH_HEADINGS = (
    *("path", "file path", "filepath", "filepaths", "image path", "img path", "relative path"),
    *("file", "file name", "filename", "fname", "image", "image file", "image name", "img"),
    *("photo", "picture", "image id", "img id", "photo id", "id code", "id", "name"),
)
_LABEL_HEADINGS = (
    *("label", "labels", "class", "class name", "classname", "species", "scientific name"),
    *("breed", "category", "diagnosis", "dx", "target", "class id", "category id", "classid"),
)
_OTHER_HEADINGS = {
    "split": ("split", "subset", "partition"),
    "group": (
        *("group", "group id", "observation", "observation id", "sequence id", "seq id"),
        *("patient id", "lesion id"),
    ),
    "page": ("page", "page url"),
    "author": ("author", "creator", "photographer"),
    "licence": ("licence", "license"),
    "url": ("url", "image url", "source"),
}
_SAMPLE = 200


@dataclass(frozen=True, slots=True)
class Claim:
    """What one row says about a file."""

    line: int
    path: str
    label: str = ""
    split: str = ""
    group: str = ""
    page: str = ""
    author: str = ""
    licence: str = ""
    url: str = ""


@dataclass(frozen=True)
class LabelTable:
    source: str  # Its own path inside the dataset.
    claims: list[Claim]
    columns: dict[str, str]  # What was read, to the heading that it was read from.
    headings: list[str]

    @property
    def folder(self) -> str:
        return self.source.rpartition("/")[0]

    def note(self) -> str:
        read = (
            name if name_key(heading) == name else f"{name} from '{heading}'"
            for name, heading in self.columns.items()
        )
        unused = [heading for heading in self.headings if heading not in self.columns.values()]
        rest = f" Not used: {some_of(unused)}." if unused else ""
        return f"Read from {self.source}: {', '.join(read) or 'path'}.{rest}"

    def missing_labels(self) -> str:
        found = f" Its columns are: {some_of(self.headings, 12)}." if self.headings else ""
        return (
            f"{self.source} has no column of labels.{found} Give it a header row with 'path' and "
            "'label', or name the column with 'birds import --label-column NAME'."
        )


def read_label_table(
    path: Path, source: str, label_column: str | None, is_file: Callable[[str], bool]
) -> LabelTable | None:
    """Read a table whose files `is_file` knows. None if it names none of them."""
    labels = (name_key(label_column),) if label_column else _LABEL_HEADINGS

    def has(headings: Sequence[str], names: Sequence[str]) -> bool:
        return sum(map(bool, headings)) > 1 and not set(headings).isdisjoint(names)

    table = open_table(
        path, lambda row: has(row, labels) and has(row, _PATH_HEADINGS), source
    ) or open_table(path, lambda row: has(row, (*labels, *_PATH_HEADINGS)), source)
    if table is None:
        return _read_list(path, source, is_file)
    places = {name: table.find(headings) for name, headings in _OTHER_HEADINGS.items()}
    places["label"] = table.find(labels)
    places["path"] = _path_column(table, places["label"], is_file)
    if places["path"] is None:
        return None
    if places["split"] is None:
        places["split"] = _split_column(table, places["label"])
    found = {name: at for name in Claim.__annotations__ if (at := places.get(name)) is not None}
    claims = [
        _claim(source, line, {name: cells[at] for name, at in found.items()})
        for line, cells in table.rows
    ]
    columns = {name: table.header[at] for name, at in found.items()}
    return LabelTable(source, claims, columns, list(filter(None, table.header)))


def split_in_name(source: str) -> str:
    """The split of a table called `train.csv` or `Testing_set.csv`."""
    return split_mentioned(PurePosixPath(source).stem)


def _sample(rows: Sequence[str]) -> Sequence[str]:
    return rows[:: 1 + len(rows) // _SAMPLE]


def _path_column(table: Table, label: int | None, is_file: Callable[[str], bool]) -> int | None:
    """By its heading, if that column names files; else the column that names the most."""

    def files_in(at: int) -> int:
        cells = set(_sample([cells[at] for _, cells in table.rows]))
        return sum(map(is_file, cells - {""}))

    counts = {at: files_in(at) for at in range(len(table.header)) if at != label}
    named = [at for heading in _PATH_HEADINGS if (at := table.find([heading])) in counts]
    # Row numbers would pass for the ids of 1.jpg and 2.jpg, so those need a heading that says so.
    unnamed = [at for at in counts if not all(cells[at].isdigit() for _, cells in table.rows)]
    found = [at for at in (*named, *sorted(unnamed, key=counts.__getitem__)[::-1]) if counts[at]]
    return found[0] if found else None


def _split_column(table: Table, label: int | None) -> int | None:
    """Whatever its heading, a column that mostly says `train`, `test` and the like."""
    for at in range(len(table.header)):
        values = _sample([cells[at] for _, cells in table.rows if has_value(cells[at])])
        splits = Counter(map(split_named, values))
        others = splits.pop("", 0)
        if at != label and splits.total() > others and (len(splits) > 1 or not others):
            return at
    return None


def _claim(source: str, line: int, cells: dict[str, str]) -> Claim:
    path = cells.pop("path")
    cells = {name: cell for name, cell in cells.items() if has_value(cell)}
    label = " ".join(unicodedata.normalize("NFC", cells.pop("label", "")).split())
    given = cells.pop("split", "")
    if given and not split_mentioned(given):
        raise RequestError(
            f"{source}, line {line}: '{given}' is no split. Write train, val or test, or nothing."
        )
    if len(label) > MAX_LABEL_LENGTH:
        raise RequestError(f"{source}, line {line}: a label past {MAX_LABEL_LENGTH} characters.")
    return Claim(line, path, label, split_mentioned(given), **cells)


def _read_list(path: Path, source: str, is_file: Callable[[str], bool]) -> LabelTable | None:
    """Lines that each start with a file, as in the `train.txt` of many datasets."""
    lines = [line.strip() for line in read_text(path, source).splitlines()]
    if not any(is_file(_first_cell(line, is_file)) for line in _sample(lines) if line):
        return None
    named = enumerate((_first_cell(line, is_file) for line in lines), start=1)
    claims = [Claim(line, cell) for line, cell in named if cell and (line > 1 or is_file(cell))]
    return LabelTable(source, claims, {}, [])


def _first_cell(line: str, is_file: Callable[[str], bool]) -> str:
    cell = re.split(r"[,;\t]", line, maxsplit=1)[0].strip('" ')
    return cell if is_file(cell) else cell.partition(" ")[0]
