"""What the copy detector joins, and what it keeps apart."""

from collections import Counter
from random import Random

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

from benchmarks import edits
from benchmarks.copies_sets import drawing, marked_photos, product_shot, swiss_photos, write_edited
from birds.core.files import content_hash
from birds.curate.copies.detector import find_copies
from tests.support import encoded, picture


def hashed(paths):
    return [content_hash(path.read_bytes()) for path in paths]


@pytest.fixture
def detect(tmp_path):
    """Run the detector on pictures or bytes. Gives its result and each one's hash."""

    def run(pictures):
        files = [one if isinstance(one, bytes) else encoded(np.asarray(one)) for one in pictures]
        keys = [content_hash(data) for data in files]
        for key, data in zip(keys, files, strict=True):
            (tmp_path / key).write_bytes(data)
        return find_copies({key: tmp_path / key for key in keys}), keys

    return run


@pytest.fixture(scope="module")
def photos(real_data):
    return [photo for _, photo in swiss_photos(real_data, "tuning")]


def generated(seed):
    return Image.fromarray(picture(seed))


@pytest.mark.parametrize(
    ("edit", "word"),
    [
        (edits.resize, "resized"),
        (edits.jpeg, "saved again"),
        (edits.mirror, "mirrored"),
        (edits.turn, "turned"),
        (edits.tilt, "tilted"),
        (edits.crop, "cropped"),
        (edits.border, "border"),
        (edits.stretch, "stretched"),
        (edits.grey, "grey"),
        (edits.tone, "tone changed"),
    ],
)
def test_each_edit_is_found_and_named(detect, edit, word):
    copies, (source, copy, other) = detect(
        [generated(1), edit(generated(1), Random(3)), generated(2)]
    )
    assert copies.group == {source: min(source, copy), copy: min(source, copy), other: other}
    assert copies.scene == copies.group
    (link,) = copies.links
    assert ({link.a, link.b}, link.kind) == ({source, copy}, "copy")
    assert word in link.edit
    assert 0.6 < link.score <= 1


def test_edited_photos_are_found_among_others_with_the_same_marks(real_data, tmp_path):
    samples = write_edited(marked_photos(real_data, "held-out"), tmp_path, seed=0)
    paths = [sample.path for sample in samples]
    keys = hashed(paths)
    copies = find_copies(dict(zip(keys, paths, strict=True)))
    groups = [copies.group[key] for key in keys]
    assert np.mean(np.equal(groups[::2], groups[1::2])) >= 0.99
    assert len({copies.scene[key] for key in keys[::2]}) == len(keys) // 2


def test_product_shots_in_one_template_stay_apart(detect, photos):
    copies, keys = detect([product_shot(photo, Random(0)) for photo in photos[:60]])
    assert len(set(copies.scene.values())) == len(keys)


def test_drawings_stay_apart_and_their_crops_are_found(detect):
    drawings = [drawing(Random(seed)) for seed in range(40)]
    copies, keys = detect([*drawings, *(one.crop((30, 20, 280, 220)) for one in drawings)])
    assert [copies.group[key] for key in keys[:40]] == [copies.group[key] for key in keys[40:]]
    assert len(set(copies.scene.values())) == 40


def test_tiny_pictures_of_one_digit_stay_apart(detect):
    def digit(seed):
        random, page = Random(seed), Image.new("RGB", (112, 112))
        for start, end in (((30, 25), (85, 25)), ((85, 25), (50, 95))):
            points = [place + random.uniform(-9, 9) for place in (*start, *end)]
            ImageDraw.Draw(page).line(points, "white", random.randint(8, 14))
        return page.reduce(4)

    copies, keys = detect([*map(digit, range(60)), encoded(np.asarray(digit(0)), "PNG")])
    assert copies.group[keys[0]] == copies.group[keys[-1]]
    assert len(set(copies.group.values())) >= 58


def test_blank_pictures_link_nothing(detect):
    noise = np.random.default_rng(0).integers(0, 3, (200, 200, 3))
    ramp = np.linspace(60, 200, 200)[:, None, None] + np.zeros((200, 200, 3))
    blanks = [np.full((side, 150, 3), level) for side in (150, 151) for level in (0, 128, 255)]
    blanks += [noise, noise + 250, ramp, ramp[:150]]
    copies, _ = detect([*(blank.astype(np.uint8) for blank in blanks), picture(1)])
    assert copies.links == []


