"""HTML from templates, with everything inline so that a page opens offline."""

import base64
import io
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from .formats import format_heading, format_number, format_table

_THUMBNAIL_SIDE = 160


def image_url(content: bytes | str, kind: str = "png") -> str:
    """A data URL for an encoded image; `kind` is png, jpeg, webp or svg+xml."""
    encoded = base64.b64encode(content.encode() if isinstance(content, str) else content)
    return f"data:image/{kind};base64,{encoded.decode()}"


def thumbnail_url(image: np.ndarray) -> str:
    """A picture small enough for a report, as a data URL."""
    from PIL import Image

    small, stream = Image.fromarray(image), io.BytesIO()
    small.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    small.save(stream, "jpeg", quality=80)
    return image_url(stream.getvalue(), "jpeg")


def picture_urls(pictures: Mapping[str, np.ndarray], names: Iterable[str]) -> dict[str, str]:
    """Thumbnails of those of these objects that have a picture."""
    return {name: thumbnail_url(pictures[name]) for name in set(names) if name in pictures}


def render_template(path: str, /, **values: Any) -> Markup:
    """Fill a template, named by its path within `experiments`. Values are escaped."""
    return Markup(_environment().get_template(path).render(**values))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parents[1]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        heading=format_heading, number=format_number, as_text=format_table, image_url=image_url
    )
    return environment
