"""What `curate` flags, with a model and without."""

import json
import shutil

import cv2
import numpy as np
import pytest

import birds
from birds.core.images import load_image
from birds.curate.suspects import find_suspects
from tests.curate.projects import built, flags, sharp
from tests.standins.server import serve
from tests.support import run_birds


def test_faults_of_real_photos_are_named_and_only_blanks_are_left_out(project, add, real_data):
    paths = sorted((real_data / "flowers" / "Rosy").iterdir())[::25]
    photos = [load_image(path) for path in paths]
    sky = np.full((300, 400, 3), (120, 160, 230), np.uint8)
    add(
        {
            "cat/sound.jpg": photos[0],
            "cat/dark.jpg": photos[1] // 8,
            "cat/bright.jpg": photos[2] // 5 + 200,
            "cat/blurred.jpg": cv2.GaussianBlur(photos[3], (0, 0), 4),
            "cat/small.jpg": cv2.resize(photos[4], (40, 40), interpolation=cv2.INTER_AREA),
            "cat/blank.jpg": sky,
            "cat/barred.jpg": np.vstack([sky, np.zeros((30, 400, 3), np.uint8)]),
            "cat/speck.jpg": cv2.circle(sky.copy(), (90, 70), 4, (0, 0, 0), -1),
        }
    )

    rows = flags(project)

    assert {row["source"]: (row["issue"], row["state"]) for row in rows} == {
        **{f"cat/{name}.jpg": (name, "open") for name in ("dark", "bright", "blurred", "small")},
        "cat/blank.jpg": ("blank", "left out"),
        "cat/speck.jpg": ("blank", "open"),
        "cat/barred.jpg": ("blank", "open"),
    }
    scores = [float(row["score"]) for row in rows]
    assert scores == sorted(scores, reverse=True)
    assert all(row["reason"] for row in rows)


def test_without_weights_the_other_flags_are_given_and_it_says_so(project, add, tmp_path):
    add({"dog/twin.jpg": sharp(0)})
    with serve(lambda request: None) as hub:
        empty = {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": str(tmp_path / "hub")}
        done = run_birds("curate", "-p", project, "--json", env=empty)
    result = json.loads(done.stdout)
    assert (done.returncode, result["labels_checked"]) == (0, False)
    assert result["left_out"] == {"conflict": 1}
    assert "could not be downloaded" in done.stderr


def test_a_swap_and_a_flower_among_real_birds(tmp_path, real_data):
    photos, project = tmp_path / "photos", tmp_path / "project"
    for name in ("amsel", "blaumeise", "tuerkentaube"):
        originals = (real_data / "swiss-birds" / "train_images" / name).iterdir()
        (photos / name).mkdir(parents=True)
        for path in sorted(originals, key=lambda path: int(path.stem))[:14]:
            shutil.copy(path, photos / name)
    shutil.copy(min((real_data / "flowers" / "Rosy").iterdir()), photos / "amsel" / "rose.jpg")
    dove = min((real_data / "swiss-birds" / "showcase_images" / "tuerkentaube").iterdir())
    shutil.copy(dove, photos / "amsel" / "dove.jpg")
    birds.import_images(project, photos)

    found = {row["source"]: (row["issue"], row["suggestion"]) for row in flags(project, True)}

    assert found == {"amsel/dove.jpg": ("label", "tuerkentaube"), "amsel/rose.jpg": ("outlier", "")}
    result, files = built(project)
    assert (result.review.undecided, result.review.labels_checked) == (2, True)
    assert found.keys() <= files.keys(), "a model's doubt alone leaves nothing out"
    birds.decide(project, {"amsel/dove.jpg": "tuerkentaube"})
    states = {row["source"]: row["state"] for row in flags(project, True)}
    assert states == {"amsel/dove.jpg": "relabelled", "amsel/rose.jpg": "open"}
    birds.undo(project)
    birds.merge_classes(project, ["amsel"], "tuerkentaube")
    assert [row["source"] for row in flags(project)] == ["amsel/rose.jpg"]


def clusters(sizes, seed=0):
    """Features that share one direction, as those of related subjects do."""
    random = np.random.default_rng(seed)
    kinds = np.repeat(np.arange(len(sizes)), sizes)
    centres = random.normal(size=(len(sizes), 200)) + 0.6 * random.normal(size=200)
    return centres[kinds] + 0.8 * random.normal(size=(len(kinds), 200)), kinds


def suspects(features, labels, groups=None):
    names = [list(map(str, column)) for column in (labels, groups or range(len(labels)))]
    found = find_suspects(features.astype(np.float32), *names).flags
    return {row: flag.issue for row, flag in found.items()}


@pytest.mark.parametrize("seed", range(4))
def test_swaps_are_found_in_small_classes_as_in_large(seed):
    features, labels = clusters([150, 80, 15, 12], seed)
    labels[[0, 160, 235]] = 3, 0, 1
    assert suspects(features, labels) == dict.fromkeys([0, 160, 235], "label")


def test_a_wrongly_labelled_burst_does_not_vouch_for_itself():
    features, labels = clusters([40, 40, 40])
    features[:6], labels[:6] = features[0], 1
    assert suspects(features, labels, [0] * 6 + [*range(6, 120)]) == dict.fromkeys(
        range(6), "label"
    )


@pytest.mark.parametrize("junk", [3, 20, 50])
def test_junk_of_one_kind_is_found_even_where_it_outnumbers_its_class(junk):
    features, labels = clusters([40] * 4)
    features = np.vstack([features, clusters([junk], seed=1)[0]])
    found = suspects(features, [*labels, *[0] * junk])
    assert found == dict.fromkeys(range(160, 160 + junk), "outlier")


@pytest.mark.parametrize("sizes", [[30], [30, 30, 2], [2, 2], [5, 5]])
def test_sound_collections_of_any_shape_get_no_flags(sizes):
    assert suspects(*clusters(sizes)) == {}


def test_a_class_of_two_kinds_is_no_junk():
    features, labels = clusters([40] * 4)
    assert suspects(features, labels.clip(1)) == {}
