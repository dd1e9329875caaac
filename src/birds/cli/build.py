"""`build-dataset`."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from birds.cli.common import Outcome, ProjectOption, columns, counted
from birds.cli.curate import backlog_lines
from birds.core.errors import RequestError, some_of

if TYPE_CHECKING:
    from birds.pipeline.build import BuildResult

SizeOption = Annotated[int, typer.Option(help="The side of each crop, in pixels.")]
CropOption = Annotated[
    str,
    typer.Option(
        help="center, pad (the whole picture) or subject (the animal, found by a detector)."
    ),
]
SplitSeedOption = Annotated[
    int | None, typer.Option(min=0, max=2**31 - 1, help="[default: as last time, else 0]")
]
VariantsOption = Annotated[
    str, typer.Option(help="mild, study (the Swiss study's harsh tones) or none.")
]


def build_dataset(
    resplit: Annotated[
        bool, typer.Option("--resplit", help="Forget earlier and imported splits.")
    ] = False,
    as_is: Annotated[
        bool,
        typer.Option("--as-is", help="Keep an imported split, leaks included; make no variants."),
    ] = False,
    split: Annotated[
        str | None,
        typer.Option(metavar="TRAIN/VAL/TEST", help="[default: as last time, else 70/15/15]"),
    ] = None,
    size: SizeOption = 224,
    crop: CropOption = "center",
    variants: VariantsOption = "mild",
    seed: SplitSeedOption = None,
    project: ProjectOption = None,
) -> Outcome:
    """Find copies, split by group, and write crops and variants to dataset/."""
    from birds.pipeline import build

    options = build.BuildOptions(size, crop, variants, _shares(split), seed, resplit, as_is)
    result = build.build_dataset(project, options)
    return Outcome(result, summary(result), "birds train")


def summary(result: "BuildResult") -> list[str]:
    rows = [
        (split, f"{result.photos[split]:,}", f"{files:,}", f"{result.leaked.get(split, 0):,}")
        for split, files in result.splits.items()
    ]
    lines = [f"Wrote {result.dataset}", *columns([("split", "photos", "files", "leaked"), *rows])]
    lines += [f"Left out {counted(n, 'image')}: {why}." for why, n in result.left_out.items()]
    if result.too_small:
        lines.append(f"Classes without photos for every split: {some_of(result.too_small, 30)}.")
    return lines + backlog_lines(result.review)


def _shares(text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        return tuple(float(part) for part in re.split(r"[/,:\s%]+", text) if part)
    except ValueError as error:
        raise RequestError(
            f"Write --split as three numbers, such as 70/15/15, not '{text}'."
        ) from error
