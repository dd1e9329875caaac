"""`birds curate`: find copies, junk and doubtful labels, and leave the doubts to a person."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from birds.core.errors import UnfinishedError
from birds.core.outputs import output_table
from birds.core.project import Project, ProjectPath, open_project
from birds.core.tables import write_table
from birds.curate.flags import ISSUES
from birds.curate.photographs import LEFT_OUT, OPEN, Photograph, photographs
from birds.curate.survey import Survey, require_images, survey

_COLUMNS = ("source", "issue", "score", "reason", "label", "suggestion", "state", "hash")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CurateOptions:
    flags: str | Path | None = None  # A CSV file to write the flags to.
    use_model: bool = True
    weights: str | Path | None = None


@dataclass(frozen=True)
class Curation:
    """But for `images` and `copies`, the counts are of photographs."""

    images: int
    photographs: int
    copies: int  # Files of which a better one is kept.
    left_out: dict[str, int]  # By issue: what is certain.
    flagged: dict[str, int]  # By issue: what is doubtful, and stays in until it is decided.
    undecided: int  # The flagged, and those whose copies have different labels.
    decided: int
    labels_checked: bool  # False if no model was run.
    flags_file: Path | None


def curate_project(project: ProjectPath = None, options: CurateOptions | None = None) -> Curation:
    """Flag what is doubtful. Decisions stand; without weights, earlier model flags do too."""
    options = options or CurateOptions()
    path = output_table(options.flags, "--flags", _COLUMNS) if options.flags else None
    with open_project(project) as opened:
        require_images(opened.catalog)
        found = survey(opened)
        judged = options.use_model and _judge(opened, found, options.weights)
        photos = photographs(opened.catalog, (e for p in found.photographs for e in p.entries))
    if path:
        _write_flags(path, photos)
    images = sum(len(photo.entries) for photo in photos)
    return Curation(
        images=images,
        photographs=len(photos),
        copies=images - len(photos),
        left_out=_count_issues(photos, LEFT_OUT),
        flagged=_count_issues(photos, OPEN),
        undecided=sum(photo.awaits_decision for photo in photos),
        decided=sum(bool(photo.verdict) for photo in photos),
        labels_checked=judged,
        flags_file=path,
    )


def _count_issues(photos: Sequence[Photograph], state: str) -> dict[str, int]:
    """The photographs in this state, each under its worst issue."""
    counts = Counter(photo.flags[0].issue for photo in photos if photo.state == state)
    return {issue: counts[issue] for issue in ISSUES if counts[issue]}


def _judge(project: Project, found: Survey, weights: str | Path | None) -> bool:
    # Imported late, so that --no-model needs no runtime.
    from birds.curate.judging import judge_photographs

    try:
        return judge_photographs(project, found, Path(weights) if weights else None)
    except UnfinishedError as error:
        log.warning("%s", error)
        return False


def _write_flags(path: Path, photos: Sequence[Photograph]) -> None:
    """A row for each flag on each file of a photograph, the worst first."""
    flagged = [
        (flag, photo, entry) for photo in photos for flag in photo.flags for entry in photo.entries
    ]
    flagged.sort(key=lambda row: (-row[0].score, row[1].image.hash, row[2].provenance.source))
    rows = (
        (
            *(entry.provenance.source, flag.issue, flag.score, flag.reason),
            *(entry.given_label, flag.suggestion, photo.state, entry.image.hash),
        )
        for flag, photo, entry in flagged
    )
    write_table(path, _COLUMNS, rows)
