"""`import` and `status`."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from birds.cli.common import Outcome, ProjectOption, columns, counted
from birds.core.errors import some_of

if TYPE_CHECKING:
    from birds.pipeline.importing import ImportResult

_SKIPPED_SHOWN = 10


def import_images(
    path: Annotated[
        Path, typer.Argument(help="A folder, a zip or tar archive, or a CSV table of labels.")
    ],
    labels: Annotated[
        str | None,
        typer.Option(
            metavar="FROM",
            help="folders, subfolders, names or table, where more than one could give the class.",
        ),
    ] = None,
    label_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The table's column of labels.")
    ] = None,
    project: ProjectOption = None,
) -> Outcome:
    """Add labelled photos to the project. Your own files are never changed."""
    from birds.datasets.layouts.layout import LayoutOptions
    from birds.pipeline import importing

    result = importing.import_images(project, path, LayoutOptions(labels, label_column))
    return Outcome(result, _import_summary(result), "birds curate")


def _import_summary(result: "ImportResult") -> list[str]:
    lines = [
        f"Imported {counted(result.imported, 'image')} in "
        f"{counted(len(result.classes), 'class', 'classes')}: {some_of(result.classes, 12)}.",
        *result.notes,
    ]
    if result.split_folders:
        found = (f"{folder} ({split})" for folder, split in result.split_folders.items())
        lines.append(f"Split by: {some_of(found)}.")
    if result.splits:
        unsplit = result.imported + result.already_present - sum(result.splits.values())
        counts = result.splits | ({"in no split": unsplit} if unsplit else {})
        lines.append(f"Splits: {', '.join(f'{n:,} {split}' for split, n in counts.items())}.")
    if result.already_present:
        lines.append(f"Already in the project: {result.already_present:,}.")
    if result.skipped > _SKIPPED_SHOWN:
        lines.append(f"Skipped {counted(result.skipped, 'file')} (--json lists all):")
        lines += columns(_by_reason(result.skipped_files)[:_SKIPPED_SHOWN])
    elif result.skipped:
        lines.append(f"Skipped {counted(result.skipped, 'file')}:")
        lines += columns(result.skipped_files.items())
    return lines


def _by_reason(skipped: dict[str, str]) -> list[tuple[str, str]]:
    sources = defaultdict(list)
    for source, reason in skipped.items():
        sources[reason].append(source)
    commonest_first = sorted(sources.items(), key=lambda item: -len(item[1]))
    return [(some_of(found, 1), reason) for reason, found in commonest_first]


def status(project: ProjectOption = None) -> Outcome:
    """Show what the project holds."""
    from birds.pipeline.status import status

    result = status(project)
    lines = [f"{result.project}: {counted(result.images, 'image')}"]
    lines += columns(result.classes.items())
    lines += [f"Set aside {count:,}: {why}" for why, count in result.set_aside.items()]
    lines += [f"Skipped {count:,}: {reason}" for reason, count in result.skipped.items()]
    splits = ", ".join(f"{count:,} {split}" for split, count in result.splits.items())
    outdated = " (built before the latest changes)" if result.outdated else ""
    lines.append(f"Dataset: {splits or 'not built'}{outdated}")
    lines.append(f"Runs: {some_of(result.runs) or 'none'}")
    return Outcome(result, lines, result.next_step)
