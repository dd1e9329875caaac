"""A dataset that birds wrote or exported. Its folders count; the manifest adds what they lack."""

import posixpath
from dataclasses import replace

from birds.core.errors import RequestError
from birds.core.tables import group_tie
from birds.datasets.layouts.layout import LabelledFile, Layout
from birds.datasets.manifest import (
    DESCRIPTION_FILE,
    EXPORT_FILE,
    MANIFEST_FILE,
    METADATA_FILE,
    ORIGINAL,
    OWN_FILES,
    DatasetFile,
    read_manifest,
)
from birds.split.rules import SHOWCASE, SPLITS

_NAMES = (*OWN_FILES, EXPORT_FILE, METADATA_FILE)


def apply_own_manifests(layout: Layout) -> Layout:
    for source in layout.others:
        folder, name = posixpath.split(source)
        if name == MANIFEST_FILE and posixpath.join(folder, DESCRIPTION_FILE) in layout.others:
            try:
                rows = read_manifest(layout.others[source])
            except RequestError:  # Someone else's manifest, which is read as any other table.
                continue
            layout = _with_manifest(layout, f"{folder}/" if folder else "", rows)
    return layout


def _with_manifest(layout: Layout, prefix: str, rows: list[DatasetFile]) -> Layout:
    # Names come from the content, so they still fit a file that has been moved.
    by_name = {posixpath.basename(row.path): row for row in rows}
    by_path = {row.path: row for row in rows}
    classes = {posixpath.basename(posixpath.dirname(row.path)): row.label for row in rows}

    def described(file: LabelledFile) -> LabelledFile:
        parts = file.source.removeprefix(prefix).split("/")[-3:]
        if len(parts) == 3 and parts[0] in (*SPLITS, SHOWCASE):
            file = replace(file, split=parts[0], label=classes.get(parts[1], parts[1]))
        row = by_path.get("/".join(parts)) or by_name.get(parts[-1])
        return _credited(file, row) if row else file

    files = [described(f) if f.source.startswith(prefix) else f for f in layout.files]
    stems = {file.source.removesuffix(".jpg") for file in files}

    def is_own(source: str) -> bool:
        stem, suffix = posixpath.splitext(source)
        own = posixpath.basename(source) in _NAMES or (suffix == ".json" and stem in stems)
        return own and source.startswith(prefix)

    skipped = {source: why for source, why in layout.skipped.items() if not is_own(source)}
    return replace(layout, files=files, skipped=skipped, notes=[])


def _credited(file: LabelledFile, row: DatasetFile) -> LabelledFile:
    return replace(
        file,
        tie=group_tie(row.group),
        page=row.page,
        author=row.author,
        licence=row.licence,
        url=row.source if "://" in row.source else "",
        variant=row.variant != ORIGINAL,
    )
