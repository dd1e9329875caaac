"""The parts of the leakage experiment that need no network."""

import csv
import shutil
from collections import Counter, defaultdict

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from birds.core.errors import RequestError
from birds.datasets.crops import Crop
from birds.datasets.variants import make_variant
from birds.pipeline.experiments import photos as reasons
from birds.pipeline.experiments.arms import ASIDE, FOLDS, Item, plan_folds
from birds.pipeline.experiments.bench import open_bench
from birds.pipeline.experiments.bootstrap import HELD_OUT, Trial, summarise
from birds.pipeline.experiments.photos import augment, collect_photos
from tests.support import picture, save

KINDS = ("original", "flip", "tone", "flip+tone")


def items_of(classes):
    """From each class's list of group sizes, in photos."""
    photos = [
        (label, f"{label}/{group}")
        for label, sizes in enumerate(classes)
        for group, size in enumerate(sizes)
        for _ in range(size)
    ]
    return [
        Item(label, kind, photo, group)
        for photo, (label, group) in enumerate(photos)
        for kind in KINDS
    ]


def divided(items, roles, unit):
    """The sets of roles that one photo or one group is spread over."""
    homes = defaultdict(set)
    for item, role in zip(items, roles, strict=True):
        homes[getattr(item, unit)] |= {role} - {""}
    return {frozenset(found) for found in homes.values() if len(found) > 1}


@settings(max_examples=6)
@given(
    st.lists(st.lists(st.integers(1, 4), min_size=5, max_size=12), min_size=2, max_size=2),
    st.integers(0, 9),
)
def test_each_arm_divides_only_what_it_should(classes, seed):
    items = items_of(classes)
    plans = plan_folds(items, FOLDS, seed)
    put_aside = Counter()
    for plan in plans:
        assert list(plan) == ["random-files", "study", "siblings", "birds"]
        (aside,) = {
            tuple(at for at, role in enumerate(roles) if role == ASIDE) for roles in plan.values()
        }
        put_aside.update(aside)
        assert len({roles.count("train") for roles in plan.values()}) == 1
        for roles in plan.values():
            assert not any(ASIDE in homes for homes in divided(items, roles, "group"))
        assert divided(items, plan["study"], "photo") <= {frozenset({"train", "val"})}
        assert not divided(items, plan["siblings"], "photo")
        assert not divided(items, plan["birds"], "group")
        for roles in plan.values():
            for role in HELD_OUT:
                kinds = Counter(i.variant for i, r in zip(items, roles, strict=True) if r == role)
                assert max(kinds.values()) - min(kinds[kind] for kind in KINDS) <= len(classes)
    tested = Counter(at for p in plans for at, role in enumerate(p["birds"]) if role == "test")
    assert put_aside == tested == Counter(range(len(items)))
    assert plan_folds(items, 2, seed) == plans[:2]


def summary_of(items, is_right):
    def trial(roles):
        trained = {item.group for item, role in zip(items, roles, strict=True) if role == "train"}
        held = [at for at, role in enumerate(roles) if role in HELD_OUT]
        return Trial(roles, {at: is_right(items[at], trained) for at in held})

    folds = [{arm: trial(roles) for arm, roles in p.items()} for p in plan_folds(items, FOLDS, 0)]
    return summarise(folds, [item.group for item in items], 0)


def test_a_model_that_only_remembers_is_exposed_in_every_arm_but_the_last():
    items = items_of([[1, 2, 3, 2] * 15] * 2)
    *leaky, birds = summary_of(items, lambda item, trained: item.group in trained)
    for arm in leaky:
        assert arm.true_accuracy == 0
        assert 0.5 < arm.test_gap == arm.test_accuracy <= arm.test_leak
        assert 0.4 < arm.intervals["test_gap_over_birds"][0] < arm.test_gap
    assert leaky[0].test_leak > 0.95 > leaky[1].test_leak
    assert leaky[1].val_leak > 0.95 > leaky[2].val_leak
    assert (birds.val_leak, birds.test_leak, birds.val_gap, birds.test_gap) == (0, 0, 0, 0)


