from functools import partial

import numpy as np

from birds.backbones.people import person_leads, shows_person
from birds.core.images import load_image

PERSON, DOG, COUCH = 1, 18, 63


def guesses(*found):
    rows = np.zeros((len(found), 96), np.float32)
    for row, (label, score, side) in zip(rows, found, strict=True):
        row[label], row[-2:] = score, side
    return rows


def test_a_portrait_is_told_from_birds_flowers_and_a_broken_file(real_data):
    birds = sorted(real_data.glob("swiss-birds/showcase_images/*/*"))[::10]
    flowers = sorted(real_data.glob("flowers/*/*"))[::400]
    files = [real_data / "formats/pillow/hopper.jpg", b"broken", *birds, *flowers]
    assert shows_person([partial(load_image, file) for file in files]) == [True] + [False] * 7


def test_a_person_must_be_certain_large_and_larger_than_any_animal():
    assert person_leads(guesses((PERSON, 0.99, 0.5), (DOG, 0.99, 0.3), (COUCH, 0.99, 0.9)))
    assert not person_leads(guesses((PERSON, 0.99, 0.5), (DOG, 0.99, 0.6)))
    assert not person_leads(guesses((PERSON, 0.5, 0.5)))
    assert not person_leads(guesses((PERSON, 0.99, 0.1)))
