"""`birds export`."""

from pathlib import Path
from typing import Annotated

import typer

from birds.cli.common import Outcome, ProjectOption, counted
from birds.core.errors import RequestError, unknown_name


def export(
    kind: Annotated[
        str,
        typer.Argument(
            metavar="FORMAT",
            help="For the dataset: zip, huggingface or webdataset. For a model: onnx or litert.",
        ),
    ],
    run: Annotated[
        str | None, typer.Argument(help="A run's name, number or model. [default: the newest]")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", help="A file or folder. [default: exports/, or the run's folder]"
        ),
    ] = None,
    project: ProjectOption = None,
) -> Outcome:
    """Write the dataset with its credits, or a trained model for use outside Keras."""
    from birds.datasets.export_formats import DATASET_FORMATS
    from birds.datasets.exporting import OTHER_NAMES

    if kind.lower() in (*DATASET_FORMATS, *OTHER_NAMES):
        if run:
            raise RequestError(f"A dataset has no run. For the place to write, use --out {run}.")
        return _export_dataset(kind, out, project)
    from birds.train.export import MODEL_FORMATS

    if kind.lower() not in (*MODEL_FORMATS, "tflite"):
        raise unknown_name("format", kind, [*DATASET_FORMATS, *MODEL_FORMATS])
    return _export_model(kind, run, out, project)


def _export_dataset(kind: str, out: Path | None, project: Path | None) -> Outcome:
    from birds.datasets.exporting import export_dataset

    result = export_dataset(project, kind, out)
    splits = ", ".join(f"{count:,} {split}" for split, count in result.splits.items())
    summary = [f"Exported the dataset to {result.path}", f"Files: {splits}."]
    if result.unknown_licences:
        photos = counted(result.unknown_licences, "photo")
        summary.append(f"The licence is unknown for {photos}. See attribution.csv before sharing.")
    return Outcome(result, summary)


def _export_model(kind: str, run: str | None, out: Path | None, project: Path | None) -> Outcome:
    from birds.train.export import export_model

    result = export_model(project, kind, run, out)
    summary = [
        f"Exported {result.run} to {result.path}",
        f"On {result.pictures_checked} pictures its probabilities are within "
        f"{result.largest_difference:.0e} of Keras's.",
        f"Classes and preprocessing: {result.description}",
    ]
    return Outcome(result, summary)
