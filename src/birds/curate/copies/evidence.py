"""What ties two pictures, in words for a report."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2

from birds.curate.copies.overlay import Overlay
from birds.curate.copies.sketch import Sketch, has_colour
from birds.curate.copies.tones import to_grey

# For each picture, the box that the other shows too, in shares of its width and height.
Regions = Sequence[Sequence[float]]

COPY, SCENE = "copy", "scene"
_KEEP_THE_VIEW = {"mirrored", "turned", "resized", "tone changed"}


class Verdict(NamedTuple):
    kind: str
    edits: Sequence[str]
    score: float
    regions: Regions

    @property
    def same_view(self) -> bool:
        """Whether the better of the two can stand for both in the search for further copies."""
        return self.kind == COPY and _KEEP_THE_VIEW.issuperset(self.edits)


def name_edits(first: Sketch, second: Sketch, overlay: Overlay, regions: Regions) -> list[str]:
    """The edits that seem to lie between two copies, whichever of them came first."""
    (a, b), (c, d) = (
        overlay.transform[:2, :2] * second.file_pixels[:, None] / first.file_pixels
    ).tolist()
    mirrored = a * d < b * c
    if mirrored:
        a, c = -a, -c
    angle = math.degrees(math.atan2(c - b, a + d))
    zoom, skew = math.hypot(a + d, c - b) / 2, math.hypot(a - d, c + b) / 2
    tones = [cv2.meanStdDev(to_grey(pixels)) for pixels in overlay.pictures]
    seen = {
        "mirrored": mirrored,
        "turned": abs(angle) > 45,
        "tilted": abs((angle + 45) % 90 - 45) > 1.5,
        "cropped": min(overlay.shares) < 0.9,
        "border": abs(first.content_share - second.content_share) > 0.08
        and min(map(_area, regions)) < 0.9,
        "stretched": skew > 0.03 * zoom,
        "resized": skew <= 0.03 * zoom and abs(zoom - 1) > 0.04,
        "grey": has_colour(first.pixels) != has_colour(second.pixels),
        "tone changed": max(abs(x - y).item() for x, y in zip(*tones, strict=True)) > 12,
    }
    return [edit for edit, found in seen.items() if found]


def _area(box: Sequence[float]) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])
