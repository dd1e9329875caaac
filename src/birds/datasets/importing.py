"""Adding a user's labelled photos to a project."""

from dataclasses import dataclass
from pathlib import Path

from birds.core.catalog import Original, Provenance
from birds.core.errors import BadImageError, RequestError
from birds.core.files import content_hash
from birds.core.images import read_image_bytes
from birds.core.parallel import parallel_map
from birds.core.project import Project, ProjectPath, open_project
from birds.datasets.layouts import LAYOUTS, LabelledFile, Layout, read_layout
from birds.datasets.species import known_aliases

_COMMIT_EVERY = 500


@dataclass(frozen=True)
class ImportResult:
    imported: int
    skipped: int
    already_present: int
    classes: list[str]
    split_folders: dict[str, str]
    skipped_files: dict[str, str]  # Source to reason.


def import_images(project: ProjectPath, path: str | Path) -> ImportResult:
    """Copy the labelled photos at `path` into the project. Doing it twice adds nothing."""
    path = Path(path).expanduser()
    layout = read_layout(path)
    if not any(file.label for file in layout.files):
        raise RequestError(f"Nothing in {path} shows which class an image has. {LAYOUTS}")
    with open_project(project, create=True) as opened:
        return _add_layout(opened, layout, origin=ascii(str(path.resolve()))[1:-1])


def _add_layout(project: Project, layout: Layout, origin: str) -> ImportResult:
    catalog = project.catalog
    known = catalog.originals()

    def store(file: LabelledFile) -> Original | BadImageError:
        if not file.label:
            return BadImageError(file.source, "no label (use it with 'birds predict')")
        try:
            data = read_image_bytes(file.path)
            image = known.get(content_hash(data))
            return image if image and project.original_path(image).exists() else project.store(data)
        except BadImageError as error:
            return error

    skipped = dict(layout.skipped)
    class_ids: dict[str, int] = {}
    added = present = 0
    stored = parallel_map(store, layout.files, "Importing")
    with catalog.db:
        for file, image in zip(layout.files, stored, strict=True):
            if isinstance(image, BadImageError):
                skipped[file.source] = image.reason
                continue
            label = str(file.label)
            if label not in class_ids:
                class_ids[label] = catalog.class_id(label, known_aliases(label))
            if catalog.add(image, class_ids[label], _provenance(file, origin)):
                added += 1
            else:
                present += 1
            if (added + present) % _COMMIT_EVERY == 0:
                catalog.db.commit()
        catalog.record_skipped(origin, skipped)
    if not class_ids:
        source, reason = min(skipped.items())
        raise RequestError(f"None of the {len(skipped)} files can be used. {source}: {reason}.")
    names = catalog.class_names()
    classes = sorted({names[number] for number in class_ids.values()})
    return ImportResult(added, len(skipped), present, classes, layout.split_folders, skipped)


def _provenance(file: LabelledFile, origin: str) -> Provenance:
    return Provenance(
        file.source, origin, file.split, file.tie, file.page, file.author, file.licence
    )
