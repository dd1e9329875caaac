"""What `--species` means: a count from the Swiss list, names, or a file of names."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from birds.core.errors import RequestError
from birds.core.names import name_key
from birds.core.tables import MAX_LINES_ABOVE_HEADER, read_table, read_text
from birds.datasets.species import Species, swiss_species

SpeciesList = int | str | Path | Sequence[str]

MAX_SUBJECTS = 20_000
MAX_NAME_LENGTH = 200

_COLUMNS = {
    "name": ("label", "class", "species", "subject"),
    "scientific": ("scientific name", "latin", "latin name", "taxon"),
    "english": ("english name", "common", "common name"),
    "german": ("german name",),
    "query": ("search",),
}
# The comma in 'Oenanthe Vieillot, 1816' is part of the name.
_SEPARATOR = re.compile(r"[;\t|]|,(?! (?:1[789]|20)\d\d\)?\s*(?:[,;\t|\"]|$))")
_FILE_NAME = re.compile(r"\.(csv|tsv|txt|xlsx?)$|^[.~]*[/\\]", re.IGNORECASE)


@dataclass(frozen=True)
class Subject(Species):
    """A species, or anything else, with what it takes to search for it."""

    query: str = ""  # Given to search engines in place of the names.
    taxa: dict[str, int] = field(default_factory=dict)  # Its number at each source that has one.


def read_species(wanted: SpeciesList) -> list[Subject]:
    """The subjects meant, in the order given, each once."""
    parts = [wanted] if isinstance(wanted, int | str | Path) else wanted
    subjects: dict[str, Subject] = {}
    for part in parts:
        for subject in _read_part(part):
            if subjects.setdefault(name_key(subject.name), subject) != subject and (
                subject.scientific or subject.query
            ):
                raise RequestError(f"'{subject.name}' is listed twice, differently. Keep one.")
    if not 1 <= len(subjects) <= MAX_SUBJECTS:
        raise RequestError(
            f"--species holds {len(subjects):,} names. Give from 1 to {MAX_SUBJECTS:,}."
        )
    return list(subjects.values())


def _read_part(part: int | str | Path) -> list[Subject]:
    text = str(part).strip()
    if isinstance(part, Path):
        return _read_file(part)
    if re.fullmatch(r"[+-]?\d{1,9}([.,]\d+)?", text):
        return _first_swiss(text)
    if _FILE_NAME.search(text) or (len(text) < MAX_NAME_LENGTH and Path(text).is_file()):
        return _read_file(Path(text).expanduser())
    return [_complete(Subject(name)) for name in _cells(text)]


def _first_swiss(count: str) -> list[Subject]:
    swiss = swiss_species()
    if not count.isdecimal() or not 1 <= int(count) <= len(swiss):
        raise RequestError(
            f"The Swiss list has {len(swiss)} species, so --species {count} cannot be met. "
            f"Give a number from 1 to {len(swiss)}, names, or a file of names."
        )
    return [Subject(**asdict(species)) for species in swiss[: int(count)]]


def _cells(line: str) -> list[str]:
    cells = (" ".join(cell.split()).strip('"') for cell in _SEPARATOR.split(line))
    return list(filter(_is_name, cells))


def _is_name(text: str) -> bool:
    """Not a comment, a title such as 'My birds:', or a ruled line."""
    return any(map(str.isalnum, text)) and not text.startswith("#") and not text.endswith(":")


def _read_file(path: Path) -> list[Subject]:
    lines = [_cells(line) for line in read_text(path).splitlines() if not line.startswith("#")]
    rows = [cells for cells in lines if cells]
    top = {name_key(cell) for cells in rows[:MAX_LINES_ABOVE_HEADER] for cell in cells}
    for column, others in _COLUMNS.items():
        if top & {column, *others}:
            return _read_table(path, column)
    if len(rows) > 1 and any(len(cells) > 1 for cells in rows):
        raise RequestError(
            f"{path} has several columns but no header. Put one name on each line, or add a "
            f"header row with some of: {', '.join(_COLUMNS)}."
        )
    return [_complete(Subject(name)) for cells in rows for name in cells]


def _read_table(path: Path, required: str) -> list[Subject]:
    subjects = []
    for row in read_table(path, _COLUMNS, required=[required]):
        name, *others = (" ".join(row.cells[column].split()) for column in _COLUMNS)
        name = name or next(filter(None, others), "")
        if _is_name(name):
            scientific, english, german, query = others
            subjects.append(_complete(Subject(name, scientific, english, german, query)))
    return subjects


def _complete(subject: Subject) -> Subject:
    """Give a Swiss species its other names, and refuse what looks like one misspelt."""
    if max(map(len, (*subject.aliases, subject.query))) > MAX_NAME_LENGTH:
        raise RequestError(f"'{subject.name[:40]}' has a name past {MAX_NAME_LENGTH} characters.")
    key = name_key(subject.scientific or subject.name)
    names = {name_key(name): (name, bird) for bird in swiss_species() for name in bird.aliases}
    if subject.query and not subject.scientific:
        return subject
    if key in names:
        bird = names[key][1]
        own_name = subject.name if name_key(subject.name) != key else bird.name
        return Subject(own_name, bird.scientific, bird.english, bird.german, subject.query)
    for near in difflib.get_close_matches(key, names, cutoff=0.8):
        swapped_letters = sorted(near) == sorted(key)
        if swapped_letters or difflib.SequenceMatcher(a=key, b=near).ratio() >= 0.88:
            raise RequestError(
                f"Did you mean '{names[near][0]}' for '{subject.scientific or subject.name}'? "
                "If not, list it in a file with the columns 'name' and 'query'."
            )
    return subject
