"""Cartoon birds, each in a landscape of its own."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageOps

from birds.core.images import Pixels

Colour = tuple[int, int, int]

_WIDTH, _HEIGHT = 480, 360
_SPRITE = 400


@dataclass(frozen=True)
class Plumage:
    body: Colour
    wing: Colour
    head: Colour
    beak: Colour
    tail_length: int
    crest: bool = False


PLUMAGES = {
    "drawn blackbird": Plumage((35, 33, 36), (58, 55, 60), (30, 28, 30), (245, 160, 20), 70),
    "drawn blue tit": Plumage((240, 215, 60), (60, 120, 205), (90, 160, 230), (50, 50, 55), 45),
    "drawn cardinal": Plumage((205, 35, 40), (140, 25, 35), (220, 45, 45), (240, 99, 60), 65, True),
    "drawn magpie": Plumage((240, 240, 240), (30, 50, 95), (25, 25, 28), (25, 25, 28), 115),
}  # fmt: skip


def draw_photo(plumage: Plumage, random: np.random.Generator) -> Pixels:
    scene = _landscape(random)
    side = int(random.integers(230, 340))
    bird = _bird(plumage, random).rotate(random.uniform(-30, 30), Image.Resampling.BICUBIC)
    bird = bird.resize((side, int(side * random.uniform(0.85, 1.1))), Image.Resampling.LANCZOS)
    if random.random() < 0.5:
        bird = ImageOps.mirror(bird)
    left = (_WIDTH - bird.width) // 2 + int(random.integers(-45, 46))
    top = (_HEIGHT - bird.height) // 2 + int(random.integers(-45, 46))
    scene.paste(bird, (left, top), bird)
    return np.asarray(scene)


def _landscape(random: np.random.Generator) -> Image.Image:
    sky, leaves = random.uniform((150, 180, 190), 245), random.uniform((40, 90, 30), (150, 170, 90))
    blend = sum(
        cv2.resize(random.random((cells, cells)), (_WIDTH, _HEIGHT), interpolation=cv2.INTER_CUBIC)
        for cells in (4, 12, 40)
    )
    weight = np.clip(cast(np.ndarray, blend) - 1, 0, 1)[..., None]
    scene = Image.fromarray((sky * weight + leaves * (1 - weight)).astype(np.uint8))
    pen = ImageDraw.Draw(scene)
    for _ in range(5):
        twig = random.uniform((-60, 0, 200, 0), (200, _HEIGHT, _WIDTH + 60, _HEIGHT))
        pen.line(twig.tolist(), _vary((95, 70, 45), random), int(random.integers(2, 9)))
    for x, y, size in random.uniform((0, 0, 6), (_WIDTH, _HEIGHT, 26), (70, 3)):
        pen.ellipse((x, y, x + size, y + size * 0.6), _vary((80, 135, 60), random, 45))
    return scene


def _bird(plumage: Plumage, random: np.random.Generator) -> Image.Image:
    sprite = Image.new("RGBA", (_SPRITE, _SPRITE))
    pen = ImageDraw.Draw(sprite)
    body, wing, head = (_vary(part, random) for part in (plumage.body, plumage.wing, plumage.head))
    belly, lift, x, y = random.uniform((250, -40, 262, 128), (285, 40, 290, 165))
    tip = 130 - plumage.tail_length
    pen.polygon([(150, 195), (150, 230), (tip, 228 + lift), (tip, 202 + lift)], wing)
    for leg in (195, 222):
        pen.line([(leg, 250), (leg + random.uniform(-14, 14), 320)], (70, 55, 45), 5)
    pen.ellipse((120, 150, 295, belly), body)
    pen.chord((125, 140, 250, random.uniform(225, 255)), random.uniform(-15, 15), 180, wing)
    if plumage.crest:
        pen.polygon([(x - 34, y - 18), (x - 36, y - 78), (x + 14, y - 36)], head)
    pen.polygon([(x + 32, y - 11), (x + 72, y + 2), (x + 32, y + 13)], plumage.beak)
    pen.ellipse((x - 40, y - 40, x + 40, y + 40), head)
    pen.ellipse((x + 6, y - 18, x + 22, y - 2), "black", "white", 2)
    return sprite


def _vary(colour: Colour, random: np.random.Generator, by: int = 18) -> tuple[int, ...]:
    return tuple(np.clip(colour + random.integers(-by, by + 1, 3), 0, 255).tolist())
