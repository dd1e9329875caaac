"""A copy of an audited folder without its leaks, spare copies and conflicting labels."""

import shutil
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from birds.core.files import atomic_folder
from birds.core.parallel import parallel_map
from birds.core.tables import write_table
from birds.datasets.layouts.layout import Layout
from birds.pipeline.audit_findings import AuditedFile, Findings
from birds.split.rules import SHOWCASE, home_split, imported_winner

LEFT_OUT_FILE = "left-out.csv"


@dataclass(frozen=True)
class Repair:
    folder: Path
    kept: int
    left_out: int
    emptied: list[str]  # Each as split/class: no image of it is left there.


def write_repaired(layout: Layout, findings: Findings, folder: Path) -> Repair:
    """Files keep their paths and bytes. Those that are no images, such as a licence, come too."""
    left_out = _left_out(findings)
    kept = [file for file in findings.files if file.source not in left_out]
    others = layout.others
    reasons = {source: why for source, why in findings.skipped.items() if source not in others}
    wanted = others | {file.source: file.path for file in kept}
    with atomic_folder(folder) as draft:

        def copy(source: str) -> None:
            (draft / source).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(wanted[source], draft / source)

        for _ in parallel_map(copy, list(wanted), "Writing"):
            pass
        write_table(draft / LEFT_OUT_FILE, ("file", "reason"), sorted((reasons | left_out).items()))
    emptied = {_place(file) for file in findings.files} - {_place(file) for file in kept}
    return Repair(folder, len(kept), len(left_out), sorted(emptied))


def _place(file: AuditedFile) -> str:
    return "/".join(part for part in (file.split, file.label) if part)


def _left_out(findings: Findings) -> dict[str, str]:
    """Each file to leave out, with the reason."""
    reasons = {}
    scenes = defaultdict(list)
    for file in findings.files:
        if file.label and file.group in findings.conflicting:
            reasons[file.source] = "its copies have different labels"
        else:
            scenes[file.scene].append(file)
    for files in scenes.values():
        files.sort(
            key=lambda file: (
                -findings.copies.quality[file.hash],
                file.split == SHOWCASE,
                file.source,
            )
        )
        reasons |= _left_out_of_scene(files)
    return reasons


def _left_out_of_scene(best_first: list[AuditedFile]) -> dict[str, str]:
    splits = [file.split for file in best_first if file.split]
    winner = imported_winner(splits) if splits else ""
    winners = [file for file in best_first if home_split(file.split) == winner]
    best_in_split = {(file.group, file.split): file for file in reversed(winners)}
    best = {file.group: file for file in reversed(winners)}
    reasons = {}
    for file in best_first:
        if home_split(file.split) == winner:
            # An unlabelled test set is there to be predicted, file by file, so all of it stays.
            first = best_in_split[file.group, file.split]
            if file is not first and (file.label or not file.split):
                reasons[file.source] = f"a copy of {first.source}"
        elif file.group in best:
            reasons[file.source] = f"a copy of {best[file.group].source}"
        elif file.split:
            reasons[file.source] = f"the same scene as {winners[0].source}"
    return reasons
