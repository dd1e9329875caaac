"""Class names: when two are the same, and how one becomes a folder."""

import re
import unicodedata
from collections.abc import Iterable

from pathvalidate import sanitize_filename


def name_key(name: str) -> str:
    """Equal for spellings that differ only in letter case, Unicode form or word separators."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"(?<=\w)[\s_-]+(?=\w)|\s+", " ", folded).strip()


def folder_names(names: Iterable[str]) -> dict[str, str]:
    """A folder name for each name, legal and distinct on Linux, macOS and Windows."""
    wanted = {name: _legal_name(name) for name in names}
    folders: dict[str, str] = {}
    taken: set[str] = set()
    # Names that are legal as they stand choose first, so they keep their own spelling.
    for name in sorted(wanted, key=lambda name: (wanted[name] != name, name)):
        folder, number = wanted[name], 1
        while name_key(folder) in taken:
            number += 1
            folder = f"{wanted[name]}_{number}"
        taken.add(name_key(folder))
        folders[name] = folder
    return folders


def _legal_name(name: str) -> str:
    composed = unicodedata.normalize("NFC", name)
    legal = sanitize_filename(composed, replacement_text="_", platform="universal", max_len=100)
    # Keras passes over folders whose name starts with a dot.
    return str(legal).strip(". ") or "class"
