"""Which photos go into the dataset, and where."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from birds.core.catalog import DROPPED, REJECTED, Entry
from birds.curate.copies.detector import Copies
from birds.curate.hindsight import changed_after_flag
from birds.curate.survey import Survey
from birds.datasets.writer import Placed
from birds.split.assign import Member, assign, assign_as_is
from birds.split.rules import SHOWCASE, SPLITS, TEST
from birds.split.splitter import seeded_rank

SHOWCASE_PER_CLASS = 3

COPY = "a better copy is kept"
CLASS_DROPPED = "class dropped"
TOO_SMALL = "class too small for every split"


@dataclass(frozen=True)
class Selection:
    entries: Sequence[Entry]
    left_out: dict[int, str]  # Place in `entries` to the reason.
    shadows: Collection[Entry] = ()  # To be given a split even if they are left out.

    @property
    def kept(self) -> list[Entry]:
        return [entry for at, entry in enumerate(self.entries) if at not in self.left_out]

    @property
    def wanted_classes(self) -> set[str]:
        """Those that have an image which no person has turned down."""
        return {
            entry.label
            for at, entry in enumerate(self.entries)
            if entry.verdict != REJECTED and self.left_out.get(at) != CLASS_DROPPED
        }

    def without(self, reasons: Mapping[str, str]) -> "Selection":
        """Also leave out the images with these hashes."""
        places = enumerate(entry.image.hash for entry in self.entries)
        more = {at: reasons[image] for at, image in places if image in reasons}
        return replace(self, left_out=more | self.left_out)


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
    split_of: dict[str, str]  # By group, for those that are placed or hold a shadow.


def select_curated(found: Survey) -> Selection:
    """The best file of each photograph that neither a person nor a certain flag leaves out."""
    dropped = {at: CLASS_DROPPED for at, e in enumerate(found.entries) if e.verdict == DROPPED}
    reasons = {
        entry.image.hash: photo.why_left_out
        for photo in found.photographs
        if photo.why_left_out
        for entry in photo.entries
    }
    shadows = {photo.entries[0] for photo in changed_after_flag(found.photographs)}
    copies = found.groups.copies
    selection = Selection(found.entries, dropped, shadows).without(reasons | copies.unreadable)
    return _keep_best_copies(selection, copies)


def select_as_is(found: Survey, dropped_classes: Collection[str]) -> Selection:
    """Every file under the label that it came with, whatever was flagged or decided."""
    entries = [replace(entry, label=entry.given_label, verdict="") for entry in found.entries]
    dropped = {at: CLASS_DROPPED for at, e in enumerate(entries) if e.label in dropped_classes}
    return Selection(entries, dropped).without(found.groups.copies.unreadable)


def _keep_best_copies(selection: Selection, copies: Copies) -> Selection:
    photographs = defaultdict(list)
    for at, entry in enumerate(selection.entries):
        if at not in selection.left_out:
            photographs[copies.group[entry.image.hash]].append(at)

    def merit(at: int) -> tuple[float, str, bool, bool]:
        image, met = selection.entries[at].image.hash, selection.entries[at].provenance
        return copies.quality[image], image, bool(met.licence), met.given_split == TEST

    left_out = dict(selection.left_out)
    for places in photographs.values():
        left_out |= dict.fromkeys(set(places) - {max(places, key=merit)}, COPY)
    return replace(selection, left_out=left_out)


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
    too_small = selection.wanted_classes - {entry.label for entry in selection.kept}
    too_small.update(split.too_small)
    placed = []
    for entry, name in zip(selection.kept, split.splits, strict=True):
        if entry.label in too_small:
            left_out[TOO_SMALL] += 1
        else:
            stays = request.as_is and entry.provenance.given_split == SHOWCASE
            placed.append(Placed(entry, SHOWCASE if stays else name, group_of[entry.image.hash]))
    split_of = {photo.group: photo.split for photo in placed if photo.split in SPLITS}
    split_of |= _shadow_splits(selection, members, split_of, request)
    showcase = _showcase(placed, request.seed)
    return Plan(placed + showcase, sorted(too_small), dict(left_out), split_of)


def _shadow_splits(
    selection: Selection, members: list[Member], split_of: dict[str, str], request: SplitRequest
) -> dict[str, str]:
    """Where the shadows would go if they arrived now. They take no room from what is kept."""
    if not selection.shadows:
        return {}
    members = [replace(one, lasting=split_of.get(one.group, one.lasting)) for one in members]
    groups = []
    for at, entry in enumerate(selection.entries):
        if entry in selection.shadows:
            members[at] = replace(members[at], label=entry.given_label, kept=True)
            groups.append(members[at].group)
    of_group = assign(members, request.shares, request.seed).of_group
    return {group: of_group[group] for group in groups}


def _showcase(placed: Sequence[Placed], seed: int) -> list[Placed]:
    """Test photos to show, for each class that brought no showcase of its own."""
    shown = {photo.entry.label for photo in placed if photo.split == SHOWCASE}
    tests = [photo for photo in placed if photo.split == TEST and photo.entry.label not in shown]
    chosen: dict[str, list[Placed]] = defaultdict(list)
    for photo in sorted(tests, key=lambda photo: seeded_rank(photo.entry.image.hash, seed)):
        if len(chosen[photo.entry.label]) < SHOWCASE_PER_CLASS:
            chosen[photo.entry.label].append(replace(photo, split=SHOWCASE))
    return [photo for photos in chosen.values() for photo in photos]
