"""Self-contained HTML pages from templates. Every value is escaped."""

import base64
import io
from pathlib import Path

import jinja2
from PIL import Image

from birds.core.files import write_atomically
from birds.core.images import Pixels

PAGE_MARK = b'<meta name="generator" content="birds">'  # In base.html.


def write_page(template: str, path: Path, /, **values: object) -> None:
    """Fill `templates/<template>` and write it to `path`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("birds.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = "{:.1%}".format
    environment.filters["number"] = "{:,}".format
    page = environment.get_template(template).render(values)
    write_atomically(path, page.encode(errors="backslashreplace"))


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def thumbnail_uri(pixels: Pixels, side: int = 160) -> str:
    """A small JPEG of the picture, for an `img` element's `src`."""
    image = Image.fromarray(pixels)
    image.thumbnail((side, side))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=80)
    return data_uri(buffer.getvalue(), "image/jpeg")
