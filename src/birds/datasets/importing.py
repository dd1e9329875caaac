"""Adding a user's labelled photos to a project."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from birds.core.catalog import Original, Provenance
from birds.core.errors import BadImageError, RequestError
from birds.core.files import content_hash
from birds.core.images import read_image_bytes
from birds.core.parallel import parallel_map
from birds.core.project import Project, ProjectPath, open_project
from birds.datasets.layouts.layout import LabelledFile, Layout, LayoutOptions
from birds.datasets.layouts.reader import open_layout
from birds.datasets.listing import as_text
from birds.datasets.species import known_aliases
from birds.split.rules import SHOWCASE, SPLITS

_COMMIT_EVERY = 500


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
    class_ids: dict[str, int] = {}
    splits: Counter[str] = Counter()
    added = 0
    store = partial(_store, project, catalog.originals())
    with catalog.db:
        stored = parallel_map(store, layout.files, "Importing")
        for file, image in zip(layout.files, stored, strict=True):
            if isinstance(image, BadImageError):
                skipped[file.source] = image.reason
                continue
            label = str(file.label)
            if label not in class_ids:
                class_ids[label] = catalog.class_id(label, known_aliases(label))
            added += catalog.add(image, class_ids[label], _provenance(file, origin))
            splits[file.split] += 1
            if splits.total() % _COMMIT_EVERY == 0:
                catalog.db.commit()
        catalog.record_skipped(origin, skipped)
    if not class_ids:
        source = next(file.source for file in layout.files if file.label)
        raise RequestError(f"None of the images can be used. {source}: {skipped[source]}.")
    names = catalog.class_names()
    return ImportResult(
        imported=added,
        skipped=len(skipped),
        already_present=splits.total() - added,
        classes=sorted({names[number] for number in class_ids.values()}),
        splits={split: splits[split] for split in (*SPLITS, SHOWCASE) if splits[split]},
        split_folders=layout.split_folders,
        skipped_files=skipped,
        notes=layout.notes,
    )


def _store(
    project: Project, known: Mapping[str, Original], file: LabelledFile
) -> Original | BadImageError:
    if not file.label:
        return BadImageError(file.source, "no label (use it with 'birds predict')")
    try:
        data = read_image_bytes(file.path)
        image = known.get(content_hash(data)) if known else None
        return image if image and project.original_path(image).exists() else project.store(data)
    except BadImageError as error:
        return error


def _provenance(file: LabelledFile, origin: str) -> Provenance:
    credit = (file.page, file.author, file.licence)
    return Provenance(file.url or file.source, origin, file.split, file.tie, *credit)
