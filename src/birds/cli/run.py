"""`run` and `demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from birds.cli import build, crawl, evaluate, train
from birds.cli.common import Outcome, ProjectOption

if TYPE_CHECKING:
    from birds.pipeline.run import RunResult


def run(
    species: crawl.SpeciesOption = None,
    urls: crawl.UrlsOption = None,
    sources: crawl.SourceOption = None,
    per_class: crawl.PerClassOption = None,
    licences: crawl.LicenceOption = None,
    since: crawl.SinceOption = None,
    place: crawl.PlaceOption = None,
    size: build.SizeOption = 224,
    crop: build.CropOption = "center",
    variants: build.VariantsOption = "mild",
    model: train.ModelOption = None,
    weights: train.WeightsOption = None,
    fine_tune: train.FineTuneOption = False,
    seed: build.SplitSeedOption = None,
    project: ProjectOption = None,
) -> Outcome:
    """Crawl, build the dataset, train and evaluate."""
    from birds.crawler.request import CrawlRequest
    from birds.pipeline.build import BuildOptions
    from birds.pipeline.run import RunOptions, run_all
    from birds.train.options import TrainOptions

    options = RunOptions(
        CrawlRequest(
            species=species or None,
            urls=urls,
            sources=sources or (),
            per_class=per_class,
            since=since,
            place=place,
            licences=licences or (),
        ),
        BuildOptions(size=size, crop=crop, variants=variants, seed=seed),
        TrainOptions(model or TrainOptions.model, weights, seed=seed or 0, fine_tune=fine_tune),
    )
    result = run_all(project, options)
    return Outcome(result, _summary(result), "birds predict PHOTO")


def demo(
    model: train.ModelOption = None,
    weights: train.WeightsOption = None,
    project: Annotated[
        Path | None,
        typer.Option(
            "--project", "-p", metavar="FOLDER", help="[default: BIRDS_PROJECT, else ./birds-demo]"
        ),
    ] = None,
) -> Outcome:
    """Do the whole job on a gallery of drawn birds. Needs no browser."""
    from birds.pipeline.demo.demo import run_demo
    from birds.train.options import TrainOptions

    result = run_demo(project, TrainOptions(model or TrainOptions.model, weights))
    step = "open the report, then try real photos: birds import FOLDER, or birds run --species 3"
    return Outcome(result, [*_summary(result), "", result.note], step)


def _summary(result: "RunResult") -> list[str]:
    return [
        *crawl.summary(result.crawl),
        "",
        *build.summary(result.dataset),
        "",
        *train.summary(result.training),
        "",
        *evaluate.summary(result.evaluation),
    ]
