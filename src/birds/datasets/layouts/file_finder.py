"""Finding the picture that a table's cell means."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from birds.datasets.listing import IMAGE_SUFFIX


class FileFinder:
    """Cells may use backslashes or other letter case, and leave out folders or the extension."""

    def __init__(self, sources: Iterable[str]) -> None:
        self._sources = set(sources)
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._endings: dict[str, list[str]] = defaultdict(list)
        for source in sorted(self._sources):
            key = _key(source)
            for form in {key, IMAGE_SUFFIX.sub("", key)}:
                self._whole[form].append(source)
                for ending in _endings(form):
                    self._endings[ending].append(source)

    def beside(self, cell: str, folder: str) -> list[str]:
        """The pictures at `cell`, taken as a path from `folder`."""
        path = posixpath.normpath(posixpath.join(folder, cell.replace("\\", "/")))
        return [path] if path in self._sources else self._whole.get(_key(path), [])

    def anywhere(self, cell: str, folder: str) -> list[str]:
        """The pictures whose path ends with `cell`, or is the end of it, as on another machine."""
        key = _key(posixpath.normpath(cell.replace("\\", "/")))
        if found := self._endings.get(key):
            return found
        for ending in _endings(key)[1:]:
            # A bare name is too little to go by: every class may have its own 1.jpg.
            by_ending = self._endings.get(ending, []) if "/" in ending else []
            if found := self.beside(ending, folder) or by_ending:
                return found
        return []


def _key(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def _endings(path: str) -> list[str]:
    """`a/b/c`, `b/c` and `c`."""
    parts = path.split("/")
    return ["/".join(parts[at:]) for at in range(len(parts))]
