"""Doubts about photographs, and their place in the catalog."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from birds.core.catalog import Catalog

LABEL, OUTLIER, CONFLICT = "label", "outlier", "conflict"
BLANK, DARK, BRIGHT, BLURRED, SMALL = "blank", "dark", "bright", "blurred", "small"

ISSUES = {
    CONFLICT: "copies have different labels",
    LABEL: "probably the wrong label",
    OUTLIER: "probably not the subject",
    BLANK: "blank",
    DARK: "too dark",
    BRIGHT: "washed out",
    BLURRED: "blurred",
    SMALL: "too small",
}
MODEL_ISSUES = (LABEL, OUTLIER)
PIXEL_ISSUES = (BLANK, DARK, BRIGHT, BLURRED, SMALL)
CERTAIN = 1.0


@dataclass(frozen=True, slots=True)
class Flag:
    issue: str
    score: float  # From 0 to 1, higher is worse. Only what is certain has 1.
    reason: str
    suggestion: str = ""  # A likelier class.


def doubt(issue: str, score: float, reason: str, suggestion: str = "") -> Flag:
    """A flag that is not certain, however high its score."""
    return Flag(issue, min(round(float(score), 4), 0.9999), reason, suggestion)


def stored_flags(catalog: Catalog) -> dict[str, list[Flag]]:
    """By the hash of the file that was judged."""
    rows = catalog.db.execute(
        "SELECT hash, issue, score, reason, COALESCE(name, '')"
        " FROM flags LEFT JOIN classes ON classes.id = suggestion"
    )
    flags = defaultdict(list)
    for image, *fields in rows:
        flags[image].append(Flag(*fields))
    return dict(flags)


def replace_flags(
    catalog: Catalog,
    issues: Collection[str],
    flags: Mapping[str, Iterable[Flag]],
    sparing: Collection[str] = (),
) -> None:
    """Store `flags` in place of all others of these issues, but for those on `sparing` images."""
    stored = catalog.db.execute("SELECT hash, issue FROM flags").fetchall()
    old = [(image, issue) for image, issue in stored if issue in issues and image not in sparing]
    new = [
        (image, flag.issue, flag.score, flag.reason, catalog.find_class(flag.suggestion))
        for image, found in flags.items()
        if image not in sparing
        for flag in found
    ]
    with catalog.db as db:
        db.executemany("DELETE FROM flags WHERE hash = ? AND issue = ?", old)
        db.executemany("INSERT INTO flags VALUES (?, ?, ?, ?, ?)", new)
