"""Generated sets of pictures whose copies are known."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

from PIL import Image, ImageDraw, ImageFilter

from benchmarks.edits import EDITS, SHARED_MARKS, apply_edits, watermark
from birds.core.files import content_hash


@dataclass(frozen=True)
class Sample:
    path: Path
    photo: int
    edits: tuple[str, ...]  # Empty for the picture that the others were made from.


def swiss_photos(data: Path, part: str) -> Iterator[tuple[str, Image.Image]]:
    """One photo of each reference group, with its species: those for `tuning`, or `held-out`."""
    with (data / "swiss-birds-reference" / "groups.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["variant"] == "original"]
    with (data / "swiss-birds-reference" / "unsure.csv").open(encoding="utf-8") as file:
        unsure = {row["group_b"] for row in csv.DictReader(file)}
    for group, name in sorted({row["group"]: row["path"] for row in rows}.items()):
        for_tuning = int(content_hash(group.encode()), 16) % 2 == 0
        if group not in unsure and for_tuning == (part == "tuning"):
            path = data / "swiss-birds" / name
            yield path.parent.name, Image.open(path).convert("RGB")


def product_shot(photo: Image.Image, random: Random) -> Image.Image:
    """The photo's middle, in one outline on a plain background, under one shop's name."""
    page = Image.new("RGB", (320, 320), random.choice(("white", "white", "#e8e8e8")))
    outline = Image.new("L", (150, 190))
    ImageDraw.Draw(outline).rounded_rectangle((2, 2, 148, 188), 45, 255)
    page.paste(photo.resize(outline.size), (85, 55), outline.filter(ImageFilter.GaussianBlur(1)))
    ImageDraw.Draw(page).text((160, 285), "The Garden Shop", "#203060", anchor="mm", font_size=30)
    return page


def drawing(random: Random, shapes: int = 9) -> Image.Image:
    """Flat, outlined shapes on plain paper."""
    page = Image.new("RGB", (600, 480), random.choice(("white", "white", "#cfe8ff")))
    draw = ImageDraw.Draw(page)
    for _ in range(shapes):
        centre = (random.uniform(90, 510), random.uniform(80, 400))
        radius, colour = random.uniform(25, 90), tuple(random.choices(range(256), k=3))
        if sides := random.choice((0, 3, 4, 5)):
            draw.regular_polygon((centre, radius), sides, random.uniform(0, 90), colour, "black", 4)
        else:
            draw.circle(centre, radius, colour, "black", 4)
    return page.reduce(2)


def marked(label: str, photo: Image.Image, number: int) -> Image.Image:
    """Give two photos in three the watermark, caption or frame that their species shares."""
    if number % 3 == 0:
        return photo
    mark = watermark if number % 3 == 1 else Random(label).choice(SHARED_MARKS)
    return mark(photo, Random(f"{label} {number % 3}"))


def marked_photos(data: Path, part: str) -> list[Image.Image]:
    return [marked(*photo, number) for number, photo in enumerate(swiss_photos(data, part))]


def write_edited(photos: list[Image.Image], folder: Path, seed: int) -> list[Sample]:
    """Write each photo with one copy, so that no third file can help to join the two.

    Three in five of the copies have one edit, the others two or three.
    """
    folder.mkdir(parents=True, exist_ok=True)
    samples = []
    for number, photo in enumerate(photos):
        random = Random(f"{seed} {number}")
        names = tuple(random.sample(list(EDITS), random.choice((1, 1, 1, 2, 3))))
        for edits in ((), names):
            path = folder / f"{number}-{'-'.join(edits) or 'source'}.jpg"
            apply_edits(photo, edits, random).save(path, quality=90)
            samples.append(Sample(path, number, edits))
    return samples
