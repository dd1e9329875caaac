"""Matching the rows of a table with the pictures of a dataset."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from birds.core.errors import some_of
from birds.core.names import name_key
from birds.core.tables import group_tie
from birds.datasets.layouts.file_finder import FileFinder
from birds.datasets.layouts.label_tables import Claim, LabelTable, read_label_table, split_in_name
from birds.datasets.layouts.layout import LabelledFile, Layout
from birds.split.rules import TEST, TRAIN

_FROM_TABLES = ("label", "split", "tie", "page", "author", "licence", "url")


class RowMatcher:
    """Reads tables about `layout`. Rows that have no picture gather in `skipped`."""

    def __init__(self, layout: Layout, label_column: str | None) -> None:
        self.files = {file.source: file for file in layout.files}
        self.skipped: dict[str, str] = {}
        self._tables = layout.others
        self._label_column = label_column
        self._finder = FileFinder(self.files)

    def read(self, source: str) -> LabelTable | None:
        folder = source.rpartition("/")[0]

        def is_file(cell: str) -> bool:
            return bool(self._finder.beside(cell, folder) or self._finder.anywhere(cell, folder))

        return read_label_table(self._tables[source], source, self._label_column, is_file)

    def described(self, table: LabelTable, split: str = "") -> Iterator[LabelledFile]:
        """Each row's picture as the row alone describes it. `split` is for rows without one."""
        beside = [self._finder.beside(claim.path, table.folder) for claim in table.claims]
        # Where the paths are right as they stand, a namesake must not replace a missing file.
        search = 2 * sum(map(bool, beside)) <= len(beside)
        hint, candidates = split_in_name(table.source), lru_cache(10_000)(self._candidates)
        for claim, found in zip(table.claims, beside, strict=True):
            if not found and search and claim.path:
                by_class = candidates(claim.path, table.folder, claim.split or hint)
                found = by_class.get(class_key(claim.label)) or by_class[""]
            if len(found) == 1:
                yield _described(self.files[found[0]], claim, split)
            else:
                why = f"could be {some_of(found, 2)}" if found else "not found"
                self.skipped[f"{table.source}, line {claim.line}"] = f"'{claim.path[:200]}' {why}"

    def _candidates(self, cell: str, folder: str, split: str) -> dict[str, list[str]]:
        """The pictures that a cell may mean, by their folder's class, and under "" all of them.

        `1.jpg` of `train.csv` is the one in `train/`, and never the one in `test/`.
        """
        files = [self.files[source] for source in self._finder.anywhere(cell, folder)]
        if split == TRAIN:
            files = [file for file in files if file.split != TEST]
        files = [file for file in files if split and file.split == split] or files
        by_class = defaultdict(list)
        for file in files:
            by_class[class_key(file.label)].append(file.source)
        return by_class | {"": [file.source for file in files]}


@lru_cache(maxsize=100_000)
def class_key(label: str | None) -> str:
    return name_key(label or "")


def distinct(files: list[LabelledFile]) -> list[LabelledFile]:
    """One for each file, unless its rows disagree: that is a leak or a conflict, to be found."""
    rows: dict[str, list[LabelledFile]] = defaultdict(list)
    for file in files:
        rows[file.source].append(file)
    filled = (file for _, same in sorted(rows.items()) for file in _filled(same))
    return list({(f.source, class_key(f.label), f.split, f.tie): f for f in filled}.values())


def _filled(same: list[LabelledFile]) -> list[LabelledFile]:
    """One table may give a file's label, and another its split."""
    if len(same) == 1:
        return same
    given = [
        {name: getattr(row, name) for name in _FROM_TABLES if getattr(row, name)} for row in same
    ]
    known = {name: value for values in given for name, value in values.items()}
    return [replace(row, **(known | own)) for row, own in zip(same, given, strict=True)]


def _described(file: LabelledFile, claim: Claim, split: str) -> LabelledFile:
    return LabelledFile(
        file.path,
        file.source,
        label=claim.label or None,
        split=claim.split or split,
        tie=group_tie(claim.group),
        page=claim.page,
        author=claim.author,
        licence=claim.licence,
        url=claim.url if "://" in claim.url else "",
    )
