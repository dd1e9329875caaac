"""A table that the user names: the files that it lists, and no others."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from birds.core.errors import RequestError
from birds.datasets.layouts.folder_labels import read_folders
from birds.datasets.layouts.label_tables import read_label_table
from birds.datasets.layouts.layout import Layout, LayoutOptions
from birds.datasets.layouts.table_rows import RowMatcher, distinct
from birds.datasets.listing import Listing, as_text, list_images


def read_named_table(path: Path, options: LayoutOptions) -> Layout:
    path = Path(os.path.abspath(path))
    listing, source = _at_its_paths(path, options) or (list_images(path.parent), as_text(path.name))
    listing.others[source] = path
    by_folder = read_folders(listing, options.labels)
    matcher = RowMatcher(by_folder, options.label_column)
    table = matcher.read(source)
    if table is None:
        raise RequestError(
            f"{source} names no image that is there. It needs a header row with 'path' and "
            "'label' and, under that, rows whose paths start from its own folder."
        )
    files = [
        replace(file, split=file.split or matcher.files[file.source].split)
        for file in distinct(list(matcher.described(table)))
    ]
    if not files:
        raise RequestError("{}: {}.".format(*next(iter(matcher.skipped.items()))))
    doubt = ""
    if "label" not in table.columns or options.ignores_tables:
        doubt = table.missing_labels()
        # Any other column might be the labels, so the folders may speak only if there is none.
        if options.ignores_tables or len(table.headings) == len(table.columns) > 0:
            files = [replace(file, label=matcher.files[file.source].label) for file in files]
    return Layout(files, {}, matcher.skipped, {source: path}, [table.note()], doubt)


def _at_its_paths(table: Path, options: LayoutOptions) -> tuple[Listing, str] | None:
    """The files at a table's paths, wherever they lie, and its own source among them.

    None if its folder must be searched for them.
    """
    for base in (table.parent, table.parent.parent):
        read = read_label_table(table, table.name, options.label_column, partial(_is_file, base))
        paths = {_locate(base, claim.path) for claim in read.claims} if read else set()
        found = sorted(filter(os.path.isfile, paths))
        root = os.path.commonpath([table.parent, *map(os.path.dirname, found)])
        if found and (len(found) == len(paths) or Path(root) != table.parent):
            return Listing({_inside(root, path): Path(path) for path in found}), _inside(
                root, table
            )
    return None


def _locate(base: Path, cell: str) -> str:
    return os.path.normpath(os.path.join(base, cell.replace("\\", "/")))


def _is_file(base: Path, cell: str) -> bool:
    return os.path.isfile(_locate(base, cell))


def _inside(root: str, path: str | Path) -> str:
    return as_text(str(path).removeprefix(root).replace(os.sep, "/").lstrip("/"))
