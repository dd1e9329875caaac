"""`birds predict`, `birds explain` and `birds similar`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from birds.cli.common import Outcome, ProjectOption, SeedOption, columns
from birds.cli.evaluate import RunOption, skipped_lines

if TYPE_CHECKING:
    from birds.evaluate.prediction import Prediction


def predict(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Pictures or folders.")],
    run: RunOption = None,
    top: Annotated[int, typer.Option("--top", "-k", metavar="K", help="Classes to list.")] = 3,
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a table.")] = None,
    reject: Annotated[
        bool, typer.Option(help="Say 'none of these' for a picture unlike the training data.")
    ] = True,
    people: Annotated[
        bool | None,
        typer.Option(
            "--people/--no-people",
            help="Look for a person in every picture, or in none. [default: in unfamiliar ones]",
        ),
    ] = None,
    project: ProjectOption = None,
) -> Outcome:
    """Classify pictures."""
    from birds.evaluate.prediction import PredictOptions
    from birds.evaluate.prediction import predict as classify

    result = classify(project, paths, PredictOptions(run, top, csv, reject, people))
    if result.csv:
        counts = Counter(one.label for one in result.predictions).most_common()
        lines = [*columns((name, f"{count:,}") for name, count in counts), f"Table: {result.csv}"]
    else:
        lines = columns(map(_row, result.predictions))
    return Outcome(result, [*lines, *skipped_lines(result.skipped)], "birds explain PHOTO")


def explain(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH...", help="Pictures or folders. [default: the showcase]"),
    ] = None,
    run: RunOption = None,
    label: Annotated[
        str | None,
        typer.Option("--class", metavar="NAME", help="The class. [default: the predicted one]"),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="For the overlays. [default: in the run]")
    ] = None,
    project: ProjectOption = None,
) -> Outcome:
    """Show where a run looks in a picture, with Grad-CAM."""
    from birds.evaluate.explanation import explain as draw

    result = draw(project, paths or (), run=run, label=label, out=out)
    rows = [(one.label, f"{one.confidence:.1%}", one.overlay) for one in result.explanations]
    return Outcome(result, [*columns(rows), *skipped_lines(result.skipped)])


def similar(
    image: Annotated[Path | None, typer.Argument(metavar="IMAGE")] = None,
    top: Annotated[int, typer.Option("--top", "-k", metavar="K", help="Photos to find.")] = 10,
    clusters: Annotated[
        int | None,
        typer.Option(metavar="K", help="With no IMAGE: clusters to form. [default: one a class]"),
    ] = None,
    run: RunOption = None,
    seed: SeedOption = 0,
    project: ProjectOption = None,
) -> Outcome:
    """Find the dataset's photos most like IMAGE or, with none, cluster them all."""
    from birds.core.errors import RequestError
    from birds.evaluate.similarity import cluster_photos, similar_photos

    if image and clusters is not None:
        raise RequestError("Give an IMAGE or --clusters, not both.")
    if image:
        near = similar_photos(project, image, top=top, run=run)
        rows = [(f"{one.similarity:.3f}", one.label, one.source) for one in near.similar]
        return Outcome(near, [*columns(rows), f"Contact sheet: {near.sheet}"])
    found = cluster_photos(project, clusters, run=run, seed=seed)
    rows = [
        (f"Cluster {one.number}", f"{one.photos:,} photos", _mix(one.classes))
        for one in found.clusters
    ]
    return Outcome(found, [*columns(rows), f"Table: {found.csv}", f"Contact sheet: {found.sheet}"])


def _row(one: "Prediction") -> tuple[str, str, str]:
    if one.label != one.resembles:
        return one.path, one.label, f"(most like {one.resembles})"
    others = ", ".join(f"{guess.label} {guess.confidence:.1%}" for guess in one.top[1:])
    return one.path, f"{one.label} {one.confidence:.1%}", others and f"({others})"


def _mix(classes: dict[str, int]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in list(classes.items())[:3])
