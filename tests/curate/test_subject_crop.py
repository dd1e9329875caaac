"""`--crop subject`."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import birds
from birds import BuildOptions
from birds.core.images import load_image
from birds.datasets.crops import Crop
from birds.datasets.subjects import find_subject
from tests.support import picture, save

sides, shares = st.integers(40, 900), st.floats(0, 1)


@given(sides, sides, st.tuples(shares, shares), st.tuples(shares, shares))
def test_the_square_holds_the_whole_box_undistorted(width, height, across, down):
    (left, right), (top, bottom) = (
        sorted(round(share * (side - 20)) for share in ends)
        for ends, side in ((across, width), (down, height))
    )
    right, bottom = right + 20, bottom + 20
    pixels = np.zeros((height, width, 3), np.uint8)
    pixels[top:bottom, left:right, 0] = 255
    box = (left / width, top / height, right / width, bottom / height)

    crop = Crop(896).around(pixels, box).astype(int)

    red = crop[..., 0] - crop[..., 1] > 127
    shown = np.array([red.any(axis=0).sum(), red.any(axis=1).sum()])
    scale = shown.max() / max(right - left, bottom - top)
    assert crop.shape == (896, 896, 3)
    assert np.allclose(shown / scale, (right - left, bottom - top), atol=2)


def test_a_bird_at_the_edge_is_kept_whole_in_training_and_prediction_alike(tmp_path, real_data):
    for label in ("amsel", "blaumeise"):
        for at, path in enumerate(
            sorted((real_data / "swiss-birds/showcase_images" / label).iterdir())
        ):
            scene = np.full((300, 900, 3), (150, 170, 190), np.uint8)
            scene[40:264, 10:234] = load_image(path)
            save(tmp_path / "photos" / label / f"{at}.jpg", scene)
    birds.import_images(tmp_path / "project", tmp_path / "photos")

    result = birds.build_dataset(
        tmp_path / "project", BuildOptions(crop="subject", variants="none")
    )

    dataset = birds.read_dataset(result.dataset)
    assert dataset.crop == Crop(224, "subject")
    assert len(dataset.split("train")) == 2
    for file in dataset.split("train"):
        original, cut = tmp_path / "photos" / file.source, dataset.folder / file.path
        assert Crop().load(original).std(axis=(0, 1)).max() < 2, "the centre crop misses the bird"
        left, _, right, _ = find_subject(load_image(original))
        assert 0 <= left < right < 0.28
        assert find_subject(load_image(cut)) is not None
        assert np.array_equal(dataset.crop.load(cut), load_image(cut))
        assert np.abs(dataset.crop.load(original).astype(int) - load_image(cut)).mean() < 3


def test_with_no_subject_the_whole_picture_is_kept():
    pixels = picture(1, 500, 250)
    assert np.array_equal(Crop(224, "subject").cut(pixels), Crop(224, "pad").cut(pixels))
