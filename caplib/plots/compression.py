"""Making a figure's PNG and PDF files small, without a change that a reader can see."""

import io

import numpy as np
from PIL import Image, ImageChops
from pypdf import PdfWriter

# Each of the 256 levels of a colour channel, rounded to the nearest of 64. None moves by more than 2.
_SIX_BITS = [round(round(level * 63 / 255) * 255 / 63) for level in range(256)]
_VISIBLE_ERROR = 4  # levels of a colour channel
_SHARE_OF_ERRORS = 0.03  # of the pixels. The smoothed edges of lines and letters are fewer than this
_JPEG = {"quality": 85, "subsampling": 0}


def compress_png(png: bytes, dpi: int) -> bytes:
    """Charts and grey photos get a palette of 256 colours. Colour photos do not, since it would show as bands."""
    picture = Image.open(io.BytesIO(png)).convert("RGB").point(3 * _SIX_BITS)
    paletted = picture.quantize(256)
    errors = np.asarray(ImageChops.difference(picture, paletted.convert("RGB"))).max(axis=-1)
    if np.mean(errors > _VISIBLE_ERROR) < _SHARE_OF_ERRORS:
        picture = paletted
    content = io.BytesIO()
    picture.save(content, "png", dpi=(dpi, dpi))
    return content.getvalue()


def compress_pdf(pdf: bytes) -> bytes:
    """Store the photos in a figure as JPEG. Text, lines and pictures with sharp edges stay as they are."""
    document = PdfWriter(clone_from=io.BytesIO(pdf))
    photos = [each for each in document.pages[0].images if each.image and _is_photo(each.image)]
    if not photos:
        return pdf
    for photo in photos:
        assert photo.image is not None
        photo.replace(photo.image.convert("RGB"), **_JPEG)
    content = io.BytesIO()
    document.write(content)
    return content.getvalue()


def _is_photo(picture: Image.Image) -> bool:
    """Whether JPEG halves its size. That is true of photos, and not of edge maps or of grids of plain cells."""
    if picture.has_transparency_data:
        return False
    lossless, lossy = io.BytesIO(), io.BytesIO()
    picture.save(lossless, "png")
    picture.convert("RGB").save(lossy, "jpeg", **_JPEG)
    return 2 * lossy.tell() < lossless.tell()
