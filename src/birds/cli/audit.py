"""`audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from birds.cli.common import Outcome, columns, counted
from birds.core.errors import RequestError, some_of

if TYPE_CHECKING:
    from birds.pipeline.audit import Audit

_SKIPPED_SHOWN = 10


def audit(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A dataset, split or not.")],
    groups: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each file's group and scene as CSV.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The report. [default: audit-NAME.html]")
    ] = None,
    fix: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Write a repaired copy to this new folder.")
    ] = None,
    cache: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the work here for the next audit.")
    ] = None,
    max_leak: Annotated[
        str,
        typer.Option(
            metavar="AMOUNT",
            help="How much of each held-out split may leak: images (5) or a share (2% or 0.02).",
        ),
    ] = "0",
    require_split: Annotated[
        bool, typer.Option("--require-split", help="Refuse a dataset with fewer than two splits.")
    ] = False,
) -> Outcome:
    """Check any dataset for copies and leaks. Exits with 1 if copies leak between splits."""
    from birds.pipeline.audit import AuditOptions, audit_dataset

    options = AuditOptions(groups, report, cache, fix, _amount(max_leak), require_split)
    result = audit_dataset(folder, options)
    flawed = any(result.leaked.values()) or result.label_conflicts
    step = f'birds audit "{folder}" --fix OUT' if flawed and not fix else ""
    return Outcome(result, _summary(result), step, exit_code=0 if result.passed else 1)


def _amount(text: str) -> int | float:
    try:
        if text.endswith("%"):
            return float(text[:-1]) / 100
        return int(text) if text.isdigit() else float(text)
    except ValueError as error:
        raise RequestError(f"--max-leak must be like 5, 2% or 0.02, not '{text}'.") from error


def _summary(result: "Audit") -> list[str]:
    lines = [f"{counted(result.images, 'image')}, {counted(result.photographs, 'photograph')}."]
    if result.split_folders:
        found = (f"{folder} ({split})" for folder, split in result.split_folders.items())
        lines.append(f"Split folders: {', '.join(found)}.")
    rows = [("split", "images", "spare copies", "leaked", "scene shared")]
    for split, size in result.splits.items():
        leaks = ("", "")
        if split in result.leaked:
            count = result.leaked[split]
            leaks = (f"{count:,} ({count / size:.1%})", f"{result.shared_scenes[split]:,}")
        rows.append((split, f"{size:,}", f"{result.copies_within[split]:,}", *leaks))
    lines += columns(row if result.leaked else row[:3] for row in rows)
    if result.label_conflicts:
        lines.append(f"Photographs whose copies have different labels: {result.label_conflicts:,}.")
    if result.skipped:
        more = " (--json lists all)" if len(result.skipped) > _SKIPPED_SHOWN else ""
        lines.append(f"Skipped {counted(len(result.skipped), 'file')}{more}:")
        lines += columns(list(result.skipped.items())[:_SKIPPED_SHOWN])
    lines.append(_verdict(result))
    if repair := result.fixed:
        lines.append(
            f"Repaired: kept {repair.kept:,}, left out {repair.left_out:,}: {repair.folder}"
        )
        if repair.emptied:
            lines.append(f"No image is left in {some_of(repair.emptied)}.")
    return [*lines, f"Report: {result.report}"]


def _verdict(result: "Audit") -> str:
    if not result.leaked:
        return "No held-out split was found, so nothing can leak."
    if not any(result.leaked.values()):
        return "No copy leaks between the splits."
    return "Copies leak between the splits" + (", within --max-leak." if result.passed else ".")
