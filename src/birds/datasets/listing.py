"""Finding the pictures below a folder."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from birds.core.errors import RequestError
from birds.core.images import starts_like_image
from birds.core.project import CATALOG_FILE

MAX_DEPTH = 64
MAX_FILES = 5_000_000

_IMAGE_NAME = re.compile(r"\.(jpe?g|jfif|mpo|png|webp|gif|bmp|tiff?|avif|hei[cf])($|[?#&])", re.I)
_SYSTEM_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}


@dataclass(frozen=True)
class Listing:
    """Files by their path inside the folder, with forward slashes, in sorted order."""

    images: dict[str, Path] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # Each with its reason.


def is_clutter(name: str) -> bool:
    """Hidden files, and those that an operating system leaves behind."""
    return name.startswith(".") or name.lower() in _SYSTEM_NAMES


def list_images(root: Path) -> Listing:
    """All that is named like a picture or starts like one. Projects inside are passed over."""
    if not root.is_dir():
        raise RequestError(
            f"{root} is not a folder." if root.exists() else f"{root} does not exist."
        )
    if (root / CATALOG_FILE).exists():
        raise RequestError(f"{root} is a birds project. Name its dataset: {root / 'dataset'}")
    listing = Listing()
    _walk(root, "", (root.resolve(),), listing)
    return listing


def _walk(folder: Path, prefix: str, ancestors: tuple[Path, ...], listing: Listing) -> None:
    if len(ancestors) > MAX_DEPTH:
        raise RequestError(f"{folder} is past the limit of {MAX_DEPTH} nested folders.")
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        listing.skipped[prefix or "."] = f"cannot be read ({error.strerror})"
        return
    for entry in entries:
        if is_clutter(entry.name):
            continue
        path, source = folder / entry.name, prefix + _as_text(entry.name)
        # Unlike Path's, these checks answer False for what may not be read.
        if os.path.isdir(path):
            real = path.resolve()
            loops = any(ancestor.is_relative_to(real) for ancestor in ancestors)
            if not loops and not os.path.isfile(path / CATALOG_FILE):
                _walk(path, f"{source}/", (*ancestors, real), listing)
        elif _IMAGE_NAME.search(entry.name) or (os.path.isfile(path) and starts_like_image(path)):
            listing.images[source] = path
        else:
            listing.skipped[source] = "not an image in a supported format"
    if len(listing.images) + len(listing.skipped) > MAX_FILES:
        raise RequestError(f"Past the limit of {MAX_FILES:,} files at {folder}. Take it in parts.")


def _as_text(name: str) -> str:
    """A file name may hold bytes that are no text, which neither SQLite nor JSON can store."""
    return os.fsencode(name).decode(errors="backslashreplace")
