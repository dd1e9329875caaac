"""`birds export`."""

from pathlib import Path
from typing import Annotated

import typer

from birds.cli.common import Outcome, ProjectOption


def export(
    kind: Annotated[str, typer.Argument(metavar="FORMAT", help="onnx or litert.")],
    run: Annotated[
        str | None, typer.Argument(help="A run's name, number or model. [default: the newest]")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="A file or folder. [default: the run's folder]"),
    ] = None,
    project: ProjectOption = None,
) -> Outcome:
    """Write a trained model for use outside Keras, with its classes and preprocessing."""
    from birds.train.export import export_model

    result = export_model(project, kind, run, out)
    summary = [
        f"Exported {result.run} to {result.path}",
        f"On {result.pictures_checked} pictures its probabilities are within "
        f"{result.largest_difference:.0e} of Keras's.",
        f"Classes and preprocessing: {result.description}",
    ]
    return Outcome(result, summary)
