"""`run`: the whole job in one call."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

from birds.backbones.weights import find_weights
from birds.core.errors import UnfinishedError, some_of
from birds.core.project import ProjectPath
from birds.crawler.crawl import crawl
from birds.crawler.request import CrawlRequest, CrawlResult
from birds.evaluate.evaluation import evaluate_run
from birds.evaluate.summary import Evaluation
from birds.pipeline.build import BuildOptions, BuildResult, build_dataset
from birds.train.options import TrainOptions
from birds.train.training import Training, train_model

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunOptions:
    crawl: CrawlRequest
    build: BuildOptions = field(default_factory=BuildOptions)
    train: TrainOptions = field(default_factory=TrainOptions)
    note: str = ""  # Shown at the top of the report.


@dataclass(frozen=True)
class RunResult:
    accuracy: float | None
    report: Path
    note: str
    crawl: CrawlResult
    dataset: BuildResult
    training: Training
    evaluation: Evaluation


def run_all(project: ProjectPath, options: RunOptions) -> RunResult:
    """Crawl, build the dataset, train and evaluate. A second call repeats no finished work."""
    # Missing weights should stop the job now, and not after a long crawl.
    find_weights(options.train.spec, options.train.weights_path)
    log.info("1/4 Collecting photos")
    crawled = crawl(project, options.crawl)
    if not any(crawled.classes.values()):
        why = some_of(crawled.reasons) or "nothing new was found"
        raise UnfinishedError(
            f"The crawl got no photos ({why}). Try another --source, or "
            "'birds crawl --retry-failed' if the connection was down."
        )
    log.info("2/4 Building the dataset")
    built = build_dataset(project, options.build)
    log.info("3/4 Training %s", options.train.spec.name)
    trained = train_model(project, options.train)
    log.info("4/4 Evaluating")
    tested = evaluate_run(project, trained.run, note=options.note)
    return RunResult(tested.accuracy, tested.report, options.note, crawled, built, trained, tested)