def test_intervals_count_groups_and_not_files():
    items = items_of([[3] * 50] * 2)
    arms = summary_of(items, lambda item, _: int(item.group[2:]) % 2 == 0)
    assert len({arm.intervals["true_accuracy"] for arm in arms}) == 1
    # 100 groups give 0.5 +- 1.96 * 0.05. Their 1,200 files would give +- 0.03.
    assert arms[0].intervals["true_accuracy"] == pytest.approx((0.402, 0.598), abs=0.015)
    for arm in arms:
        low, high = arm.intervals["test_gap"]
        assert low <= 0 <= high


def collected(folder, out):
    with open_bench(folder, None, out, "test") as bench:
        return collect_photos(bench.findings)


def plain_classes(folder, count=FOLDS):
    for seed in range(2 * count):
        save(folder / "ab"[seed % 2] / f"{seed}.jpg", picture(seed))
    return folder


def tilted(pixels):
    matrix = cv2.getRotationMatrix2D((128, 112), 9, 1)
    return cv2.warpAffine(pixels, matrix, (256, 224))


def test_variants_collapse_and_web_copies_stay(tmp_path):
    folder, parent = plain_classes(tmp_path / "photos"), picture(0)
    made = [make_variant(parent, kind, "name", 0) for kind in (*KINDS[1:], "brightness")]
    for number, pixels in enumerate([*made, np.rot90(parent), tilted(parent)]):
        save(folder / "a" / f"x{number}.jpg", pixels)
    parent = picture(2)
    save(folder / "a" / "smaller and mirrored.jpg", cv2.resize(parent[:, ::-1], (160, 140)))
    save(folder / "a" / "cropped.jpg", cv2.resize(parent[20:-20, 20:-20], (256, 224)))
    save(folder / "a" / "saved again.jpg", parent, quality=50)
    shutil.copy(folder / "a" / "2.jpg", folder / "a" / "identical.jpg")
    photos = collected(folder, tmp_path / "out")
    assert photos.left_out == {reasons.VARIANT: 6}
    assert sorted(Counter(file.scene for file in photos.kept).values()) == [1] * 9 + [5]
    files = augment(photos, KINDS[1:], Crop(32), seed=0)
    assert len(files) == 4 * 14
    assert len({file.sample.key for file in files if file.variant == "tone"}) == 14


def test_what_cannot_take_part_is_counted(tmp_path):
    folder = plain_classes(tmp_path / "photos", 6)
    save(folder / "b" / "wrong.jpg", picture(0), quality=60)
    save(folder / "rare" / "only.jpg", picture(99))
    photos = collected(folder, tmp_path / "out")
    assert photos.left_out == {reasons.CONFLICT: 2, reasons.TOO_SMALL: 1}
    assert (photos.classes, photos.too_small) == (["a", "b"], ["rare"])
    with pytest.raises(RequestError, match=r"two classes with 5 different photos.*Too small: a, b"):
        collected(plain_classes(tmp_path / "few", 4), tmp_path / "out")


def test_swiss_variants_are_found_without_their_names(real_data, tmp_path):
    with (real_data / "swiss-birds-reference" / "groups.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if int(row["group"]) % 20 == 0]
    photo_of = {}
    for name, row in zip(np.random.default_rng(0).permutation(len(rows)), rows, strict=True):
        path = tmp_path / "photos" / "ab"[int(row["group"]) // 20 % 2] / f"{name}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        photo_of[shutil.copy(real_data / "swiss-birds" / row["path"], path)] = row["photo"]
    kept = Counter(photo_of[f.path] for f in collected(tmp_path / "photos", tmp_path / "out").kept)
    downloads = len(set(photo_of.values()))
    assert downloads > 1.4 * len({row["group"] for row in rows})
    assert sum(count == 1 for count in kept.values()) >= 0.95 * downloads
