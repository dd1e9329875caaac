"""Finding the pictures below a folder."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from birds.core.errors import RequestError
from birds.core.images import NOT_AN_IMAGE, starts_like_image
from birds.core.project import CATALOG_FILE

MAX_DEPTH = 64
MAX_FILES = 5_000_000
IMAGE_SUFFIX = re.compile(
    r"\.(jpe?g|jfif|mpo|png|webp|gif|bmp|tiff?|avif|hei[cf])($|[?#&].*)", re.I
)

_SYSTEM_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}


@dataclass(frozen=True)
class Listing:
    """Files by their source: the path inside the folder or archive, with forward slashes."""

    images: dict[str, Path] = field(default_factory=dict)
    others: dict[str, Path] = field(default_factory=dict)  # These are in `skipped` too.
    skipped: dict[str, str] = field(default_factory=dict)  # Each with its reason.

    def add(self, source: str, path: Path) -> None:
        """A picture is whatever is named like one or starts like one."""
        named = IMAGE_SUFFIX.search(source.rpartition("/")[2])
        if named or (os.path.isfile(path) and starts_like_image(path)):
            self.images[source] = path
            return
        self.skipped[source] = NOT_AN_IMAGE
        if os.path.isfile(path):
            self.others[source] = path

    def check_size(self, where: object) -> None:
        if len(self.images) + len(self.skipped) > MAX_FILES:
            raise RequestError(f"{where} is past the limit of {MAX_FILES:,} files. Take a part.")


def is_clutter(name: str) -> bool:
    """Hidden files, and those that an operating system or an open spreadsheet leaves behind."""
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_NAMES


def as_text(name: str) -> str:
    """A file name may hold bytes that are no text, which neither SQLite nor JSON can store."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def list_images(root: Path) -> Listing:
    """Everything below `root`, in sorted order. Projects inside are passed over."""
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
        path, source = folder / entry.name, prefix + as_text(entry.name)
        # Unlike Path's, these checks answer False for what may not be read.
        if not os.path.isdir(entry):
            listing.add(source, path)
            continue
        real = path.resolve()
        loops = any(ancestor.is_relative_to(real) for ancestor in ancestors)
        if not loops and not os.path.isfile(path / CATALOG_FILE):
            _walk(path, f"{source}/", (*ancestors, real), listing)
    listing.check_size(ancestors[0])
