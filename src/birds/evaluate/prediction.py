"""`birds predict`: classify files and folders."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from birds.core.cache import open_cache
from birds.core.errors import BirdsError, RequestError
from birds.core.images import load_image
from birds.core.outputs import output_table
from birds.core.project import ProjectPath, open_project
from birds.core.tables import write_table
from birds.evaluate.pictures import Paths, find_pictures, nothing_usable, picture_features
from birds.train.runs import Run, find_run
from birds.train.samples import Floats

logger = logging.getLogger(__name__)

NONE_OF_THESE = "none of these"
PERSON = "person"
_COLUMNS = ("path", "label", "confidence", "resembles")


@dataclass(frozen=True)
class PredictOptions:
    run: str | None = None
    top: int = 3
    csv: str | Path | None = None
    reject: bool = True  # Answer "none of these" for an unfamiliar picture.
    people: bool | None = None  # Look for a person in all pictures, none, or the unfamiliar.

    def __post_init__(self) -> None:
        if self.top < 1:
            raise RequestError(f"--top must be 1 or more, not {self.top}.")
        if self.csv and Path(self.csv).suffix.lower() != ".csv":
            raise RequestError(f"--csv takes the name of a .csv file to write, not {self.csv}.")


@dataclass(frozen=True, slots=True)
class Guess:
    label: str
    confidence: float


@dataclass(frozen=True, slots=True)
class Prediction:
    path: str
    label: str  # A class, "none of these" or "person".
    confidence: float  # Of `resembles`, given that the picture shows one of the classes.
    resembles: str  # The likeliest class, whatever the label.
    familiar: bool
    familiarity: float
    top: list[Guess]


@dataclass(frozen=True)
class Predictions:
    run: str
    predictions: list[Prediction]
    skipped: dict[str, str]
    csv: Path | None


def predict(
    project: ProjectPath,
    paths: Paths,
    options: PredictOptions = PredictOptions(),
) -> Predictions:
    """Classify pictures, cropped as in training. Files that cannot be read are skipped."""
    csv = output_table(options.csv, "--csv", _COLUMNS) if options.csv else None
    with open_project(project, lock=False) as opened, open_cache(opened.features_file) as cache:
        run = find_run(opened, options.run)
        files, skipped = find_pictures(paths)
        batches = picture_features(run.network, files, run.record.crop, cache, skipped)
        predictions = [one for batch in batches for one in _predictions(run, *batch, options)]
    if not predictions:
        raise nothing_usable(skipped)
    people = _people([one.path for one in predictions if _worth_searching(one, options)])
    predictions = [replace(one, label=PERSON) if one.path in people else one for one in predictions]
    if csv:
        _write_csv(csv, predictions)
    return Predictions(run.name, predictions, skipped, csv)


def _predictions(
    run: Run, paths: list[Path], features: Floats, options: PredictOptions
) -> Iterator[Prediction]:
    scores = run.head.probabilities(features), run.novelty.familiarity(features).tolist()
    for path, chances, familiarity in zip(paths, *scores, strict=True):
        ranked = np.argsort(-chances, kind="stable")[: options.top]
        top = [Guess(run.classes[number], float(chances[number])) for number in ranked]
        best, familiar = top[0], familiarity >= run.novelty.threshold
        label = best.label if familiar or not options.reject else NONE_OF_THESE
        yield Prediction(str(path), label, best.confidence, best.label, familiar, familiarity, top)


def _worth_searching(prediction: Prediction, options: PredictOptions) -> bool:
    """By default only unfamiliar pictures, so that a bird on a hand stays a bird."""
    if options.people is None:
        return options.reject and not prediction.familiar
    return options.people


def _people(paths: list[str]) -> set[str]:
    if not paths:
        return set()
    from birds.backbones import people

    try:
        found = people.shows_person([partial(load_image, x, min_side=people.SIZE) for x in paths])
    except BirdsError as error:
        logger.warning(f"No picture was searched for a person. {error}")
        return set()
    return set(compress(paths, found))


def _write_csv(path: Path, predictions: list[Prediction]) -> None:
    ranks = range(2, len(predictions[0].top) + 1)
    others = [f"{name}_{rank}" for rank in ranks for name in ("label", "confidence")]
    rows = (
        [one.path, one.label, round(one.confidence, 6), one.resembles]
        + [cell for guess in one.top[1:] for cell in (guess.label, round(guess.confidence, 6))]
        for one in predictions
    )
    write_table(path, [*_COLUMNS, *others], rows)
