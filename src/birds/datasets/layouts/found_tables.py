"""Tables that lie among the pictures, joined with what the folders say."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from birds.core.errors import RequestError
from birds.core.names import name_key
from birds.datasets.layouts.label_tables import LabelTable, split_in_name
from birds.datasets.layouts.layout import LabelledFile, Layout, LayoutOptions
from birds.datasets.layouts.table_rows import RowMatcher, class_key, distinct
from birds.split.rules import VAL

_TABLE_NAME = re.compile(r"(\.csv|\.tsv|(label|annotation|split)[^/]*\.txt)$", re.I)
_GUESSES = re.compile(r"(submission|prediction)[^/]*$", re.I)
_CLASS_LIST = re.compile(r"(class|categor|species|map|names)[^/]*$", re.I)
_WHOLE_OF_TRAINING = re.compile(r"train[_ -]?val[^/]*$", re.I)
_ABOUT_PICTURES = re.compile(rb"label|split|train|\.jpe?g|\.png", re.I)

# A class's name by that of its folder. None: the folders are no classes.
Renaming = dict[str | None, str] | None


def apply_found_tables(layout: Layout, options: LayoutOptions) -> Layout:
    sources = _table_sources(layout)
    if not sources and not options.wants_table:
        return layout
    matcher = RowMatcher(layout, options.label_column)
    read = {source: _read(matcher, layout, source, options) for source in sources}
    tables = [table for table in read.values() if table and _describes_pictures(table, layout)]
    splits = {t.source: "" if "split" in t.columns else split_in_name(t.source) for t in tables}
    used = [t for t in tables if splits[t.source] or t.columns.keys() - {"path"}]
    listed = distinct([file for t in used for file in matcher.described(t, splits[t.source])])
    _check_one_split(listed)
    renaming, doubt = _renaming(listed, matcher.files, options)
    files = _joined(listed, matcher.files, renaming)
    unlabelled = (table.missing_labels() for table in tables if "label" not in table.columns)
    skipped = layout.skipped | dict.fromkeys(sources, "a table with no labels for these images")
    for table in used:
        del skipped[table.source]
    return Layout(
        [replace(file, label=None) for file in files] if doubt else files,
        layout.split_folders | {source: split for source, split in splits.items() if split},
        skipped | matcher.skipped,
        layout.others,
        [*(() if renaming is None else layout.notes), *(t.note() for t in used if t.columns)],
        doubt or layout.doubt or next(unlabelled, ""),
    )


def _table_sources(layout: Layout) -> list[str]:
    """The files that may be tables of labels. A sample submission only looks like one."""
    sources = [
        source
        for source in sorted(layout.others.keys() & layout.skipped.keys())
        if _TABLE_NAME.search(source) or (source.lower().endswith(".txt") and split_in_name(source))
        if not _GUESSES.search(source)
    ]
    if any(split_in_name(source) == VAL for source in sources):
        return [source for source in sources if not _WHOLE_OF_TRAINING.search(source)]
    return sources


def _read(
    matcher: RowMatcher, layout: Layout, source: str, options: LayoutOptions
) -> LabelTable | None:
    """A broken table stops the work if it may hold labels or splits."""
    try:
        return matcher.read(source)
    except RequestError as error:
        with layout.others[source].open("rb") as file:
            start = source.rpartition("/")[2].encode() + file.read(4096).replace(b"\0", b"")
        if options.ignores_tables or not _ABOUT_PICTURES.search(start):
            return None
        raise RequestError(f"{error} To go on without it, move it out of the dataset.") from error


def _describes_pictures(table: LabelTable, layout: Layout) -> bool:
    """Not a model's answers, nor numbered classes whose ids pass for `1.jpg` and `2.jpg`."""
    claims = table.claims
    lists_classes = (
        _CLASS_LIST.search(table.source)
        and all(claim.path.isdigit() for claim in claims)
        and len({claim.label for claim in claims}) == len(claims) < len(layout.files)
    )
    return not lists_classes and "confidence" not in map(name_key, table.headings)


def _joined(
    listed: list[LabelledFile], by_folder: Mapping[str, LabelledFile], renaming: Renaming
) -> list[LabelledFile]:
    unlisted = by_folder.keys() - {file.source for file in listed}
    files = []
    for file in (*listed, *(replace(by_folder[source], label=None) for source in unlisted)):
        place = by_folder[file.source]
        label = file.label
        if renaming is not None and place.label:
            label = renaming.get(place.label, place.label)
        files.append(replace(file, label=label, split=file.split or place.split))
    return distinct(files)


def _renaming(
    listed: list[LabelledFile], by_folder: Mapping[str, LabelledFile], options: LayoutOptions
) -> tuple[Renaming, str]:
    """How the tables' labels relate to the folders', and the doubt if they contradict them."""
    if options.wants_table:
        return None, ""
    pairs = {(by_folder[file.source].label, file.label): file.source for file in listed}
    examples = {
        (folder, label): source for (folder, label), source in pairs.items() if folder and label
    }
    keys = {(class_key(folder), class_key(label)) for folder, label in examples}
    if options.ignores_tables or not keys:
        return {}, ""
    folders, labels = (set(side) for side in zip(*keys, strict=True))
    swapped = any(folder != label and label in folders for folder, label in keys)
    if len(keys) == len(folders) == len(labels) and not swapped:
        return ({} if all(map(str.isdigit, labels)) else dict(examples.keys())), ""
    # As with a folder for each camera, in which every class turns up.
    unrelated = len(folders) == 1 or len(keys) > max(len(folders), len(labels))
    if unrelated and folders.isdisjoint(labels):
        return None, ""
    folder, label = next(pair for pair in examples if class_key(pair[0]) != class_key(pair[1]))
    return None, (
        f"{examples[folder, label]} is '{folder}' by its place and '{label}' by the table. Choose "
        "with 'birds import --labels table' or '--labels folders'."
    )


def _check_one_split(listed: list[LabelledFile]) -> None:
    """A few files in two splits are leaks. Many mean that the tables are different folds."""
    splits = defaultdict(set)
    for file in listed:
        splits[file.source].add(file.split)
    torn = sorted(source for source, found in splits.items() if len(found) > 1)
    if 2 * len(torn) > len(splits):
        raise RequestError(
            f"The tables put most files, such as {torn[0]}, in more than one split. "
            "Name the one table to use, or move the others out of the folder."
        )
