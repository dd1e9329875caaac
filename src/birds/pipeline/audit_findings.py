"""The files of an audited folder, each with its group of copies and its scene."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from birds.core.cache import Cache, open_cache
from birds.core.errors import BadImageError, RequestError
from birds.core.images import hash_file
from birds.core.names import name_key
from birds.core.workers import Workers
from birds.curate.copies.detector import Copies, find_copies
from birds.datasets.layouts.layout import LabelledFile, Layout
from birds.split.components import components

_HASHES = "file-hash-1"


@dataclass(frozen=True, slots=True)
class AuditedFile:
    path: Path
    source: str  # The path inside the folder.
    split: str
    label: str  # Empty for none.
    hash: str
    group: str
    scene: str


@dataclass(frozen=True)
class Findings:
    files: list[AuditedFile]
    copies: Copies
    skipped: dict[str, str]

    @cached_property
    def conflicting(self) -> set[str]:
        """The groups whose copies have different labels."""
        keys = {label: name_key(label) for label in {file.label for file in self.files}}
        labels = defaultdict(set)
        for file in self.files:
            if file.label:
                labels[file.group].add(keys[file.label])
        return {group for group, found in labels.items() if len(found) > 1}


def examine(root: Path, layout: Layout, cache: Path | None) -> Findings:
    paths = [file.path for file in layout.files]
    if cache:
        with open_cache(cache) as opened:
            hashes = _remembered_hashes(paths, opened)
    else:
        hashes = _hashes(paths)
    hashed = list(zip(layout.files, hashes, strict=True))
    copies = find_copies({key: file.path for file, key in hashed if isinstance(key, str)}, cache)
    skipped, sound = dict(layout.skipped), []
    for file, key in hashed:
        if isinstance(key, BadImageError):
            skipped[file.source] = key.reason
        elif key in copies.unreadable:
            skipped[file.source] = copies.unreadable[key]
        else:
            sound.append((file, key))
    if not sound:
        source, reason = min(skipped.items())
        raise RequestError(f"None of the files in {root} can be used. {source}: {reason}.")
    scenes = components(copies.scene, [*copies.scene.items(), *_ties(sound)])
    files = [
        AuditedFile(f.path, f.source, f.split, f.label or "", key, copies.group[key], scenes[key])
        for f, key in sound
    ]
    return Findings(files, copies, dict(sorted(skipped.items())))


def _ties(files: Sequence[tuple[LabelledFile, str]]) -> Iterator[tuple[str, str]]:
    first_with: dict[str, str] = {}
    return ((key, first_with.setdefault(file.tie, key)) for file, key in files if file.tie)


def _hashes(paths: Sequence[Path]) -> list[str | BadImageError]:
    with Workers() as workers:
        return list(workers.map(hash_file, paths, "Listing"))


def _remembered_hashes(paths: Sequence[Path], cache: Cache) -> list[str | BadImageError]:
    """A file that has not changed since the cache met it is not read again."""
    stamps = [_stamp(path) for path in paths]
    stored = (cache.get(_HASHES, stamp) for stamp in stamps)
    known = {at: key.decode() for at, key in enumerate(stored) if key}
    new = [at for at in range(len(paths)) if at not in known]
    read = dict(zip(new, _hashes([paths[at] for at in new]), strict=True))
    sound = ((stamps[at], key) for at, key in read.items() if isinstance(key, str))
    cache.put(_HASHES, ((stamp, key.encode()) for stamp, key in sound if stamp))
    return [known.get(at) or read[at] for at in range(len(paths))]


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return ""
    times = (status.st_mtime_ns, status.st_ctime_ns)
    return ascii((str(path.absolute()), status.st_ino, status.st_size, times))
