"""The one image loader: any supported file to upright 8-bit pixels, by content."""

import io
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pi_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from birds.core.errors import BadImageError, UnreadableError
from birds.core.files import content_hash

Pixels = NDArray[np.uint8]

MAX_PIXELS = 150_000_000
MAX_BYTES = 200_000_000
CROP_SIDE = 224  # The default crop's.
NOT_AN_IMAGE = "not an image in a supported format"

_DAMAGED = "truncated or damaged"
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
_EXTENSIONS = {"JPEG": "jpg", "MPO": "jpg", "HEIF": "heic"}
_TOO_MANY_PIXELS = f"past the limit of {MAX_PIXELS // 10**6} megapixels"
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pi_heif.register_heif_opener()
# MAX_PIXELS takes the place of Pillow's warning, and damaged metadata does not harm the pixels.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")


@dataclass(frozen=True)
class ImageInfo:
    """A picture's upright size, and the extension that fits its content."""

    width: int
    height: int
    extension: str
    plain_jpeg: bool  # RGB and stored upright, so every program reads it alike.


def read_image_bytes(path: Path) -> bytes:
    """The file's bytes, or `BadImageError` if it is unreadable or past `MAX_BYTES`."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise BadImageError(str(path), "not a regular file")
        _check_length(str(path), status.st_size)
        return path.read_bytes()
    except OSError as error:
        raise UnreadableError(str(path), f"cannot be read ({error.strerror})") from error


def hash_file(path: Path) -> str | BadImageError:
    """The file's content hash, or why it has none."""
    try:
        return content_hash(read_image_bytes(path))
    except BadImageError as error:
        return error


def is_large(data: bytes) -> bool:
    """Whether the header names a picture that can be halved and still fill the default crop."""
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            return min(image.size) >= 2 * CROP_SIDE
    except Exception:  # Decoding it will say what is wrong.
        return False


def starts_like_image(path: Path) -> bool:
    """Whether the file opens as a supported format. Only its header is read."""
    try:
        with Image.open(path, formats=_FORMATS):
            return True
    except Image.DecompressionBombError:
        return True
    except Exception:  # See `_decoded`.
        return False


def load_image(
    source: str | Path | bytes, *, min_side: int | None = None, grey: bool = False
) -> Pixels:
    """Upright 8-bit RGB (or grey) of the first frame, with transparency laid on white.

    With `min_side` a JPEG is decoded at the smallest scale whose shorter side is at least that
    long, which is several times faster. Raises `BadImageError`.
    """
    return load_with_info(source, min_side=min_side, grey=grey)[0]


def inspect_image(source: str | Path | bytes) -> ImageInfo:
    """Prove, as cheaply as possible, that the whole picture decodes. Raises `BadImageError`."""
    with _decoded(source, min_side=1, mode="L") as (_, _, info):
        return info


def load_with_info(
    source: str | Path | bytes, *, min_side: int | None = None, grey: bool = False
) -> tuple[Pixels, ImageInfo]:
    """`load_image`, together with the picture's full size."""
    mode = "L" if grey else "RGB"
    with _decoded(source, min_side, mode) as (image, turn, info):
        flat = _flatten(image, mode)
        return np.asarray(flat if turn is None else flat.transpose(turn)), info


@contextmanager
def _decoded(
    source: str | Path | bytes, min_side: int | None, mode: str
) -> Iterator[tuple[Image.Image, Image.Transpose | None, ImageInfo]]:
    name = "image" if isinstance(source, bytes) else str(source)
    data = source if isinstance(source, bytes) else read_image_bytes(Path(source))
    _check_length(name, len(data))
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            width, height = image.size
            if width * height > MAX_PIXELS:
                raise BadImageError(name, _TOO_MANY_PIXELS)
            plain = image.format == "JPEG" and image.mode == "RGB"
            if min_side:
                image.draft(mode, (min_side, min_side))
            image.load()
            # Asked after loading, because Pillow turns a TIFF itself and then drops its tag.
            orientation = _orientation(image)
            if orientation in (5, 6, 7, 8):
                width, height = height, width
            kind = image.format or ""
            plain = plain and orientation not in _TO_UPRIGHT
            info = ImageInfo(width, height, _EXTENSIONS.get(kind, kind.lower()), plain)
            yield image, _TO_UPRIGHT.get(orientation), info
    except (BadImageError, MemoryError):
        raise
    except UnidentifiedImageError as error:
        # Some decoders give up on a cut-off file before they own to its format.
        signatures = (Image.OPEN[kind][1] for kind in _FORMATS if kind != "BMP")
        known = any(matches and matches(data[:16]) for matches in signatures)
        raise BadImageError(name, _DAMAGED if known else NOT_AN_IMAGE) from error
    except Image.DecompressionBombError as error:
        raise BadImageError(name, _TOO_MANY_PIXELS) from error
    except Exception as error:  # Each decoder reports damage with exceptions of its own.
        raise BadImageError(name, _DAMAGED) from error


def _check_length(name: str, length: int) -> None:
    if length == 0:
        raise BadImageError(name, "empty file")
    if length > MAX_BYTES:
        raise BadImageError(name, f"past the limit of {MAX_BYTES // 10**6} MB")


def _orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # A sound picture with broken metadata is still a picture.
        return 1


def _flatten(image: Image.Image, mode: str) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    elif image.mode == "LAB":
        image = image.convert("RGB")
    return image if image.mode == mode else image.convert(mode)


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale deep grey down, where Pillow's own conversion would clip it to white."""
    values = np.nan_to_num(np.asarray(image, dtype=np.float32))
    white = max(1.0 if image.mode == "F" else 65535.0, float(values.max()))
    scaled = np.rint(values.clip(0) * (255 / white)).astype(np.uint8)
    if "transparency" in image.info:
        scaled[values == image.info["transparency"]] = 255
    return Image.fromarray(scaled)
