"""Whether a picture is of a person, as an object detector sees it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import cv2

from birds.backbones.architectures.detr import CLASSES, GUESSES, detr
from birds.backbones.conversion import backbone_network
from birds.backbones.features import Features, stream_features
from birds.backbones.registry import ModelSpec
from birds.core.errors import BadImageError, UnfinishedError
from birds.core.images import Pixels

DETECTOR = ModelSpec("person-detector", "DETR", 41.6, detr, "facebook/detr-resnet-50")
SIZE = 384

_PERSON = 1
_RIVALS = [*range(2, 10), *range(16, 26), 64, 86]  # COCO's vehicles, animals, plant and vase.
# Strict about people and lenient about rivals, because someone often holds the real subject.
_SURE_OF_PERSON, _SURE_OF_RIVAL = 0.95, 0.5
_LEAST_AREA = 0.2


def shows_person(images: Sequence[Callable[[], Pixels]]) -> list[bool]:
    """For each whole picture, whether a person is its main subject.

    That is a person who fills a fifth of it, and more than any animal, plant or vehicle does.
    Raises `UnfinishedError` if the detector's weights cannot be had.
    """
    if not images:
        return []
    try:
        network = backbone_network(DETECTOR, SIZE)
    except UnfinishedError as error:
        raise UnfinishedError(
            f"The person detector, {DETECTOR.source}, could not be downloaded. "
            "Check the connection."
        ) from error
    sources = [("", partial(_squeezed, load)) for load in images]
    return [
        not isinstance(found, BadImageError) and person_leads(found.reshape(GUESSES, -1))
        for found in stream_features(network, sources, description="Looking for people")
    ]


def person_leads(guesses: Features) -> bool:
    scores, (width, height) = guesses[:, :CLASSES], guesses[:, -2:].T
    people = width * height * (scores[:, _PERSON] > _SURE_OF_PERSON)
    rivals = width * height * (scores[:, _RIVALS].max(axis=1) > _SURE_OF_RIVAL)
    return bool(people.max() > max(_LEAST_AREA, rivals.max()))


def _squeezed(load: Callable[[], Pixels]) -> Pixels:
    """The whole picture as a square, since a crop might cut off the head."""
    return cast(Pixels, cv2.resize(load(), (SIZE, SIZE), interpolation=cv2.INTER_AREA))
