"""The catalog as photographs: each with its copies, its flags and what was decided about it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from birds.core.catalog import DROPPED, REJECTED, Catalog, Entry, Original
from birds.curate.flags import CERTAIN, CONFLICT, ISSUES, MODEL_ISSUES, Flag, stored_flags

CLEAN, OPEN, LEFT_OUT, RELABELLED = "clean", "open", "left out", "relabelled"


@dataclass(frozen=True, slots=True)
class Photograph:
    entries: Sequence[Entry]  # The best copy first.
    flags: Sequence[Flag]  # The worst first.

    @property
    def image(self) -> Original:
        return self.entries[0].image

    @property
    def label(self) -> str:
        return self.entries[0].label

    @property
    def verdict(self) -> str:
        return self.entries[0].verdict

    @property
    def given_labels(self) -> set[str]:
        return {entry.given_label for entry in self.entries}

    @property
    def doubted_by_model(self) -> bool:
        return any(flag.issue in MODEL_ISSUES for flag in self.flags)

    @property
    def state(self) -> str:
        """kept, relabelled or rejected by a person; else left out, open (flagged) or clean."""
        if self.verdict:
            return self.verdict if self.label in self.given_labels else RELABELLED
        if not self.flags:
            return CLEAN
        return LEFT_OUT if self.flags[0].score == CERTAIN else OPEN

    @property
    def awaits_decision(self) -> bool:
        """A blank picture needs none, though a person may still keep it."""
        return self.state == OPEN or (self.state == LEFT_OUT and self.flags[0].issue == CONFLICT)

    @property
    def why_left_out(self) -> str:
        """Empty if it belongs in the dataset."""
        if self.verdict == REJECTED:
            return "rejected in review"
        return ISSUES[self.flags[0].issue] if self.state == LEFT_OUT else ""


def photographs(catalog: Catalog, entries: Iterable[Entry]) -> list[Photograph]:
    """These entries, but for those of dropped classes, by the copy groups last recorded."""
    qualities = dict(catalog.db.execute("SELECT hash, quality FROM qualities"))
    flags = stored_flags(catalog)
    copies = defaultdict(list)
    for entry in entries:
        if entry.verdict != DROPPED:
            copies[entry.photograph].append(entry)
    found = []
    for group in copies.values():
        group.sort(key=lambda e: (qualities.get(e.image.hash, 0), e.image.hash), reverse=True)
        stored = [flag for entry in group for flag in flags.get(entry.image.hash, ())]
        found.append(Photograph(group, _current_flags(group, stored)))
    return found


def _current_flags(copies: Sequence[Entry], stored: list[Flag]) -> list[Flag]:
    given = {entry.given_label for entry in copies}
    # A merge of two classes settles the doubts between them.
    flags = [flag for flag in stored if {flag.suggestion} != given]
    if len(given) > 1:
        flags.append(Flag(CONFLICT, CERTAIN, f"its copies are under {' and '.join(sorted(given))}"))
    worst_first = sorted(flags, key=lambda flag: -flag.score)
    first_of_issue: dict[str, Flag] = {}
    return [f for f in dict.fromkeys(worst_first) if first_of_issue.setdefault(f.issue, f) == f]
