"""What a project holds."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from birds.core.project import ProjectPath, open_project
from birds.datasets.manifest import DESCRIPTION_FILE, read_dataset


@dataclass(frozen=True)
class Status:
    project: Path
    images: int
    classes: dict[str, int]
    set_aside: dict[str, int]  # Images that are rejected or dropped, and not counted above.
    skipped: dict[str, int]  # Reason to the number of imported files that it kept out.
    splits: dict[str, int]  # Files in `dataset/`; empty before the first build.
    runs: list[str]


def status(project: ProjectPath = None) -> Status:
    """Count what is there. It can be asked while another command is working."""
    with open_project(project, lock=False) as opened:
        entries = opened.catalog.all_entries()
        classes = Counter(entry.label for entry in entries if entry.wanted)
        reasons = opened.catalog.db.execute("SELECT reason, COUNT(*) FROM skipped GROUP BY reason")
        built = (opened.dataset_folder / DESCRIPTION_FILE).exists()
        files = read_dataset(opened.dataset_folder).files if built else []
        return Status(
            opened.root,
            classes.total(),
            dict(classes),
            dict(Counter(entry.verdict for entry in entries if not entry.wanted)),
            dict(reasons),
            dict(Counter(file.split for file in files)),
            runs=sorted(path.name for path in opened.runs_folder.glob("[!.]*")),
        )
