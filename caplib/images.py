"""The one photo loader, so that training and captioning see the same pixels."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from caplib._arrays import Pixels
from caplib.errors import CaplibError

__all__ = ["load_photo"]

SIDE = 224


def load_photo(path: str | Path, side: int | None = SIDE) -> Pixels:
    """Read a photo upright, as RGB (H, W, 3), squashed to a square of `side` pixels unless that is None."""
    try:
        with Image.open(Path(path).expanduser()) as opened:
            opened.load()
            ImageOps.exif_transpose(opened, in_place=True)
            photo = _as_rgb(opened)
    except FileNotFoundError as error:
        raise CaplibError(f"There is no photo at {path}. Check the path.") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise CaplibError(
            f"Cannot read the photo {path} ({error}). Replace it, or save it again as JPEG or PNG."
        ) from error
    if side is not None:
        photo = photo.resize((side, side), Image.Resampling.BICUBIC)
    return np.array(photo)


def _as_rgb(photo: Image.Image) -> Image.Image:
    if photo.mode.startswith("I;16"):  # Pillow would clip these at 255, leaving a white photo
        photo = Image.fromarray((np.asarray(photo) >> 8).astype(np.uint8))
    if photo.has_transparency_data:
        photo = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo.convert("RGBA"))
    return photo if photo.mode == "RGB" else photo.convert("RGB")
