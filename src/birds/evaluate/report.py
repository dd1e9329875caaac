"""The evaluation as one HTML page."""

from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from birds.core.errors import BadImageError
from birds.evaluate import metrics
from birds.evaluate.gradcam import attend
from birds.evaluate.holdout import HeldImage, Holdout
from birds.evaluate.scoring import Answers, Scoring
from birds.evaluate.summary import Evaluation
from birds.report import plots
from birds.report.html import thumbnail_uri, write_page
from birds.train.history import Phase
from birds.train.runs import Run
from birds.train.samples import Integers

MOST_SHOWCASE = 60
MOST_MISTAKES = 12
MOST_CONFUSIONS = 10


@dataclass(frozen=True)
class _Tile:
    image: HeldImage
    predicted: str
    confidence: float
    leaked: bool
    picture: str
    overlay: str


def write_report(
    result: Evaluation, run: Run, holdout: Holdout, scoring: Scoring, note: str
) -> None:
    unseen = scoring.unseen
    charts: dict[str, object] = {"curves": list(map(_curves, run.record.history))}
    if unseen:
        confusion = metrics.confusion_matrix(unseen.probabilities, unseen.labels)
        bins = metrics.confidence_bins(unseen.probabilities, unseen.labels)
        charts |= {
            "confusion": plots.confusion_plot(confusion, scoring.classes),
            "confusions": _commonest_confusions(confusion, scoring.classes),
            "reliability": plots.reliability_plot(
                [(one.confidence, one.accuracy, one.images) for one in bins]
            ),
        }
    write_page(
        "evaluation.html",
        result.report,
        result=result,
        record=run.record,
        holdout=holdout,
        leaked=scoring.leaked,
        note=note,
        showcase=_tiles(run, holdout, _showcase(holdout, scoring)),
        mistakes=_tiles(run, holdout, _worst_mistakes(unseen)),
        **charts,
    )


def _curves(phase: Phase) -> tuple[Phase, str]:
    epochs = phase.epochs
    panels = {
        "Loss": ([one.train_loss for one in epochs], [one.val_loss for one in epochs]),
        "Accuracy": ([one.train_accuracy for one in epochs], [one.val_accuracy for one in epochs]),
    }
    return phase, plots.curves_plot(panels, phase.best)


def _commonest_confusions(confusion: Integers, names: list[str]) -> list[tuple[str, str, int]]:
    pairs = [
        (names[true], names[said], int(confusion[true, said]))
        for true, said in np.argwhere(confusion)
        if true != said
    ]
    return sorted(pairs, key=lambda pair: -pair[2])[:MOST_CONFUSIONS]


def _showcase(holdout: Holdout, scoring: Scoring) -> list[HeldImage]:
    """Up to three of each class, and fewer of each where there are many classes."""
    images = holdout.showcase or [row.image for row in scoring.with_leaks.rows]
    by_class: dict[str, dict[str, HeldImage]] = {name: {} for name in scoring.classes}
    for image in images:
        by_class.get(image.label, {}).setdefault(holdout.group[image.hash], image)
    rounds = zip_longest(*(list(held.values())[:3] for held in by_class.values()))
    chosen = [image for one_each in rounds for image in one_each if image][:MOST_SHOWCASE]
    return sorted(chosen, key=lambda image: image.label)


def _worst_mistakes(answers: Answers) -> list[HeldImage]:
    """Those that gave the true class the least, one from each group."""
    wrong = [row for row in answers.rows if row.predicted != row.label]
    worst: dict[str, HeldImage] = {}
    for row in sorted(wrong, key=lambda row: row.probabilities[row.label]):
        worst.setdefault(row.group, row.image)
    return list(worst.values())[:MOST_MISTAKES]


def _tiles(run: Run, holdout: Holdout, images: list[HeldImage]) -> list[_Tile]:
    seen, classes = holdout.seen_groups([run]), holdout.classes(run)
    attentions = attend(run, [holdout.file(image, run) for image in images])
    tiles = []
    for image, attention in zip(images, attentions, strict=True):
        if not isinstance(attention, BadImageError):
            chances = holdout.merged(run, attention.probabilities)
            pictures = thumbnail_uri(attention.crop), thumbnail_uri(attention.overlay())
            leaked = holdout.group[image.hash] in seen
            tiles.append(_Tile(image, classes[chances.argmax()], chances.max(), leaked, *pictures))
    return tiles
