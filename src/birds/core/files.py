"""Writing files so that a kill or a full disk never leaves half of one."""

import hashlib
import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def content_hash(data: bytes) -> str:
    """The name under which these bytes are stored and cached."""
    return hashlib.sha256(data).hexdigest()[:32]


def digest(value: object) -> str:
    """A stable hash of plain data, for versions and cache keys."""
    return content_hash(json.dumps(value, sort_keys=True).encode())


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that becomes `path` on success."""
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.part{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def write_atomically(path: Path, content: bytes | str) -> None:
    with atomic_file(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that replaces `path` on success. The caller holds a lock."""
    recover_folder(path)
    draft, previous = _beside(path, "part"), _beside(path, "previous")
    draft.mkdir(parents=True)
    try:
        yield draft
        if path.exists():
            path.rename(previous)
        draft.rename(path)
    finally:
        recover_folder(path)


def recover_folder(path: Path) -> None:
    """Finish with an interrupted `atomic_folder`: leave the old folder or the new, whole."""
    previous = _beside(path, "previous")
    if previous.exists() and not path.exists():
        previous.rename(path)
    for leftover in (previous, _beside(path, "part")):
        shutil.rmtree(leftover, ignore_errors=True)


def _beside(path: Path, state: str) -> Path:
    return path.with_name(f".{path.name}.{state}")