def test_a_washed_out_copy_joins_one_photo_only(detect):
    def with_dark_mark(pixels):
        page = Image.fromarray(pixels // 2 + 100)
        ImageDraw.Draw(page).text((20, 70), "Bird Stock\n2021", "black", font_size=40)
        return np.asarray(page)

    marked = [with_dark_mark(picture(seed)) for seed in range(6)]
    washed_out = [(one * 2.6).clip(0, 255).astype(np.uint8) for one in marked]
    copies, keys = detect(marked + washed_out)
    assert len({copies.scene[key] for key in keys[:6]}) == 6


def test_a_watermark_from_edge_to_edge_joins_no_photos(detect, photos):
    copies, keys = detect([edits.dense_watermark(photo, Random(0)) for photo in photos[:30]])
    assert len(set(copies.scene.values())) == len(keys)


def test_a_collage_does_not_make_copies_of_its_parts(detect):
    copies, (left, right, collage) = detect(
        [picture(1), picture(2), np.hstack((picture(1), picture(2)))]
    )
    assert copies.group[left] != copies.group[right]
    assert copies.scene[left] == copies.scene[collage] == copies.scene[right]


def test_a_logo_does_not_join_the_photos_that_carry_it(detect):
    logo, carriers = picture(99, 96, 96), [picture(seed) for seed in range(8)]
    for carrier in carriers:
        carrier[-96:, -96:] = logo
    copies, keys = detect([*carriers, logo])
    assert len({copies.scene[key] for key in keys[:8]}) == 8


def test_a_cut_out_is_the_same_on_black_and_on_white(detect):
    outline = cv2.circle(np.zeros((224, 256, 1), np.uint8), (128, 112), 90, 1, -1)
    on_black, on_white = (np.where(outline, picture(1), np.uint8(level)) for level in (0, 255))
    copies, _ = detect([on_black, on_white])
    assert len(set(copies.group.values())) == 1


def test_another_subject_in_one_setting_is_a_scene(detect):
    def visited(seed, place):
        setting = picture(1, 320, 280)
        setting[110:180, place : place + 70] = picture(seed, 70, 70) // 3
        return setting

    copies, keys = detect([visited(2, 80), visited(3, 170), picture(4)])
    assert len(set(copies.group.values())) == 3
    assert copies.scene[keys[0]] == copies.scene[keys[1]] != copies.scene[keys[2]]
    assert [link.kind for link in copies.links] == ["scene"]


def test_a_slow_pan_is_one_scene_and_many_photographs(detect):
    view = np.hstack([picture(seed) for seed in range(8)])
    copies, keys = detect([view[:, left : left + 256] for left in range(0, 1792, 16)])
    assert copies.group[keys[0]] != copies.group[keys[-1]]
    assert max(Counter(copies.group.values()).values()) < len(keys) / 2
    assert len(set(copies.scene.values())) == 1


def test_hundreds_of_copies_make_one_group(detect):
    sizes = [cv2.resize(picture(1), (130 + step, 114 + step)) for step in range(150)]
    copies, _ = detect([*sizes, *(one[20:, 25:] for one in sizes[::5])])
    assert len(set(copies.group.values())) == 1


def test_the_best_copy_is_the_largest_untouched_one(detect, photos):
    source = photos[0]
    worse = [
        source.resize((160, 160)),
        source.point(lambda level: level * 2.5 + 60),
        source.crop((0, 0, 180, 200)),
        source.rotate(12, expand=True),
        edits.border(source, Random(0)),
        edits.grey(source, Random(0)),
    ]
    copies, keys = detect([source, *worse])
    assert len(set(copies.group.values())) == 1
    assert max(keys, key=copies.quality.get) == keys[0]


def test_a_large_original_matches_its_thumbnail(detect):
    large = cv2.resize(picture(1), (4000, 3000), interpolation=cv2.INTER_CUBIC)
    copies, keys = detect([large, cv2.resize(large, (128, 96), interpolation=cv2.INTER_AREA)])
    assert len(set(copies.group.values())) == 1
    assert copies.quality[keys[0]] > copies.quality[keys[1]]


def test_odd_shapes_and_bad_files(detect):
    shapes = [(1, 1), (1, 900), (3000, 2), (17, 5), (2000, 40), (16, 16)]
    odd = [picture(seed, *shape) for seed, shape in enumerate(shapes)]
    copies, keys = detect(
        [*odd, *(one[::-1, ::-1] for one in odd), b"text", encoded(picture(9))[:900]]
    )
    assert copies.unreadable == {
        keys[-2]: "not an image in a supported format",
        keys[-1]: "truncated or damaged",
    }
    assert copies.group.keys() == copies.quality.keys() == set(keys[:-2])


def test_one_picture_in_every_format(real_data):
    paths = [path for path in (real_data / "formats").rglob("*") if path.is_file()]
    keys = hashed(paths)
    copies = find_copies(dict(zip(keys, paths, strict=True)))
    for name in ("Landscape_", "hopper."):
        chosen = [key for key, path in zip(keys, paths, strict=True) if path.name.startswith(name)]
        assert len(chosen) > 5
        assert len({copies.group[key] for key in chosen}) == 1
