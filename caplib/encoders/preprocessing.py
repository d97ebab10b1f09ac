"""How a photo becomes a network's input, as the model's own configuration states it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from caplib.images import SIDE, load_photo
from caplib.util.arrays import Pixels

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True, kw_only=True)
class Preprocessing:
    """Resize, keep the central `side` by `side` pixels, and standardise each colour.

    The photo's shorter side is resized to `resize`; with `squash`, both sides are. `mean` and `deviation` are for
    pixels from 0 to 1. When an odd number of pixels is cut off, timm `rounds` the margin and transformers rounds down.
    """

    side: int = SIDE
    resize: int = SIDE
    squash: bool = True
    interpolation: Image.Resampling = Image.Resampling.BICUBIC
    rounds: bool = False
    mean: tuple[float, ...] = IMAGENET_MEAN
    deviation: tuple[float, ...] = IMAGENET_DEVIATION

    def load(self, photo: Any) -> Pixels:
        """RGB pixels (side, side, 3) from 0 to 255. The network standardises them."""
        if self.squash and self.resize == self.side and self.interpolation == Image.Resampling.BICUBIC:
            return load_photo(photo, self.side)
        return np.array(self._resized(Image.fromarray(load_photo(photo, None))))

    def _resized(self, photo: Image.Image) -> Image.Image:
        """Only the part that is kept is computed, so a long, thin photo is never enlarged whole."""
        spans = []
        for length in photo.size:
            resized = self.resize if self.squash else int(self.resize * length / min(photo.size))
            margin = round((resized - self.side) / 2) if self.rounds else (resized - self.side) // 2
            spans.append((margin * length / resized, (margin + self.side) * length / resized))
        (left, right), (top, bottom) = spans
        return photo.resize((self.side, self.side), self.interpolation, (left, top, right, bottom))


def from_timm(settings: Mapping[str, Any]) -> Preprocessing | None:
    """From the `pretrained_cfg` in a timm model's config.json. None if `Preprocessing` cannot express it."""
    colours, height, width = settings["input_size"]
    share, mode = settings.get("crop_pct") or 0.875, settings.get("crop_mode", "center")
    if colours != 3 or height != width or share > 1 or mode not in ("center", "squash"):
        return None
    return Preprocessing(
        side=width,
        resize=math.floor(width / share),
        squash=mode == "squash",
        interpolation=Image.Resampling[settings.get("interpolation", "bicubic").upper()],
        rounds=True,
        mean=_for_each_colour(settings["mean"]),
        deviation=_for_each_colour(settings["std"]),
    )


def from_transformers(settings: Mapping[str, Any]) -> Preprocessing | None:
    """From a preprocessor_config.json. None if `Preprocessing` cannot express it."""
    size = settings["size"]
    shorter = size.get("shortest_edge") if isinstance(size, dict) and not size.get("longest_edge") else None
    resize = shorter or _square(size)
    side = _square(settings["crop_size"]) if settings.get("do_center_crop") else _square(size)
    if shorter and "crop_pct" in settings:  # ConvNeXt's processor, which squashes its larger sizes
        side, resize = shorter, int(shorter / (settings["crop_pct"] or 0.875)) if shorter < 384 else shorter
        shorter = shorter < 384
    if not (settings.get("do_resize", True) and resize and side and side <= resize):
        return None
    scale = 255 * settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 255
    mean, deviation = (settings["image_mean"], settings["image_std"]) if settings.get("do_normalize", True) else (0, 1)
    return Preprocessing(
        side=side,
        resize=resize,
        squash=not shorter,
        interpolation=Image.Resampling(settings.get("resample", Image.Resampling.BICUBIC)),
        mean=tuple(value / scale for value in _for_each_colour(mean)),
        deviation=tuple(value / scale for value in _for_each_colour(deviation)),
    )


def probe_photo(height: int = SIDE, width: int = SIDE) -> Pixels:
    """A fixed, colourful pattern, on which an encoder shows what it gives."""
    rows, columns = np.mgrid[:height, :width]
    return (np.stack([rows + columns, rows * columns // 64, 3 * rows ^ columns], axis=-1) % 256).astype("uint8")


def _square(size: Any) -> int | None:
    return size.get("height") if isinstance(size, dict) and size.get("height") == size.get("width") else None


def _for_each_colour(values: Any) -> tuple[float, ...]:
    return tuple(np.broadcast_to(np.asarray(values, float), 3).tolist())
