"""The dataset card: what a dataset holds, how it was made, and on what terms."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from urllib.parse import urlsplit

from birds.datasets.manifest import ORIGINAL, Dataset, DatasetFile
from birds.split.leaks import count_leaks
from birds.split.rules import SHOWCASE

UNKNOWN = "unknown"
_MOST_ROWS = 20
_FILES = """\
`manifest.csv` has a row for each file: its `path`, `split`, `label`, `group`, `variant`, `source`,
`page`, `author`, `licence`, and the `hash` of the original. `attribution.csv` credits each photo.
A *group* joins copies of one photograph, shots of one scene and photos tied by their source. Keep
each group on one side of any further split, or the score will reward memory.
"""
_LIMITS = """\
- Labels are those of the sources, with any corrections made in review. Some may be wrong.
- Copies and scenes are found automatically, so a few may have been missed.
- The photos show what their sources happened to hold. A score on them says little about other
  cameras, places or seasons.
"""


def dataset_card(dataset: Dataset, usage: str = "") -> str:
    """The card in Markdown. `usage` says how to load an export."""
    photos = [file for file in dataset.files if file.variant == ORIGINAL]
    credited = [file for file in photos if file.split != SHOWCASE]
    size = dataset.crop.size
    sections = {
        "Use": usage,
        "Splits": _splits(dataset, photos),
        "Classes": _classes(dataset, photos),
        "Sources": _counts("Source", (site_of(file.source) or "imported" for file in credited)),
        "Licences": _licences(credited),
        "Files": _FILES,
        "Limits": _LIMITS,
    }
    head = (
        f"# Dataset card\n\n{len(credited):,} photos in {len(dataset.classes):,} classes, as "
        f"{size} x {size} JPEG files (`{dataset.crop.mode}` crop). Made with birds; version "
        f"`{dataset.version}`.\n"
    )
    return head + "".join(f"\n## {title}\n\n{text}" for title, text in sections.items() if text)


def site_of(source: str) -> str:
    """The host of a URL; empty for a path."""
    try:
        return (urlsplit(source).hostname or "").removeprefix("www.") if "://" in source else ""
    except ValueError:
        return ""


def _splits(dataset: Dataset, photos: list[DatasetFile]) -> str:
    files = Counter(file.split for file in dataset.files)
    originals = Counter(file.split for file in photos)
    groups = Counter(split for split, _ in {(file.split, file.group) for file in photos})
    leaked = count_leaks([file.split for file in photos], [file.group for file in photos])
    rows = [(s, originals[s], groups[s], files[s], leaked.get(s, 0)) for s in files]
    verdict = "No group has members in two splits."
    if any(leaked.values()):
        verdict = (
            "**This split leaks.** It was kept as it was imported, and a leaked photo has a "
            "member of its group in another split. Scores on it are too high."
        )
    variants = ", ".join(sorted({f"`{f.variant}`" for f in dataset.files if f.variant != ORIGINAL}))
    made = f"Only training photos have variants: {variants}." if variants else "It has no variants."
    table = _table(("Split", "Photos", "Groups", "Files", "Leaked"), rows)
    return f"{table}\n{verdict} {made} The showcase is part of the test set, and is not scored.\n"


def _classes(dataset: Dataset, photos: list[DatasetFile]) -> str:
    counts = Counter((file.label, file.split) for file in photos)
    splits = list(dict.fromkeys(file.split for file in photos))
    rows: list[list[str | int]] = [
        [label, *(counts[label, split] for split in splits)] for label in dataset.classes
    ]
    return "Photos, without their variants.\n\n" + _table(("Class", *splits), rows)


def _licences(photos: list[DatasetFile]) -> str:
    unknown = sum(not file.licence for file in photos)
    text = "Each photo stays under its own licence, and has been cropped and resized."
    if unknown:
        text += (
            f" **The licence is unknown for {unknown:,} of {len(photos):,}.** "
            "Do not pass those on without their owners' consent."
        )
    return f"{_counts('Licence', (file.licence or UNKNOWN for file in photos))}\n{text}\n"


def _counts(title: str, values: Iterable[str]) -> str:
    counts = Counter(values).most_common()
    rest = counts[_MOST_ROWS:]
    others = [(f"{len(rest):,} others", sum(count for _, count in rest))] if rest else []
    return _table((title, "Photos"), [*counts[:_MOST_ROWS], *others])


def _table(header: Sequence[str], rows: Iterable[Sequence[str | int]]) -> str:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *(map(_cell, row) for row in rows)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _cell(value: str | int) -> str:
    """Names come from users and the web, so nothing in one may act as Markdown or HTML."""
    if isinstance(value, int):
        return f"{value:,}"
    text = " ".join("".join(char if char.isprintable() else " " for char in value).split())
    return re.sub(r"[\\`*_\[\]<>|&~$!:@#]", r"\\\g<0>", text)
