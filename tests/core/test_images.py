import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from birds import BadImageError, load_image
from birds.core.images import MAX_BYTES, inspect_image
from tests.support import encoded, picture, save


def distance(first, second):
    return np.abs(first.astype(int) - second).mean()


def test_every_real_format_loads_as_rgb(real_data):
    paths = sorted((real_data / "formats").rglob("*.*"))
    assert len(paths) > 60
    for path in paths:
        pixels, info = load_image(path), inspect_image(path)
        assert (pixels.dtype, pixels.shape) == (np.uint8, (info.height, info.width, 3)), path
        assert load_image(path, grey=True).shape == pixels.shape[:2]


@pytest.mark.parametrize("orientation", range(9))
def test_every_exif_orientation_comes_upright(real_data, orientation):
    upright, turned = (
        load_image(real_data / f"formats/exif/Landscape_{number}.jpg", min_side=150)
        for number in (1, orientation)
    )
    assert turned.shape == (150, 225, 3)
    assert distance(upright, turned) < 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_orientation_is_applied_once_in_every_format(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    options = {"quality": None} if kind == "TIFF" else {}
    data = encoded(np.rot90(picture(1)), kind, exif=exif, **options)
    info = inspect_image(data)
    assert (info.width, info.height) == (256, 224)
    assert distance(load_image(data), picture(1)) < 6


@pytest.mark.parametrize(
    ("name", "like"),
    [("pil_sample_cmyk.jpg", "pil_sample_rgb.jpg")]
    + [(name, "hopper.png") for name in ("avif/hopper.avif", "hopper.webp", "hopper.gif")],
)
def test_colours_are_right(real_data, name, like):
    folder = real_data / "formats/pillow"
    assert distance(load_image(folder / name), load_image(folder / like)) < 12


def test_heic_is_read_by_content(tmp_path, request):
    path = tmp_path / "photo.jpg"
    path.write_bytes((request.path.parent / "texture.heic").read_bytes())
    assert inspect_image(path).extension == "heic"
    assert distance(load_image(path), picture(3, 96, 64)) < 12


def test_sixteen_bits_are_scaled_not_clipped():
    ramp = np.array([[0, 257 * 100, 65535]], dtype=np.uint16)
    assert load_image(encoded(ramp, "PNG"))[0, :, 0].tolist() == [0, 100, 255]


@pytest.mark.parametrize("name", ["tbbn3p08", "tbrn2c08", "tbwn0g16", "basn6a08", "basn4a16"])
def test_transparency_is_laid_on_white(real_data, name):
    assert load_image(real_data / f"formats/pngsuite/{name}.png")[0, 0].tolist() == [255] * 3


def test_the_first_frame_is_taken(tmp_path):
    red, blue = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    red.save(tmp_path / "film.gif", save_all=True, append_images=[blue])
    assert load_image(tmp_path / "film.gif")[0, 0].tolist() == [255, 0, 0]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "AVIF"])
@pytest.mark.parametrize("read", [load_image, inspect_image])
def test_truncated_files_are_refused_by_name(tmp_path, kind, read):
    path = save(tmp_path / "half.img", picture(2), kind)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(BadImageError, match=r"half\.img: truncated"):
        read(path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    png = encoded(picture(1), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    with pytest.raises(BadImageError, match="150 megapixels"):
        load_image(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])


def test_too_many_bytes_are_refused_unread(tmp_path):
    with (tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(BadImageError, match=r"huge\.jpg: past the limit of 200 MB"):
        load_image(tmp_path / "huge.jpg")
