"""`birds predict`: classify files and folders."""

import logging
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from birds.core.cache import open_cache
from birds.core.errors import BirdsError, RequestError
from birds.core.images import load_image
from birds.core.project import ProjectPath, open_project
from birds.core.tables import write_table
from birds.evaluate.pictures import Paths, find_pictures, nothing_usable, picture_features
from birds.train.runs import Run, features_file, find_run
from birds.train.samples import Floats

logger = logging.getLogger(__name__)

NONE_OF_THESE = "none of these"
PERSON = "person"
_DETECTOR_SIDE = 384


@dataclass(frozen=True)
class PredictOptions:
    run: str | None = None
    top: int = 3
    csv: str | Path | None = None
    reject: bool = True  # Answer "none of these" for an unfamiliar picture.
    people: bool = True  # Look for a person in each unfamiliar picture.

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
    with open_project(project, lock=False) as opened, open_cache(features_file(opened)) as cache:
        run = find_run(opened, options.run)
        files, skipped = find_pictures(paths)
        features = picture_features(run.network, files, run.record.crop, cache, skipped)
        predictions = [_prediction(run, path, vector, options) for path, vector in features]
    if not predictions:
        raise nothing_usable(skipped)
    if options.reject and options.people:
        predictions = _with_people(predictions)
    csv = Path(options.csv).expanduser() if options.csv else None
    if csv:
        _write_csv(csv, predictions)
    return Predictions(run.name, predictions, skipped, csv)


def _prediction(run: Run, path: Path, features: Floats, options: PredictOptions) -> Prediction:
    chances = run.head.probabilities(features[None])[0]
    ranked = np.argsort(-chances, kind="stable")[: options.top]
    top = [Guess(run.classes[number], float(chances[number])) for number in ranked]
    familiarity = float(run.novelty.familiarity(features[None])[0])
    familiar = familiarity >= run.novelty.threshold
    label = top[0].label if familiar or not options.reject else NONE_OF_THESE
    return Prediction(str(path), label, top[0].confidence, top[0].label, familiar, familiarity, top)


def _with_people(predictions: list[Prediction]) -> list[Prediction]:
    """Only unfamiliar pictures are searched, so that a bird on a hand stays a bird."""
    strangers = [one.path for one in predictions if not one.familiar]
    if not strangers:
        return predictions
    from birds.backbones.people import shows_person

    try:
        found = shows_person([partial(load_image, x, min_side=_DETECTOR_SIDE) for x in strangers])
    except BirdsError as error:
        logger.warning(f"People are reported as '{NONE_OF_THESE}': {error}")
        return predictions
    people = {path for path, person in zip(strangers, found, strict=True) if person}
    return [replace(one, label=PERSON) if one.path in people else one for one in predictions]


def _write_csv(path: Path, predictions: list[Prediction]) -> None:
    ranks = range(2, len(predictions[0].top) + 1)
    others = [f"{name}_{rank}" for rank in ranks for name in ("label", "confidence")]
    rows = (
        [one.path, one.label, round(one.confidence, 6), one.resembles]
        + [cell for guess in one.top[1:] for cell in (guess.label, round(guess.confidence, 6))]
        for one in predictions
    )
    write_table(path, ["path", "label", "confidence", "resembles", *others], rows)
