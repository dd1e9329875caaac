"""Which photos go into the dataset, and where."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from birds.core.catalog import Entry
from birds.curate.copies.detector import Copies
from birds.datasets.writer import Placed
from birds.split.assign import Member, assign, assign_as_is
from birds.split.rules import SHOWCASE, TEST
from birds.split.splitter import seeded_rank

SHOWCASE_PER_CLASS = 3

COPY = "a better copy is kept"
CONFLICT = "copies have different labels"
TOO_SMALL = "class too small for every split"


@dataclass(frozen=True)
class Selection:
    entries: Sequence[Entry]
    left_out: dict[int, str]  # Place in `entries` to the reason.

    @property
    def kept(self) -> list[Entry]:
        return [entry for at, entry in enumerate(self.entries) if at not in self.left_out]

    def without(self, reasons: Mapping[str, str]) -> "Selection":
        """Also leave out the images with these hashes."""
        places = enumerate(entry.image.hash for entry in self.entries)
        more = {at: reasons[image] for at, image in places if image in reasons}
        return Selection(self.entries, more | self.left_out)


@dataclass(frozen=True)
class SplitRequest:
    shares: Mapping[str, float]
    seed: int
    resplit: bool
    as_is: bool


@dataclass(frozen=True)
class Plan:
    placed: list[Placed]
    too_small: list[str]
    left_out: dict[str, int]  # Reason to the number of images.


def keep_best_copies(selection: Selection, copies: Copies) -> Selection:
    """One file of each photograph; none where its copies disagree about the label."""
    photographs = defaultdict(list)
    for at, entry in enumerate(selection.entries):
        if at not in selection.left_out:
            photographs[copies.group[entry.image.hash]].append(at)

    def merit(at: int) -> tuple[float, str, bool, bool]:
        image, met = selection.entries[at].image.hash, selection.entries[at].provenance
        return copies.quality[image], image, bool(met.licence), met.given_split == TEST

    left_out = dict(selection.left_out)
    for places in photographs.values():
        if len({selection.entries[at].label for at in places}) > 1:
            left_out |= dict.fromkeys(places, CONFLICT)
        else:
            left_out |= dict.fromkeys(set(places) - {max(places, key=merit)}, COPY)
    return Selection(selection.entries, left_out)


def plan_splits(
    selection: Selection,
    group_of: Mapping[str, str],
    lasting: Mapping[str, str],
    request: SplitRequest,
) -> Plan:
    members = [
        Member(
            entry.label,
            group_of[entry.image.hash],
            kept=at not in selection.left_out,
            lasting="" if request.resplit else lasting.get(entry.image.hash, ""),
            given="" if request.resplit else entry.provenance.given_split,
            origin=entry.provenance.origin,
        )
        for at, entry in enumerate(selection.entries)
    ]
    split = (assign_as_is if request.as_is else assign)(members, request.shares, request.seed)
    left_out = Counter(selection.left_out.values())
    too_small = {entry.label for entry in selection.entries} - {e.label for e in selection.kept}
    too_small.update(split.too_small)
    placed = []
    for entry, name in zip(selection.kept, split.splits, strict=True):
        if entry.label in too_small:
            left_out[TOO_SMALL] += 1
        else:
            stays = request.as_is and entry.provenance.given_split == SHOWCASE
            placed.append(Placed(entry, SHOWCASE if stays else name, group_of[entry.image.hash]))
    return Plan(placed + _showcase(placed, request.seed), sorted(too_small), dict(left_out))


def _showcase(placed: Sequence[Placed], seed: int) -> list[Placed]:
    """Test photos to show, for each class that brought no showcase of its own."""
    shown = {photo.entry.label for photo in placed if photo.split == SHOWCASE}
    tests = [photo for photo in placed if photo.split == TEST and photo.entry.label not in shown]
    chosen: dict[str, list[Placed]] = defaultdict(list)
    for photo in sorted(tests, key=lambda photo: seeded_rank(photo.entry.image.hash, seed)):
        if len(chosen[photo.entry.label]) < SHOWCASE_PER_CLASS:
            chosen[photo.entry.label].append(replace(photo, split=SHOWCASE))
    return [photo for photos in chosen.values() for photo in photos]
