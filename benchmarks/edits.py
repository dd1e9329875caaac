"""The edits that a copy may have been through, and the marks that different photos may share."""

import io
from collections.abc import Callable, Sequence
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

Edit = Callable[[Image.Image, Random], Image.Image]

_WORDS = ("Wildlife", "Photo", "Archive", "Nature", "Stock", "Garden", "Images", "Studio", "2021")


def resize(image: Image.Image, random: Random) -> Image.Image:
    scale = random.choice((128, 128, 160, 400)) / max(image.size)
    size = (round(image.width * scale), round(image.height * scale))
    return image.resize(size, random.choice((Image.Resampling.BILINEAR, Image.Resampling.LANCZOS)))


def jpeg(image: Image.Image, random: Random) -> Image.Image:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=25)
    return Image.open(buffer).convert("RGB")


def mirror(image: Image.Image, random: Random) -> Image.Image:
    return ImageOps.mirror(image)


def turn(image: Image.Image, random: Random) -> Image.Image:
    return image.rotate(random.choice((90, 180, 270)), expand=True)


def tilt(image: Image.Image, random: Random) -> Image.Image:
    angle = random.choice((-1, 1)) * random.uniform(3, 15)
    fill = random.choice(("black", "white", "grey"))
    return image.rotate(angle, Image.Resampling.BICUBIC, random.random() < 0.5, fillcolor=fill)


def crop(image: Image.Image, random: Random) -> Image.Image:
    area = random.choice((0.5, random.uniform(0.5, 0.9)))
    across = area ** random.uniform(0.15, 0.85)
    width, height = round(image.width * across), round(image.height * area / across)
    left, top = random.randint(0, image.width - width), random.randint(0, image.height - height)
    return image.crop((left, top, left + width, top + height))


def border(image: Image.Image, random: Random) -> Image.Image:
    thick = round(max(image.size) * random.uniform(0.04, 0.2))
    sides = random.choice(((thick, thick), (thick, thick), (thick, 0), (0, thick)))
    return ImageOps.expand(image, sides, random.choice(("black", "white", "#a03020", "#d0d8e0")))


def stretch(image: Image.Image, random: Random) -> Image.Image:
    factor = random.uniform(1.15, 1.5) ** random.choice((-1, 1))
    return image.resize((round(image.width * factor), image.height), Image.Resampling.BICUBIC)


def grey(image: Image.Image, random: Random) -> Image.Image:
    return image.convert("L").convert("RGB")


def tone(image: Image.Image, random: Random) -> Image.Image:
    """Half are the Swiss study's gain and offset, which can wash a picture out."""
    levels = np.arange(256.0)
    kind = random.choice(("gain", "gain", "gain", "gamma", "contrast", "dark"))
    if kind == "contrast":
        return ImageEnhance.Contrast(image).enhance(random.choice((0.4, 2.2)))
    if kind == "gain":
        curve = levels * random.uniform(0.7, 3) + random.uniform(0, 100)
    elif kind == "gamma":
        curve = 255 * (levels / 255) ** random.choice((0.4, 2.5))
    else:
        curve = levels * random.uniform(0.35, 0.7) - random.uniform(0, 25)
    return image.point(curve.clip(0, 255).round().astype(int).tolist() * 3)


def watermark(image: Image.Image, random: Random) -> Image.Image:
    """Text in a corner, across the middle, or tiled over the whole picture."""
    layer = Image.new("RGBA", image.size, (255, 255, 255, 0))
    draw, text = ImageDraw.Draw(layer), "© " + " ".join(random.sample(_WORDS, 2))
    style = random.choice(("corner", "middle", "tiled"))
    height, opacity, places = {
        "corner": (0.08, 255, [(0.6, random.choice((0.08, 0.92)))]),
        "middle": (0.12, random.randint(130, 230), [(0.5, random.uniform(0.35, 0.65))]),
        "tiled": (0.07, 100, [(0.3 + row % 2 * 0.4, 0.1 + row * 0.2) for row in range(5)]),
    }[style]
    font = ImageFont.load_default(max(6, height * image.width))
    for x, y in places:
        place, outline = (x * image.width, y * image.height), (0, 0, 0, opacity // 2)
        draw.text(place, text, (255, 255, 255, opacity), font, "mm", 4, "left", stroke_width=1,
                  stroke_fill=outline)  # fmt: skip
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


def caption(image: Image.Image, random: Random) -> Image.Image:
    """A bar of text, laid over the picture's foot or added below it."""
    bar = round(image.height * random.uniform(0.1, 0.2))
    paper, ink = random.choice((("black", "white"), ("white", "black"), ("#204080", "yellow")))
    page = ImageOps.expand(image, (0, 0, 0, random.choice((0, bar))))
    draw = ImageDraw.Draw(page)
    draw.rectangle((0, page.height - bar, page.width, page.height), paper)
    place, font = (page.width / 2, page.height - bar / 2), ImageFont.load_default(bar * 0.6)
    draw.text(place, " ".join(random.sample(_WORDS, 3)), ink, font, "mm")
    return page


def dense_watermark(image: Image.Image, random: Random) -> Image.Image:
    """Lines of text from edge to edge. Only used as a mark that different photos share."""
    page = image.copy()
    size, gap = image.height * random.uniform(0.07, 0.12), random.uniform(1.2, 1.8)
    ink = (*random.choice(((255, 255, 255), (0, 0, 0))), random.choice((140, 200, 255)))
    text, draw = " ".join(random.sample(_WORDS, 2) * 5), ImageDraw.Draw(page, "RGBA")
    for row, top in enumerate(np.arange(0, image.height, size * gap)):
        draw.text((-row * size, top), text, ink, font_size=size, stroke_width=0.4)
    return page


def frame(image: Image.Image, random: Random) -> Image.Image:
    """A patterned frame. Only used as a mark that different photos share."""
    thick = round(min(image.size) * 0.1)
    page = ImageOps.expand(image, thick, "#705020")
    draw = ImageDraw.Draw(page)
    for step in range(24):
        along, radius = (step + random.random()) / 24, thick * random.uniform(0.15, 0.45)
        colour = random.choice(("gold", "white", "black"))
        for inset in (thick / 2, -thick / 2):
            draw.circle((along * page.width, inset % page.height), radius, colour)
            draw.circle((inset % page.width, along * page.height), radius, colour)
    return page


EDITS: dict[str, Edit] = {
    edit.__name__: edit
    for edit in (
        *(resize, jpeg, mirror, turn, tilt, crop),
        *(border, stretch, grey, tone, watermark, caption),
    )
}
SHARED_MARKS: tuple[Edit, ...] = (watermark, watermark, watermark, caption, frame)


def apply_edits(image: Image.Image, names: Sequence[str], random: Random) -> Image.Image:
    for name in names:
        image = EDITS[name](image, random)
    return image
