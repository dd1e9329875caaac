"""Where an experiment finds its images, and where it keeps its work and its results."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from birds.core.errors import RequestError
from birds.core.names import folder_names
from birds.core.project import CATALOG_FILE, Project, ProjectPath, open_project
from birds.curate.groups import find_groups
from birds.datasets.layouts.reader import open_layout
from birds.pipeline.audit_findings import AuditedFile, Findings, examine
from birds.pipeline.experiments.outputs import results_folder

HOME = "birds-experiments"


@dataclass(frozen=True)
class Bench:
    name: str
    findings: Findings
    cache: Path  # A folder, all of which can be computed again.
    results: Path


@contextmanager
def open_bench(
    folder: str | Path | None, project: ProjectPath, out: str | Path | None, experiment: str
) -> Iterator[Bench]:
    """The images of `folder`, else of the project. Nothing is written inside a plain folder."""
    root = Path(folder).expanduser().resolve() if folder else None
    results = results_folder(out) if out else None
    if root is None or (root / CATALOG_FILE).exists():
        with open_project(root or project) as opened:
            results = results or opened.root / "experiments" / experiment
            yield Bench(opened.root.name, _project_findings(opened), opened.cache_folder, results)
        return
    with open_layout(root) as layout:
        layout.require_labels(root)
        cache, results = _places(root, project, results, experiment)
        yield Bench(root.name, examine(root, layout, cache / "copies.sqlite"), cache, results)


def _places(
    root: Path, project: ProjectPath, results: Path | None, experiment: str
) -> tuple[Path, Path]:
    """The cache and the results for a plain folder: in the project only if one is named."""
    title = f"{folder_names([root.name])[root.name]}-{experiment}"
    if project:
        _check_outside(root, Path(project).expanduser(), "--project")
        with open_project(project, create=True, lock=False) as opened:
            cache, results = opened.cache_folder, results or opened.root / "experiments" / title
    else:
        home = results or Path(HOME).resolve()
        cache, results = home / "cache", results or home / title
    _check_outside(root, results, "--out")
    return cache, results


def _check_outside(root: Path, path: Path, option: str) -> None:
    if path.resolve().is_relative_to(root):
        raise RequestError(
            f"An experiment writes nothing inside {root}. Give {option} a folder outside it."
        )


def _project_findings(project: Project) -> Findings:
    entries = project.catalog.entries()
    if not entries:
        raise RequestError("The project has no images. Run 'birds crawl' or 'birds import'.")
    groups = find_groups(project)
    files, skipped = [], {}
    for entry in entries:
        key, met = entry.image.hash, entry.provenance
        if key in groups.copies.unreadable:
            skipped[met.source] = groups.copies.unreadable[key]
        else:
            path = project.original_path(entry.image)
            ties = groups.copies.group[key], groups.of_image[key]
            files.append(AuditedFile(path, met.source, met.given_split, entry.label, key, *ties))
    return Findings(files, groups.copies, skipped)
