"""The four ways to split one set of augmented files. Pure functions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from birds.split.rules import TEST, TRAIN, VAL
from birds.split.splitter import group_folds, seeded_rank, split_groups

FOLDS = 5
ASIDE = "aside"
UNUSED = ""
_TEST_SHARES = {TRAIN: FOLDS - 2, TEST: 1}  # As much as is put aside.
_VAL_SHARES = {TRAIN: 4, VAL: 1}  # Of what is left then, as in the study.
FILE, PHOTO, GROUP = "file", "photo", "group"


@dataclass(frozen=True)
class Arm:
    """`test_by` and `val_by` name what is kept whole when each of the two is drawn."""

    name: str
    description: str
    test_by: str
    val_by: str


ARMS = (
    Arm("random-files", "Augment, then split at random", FILE, FILE),
    Arm("study", "Hold out test, then augment", PHOTO, FILE),
    Arm("siblings", "Keep variants together only", PHOTO, PHOTO),
    Arm("birds", "birds: keep whole groups", GROUP, GROUP),
)


@dataclass(frozen=True, slots=True)
class Item:
    """All that a split may know of a file."""

    label: int
    variant: str
    photo: int
    group: str


def plan_folds(items: Sequence[Item], folds: int, seed: int) -> list[dict[str, list[str]]]:
    """For each of the first `folds` rotations and each arm, the role of every item.

    All arms of a fold put the same groups aside and train on the same number of items. Every
    held-out set has each kind of variant in equal parts, as nearly as it can.
    """
    labels, groups = [item.label for item in items], [item.group for item in items]
    fold_of = group_folds(labels, groups, FOLDS, seed=seed).folds
    plans = []
    for fold in range(folds):
        pool = {at: item for at, item in enumerate(items) if fold_of[at] != fold}
        following = {at for at in pool if fold_of[at] == (fold + 1) % FOLDS}
        draw = FOLDS * seed + fold
        splits = {arm.name: _split(pool, arm, following, draw) for arm in ARMS}
        plans.append(
            {
                arm: [roles.get(at, ASIDE) for at in range(len(items))]
                for arm, roles in _same_training_size(splits, draw).items()
            }
        )
    return plans


def _split(pool: Mapping[int, Item], arm: Arm, following: set[int], seed: int) -> dict[int, str]:
    # The next fold is a fair draw of whole groups. Taking it tests each group exactly once, so
    # that claim and truth rest on the same photos and luck in the draw cancels.
    if arm.test_by == GROUP:
        test = following
    else:
        drawn = _draw(pool, arm.test_by, _TEST_SHARES, seed)
        test = {at for at in pool if drawn[at] == TEST}
    rest = {at: item for at, item in pool.items() if at not in test}
    return dict.fromkeys(test, TEST) | _draw(rest, arm.val_by, _VAL_SHARES, seed)


def _draw(
    pool: Mapping[int, Item], unit: str, shares: Mapping[str, float], seed: int
) -> dict[int, str]:
    # Whole photos bring one variant of each kind; single files must be drawn kind by kind.
    strata = [(item.label, item.variant if unit == FILE else "") for item in pool.values()]
    units = [at if unit == FILE else getattr(item, unit) for at, item in pool.items()]
    return dict(zip(pool, split_groups(strata, units, shares, seed=seed).splits, strict=True))


def _same_training_size(splits: dict[str, dict[int, str]], seed: int) -> dict[str, dict[int, str]]:
    """Rounding leaves some arms a few more training files than others. Those go unused."""
    training = {
        arm: [at for at, role in roles.items() if role == TRAIN] for arm, roles in splits.items()
    }
    least = min(map(len, training.values()))
    for places in training.values():
        places.sort(key=lambda at: seeded_rank(f"spare/{at}", seed))
    return {arm: splits[arm] | dict.fromkeys(training[arm][least:], UNUSED) for arm in splits}
