"""What the review page asks for. Each call opens the project anew, and none locks it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, cast

import cv2

from birds.core.catalog import Original
from birds.core.errors import RequestError
from birds.core.images import Pixels, load_image
from birds.core.project import open_project
from birds.curate import decisions
from birds.curate.flags import ISSUES
from birds.curate.photographs import Photograph, photographs
from birds.curate.survey import labels_checked
from birds.datasets.crop_store import encode_jpeg

PICTURE_SIDES = {"small": 320, "large": 1400}


def collection(root: Path, only: Iterable[str] | None = None) -> dict[str, Any]:
    """All photographs, or `only` these, and what the page needs to name things."""
    with open_project(root, lock=False) as project:
        catalog = project.catalog
        names, dropped = catalog.class_names(), catalog.dropped_classes()
        likeness = dict(catalog.db.execute("SELECT hash, ROUND(likeness, 3) FROM likenesses"))
        photos = photographs(catalog, catalog.all_entries(only))
        return {
            "project": root.name,
            "issues": ISSUES,
            "classes": sorted({names[number] for number in names.keys() - dropped}),
            "labelsChecked": labels_checked(catalog),
            "photos": [_plain(photo, likeness.get(photo.image.hash, 1)) for photo in photos],
        }


def act(root: Path, request: object) -> dict[str, Any]:
    """Save one step, and answer with the photographs that it touched."""
    match request:
        case {"decide": dict(labels)} if all(isinstance(x, str | None) for x in labels.values()):
            change = decisions.decide(root, labels)
        case {"separate": list(images)} if all(isinstance(image, str) for image in images):
            change = decisions.separate(root, images)
        case {"undo": True}:
            change = decisions.undo(root)
        case _:
            raise RequestError("That is not a request that the review page makes.")
    return collection(root, change.photographs)


def picture(root: Path, image: str, size: str) -> bytes:
    """A JPEG of the whole picture, since browsers do not show every format that birds reads."""
    with open_project(root, lock=False) as project:
        query = "SELECT hash, extension, width, height FROM images WHERE hash = ?"
        row = project.catalog.db.execute(query, (image,)).fetchone()
    if row is None:
        raise RequestError("The project has no such image.")
    original = Original(*row)
    sides = original.width, original.height
    scale = min(1, PICTURE_SIDES[size] / max(sides))
    wanted = [max(1, round(side * scale)) for side in sides]
    pixels = load_image(project.original_path(original), min_side=min(wanted))
    return encode_jpeg(cast(Pixels, cv2.resize(pixels, wanted, interpolation=cv2.INTER_AREA)))


def _plain(photo: Photograph, likeness: float) -> dict[str, Any]:
    """Files and flags are lists and not objects, which halves what the page must load."""
    distinct = {(entry.image.hash, entry.given_label): entry for entry in photo.entries}.values()
    return {
        "state": photo.state,
        "waits": photo.awaits_decision,
        "label": photo.label,
        "likeness": likeness,
        "files": [
            (e.image.hash, e.given_label, e.provenance.source, e.image.width, e.image.height)
            for e in distinct
        ],
        "flags": [(flag.issue, flag.score, flag.reason, flag.suggestion) for flag in photo.flags],
    }
