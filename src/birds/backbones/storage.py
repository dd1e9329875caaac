"""The user's cache folder, which all projects share. All of it can be made again."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from birds.core.files import digest, write_atomically

MAX_NETWORK_BYTES = 4 * 10**9


def cache_folder() -> Path:
    return Path(os.environ.get("BIRDS_CACHE") or user_cache_path("birds")).expanduser()


def file_identity(path: Path) -> str:
    """A hash of a large file's content, remembered for as long as the file is untouched."""
    status = path.stat()
    state = [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    note = cache_folder() / "identities" / digest(state)
    with suppress(OSError):
        if known := note.read_text():
            return known
    with path.open("rb") as file:
        identity = hashlib.file_digest(file, "sha256").hexdigest()[:32]
    with suppress(OSError):  # An unwritable cache costs only time.
        write_atomically(note, identity)
    return identity


def network_path(key: object) -> Path:
    return cache_folder() / "networks" / f"{digest(key)}.blob"


def drop_old_networks(keep: Path) -> None:
    """Every fine-tuned run adds a network, so those unused for longest make room."""
    with suppress(OSError):  # Another command may be using or dropping them.
        total = 0
        for path in sorted(keep.parent.iterdir(), key=lambda path: -path.stat().st_mtime):
            total += path.stat().st_size
            if total > MAX_NETWORK_BYTES and path != keep:
                path.unlink()
