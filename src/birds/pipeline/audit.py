"""Checking anyone's dataset for copies and leaks, with no project and no change to it."""

import logging
import os
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from birds.core.errors import RequestError
from birds.core.names import folder_names
from birds.core.outputs import output_file, output_path
from birds.core.tables import write_table
from birds.datasets.layouts.layout import LAYOUTS, Layout
from birds.datasets.layouts.reader import open_layout
from birds.pipeline.audit_findings import Findings, examine
from birds.pipeline.audit_fix import Repair, write_repaired
from birds.pipeline.audit_report import write_report
from birds.report.html import PAGE_MARK
from birds.split.leaks import count_leaks
from birds.split.rules import SHOWCASE, SPLITS, home_split

UNSPLIT = "unsplit"
_COLUMNS = ("path", "group", "scene", "split", "label")
_MARKS = {"groups": ",".join(_COLUMNS).encode(), "report": PAGE_MARK, "cache": b"SQLite format 3"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AuditOptions:
    """`max_leak` holds for each held-out split: an int counts images, a float is a share."""

    groups: str | Path | None = None
    report: str | Path | None = None
    cache: str | Path | None = None
    fix: str | Path | None = None
    max_leak: int | float = 0
    require_split: bool = False

    def __post_init__(self) -> None:
        if not (self.max_leak >= 0 and (isinstance(self.max_leak, int) or self.max_leak <= 1)):
            raise RequestError(
                "--max-leak must be a number of images, such as 5, or a share up to 100%, "
                f"such as 2% or 0.02, not {self.max_leak}."
            )


@dataclass(frozen=True)
class Audit:
    images: int
    photographs: int  # Counting each group of copies once.
    splits: dict[str, int]
    split_folders: dict[str, str]
    leaked: dict[str, int]  # Held-out images with a copy in another split.
    shared_scenes: dict[str, int]  # Those with no such copy, but a shot of the same scene.
    copies_within: dict[str, int]  # Files beyond the first of each photograph.
    label_conflicts: int  # Photographs whose copies have different labels.
    skipped: dict[str, str]  # Path to reason.
    passed: bool
    report: Path
    fixed: Repair | None


def audit_dataset(folder: str | Path, options: AuditOptions | None = None) -> Audit:
    """Find the copies in `folder`, count those that cross its splits, and write a report."""
    root = Path(folder).expanduser()
    with open_layout(root) as layout:
        if layout.doubt and not any(file.label for file in layout.files):
            log.warning("Labels are not checked. %s", layout.doubt)
        return _audit(root, layout, options or AuditOptions())


def _audit(root: Path, layout: Layout, options: AuditOptions) -> Audit:
    if options.require_split:
        _require_split(root, layout)
    groups, cache, fix = (_outside(root, name, options) for name in ("groups", "cache", "fix"))
    report = _outside(root, "report", options) or _default_report(root)
    findings = examine(root, layout, cache)
    if groups:
        rows = ((f.source, f.group, f.scene, f.split, f.label) for f in findings.files)
        write_table(groups, _COLUMNS, rows)
    fixed = write_repaired(layout, findings, fix) if fix else None
    audit = _summarise(findings, layout, options.max_leak, report, fixed)
    write_report(report, root, audit, findings)
    return audit


def _summarise(
    findings: Findings, layout: Layout, max_leak: float, report: Path, fixed: Repair | None
) -> Audit:
    files = findings.files
    places = [file.split for file in files]
    counts = Counter(place or UNSPLIT for place in places)
    sizes = {split: counts[split] for split in (*SPLITS, SHOWCASE, UNSPLIT) if counts[split]}
    by_copy = count_leaks(places, [file.group for file in files])
    by_scene = count_leaks(places, [file.scene for file in files])
    leaked = {split: by_copy[split] for split in sizes if split in by_copy}
    distinct = Counter(split or UNSPLIT for split, _ in {(f.split, f.group) for f in files})
    return Audit(
        images=len(files),
        photographs=len({file.group for file in files}),
        splits=sizes,
        split_folders=layout.split_folders,
        leaked=leaked,
        shared_scenes={split: by_scene[split] - count for split, count in leaked.items()},
        copies_within={split: size - distinct[split] for split, size in sizes.items()},
        label_conflicts=len(findings.conflicting),
        skipped=findings.skipped,
        passed=all(
            (count if isinstance(max_leak, int) else count / sizes[split]) <= max_leak
            for split, count in leaked.items()
        ),
        report=report,
        fixed=fixed,
    )


def _require_split(root: Path, layout: Layout) -> None:
    found = {home_split(file.split) for file in layout.files if file.split}
    if len(found) < 2:
        only = f"only a {found.pop()} split" if found else "no splits"
        raise RequestError(f"{root} has {only}, and --require-split asks for two. {LAYOUTS}")


def _outside(root: Path, option: str, options: AuditOptions) -> Path | None:
    """Where an option says to write, once it is known that it may."""
    if (given := getattr(options, option)) is None:
        return None
    path = Path(given).expanduser().resolve()
    if path.is_relative_to(root.resolve()):
        raise RequestError(
            f"audit writes nothing inside {root}. Give --{option} a path outside it."
        )
    if option == "fix" and path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise RequestError(f"{given} exists already. Give --fix a new or empty folder.")
    if option == "fix":
        return output_path(path, "--fix")
    return output_file(path, f"--{option}", _MARKS[option])


def _default_report(root: Path) -> Path:
    root, here = root.resolve(), Path.cwd().resolve()
    if here.is_relative_to(root) or not os.access(here, os.W_OK):
        here = Path(tempfile.mkdtemp(prefix="birds-"))
    return here / f"audit-{folder_names([root.name])[root.name]}.html"
