"""The one photo loader, so that training and captioning see the same pixels."""

import os
import threading
import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, ImageOps

from caplib._arrays import Pixels
from caplib.errors import CaplibError

__all__ = ["load_photo"]

SIDE = 224
MAX_PIXELS = 260_000_000  # a phone's largest photos have 200 million
SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".heic", ".heif", ".avif", ".bmp", ".gif")

_BITS_PER_SAMPLE, _SAMPLE_FORMAT = 258, 339  # TIFF tags
_LARGE, _ONE_LARGE_PHOTO = 30_000_000, threading.Lock()  # pixels from which threads take turns, to bound memory

pillow_heif.register_heif_opener()
# Pillow warns above its limit and refuses above twice that. Its own would refuse a phone's photos.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def load_photo(path: str | Path, side: int | None = SIDE) -> Pixels:
    """Read a photo upright, as RGB (H, W, 3), squashed to a square of `side` pixels unless that is None."""
    try:
        with Image.open(Path(path).expanduser()) as opened:
            if side is not None:
                opened.draft(None, (4 * side, 4 * side))  # a large JPEG is then decoded at a fraction of its size
            with _ONE_LARGE_PHOTO if opened.width * opened.height > _LARGE else nullcontext():
                opened.load()
                ImageOps.exif_transpose(opened, in_place=True)
                photo = _as_rgb(opened)
                pixels = np.array(photo if side is None else photo.resize((side, side), Image.Resampling.BICUBIC))
                photo.close()
                opened.close()  # frees the pixels before the next thread's turn
                return pixels
    except FileNotFoundError as error:
        raise CaplibError(f"There is no photo at {path}. Check the path.") from error
    except Image.DecompressionBombError as error:
        raise CaplibError(
            f"The photo {path} is over the limit of {MAX_PIXELS // 10**6} megapixels. Shrink it."
        ) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise CaplibError(
            f"Cannot read the photo {path} ({str(error).strip()}). Replace it, or save it again as JPEG or PNG."
        ) from error


def find_files(folder: Path, suffixes: tuple[str, ...] = SUFFIXES) -> list[Path]:
    """The photos, or other files, in a folder and below it, in order of path. Hidden files and folders are skipped."""
    photos, walked = [], set()
    for place, folders, files in os.walk(folder, onerror=_stop, followlinks=True):
        walked.add(os.path.realpath(place))
        visible = (name for name in sorted(folders) if not name.startswith(".") and name != "__MACOSX")
        folders[:] = [name for name in visible if os.path.realpath(Path(place, name)) not in walked]  # links may loop
        photos += [Path(place, name) for name in files if name.lower().endswith(suffixes) and not name.startswith(".")]
    return sorted(photos)


def named_photos(given: Sequence[str]) -> dict[str, Path]:
    """Photos by id: a file's path as given, or a photo's path below its folder.

    Where two photos would then share an id, every id starts with its folder as given.
    """
    found: list[tuple[str, str, Path]] = []
    for name in dict.fromkeys(given):
        if not (path := Path(name).expanduser()).is_dir():
            found.append((name, name, path))
        elif photos := find_files(path):
            found += [(photo.relative_to(path).as_posix(), photo.as_posix(), photo) for photo in photos]
        else:
            raise CaplibError(f"There are no photos in {name}. Wanted files that end in {', '.join(SUFFIXES)}.")
    if not any(photo.exists() for _, _, photo in found):
        raise CaplibError(f"There is no photo or folder at {given[0]}. Check the path.")
    short = {name: photo for name, _, photo in found}
    return short if len(short) == len(found) else {name: photo for _, name, photo in found}


def _stop(error: OSError) -> None:
    raise error


def _eight_bits(values: np.ndarray, bits: int) -> Pixels:
    """Grey levels from numbers of any type.

    A file does not say which number is white: scanners keep 12 bits in 16, and floats end at 1 or at 255. White is
    therefore the least of the usual limits that holds the picture. With negative numbers, black is minus that.
    """
    floats = values.dtype.kind == "f"
    grey = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    grey[grey < -1e30] = 0  # how maps mark a place without data
    low, peak = float(grey.min()), float(np.abs(grey).max())
    if floats:  # filters overshoot a little
        white = next((limit for limit in (1, 255, 4095, 65535) if peak <= 1.25 * limit), peak)
    else:
        limits = [2**n for n in (8, 12, 16) if n < bits]
        white = next((limit for limit in limits if peak < limit), 2**bits if peak > 2 ** (bits - 4) else peak)
    black = -white if low < -0.1 * peak else 0
    grey -= black
    grey *= (255 if floats else 256) / ((white - black) or 1)
    return (grey.round() if floats else grey).clip(0, 255).astype(np.uint8)


def _as_rgb(photo: Image.Image) -> Image.Image:
    tags = getattr(photo, "tag_v2", {})
    signed = tags.get(_SAMPLE_FORMAT, (1,))[0] == 2
    if photo.mode.startswith(("I", "F")) or (signed and photo.mode == "L"):  # Pillow would clip these at 0 and 255
        values = np.asarray(photo)
        if values.dtype.kind != "f":  # Pillow takes all 8-bit numbers as unsigned, and all 32-bit ones as signed
            values = values.astype(f"{'i' if signed else 'u'}{values.itemsize}")
        photo = Image.fromarray(_eight_bits(values, tags.get(_BITS_PER_SAMPLE, (16,))[0] - signed))
    if photo.has_transparency_data:
        clear = photo if photo.mode == "RGBA" else photo.convert("RGBA")
        photo = Image.new("RGB", clear.size, "white")
        photo.paste(clear, mask=clear)
    return photo if photo.mode == "RGB" else photo.convert("RGB")
