"""What a project holds."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from birds.core.errors import RequestError
from birds.core.project import Project, ProjectPath, open_project
from birds.curate.survey import is_surveyed
from birds.datasets.freshness import is_behind, rebuild_command
from birds.datasets.manifest import DESCRIPTION_FILE, Dataset, read_dataset
from birds.train.runs import list_runs

_FIRST_STEP = "birds crawl --species 10"


@dataclass(frozen=True)
class Status:
    project: Path
    images: int
    classes: dict[str, int]
    set_aside: dict[str, int]  # Images that are rejected or dropped, and not counted above.
    skipped: dict[str, int]  # Reason to the number of imported files that it kept out.
    splits: dict[str, int]  # Files in `dataset/`; empty before the first build.
    runs: list[str]
    outdated: bool  # Photos, classes or decisions have changed since `dataset/` was built.
    next_step: str


def status(project: ProjectPath = None) -> Status:
    """Count what is there. It can be asked while another command is working."""
    with open_project(project, lock=False) as opened:
        entries = opened.catalog.all_entries()
        classes = Counter(entry.label for entry in entries if entry.wanted)
        reasons = opened.catalog.db.execute("SELECT reason, COUNT(*) FROM skipped GROUP BY reason")
        built = (opened.dataset_folder / DESCRIPTION_FILE).exists()
        dataset = read_dataset(opened.dataset_folder) if built else None
        outdated = built and is_behind(opened.catalog, entries)
        return Status(
            opened.root,
            classes.total(),
            dict(classes),
            dict(Counter(entry.verdict for entry in entries if not entry.wanted)),
            dict(reasons),
            dict(Counter(file.split for file in dataset.files)) if dataset else {},
            runs=sorted(path.name for path in opened.runs_folder.glob("[!.]*")),
            outdated=outdated,
            next_step=_next_step(opened, dataset, outdated) if entries else _FIRST_STEP,
        )


def _next_step(project: Project, dataset: Dataset | None, outdated: bool) -> str:
    if dataset is None:
        return "birds build-dataset" if is_surveyed(project.catalog) else "birds curate"
    if outdated:
        return rebuild_command(dataset)
    with suppress(RequestError):  # `train` names a damaged run; here it must not hide the counts.
        if any(run.record.dataset == dataset.version for run in list_runs(project)):
            return "birds evaluate"
    return "birds train"
