import itertools
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from birds import RequestError, group_folds, split_groups
from birds.split.leaks import count_leaks
from birds.split.splitter import DEFAULT_SHARES

images = st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 25)), min_size=1, max_size=60)


def split(pairs, **options):
    return split_groups([label for label, _ in pairs], [group for _, group in pairs], **options)


def worst_gap(splits, shares=DEFAULT_SHARES):
    counts = Counter(splits)
    return max(abs(counts[name] / len(splits) - share) for name, share in shares.items())


@given(images, st.randoms(use_true_random=False))
def test_no_group_is_divided_and_order_is_irrelevant(pairs, shuffler):
    result = split(pairs)
    assert not any(count_leaks(result.splits, [group for _, group in pairs]).values())
    assert split(shuffler.sample(pairs, len(pairs))).of_group == result.of_group


@given(images, images)
def test_assignments_last_as_data_grows(first, more):
    before = split(first).of_group
    assert before.items() <= split(first + more, fixed=before, seed=9).of_group.items()


@given(st.lists(st.integers(1, 40), min_size=3, max_size=7))
def test_shares_are_within_two_points_whenever_any_split_is(sizes):
    result = split([("a", group) for group, size in enumerate(sizes) for _ in range(size)])
    best = min(
        worst_gap([name for name, size in zip(choice, sizes, strict=True) for _ in range(size)])
        for choice in itertools.product(DEFAULT_SHARES, repeat=len(sizes))
        if len(set(choice)) == 3
    )
    assert result.too_small == []
    assert worst_gap(result.splits) <= max(0.02, best, 0.5 / sum(sizes)) + 1e-3


def test_groups_that_hold_many_classes_are_stratified():
    """As with camera sites, each of which sees most species."""
    dice = random.Random(0)
    pairs = [(c, site) for site in range(60) for c in "abcd" for _ in range(dice.randrange(30))]
    splits = split(pairs).splits
    for label in "abcd":
        own = [name for name, pair in zip(splits, pairs, strict=True) if pair[0] == label]
        assert worst_gap(own) <= 0.02


def test_new_groups_restore_the_proportions():
    fixed = dict.fromkeys(range(70), "train")
    result = split([("a", group) for group in range(100)], fixed=fixed)
    assert Counter(result.splits) == {"train": 70, "val": 15, "test": 15}


def test_classes_too_small_for_every_split_are_named():
    pairs = [("one", 0), ("two", 1), ("two", 1), ("two", 2), *(("three", n) for n in (3, 4, 5))]
    assert split(pairs).too_small == ["one", "two"]


def test_the_seed_changes_the_split():
    pairs = [("a", group) for group in range(40)]
    assert split(pairs, seed=1).splits != split(pairs, seed=2).splits


def test_folds_are_grouped_and_stratified():
    labels, groups = ["a"] * 60 + ["b"] * 20, [number // 2 for number in range(80)]
    folds = group_folds(labels, groups, k=5).folds
    assert folds[::2] == folds[1::2]
    assert Counter(zip(labels, folds, strict=True)) == {
        (label, fold): size for label, size in (("a", 12), ("b", 4)) for fold in range(5)
    }


@pytest.mark.parametrize("shares", [{}, {"a": 0}, {"a": -1, "b": 2}, {"a": float("nan")}])
def test_impossible_shares_are_refused(shares):
    with pytest.raises(RequestError, match="Shares"):
        split([("a", 1)], shares=shares)


def test_the_showcase_is_part_of_the_test_set():
    splits = ["train", "val", "test", "showcase", "test", "showcase", "val", "test", ""]
    groups = [1, 1, 2, 2, 1, 1, 3, 3, 2]
    assert count_leaks(splits, groups) == {"val": 2, "test": 2, "showcase": 1}
