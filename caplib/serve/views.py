"""The page's HTML. Jinja escapes all text, and each picture is part of the HTML, so that none is ever a file."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from caplib.data.samples import credit, sample_photos
from caplib.images import SUFFIXES, Photo, thumbnail
from caplib.serve.models import Model
from caplib.text.languages import language
from caplib.util.arrays import Floats, Pixels

MAX_MEGABYTES = 100  # of one upload. A phone's photo of 200 megapixels has up to about 60
_PREVIEW_SIDE, _SAMPLE_SIDE = 900, 240  # pixels
_LEAST_BRIGHTNESS = 0.25  # of a region that gets no attention
_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("caplib", "serve"), autoescape=True)


def layout(models: Sequence[Model]) -> str:
    """The whole page, before a photo is chosen."""
    samples = [(name, credit(name), _small(path, _SAMPLE_SIDE)) for name, path in sample_photos().items()]
    cards = [(model, language(model.folder.lang).name) for model in models]
    return _render("layout.html", cards=cards, samples=samples, suffixes=SUFFIXES, megabytes=MAX_MEGABYTES)


def preview(photo: Photo) -> str:
    """The address of the photo as caplib reads it. A browser cannot show every format, such as HEIC."""
    return _small(photo, _PREVIEW_SIDE)


def result(model: Model, photo: Photo) -> str:
    """A model's caption, its alternatives and its attention maps."""
    first, *others = model.captions(photo)
    maps = []
    if model.has_attention:
        words, weights = model.captioner.attention(photo)
        pixels = model.captioner.as_seen(photo)
        maps = [(word, _data_url(spotlight(pixels, each))) for word, each in zip(words, weights, strict=True)]
    direction = "rtl" if language(model.folder.lang).right_to_left else "ltr"
    return _render("result.html", model=model, first=first, others=others, maps=maps, direction=direction)


def spotlight(pixels: Pixels, weights: Floats) -> Image.Image:
    """The photo, darker where a region has less weight. The region with the largest weight keeps its brightness."""
    height, width, _ = pixels.shape
    smooth = np.asarray(Image.fromarray(weights.astype("float32")).resize((width, height), Image.Resampling.BILINEAR))
    shares = smooth / (smooth.max() or 1)
    brightness = _LEAST_BRIGHTNESS + (1 - _LEAST_BRIGHTNESS) * shares
    return Image.fromarray((pixels * brightness[:, :, None]).round().astype("uint8"))


def _small(photo: Any, side: int) -> str:
    return _data_url(thumbnail(photo, side))


def _data_url(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=88)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def _render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)
