"""Where in a picture its subject is, as an object detector sees it."""

import threading
from functools import cache

import cv2
import numpy as np

from birds.backbones.architectures.detr import CLASSES, GUESSES
from birds.backbones.conversion import backbone_network
from birds.backbones.features import Features
from birds.backbones.people import DETECTOR, SIZE
from birds.backbones.runtime import Runner
from birds.core.errors import UnfinishedError
from birds.core.images import Pixels

Box = tuple[float, float, float, float]  # Left, top, right, bottom, as shares of the picture.

# COCO's animals, and failing those its plant. It takes most other animals for one of its own.
_KINDS = (range(16, 26), (64,))
_SURE = 0.5
_LEAST_AREA = 0.25  # Of the largest animal's, so that one far behind does not widen the crop.
_starting = threading.Lock()


def find_subject(pixels: Pixels) -> Box | None:
    """The box around the main animals or plants, if there are any. Safe from any thread.

    Raises `UnfinishedError` if the detector's weights cannot be had.
    """
    with _starting:
        detector = _detector()
    squeezed = cv2.resize(pixels, (SIZE, SIZE), interpolation=cv2.INTER_AREA)
    ((guesses,),) = detector.run([np.asarray(squeezed)], 1)
    return main_box(guesses.reshape(GUESSES, -1))


def main_box(guesses: Features) -> Box | None:
    for kinds in _KINDS:
        boxes = guesses[guesses[:, list(kinds)].sum(axis=1) > _SURE, CLASSES:]
        if len(boxes):
            areas = boxes[:, 2] * boxes[:, 3]
            centres, sides = np.split(boxes[areas >= _LEAST_AREA * areas.max()], 2, axis=1)
            left, top = (centres - sides / 2).min(axis=0).clip(0, 1).tolist()
            right, bottom = (centres + sides / 2).max(axis=0).clip(0, 1).tolist()
            return left, top, right, bottom
    return None


@cache
def _detector() -> Runner:
    try:
        return backbone_network(DETECTOR, SIZE).runner(1)
    except UnfinishedError as error:
        raise UnfinishedError(
            f"Cropping to the subject needs the detector {DETECTOR.source}, which could not be "
            "downloaded. Check the connection, or build the dataset with --crop pad."
        ) from error
