"""Finding the files that show the same photograph."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from birds.core.errors import BadImageError
from birds.core.images import load_with_info
from birds.core.parallel import parallel_map


@dataclass(frozen=True, slots=True)
class Link:
    """The evidence that ties two pictures."""

    a: str
    b: str
    kind: str  # copy or scene
    edit: str
    score: float


@dataclass(frozen=True)
class Copies:
    """All by content hash. A group's id is the least hash in it."""

    group: dict[str, str]
    scene: dict[str, str]
    links: list[Link]
    quality: dict[str, float]
    unreadable: dict[str, str]


def find_copies(
    paths: Mapping[str, Path],
    cache: Path | None = None,
    *,
    apart: Collection[tuple[str, str]] = (),
) -> Copies:
    """Group the pictures at `paths`, which is keyed by content hash."""

    def describe(key: str) -> tuple[np.ndarray, float] | str:
        try:
            grey, info = load_with_info(paths[key], min_side=48, grey=True)
        except BadImageError as error:
            return error.reason
        small = cv2.resize(grey, (48, 48), interpolation=cv2.INTER_AREA).astype(np.float32)
        detail = small - cv2.GaussianBlur(small, (0, 0), 2)
        detail /= np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 4)) + 2
        return detail / (np.linalg.norm(detail) + 1), float(info.width * info.height)

    found = dict(zip(sorted(paths), parallel_map(describe, sorted(paths)), strict=True))
    sound = {key: value for key, value in found.items() if not isinstance(value, str)}
    keys = list(sound)
    thumbs = np.array([sound[key][0] for key in keys]).reshape(-1, 48, 48)
    flat, mirrored = thumbs.reshape(-1, 2304), thumbs[:, :, ::-1].reshape(-1, 2304)
    scores = np.maximum(flat @ flat.T, flat @ mirrored.T)
    group, links = {key: key for key in keys}, []
    members = {key: {key} for key in keys}
    for i, j in np.argwhere(np.triu(scores, 1) > 0.6):
        low, high = sorted((group[keys[i]], group[keys[j]]))
        if low == high or any({group.get(a), group.get(b)} == {low, high} for a, b in apart):
            continue
        links.append(Link(keys[i], keys[j], "copy", "resized", float(scores[i, j])))
        group.update(dict.fromkeys(members[high], low))
        members[low] |= members.pop(high)
    unreadable = {key: value for key, value in found.items() if isinstance(value, str)}
    return Copies(group, dict(group), links, {key: sound[key][1] for key in keys}, unreadable)
