"""`experiment leakage`: what four ways of splitting would claim, and what is true."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from birds.backbones.weights import find_weights
from birds.core.errors import RequestError
from birds.core.project import ProjectPath
from birds.datasets.crops import Crop
from birds.datasets.variants import variant_names
from birds.pipeline.experiments.arms import ARMS, FOLDS, Item, plan_folds
from birds.pipeline.experiments.bench import open_bench
from birds.pipeline.experiments.bootstrap import HELD_OUT, Trial, summarise
from birds.pipeline.experiments.fits import Fit
from birds.pipeline.experiments.outputs import write_leakage
from birds.pipeline.experiments.photos import File, augment, collect_photos
from birds.pipeline.experiments.results import Leakage
from birds.split.rules import SPLITS, TRAIN, VAL
from birds.train.options import TrainOptions
from birds.train.samples import Task

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LeakageOptions:
    model: str = "resnet50"
    weights: str | Path | None = None
    recipe: str = "default"
    fine_tune: bool = False
    epochs: int | None = None
    size: int = 224
    variants: str = "study"
    folds: int = FOLDS  # How many of the rotations to run. Each puts a fifth aside.
    seed: int = 0
    out: str | Path | None = None

    def __post_init__(self) -> None:
        Crop(self.size)
        self.training()
        if not variant_names(self.variants):
            raise RequestError("The arms differ in how they split variants. Use study or mild.")
        if not 1 <= self.folds <= FOLDS:
            raise RequestError(f"--folds must be from 1 to {FOLDS}, not {self.folds}.")

    def training(self) -> TrainOptions:
        """With no augmentation beyond the variants, so that those are all that an arm sees."""
        return TrainOptions(
            self.model.lower(),
            self.weights,
            self.seed,
            self.recipe,
            self.fine_tune,
            epochs=self.epochs,
            augment=(),
        )


def leakage_experiment(
    folder: str | Path | None = None,
    options: LeakageOptions | None = None,
    *,
    project: ProjectPath = None,
) -> Leakage:
    """Compare the arms on the images in `folder`, or else on the project's."""
    options = options or LeakageOptions()
    training, variants = options.training(), variant_names(options.variants)
    with open_bench(folder, project, options.out, f"leakage-{training.model}") as bench:
        photos = collect_photos(bench.findings)
        find_weights(training.spec, training.weights_path)
        files = augment(photos, variants, Crop(options.size), options.seed)
        groups = [file.sample.group for file in files]
        folds = _run_folds(files, len(photos.classes), options, bench.cache)
        result = Leakage(
            arms=summarise(folds, groups, options.seed),
            model=training.model,
            recipe=options.recipe,
            size=options.size,
            variants=list(variants),
            seed=options.seed,
            folds=options.folds,
            classes=photos.classes,
            files=len(bench.findings.files),
            photos=len(photos.kept),
            groups=len(set(groups)),
            train_files=[fold[ARMS[0].name].roles.count(TRAIN) for fold in folds],
            left_out=photos.left_out,
            too_small=photos.too_small,
            skipped=bench.findings.skipped,
            table=bench.results / "arms.csv",
            splits=bench.results / "splits.csv",
            chart=bench.results / "chart.svg",
            report=bench.results / "report.html",
        )
        write_leakage(result, bench.name, files, folds)
    return result


def _run_folds(
    files: Sequence[File], classes: int, options: LeakageOptions, cache: Path
) -> list[dict[str, Trial]]:
    items = [Item(f.sample.label, f.variant, f.photo, f.sample.group) for f in files]
    plans = plan_folds(items, options.folds, options.seed)
    if not all(set(roles) >= {*SPLITS, *HELD_OUT} for plan in plans for roles in plan.values()):
        raise RequestError("There are too few different photos to fill every split. Add more.")

    def trial(roles: list[str], title: str) -> Trial:
        placed = list(zip(files, roles, strict=True))
        train, val = ([f.sample for f, role in placed if role == name] for name in (TRAIN, VAL))
        held_out = [at for at, role in enumerate(roles) if role in HELD_OUT]
        asked = [files[at].sample for at in held_out]
        fit = Fit(Task(train, val, classes, options.size), options.training(), asked, cache)
        if not fit.stored():
            logger.info(title)
        return Trial(roles, dict(zip(held_out, fit.answers().right, strict=True)))

    return [
        {arm: trial(roles, f"Fold {number} of {len(plans)}: {arm}.") for arm, roles in plan.items()}
        for number, plan in enumerate(plans, start=1)
    ]
