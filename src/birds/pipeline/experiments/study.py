"""`experiment study`: the Swiss study's table by its own recipe, beside the published one."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from birds.backbones.runtime import gpu_usable
from birds.backbones.weights import find_weights
from birds.core.errors import RequestError, UnfinishedError, unknown_name
from birds.core.project import ProjectPath
from birds.datasets.crops import Crop
from birds.evaluate.metrics import accuracy_interval
from birds.pipeline.experiments.bench import open_bench
from birds.pipeline.experiments.fits import Answers, Fit
from birds.pipeline.experiments.outputs import write_study
from birds.pipeline.experiments.results import Study, StudyRow
from birds.pipeline.experiments.study_rows import PUBLISHED_FILES, ROWS, PublishedRow
from birds.pipeline.experiments.study_split import StudySplit, study_split
from birds.train.options import TrainOptions

logger = logging.getLogger(__name__)

MAX_SEEDS = 100


@dataclass(frozen=True)
class StudyOptions:
    rows: tuple[str, ...] = ()  # By default all on a GPU, and else those that a CPU can finish.
    seeds: int = 1  # Each row is the mean of seeds 0 to `seeds` - 1.
    head_only: bool = False
    weights: str | Path | None = None
    size: int = 224
    epochs: int | None = None
    out: str | Path | None = None

    def __post_init__(self) -> None:
        for name in self.rows:
            if name not in ROWS:
                raise unknown_name("row", name, ROWS)
        if not 1 <= self.seeds <= MAX_SEEDS:
            raise RequestError(f"--seeds must be from 1 to {MAX_SEEDS}, not {self.seeds}.")
        if self.weights and len(self.rows) != 1:
            raise RequestError("--weights belongs to one model. Name it with one --row.")
        Crop(self.size)
        TrainOptions(epochs=self.epochs)


def study_experiment(
    folder: str | Path, options: StudyOptions | None = None, *, project: ProjectPath = None
) -> Study:
    """Run the chosen rows. The table also holds the rows that earlier calls have finished."""
    options = options or StudyOptions()
    with open_bench(folder, project, options.out, "study") as bench:
        split = study_split(bench.findings.files, Crop(options.size))
        files = {"train": len(split.task.train), "val": len(split.task.val)}
        files["test"] = len(split.test)
        if files != PUBLISHED_FILES:
            logger.warning("This is not the study's dataset, so its figures do not compare.")
        table = _Table(split, options, bench.cache)
        study = Study(
            rows=[table.row(published) for published in ROWS.values()],
            files=files | {"unseen": sum(split.unseen)},
            skipped=bench.findings.skipped,
            table=bench.results / "rows.csv",
            report=bench.results / "report.html",
        )
        write_study(study, bench.name)
    return study


@dataclass(frozen=True)
class _Table:
    split: StudySplit
    options: StudyOptions
    cache: Path

    def row(self, published: PublishedRow) -> StudyRow:
        empty = StudyRow(published.model, published.scores, self._obstacle(published))
        for tuned in self._phases(published):
            fits = self._fits(published, tuned)
            answers = [fit.stored() if empty.not_run else self._run(fit) for fit in fits]
            if finished := {seed: one for seed, one in enumerate(answers) if one}:
                head_only = published.fine_tuned and not tuned
                return self._scored(replace(empty, not_run="", head_only=head_only), finished)
        return empty

    def _obstacle(self, published: PublishedRow) -> str:
        """Why the row is not to be run now, if it is not."""
        options = self.options
        if options.rows and published.model not in options.rows:
            return "not chosen"
        quick = published.fits_cpu or (options.head_only and published.fine_tuned)
        if not (options.rows or quick or gpu_usable()):
            return "too slow for a CPU"
        training = self._fits(published, tuned=False)[0].options
        try:
            find_weights(training.spec, training.weights_path)
        except UnfinishedError as error:
            logger.warning(error)
            return "weights missing"
        return ""

    def _phases(self, published: PublishedRow) -> list[bool]:
        """Whether to fine-tune, in order of preference."""
        return [True, False] if published.fine_tuned and not self.options.head_only else [False]

    def _fits(self, published: PublishedRow, tuned: bool) -> list[Fit]:
        options, task = self.options, self.split.task
        weights = options.weights if published.model in options.rows else None
        training = TrainOptions(
            published.model, weights, recipe="study", fine_tune=tuned, epochs=options.epochs
        )
        asked = [*task.train, *task.val, *self.split.test]
        seeds = range(options.seeds)
        return [Fit(task, replace(training, seed=seed), asked, self.cache) for seed in seeds]

    def _run(self, fit: Fit) -> Answers:
        if not fit.stored():
            logger.info(f"Training {fit.options.model} with seed {fit.options.seed}.")
        return fit.answers()

    def _scored(self, row: StudyRow, answers: dict[int, Answers]) -> StudyRow:
        split = self.split
        right = np.array([one.right for one in answers.values()])
        ends = np.cumsum([len(split.task.train), len(split.task.val)])
        train, val, test = np.split(right, ends, axis=1)
        row = replace(
            row,
            seeds=list(answers),
            epochs=[one.epochs for one in answers.values()],
            train_accuracy=float(train.mean()),
            val_accuracy=float(val.mean()),
            test_accuracy=float(test.mean()),
            test_by_seed=test.mean(axis=1).tolist(),
        )
        if not any(split.unseen):
            return row
        unseen = test[:, split.unseen].mean(axis=0)
        groups = [one.group for one, new in zip(split.test, split.unseen, strict=True) if new]
        interval = accuracy_interval(unseen, groups)
        return replace(row, unseen_accuracy=float(unseen.mean()), unseen_interval=interval)
