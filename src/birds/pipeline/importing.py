"""Adding a user's labelled photos to a project."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from birds.core.catalog import Catalog, Original, Provenance
from birds.core.errors import BadImageError, RequestError, some_of
from birds.core.images import hash_file, read_image_bytes
from birds.core.project import Project, ProjectFiles, ProjectPath, open_project
from birds.core.workers import Workers
from birds.curate.arrivals import store_original
from birds.datasets.layouts.layout import LabelledFile, Layout, LayoutOptions
from birds.datasets.layouts.reader import open_layout
from birds.datasets.layouts.split_names import split_named
from birds.datasets.listing import as_text
from birds.datasets.species import known_aliases
from birds.split.rules import SHOWCASE, SPLITS

_COMMIT_EVERY = 500

_Met = tuple[str, int, Provenance]  # An image's hash, and its class.


@dataclass(frozen=True)
class ImportResult:
    imported: int
    skipped: int
    already_present: int
    classes: list[str]
    splits: dict[str, int]  # Images by the split that they came with.
    split_folders: dict[str, str]
    skipped_files: dict[str, str]  # Source to reason.
    notes: list[str]  # How it was read, where that is not plain.


def import_images(
    project: ProjectPath, path: str | Path, options: LayoutOptions | None = None
) -> ImportResult:
    """Copy the labelled photos of a folder, archive or table. Doing it twice adds nothing."""
    path = Path(path).expanduser()
    with open_layout(path, options) as layout:
        layout.require_labels(path)
        if split_named(path.resolve().stem) and not any(file.split for file in layout.files):
            note = f"'{path.name}' is not taken for a split. For that, import the folder around it."
            layout = replace(layout, notes=[*layout.notes, note])
        with open_project(project, create=True) as opened:
            return _add_layout(opened, _without_variants(layout), as_text(str(path.resolve())))


def _without_variants(layout: Layout) -> Layout:
    files = [file for file in layout.files if not file.variant]
    if not files or len(files) == len(layout.files):
        return layout
    note = f"Passed over {len(layout.files) - len(files):,} variants: build-dataset makes its own."
    return replace(layout, files=files, notes=[*layout.notes, note])


def _add_layout(project: Project, layout: Layout, origin: str) -> ImportResult:
    catalog = project.catalog
    skipped = dict(layout.skipped)
    class_of = cache(lambda label: catalog.class_id(label, known_aliases(label)))
    met: list[_Met] = []
    added = 0
    with Workers() as workers, catalog.db:
        for file, image in zip(layout.files, _stored(project, layout.files, workers), strict=True):
            if isinstance(image, BadImageError):
                skipped[file.source] = image.reason
                continue
            met.append((image.hash, class_of(file.label), _provenance(file, origin)))
            added += catalog.add(image, *met[-1][1:])
            if len(met) % _COMMIT_EVERY == 0:
                catalog.db.commit()
        notes = _replace_earlier(catalog, origin, met)
        catalog.record_skipped(origin, skipped)
    if not met:
        source = next(file.source for file in layout.files if file.label)
        raise RequestError(f"None of the images can be used. {source}: {skipped[source]}.")
    names = catalog.class_names()
    splits = Counter(provenance.given_split for *_, provenance in met)
    return ImportResult(
        imported=added,
        skipped=len(skipped),
        already_present=len(met) - added,
        classes=sorted({names[class_id] for _, class_id, _ in met}),
        splits={split: splits[split] for split in (*SPLITS, SHOWCASE) if splits[split]},
        split_folders=layout.split_folders,
        skipped_files=skipped,
        notes=[*layout.notes, *notes],
    )


def _replace_earlier(catalog: Catalog, origin: str, met: list[_Met]) -> list[str]:
    """Let no corrected label, split or credit live on beside the new one, and say what changed."""
    now = {(key, class_id, p.source, p.given_split, p.tie): p for key, class_id, p in met}
    images = {key for key, *_ in met}
    rows = catalog.db.execute(
        "SELECT id, hash, class_id, source, given_split, tie, page, author, licence"
        " FROM entries WHERE origin = ?",
        (origin,),
    )
    stale, credits, gone = [], [], []
    for row in rows:
        if new := now.get(row[1:6]):
            credit = (new.page, new.author, new.licence)
            credits += [(*credit, row[0])] if any(credit) and credit != row[6:] else []
        elif row[1] in images:
            stale.append(row[:1])
        else:
            gone.append(row[3])
    catalog.db.executemany("DELETE FROM entries WHERE id = ?", stale)
    update = "UPDATE entries SET page = ?, author = ?, licence = ? WHERE id = ?"
    catalog.db.executemany(update, credits)
    notes = []
    if replaced := len(stale) + len(credits):
        notes.append(f"Replaced what an earlier import of this path said: {replaced:,}.")
    if gone:
        notes.append(
            "Missing this time, but still in the project unless rejected in 'birds review': "
            f"{some_of(sorted(gone), 3)}."
        )
    return notes


def _stored(
    project: Project, files: Sequence[LabelledFile], workers: Workers
) -> Iterator[Original | BadImageError]:
    """Each file in turn. One that the project holds already is not decoded again."""
    paths = [file.path for file in files if file.label]
    held = {}
    if known := project.catalog.originals():
        for path, key in zip(paths, workers.map(hash_file, paths, "Listing"), strict=True):
            if key in known and project.original_path(known[key]).exists():
                held[path] = known[key]
    new = [path for path in paths if path not in held]
    stored = workers.map(partial(_store, project.files), new, "Importing")
    for file in files:
        if file.label:
            yield held.get(file.path) or next(stored)
        else:
            yield BadImageError(file.source, "no label (use it with 'birds predict')")


def _store(project: ProjectFiles, path: Path) -> Original | BadImageError:
    try:
        return store_original(project, read_image_bytes(path))
    except BadImageError as error:
        return error


def _provenance(file: LabelledFile, origin: str) -> Provenance:
    credit = (file.page, file.author, file.licence)
    return Provenance(file.url or file.source, origin, file.split, file.tie, *credit)
