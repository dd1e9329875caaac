"""`import` and `status`."""

from pathlib import Path
from typing import Annotated

import typer

from birds.cli.common import Outcome, ProjectOption, columns, counted
from birds.core.errors import some_of

_SKIPPED_SHOWN = 10


def import_images(
    path: Annotated[Path, typer.Argument(help="A folder of class folders, split or not.")],
    project: ProjectOption = None,
) -> Outcome:
    """Add labelled photos to the project. Your own files are never changed."""
    from birds.datasets import importing

    result = importing.import_images(project, path)
    lines = [
        f"Imported {counted(result.imported, 'image')} in "
        f"{counted(len(result.classes), 'class', 'classes')}: {some_of(result.classes, 12)}."
    ]
    if result.split_folders:
        found = (f"{folder} ({split})" for folder, split in result.split_folders.items())
        lines.append(f"Split folders: {', '.join(found)}.")
    if result.already_present:
        lines.append(f"Already in the project: {result.already_present:,}.")
    if result.skipped:
        more = " (--json lists all)" if result.skipped > _SKIPPED_SHOWN else ""
        lines.append(f"Skipped {counted(result.skipped, 'file')}{more}:")
        lines += columns(list(result.skipped_files.items())[:_SKIPPED_SHOWN])
    return Outcome(result, lines, "birds build-dataset")


def status(project: ProjectOption = None) -> Outcome:
    """Show what the project holds."""
    from birds.pipeline.status import status

    result = status(project)
    lines = [f"{result.project}: {counted(result.images, 'image')}"]
    lines += columns(result.classes.items())
    lines += [f"Skipped {count:,}: {reason}" for reason, count in result.skipped.items()]
    splits = ", ".join(f"{count:,} {split}" for split, count in result.splits.items())
    lines.append(f"Dataset: {splits or 'not built'}")
    lines.append(f"Runs: {some_of(result.runs) or 'none'}")
    steps = {
        "birds crawl --species 10": result.images,
        "birds build-dataset": result.splits,
        "birds train": result.runs,
    }
    step = next((step for step, done in steps.items() if not done), "birds evaluate")
    return Outcome(result, lines, step)
