"""`curate`, `review` and `classes`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from birds.cli.common import Outcome, ProjectOption, columns, counted
from birds.core.errors import RequestError, some_of

if TYPE_CHECKING:
    from birds.curate.classes import Classes
    from birds.curate.survey import Backlog


class Action(StrEnum):
    LIST = "list"
    RENAME = "rename"
    MERGE = "merge"
    DROP = "drop"
    RESTORE = "restore"


def curate(
    flags: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the flags to this CSV file.")
    ] = None,
    no_model: Annotated[
        bool, typer.Option("--no-model", help="Check only copies and picture quality.")
    ] = False,
    weights: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="The weights of dinov2-small, in place of a download."),
    ] = None,
    project: ProjectOption = None,
) -> Outcome:
    """Find copies, junk and doubtful labels. Only what is certain is left out."""
    from birds.curate import curation
    from birds.curate.flags import ISSUES

    result = curation.curate_project(project, curation.CurateOptions(flags, not no_model, weights))
    lines = [f"{counted(result.images, 'image')} show {counted(result.photographs, 'photograph')}."]
    for title, counts in (
        ("Left out, unless you keep them:", result.left_out),
        ("Flagged, and kept until you decide:", result.flagged),
    ):
        if counts:
            lines += [title, *columns((f"{n:,}", ISSUES[issue]) for issue, n in counts.items())]
    if not result.undecided:
        lines.append("Nothing waits for a decision.")
    if result.decided:
        lines.append(f"Decided earlier: {result.decided:,}.")
    if not result.labels_checked:
        lines.append("No model was run, so wrong labels and other subjects were not looked for.")
    if result.flags_file:
        lines.append(f"Flags: {result.flags_file}")
    return Outcome(result, lines, "birds review" if result.undecided else _next_step(project))


def review(
    port: Annotated[
        int, typer.Option(min=0, max=65535, show_default=False, help="[default: any free port]")
    ] = 0,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the page's address.")
    ] = False,
    project: ProjectOption = None,
) -> Outcome:
    """Keep, reject and relabel photos on a local page, the worst first."""
    from birds.curate.review.server import review

    result = review(project, port=port, open_browser=not no_browser)
    decided = ", ".join(f"{count:,} {state}" for state, count in result.decided.items())
    lines = [f"Decided so far: {decided or 'nothing'}.", *backlog_lines(result.review)]
    return Outcome(result, lines, _next_step(project))


def backlog_lines(backlog: "Backlog") -> list[str]:
    lines = []
    if backlog.undecided:
        lines.append(f"To decide: {counted(backlog.undecided, 'photo')}. See 'birds review'.")
    if not backlog.labels_checked:
        lines.append("To look for wrong labels and other subjects, run 'birds curate'.")
    return lines


def classes(
    action: Annotated[
        Action, typer.Argument(metavar="ACTION", case_sensitive=False, show_default=False)
    ] = Action.LIST,
    names: Annotated[list[str] | None, typer.Argument(metavar="CLASS")] = None,
    into: Annotated[
        str | None, typer.Option(metavar="CLASS", help="What a merge is called, new or not.")
    ] = None,
    project: ProjectOption = None,
) -> Outcome:
    """List, rename, merge or drop classes. Old names go on working.

    \b
    birds classes rename OLD NEW
    birds classes merge CLASS... --into CLASS
    birds classes drop CLASS...
    birds classes restore CLASS...   (undoes a drop or a merge)
    """
    result = _edit_classes(project, action, names or [], into)
    rows = [
        (name, f"{count:,}", "dropped" * (name in result.dropped), some_of(result.aliases[name], 4))
        for name, count in (result.classes | result.dropped).items()
    ]
    lines = columns([("class", "images", "", "also called"), *rows])
    return Outcome(result, lines, "" if action == Action.LIST else _next_step(project))


def _next_step(project: Path | None) -> str:
    """A bare `build-dataset` would lose the size and crop of the last build."""
    from birds.pipeline.status import status

    return status(project).next_step


def _edit_classes(
    project: Path | None, action: Action, names: list[str], into: str | None
) -> "Classes":
    from birds.curate import classes

    match action, names, into:
        case Action.LIST, [], None:
            return classes.list_classes(project)
        case Action.RENAME, [old, new], None:
            return classes.rename_class(project, old, new)
        case Action.MERGE, [_, *_], str(target):
            return classes.merge_classes(project, names, target)
        case Action.DROP, [_, *_], None:
            return classes.drop_classes(project, names)
        case Action.RESTORE, [_, *_], None:
            return classes.restore_classes(project, names)
    usage = {Action.LIST: "", Action.RENAME: " OLD NEW", Action.MERGE: " CLASS... --into CLASS"}
    raise RequestError(f"Write it as: birds classes {action}{usage.get(action, ' CLASS...')}")
