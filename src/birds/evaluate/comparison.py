"""`birds compare`: several runs on the same images, which none of them has seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from birds.core.cache import open_cache
from birds.core.project import ProjectPath, open_project
from birds.evaluate.holdout import HeldImage, Holdout, open_holdout
from birds.evaluate.metrics import accuracy_interval
from birds.evaluate.pictures import nothing_usable
from birds.train.options import TrainOptions
from birds.train.runs import Run, find_run, list_runs
from birds.train.samples import Floats


@dataclass(frozen=True)
class ComparedRun:
    run: str
    model: str
    settings: str  # Its options that are not the defaults.
    megabytes: float
    train_accuracy: float
    val_accuracy: float
    test_accuracy: float | None  # None if some run has seen every test group.
    interval: tuple[float, float] | None
    accuracy_with_leaks: float
    never_learnt: list[str]  # Test images of these classes count as mistakes.


@dataclass(frozen=True)
class Comparison:
    runs: list[ComparedRun]
    images: int
    images_with_leaks: int
    skipped: dict[str, str]


def compare_runs(
    project: ProjectPath, runs: Sequence[str] = (), *, data: str | Path | None = None
) -> Comparison:
    """Score `runs`, by default all, on the project's test set or on the folder `data`."""
    with open_project(project) as opened, open_cache(opened.features_file) as cache:
        names = runs or sorted(run.name for run in list_runs(opened))
        chosen = [find_run(opened, name) for name in names or [""]]
        with open_holdout(opened, chosen, data) as holdout:
            # Opened afresh and let go, so that only one network is in memory at a time.
            answers = [holdout.answers(replace(run), holdout.images, cache) for run in chosen]
            images = [image for image in holdout.images if all(image in one for one in answers)]
            if not images:
                raise nothing_usable(holdout.skipped)
            seen = holdout.seen_groups(chosen)
            unseen = [image for image in images if holdout.group[image.hash] not in seen]
            rows = [
                _compared(run, found, holdout, images, unseen)
                for run, found in zip(chosen, answers, strict=True)
            ]
    return Comparison(rows, len(unseen), len(images), holdout.skipped)


def _compared(
    run: Run,
    answers: dict[HeldImage, Floats],
    holdout: Holdout,
    images: list[HeldImage],
    unseen: list[HeldImage],
) -> ComparedRun:
    classes = holdout.classes(run)
    right = {image: classes[answers[image].argmax()] == image.label for image in images}
    correct = [right[image] for image in unseen]
    groups = [holdout.group[image.hash] for image in unseen]
    return ComparedRun(
        run=run.name,
        model=run.record.model,
        settings=_settings(run),
        megabytes=run.model_file.stat().st_size / 1e6,
        train_accuracy=run.record.train_accuracy,
        val_accuracy=run.record.val_accuracy,
        test_accuracy=sum(correct) / len(correct) if unseen else None,
        interval=accuracy_interval(correct, groups) if unseen else None,
        accuracy_with_leaks=sum(right[image] for image in images) / len(images),
        never_learnt=sorted({image.label for image in images} - set(classes)),
    )


def _settings(run: Run) -> str:
    changed = {
        name.replace("_", "-"): value
        for name, value in run.record.options.items()
        if name != "model" and value != getattr(TrainOptions, name)
    }
    return ", ".join(_as_typed(option, value) for option, value in changed.items())


def _as_typed(option: str, value: object) -> str:
    if isinstance(value, bool):
        return option if value else f"no-{option}"
    if isinstance(value, list):
        return f"{option} {','.join(value) or 'none'}"
    return f"{option} {value}"
