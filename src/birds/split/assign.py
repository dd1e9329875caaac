"""The split of a growing collection: lasting assignments, imported splits, and what is new."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from birds.split.rules import TRAIN, home_split, imported_winner, lasting_winner
from birds.split.splitter import Split, split_groups


@dataclass(frozen=True, slots=True)
class Member:
    """An image, as far as splitting is concerned."""

    label: str
    group: str
    kept: bool = True  # One that is left out takes no room, but still speaks for its group.
    lasting: str = ""  # Its assignment from an earlier split.
    given: str = ""  # Its split in what was imported.
    origin: str = ""  # What was imported.


def assign(members: Sequence[Member], shares: Mapping[str, float], seed: int) -> Split:
    """Split the kept members, in their order, without dividing a group.

    Earlier assignments come first, then imported splits. A split that an import lacks is drawn
    from its training groups. All other groups fill the splits in proportion.
    """
    lasting, given = defaultdict(set), defaultdict(set)
    for member in members:
        if member.lasting:
            lasting[member.group].add(member.lasting)
        if member.given:
            given[member.group].add(member.given)
    settled = {group: imported_winner(splits) for group, splits in given.items()}
    settled |= {group: lasting_winner(splits) for group, splits in lasting.items()}
    allowed = {group: {split} for group, split in settled.items()}
    for member, missing in zip(members, _missing_splits(members, settled, shares), strict=True):
        if member.given and settled[member.group] == TRAIN and member.group not in lasting:
            allowed[member.group] |= missing
    kept = [member for member in members if member.kept]
    labels, groups = [member.label for member in kept], [member.group for member in kept]
    return split_groups(labels, groups, shares, seed=seed, allowed=allowed)


def assign_as_is(members: Sequence[Member], shares: Mapping[str, float], seed: int) -> Split:
    """Like `assign`, but what an import put in a split stays there, leak or not."""
    held_out = defaultdict(set)
    for member in members:
        if member.given not in ("", TRAIN):
            held_out[member.group].add(member.given)
    clean = defaultdict(set)
    for member in members:
        if member.given == TRAIN and member.group not in held_out:
            clean[member.label].add(member.group)

    def part(member: Member) -> Member:
        if member.group not in held_out:
            return replace(member, lasting="") if member.given else member
        split = home_split(member.given) or imported_winner(held_out[member.group])
        # A missing split is drawn from clean groups, so that it adds no leak of its own.
        free = split == TRAIN and len(clean[member.label]) < len(shares)
        return replace(member, group=f"{member.group}/{split}", lasting="" if free else split)

    return assign([part(member) for member in members], shares, seed)


def _missing_splits(
    members: Sequence[Member], settled: Mapping[str, str], shares: Mapping[str, float]
) -> list[set[str]]:
    """For each member, the splits that its import never had for its class, or lost in repair."""
    offered, filled = defaultdict(set), defaultdict(set)
    for member in members:
        offered[member.origin, member.label].add(home_split(member.given))
        if member.kept:
            filled[member.label].add(settled.get(member.group))
    return [
        shares.keys() - (offered[member.origin, member.label] & filled[member.label])
        for member in members
    ]
