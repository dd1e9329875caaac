"""Where an option says to write: checked before the work, and never over a user's own file."""

import os
from collections.abc import Sequence
from pathlib import Path

from birds.core.errors import RequestError

_HEAD_BYTES = 1024


def output_path(given: str | Path, option: str) -> Path:
    """A file or folder that can be made."""
    path = Path(given).expanduser()
    nearest = path if path.is_dir() else next(p for p in path.absolute().parents if p.exists())
    if not nearest.is_dir():
        raise RequestError(f"{nearest} is a file, so nothing can go in it. Change {option}.")
    if not os.access(nearest, os.W_OK):
        raise RequestError(f"You may not write in {nearest}. Give {option} another place.")
    return path


def output_file(given: str | Path, option: str, mark: bytes) -> Path:
    """A file that is new, is empty, or has near its start the `mark` of an earlier output."""
    path = output_path(given, option)
    if path.is_dir():
        raise RequestError(f"{given} is a folder. Give {option} the name of a file.")
    if path.exists() and not (path.is_file() and _is_empty_or_marked(path, mark)):
        raise RequestError(
            f"{option} names a file to write, and {given} holds something else. "
            "Give it another name, or delete that file."
        )
    return path


def output_table(given: str | Path, option: str, columns: Sequence[str]) -> Path:
    return output_file(given, option, ",".join(columns).encode())


def _is_empty_or_marked(path: Path, mark: bytes) -> bool:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return not head or mark in head
