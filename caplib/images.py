"""The one photo loader, so that training and captioning see the same pixels."""

import glob
import io
import os
import struct
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin

from caplib.errors import CaplibError
from caplib.util.arrays import Pixels

__all__ = ["Photo", "load_photo"]

#: All that `load_photo` and `Captioner` take as a photo: a path, a PIL image, an array or an open binary file.
Photo = str | os.PathLike[str] | Image.Image | np.ndarray | IO[bytes]

SIDE = 224
MAX_PIXELS = 260_000_000  # a phone's largest photos have 200 million
SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".heic", ".heif", ".avif", ".bmp", ".gif")

_WIDTH, _HEIGHT, _BITS_PER_SAMPLE, _COMPRESSION, _PLANES, _SAMPLE_FORMAT = 256, 257, 258, 259, 284, 339  # TIFF tags
_LARGE = 30_000_000  # pixels from which threads take turns, to bound memory
_ONE_LARGE_PHOTO = threading.Lock()
_CALLERS_OBJECT = threading.RLock()  # two threads may be given the same open file or PIL image
_PILLOWS_LIMIT = threading.Lock()
_CHANNELS = (1, 3, 4)
_ROUNDING = 1e-3  # how far floats may stray outside 0 to 1


def load_photo(path: Photo, side: int | None = SIDE) -> Pixels:
    """Read a photo as RGB pixels (H, W, 3): upright by its EXIF tag, and white where it is transparent.

    Args:
        path: The photo, of at most 260 megapixels. It is a file's path, a PIL image, a file that is open in binary
            mode, or an array. An array is (H, W) grey, (H, W, 3) RGB or (H, W, 4) RGBA, and holds uint8 from 0 to 255
            or floats from 0 to 1. An open file is read from its start, and is left open at the place where it was.
            An image or an array is never changed. A large JPEG that you have decoded yourself may differ by rounding.
        side: The photo is squashed to a square of this many pixels a side. With None, it keeps its size.

    Example:
        >>> from caplib.data.samples import sample_photos
        >>> load_photo(sample_photos()["cat"]).shape
        (224, 224, 3)
        >>> load_photo(np.array([[0.0, 1.0]]), side=None).tolist()
        [[[0, 0, 0], [255, 255, 255]]]
    """
    with _readable_errors(path):
        if isinstance(path, np.ndarray):
            return _pixels(_from_array(path), side, {})
        if isinstance(path, Image.Image):
            return _from_image(path, side)
        with _upright(path, side and 4 * side) as opened:
            return _pixels(opened, side, getattr(opened, "tag_v2", {}))


def thumbnail(path: Path, longest: int) -> Image.Image:
    """A photo as `load_photo` reads it, in its own shape and with no side over `longest`. It has no metadata."""
    with _readable_errors(path), _upright(path, longest) as opened:
        small = Image.fromarray(_pixels(opened, None, getattr(opened, "tag_v2", {})))
    small.thumbnail((longest, longest))
    return small


@contextmanager
def _upright(path: Any, least: int | None) -> Iterator[Image.Image]:
    """A large JPEG is decoded at a fraction of its size, if that leaves each side at least `least` pixels."""
    with _binary_file(path) as file, closing(_open(file)) as opened:
        if least:
            opened.draft(None, (least, least))
        with _memory_lock(opened), closing(opened):  # frees the pixels before the next thread's turn
            _decode(opened, file)
            ImageOps.exif_transpose(opened, in_place=True)
            yield opened


def photo_size(path: str | Path) -> tuple[int, int]:
    """The width and height in a file's header. Unlike `Image.open`, it reads every photo that `load_photo` reads."""
    with _readable_errors(path), _binary_file(path) as file, closing(_open(file)) as opened:
        return opened.size


def find_files(folder: Path, suffixes: tuple[str, ...] = SUFFIXES) -> list[Path]:
    """The photos, or other files, in a folder and below it, in order of path. Hidden files and folders are skipped."""
    photos, walked = [], set()
    for place, folders, files in os.walk(folder, onerror=_raise_error, followlinks=True):
        walked.add(os.path.realpath(place))
        visible = (name for name in sorted(folders) if not name.startswith(".") and name != "__MACOSX")
        folders[:] = [name for name in visible if os.path.realpath(Path(place, name)) not in walked]  # links may loop
        photos += [Path(place, name) for name in files if name.lower().endswith(suffixes) and not name.startswith(".")]
    return sorted(photos, key=lambda photo: photo.parts)  # Windows would ignore case, and give other digests


def expand_wildcards(names: Iterable[str]) -> list[str]:
    """Windows's shells leave `*` and `?` to the program. A name that exists or matches nothing stays as it is."""
    expanded = []
    for name in names:
        path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises on odd text)
        pattern = str(path).replace("[", "[[]")  # a bracket is part of a name, as in "Holiday [2024]"
        matches = [] if os.path.lexists(path) else glob.glob(pattern)  # noqa: PTH207 (Path's takes no full path)
        expanded += sorted(matches) or [name]
    return expanded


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
            raise CaplibError(f"There are no photos in {name}. Expected files that end in {', '.join(SUFFIXES)}.")
    if not any(photo.exists() for _, _, photo in found):
        raise CaplibError(f"There is no photo or folder at {given[0]}. Check the path.")
    short = {name: photo for name, _, photo in found}
    return short if len(short) == len(found) else {name: photo for _, name, photo in found}


def _raise_error(error: OSError) -> None:
    raise error


@contextmanager
def _readable_errors(photo: Any) -> Iterator[None]:
    """Turn a failure to read a photo into a message that names it."""
    name = photo if isinstance(photo, str | os.PathLike) else getattr(photo, "filename", getattr(photo, "name", None))
    label = name if name and isinstance(name, str | os.PathLike) else f"in this {type(photo).__name__}"
    try:
        yield
    except FileNotFoundError as error:
        raise CaplibError(f"There is no photo at {label}. Check the path.") from error
    except Image.DecompressionBombError as error:
        raise CaplibError(
            f"The photo {label} is over the limit of {MAX_PIXELS // 10**6} megapixels. Shrink it."
        ) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, ImportError) as error:
        raise CaplibError(
            f"Cannot read the photo {label} ({str(error).strip()}). Replace it, or save it again as JPEG or PNG."
        ) from error


def _binary_file(photo: Any) -> IO[bytes]:
    """A file of our own, which Pillow may move about in and close. Of the caller's open file, it is a copy."""
    if isinstance(photo, str | os.PathLike):
        return Path(photo).expanduser().open("rb")
    if not hasattr(photo, "read"):
        advice = "io.BytesIO(photo)" if isinstance(photo, bytes | bytearray) else "one of those"
        raise CaplibError(
            f"A photo is a path, a PIL image, a NumPy array or an open binary file, and not {type(photo).__name__}. "
            f"Pass {advice}."
        )
    if getattr(photo, "closed", False):
        raise CaplibError("The photo's file is closed. Pass it while it is open, or pass its path.")
    if isinstance(photo, io.TextIOBase) or not isinstance(photo.read(0), bytes):
        raise CaplibError('The photo\'s file is open as text. Open it in binary mode, as in open(path, "rb").')
    if not (hasattr(photo, "seekable") and photo.seekable()):  # such as a pipe
        return io.BytesIO(photo.read())
    with _CALLERS_OBJECT:
        place = photo.tell()
        try:
            photo.seek(0)
            return io.BytesIO(photo.read())
        finally:
            photo.seek(place)


def _open(file: IO[bytes]) -> Image.Image:
    """Read a header, and refuse a photo that is too large before any of it is decoded."""
    try:
        opened = _identify(file)
    except Image.DecompressionBombError:  # the WebP and GIF readers ask Pillow's limit themselves
        with _PILLOWS_LIMIT:
            usual, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS // 2  # it refuses above twice that
            try:
                opened = _identify(file)
            finally:
                Image.MAX_IMAGE_PIXELS = usual
    _check_size(*opened.size)
    return opened


def _identify(file: IO[bytes]) -> Image.Image:
    """As `Image.open`, which lacks HEIC and refuses a phone's largest photos unless the whole process is changed."""
    Image.preinit()  # the common formats come first
    Image.init()
    file.seek(0)
    prefix = file.read(16)
    readers: list[Any] = [(_heif_reader, _is_heif), *(Image.OPEN[name] for name in Image.ID)]
    cause = "it is in no known image format" if prefix else "it is empty"
    for reader, accepts in readers:
        try:
            accepted = accepts is None or accepts(prefix)
            if isinstance(accepted, str):  # why this Pillow cannot read the format
                cause = accepted
            elif accepted:
                file.seek(0)
                return reader(file, "")
        except (SyntaxError, IndexError, TypeError, struct.error):  # how a reader says that the format is another
            continue
    raise OSError(cause)


def _heif_reader(file: IO[bytes], name: str) -> Image.Image:
    import pillow_heif  # here, since an exported model runs without it

    return pillow_heif.HeifImageFile(file, name)


def _is_heif(prefix: bytes) -> bool:
    return prefix[4:8] == b"ftyp" and prefix[8:12] not in (b"avif", b"avis")


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if not width * height:
        raise CaplibError(f"The photo is {width} by {height} pixels, so it shows nothing. Check how it was cropped.")


def _memory_lock(photo: Image.Image) -> Any:
    """Only one thread at a time may hold a large photo's pixels."""
    return _ONE_LARGE_PHOTO if photo.width * photo.height > _LARGE else nullcontext()


def _decode(opened: Image.Image, file: IO[bytes]) -> None:
    deep_colour, tags = _is_deep_colour(opened), getattr(opened, "tag_v2", {})
    if isinstance(opened, TiffImagePlugin.TiffImageFile):  # it asks Pillow's limit, unless it has its memory already
        opened.im = Image.new(opened.mode, (tags[_WIDTH], tags[_HEIGHT]), None).im
    opened.load()
    if not deep_colour:
        return
    # Pillow keeps the upper 8 of 16 bits, which is right unless the picture uses no more than the lower 12.
    too_dark = np.asarray(opened)[:, :, :3].max() < 16
    if tags.get(_PLANES) == 2 and (too_dark or tags.get(_COMPRESSION, 1) == 1):  # neither library decodes these right
        raise OSError("its 16-bit colours are stored in separate planes")
    if too_dark:
        file.seek(0)
        opened.paste(_from_deep_colour(file.read()).convert(opened.mode))


def _is_deep_colour(unread: Image.Image) -> bool:
    """Whether an image whose pixels are not yet read has colours of 16 bits."""
    if unread.mode not in ("RGB", "RGBA"):
        return False
    if isinstance(unread, TiffImagePlugin.TiffImageFile):
        return unread.tag_v2.get(_BITS_PER_SAMPLE, (8,))[0] == 16
    return unread.format == "PNG" and any(";16" in str(tile[3]) for tile in getattr(unread, "tile", ()))


def _from_deep_colour(content: bytes) -> Image.Image:
    import cv2

    values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise OSError("its colours of 16 bits are stored in an unusual way")
    colours = _eight_bits(values[:, :, 2::-1], 16)  # OpenCV puts blue first
    if values.shape[2] == 4:
        return Image.fromarray(np.dstack([colours, _eight_bits(values[:, :, 3], 16)]))
    return Image.fromarray(colours)


def _from_image(image: Image.Image, side: int | None) -> Pixels:
    _check_size(*image.size)
    with _CALLERS_OBJECT:
        if file := _undecoded_file(image):
            return load_photo(_binary_file(file), side)
        try:
            image.load()
        except (AssertionError, AttributeError) as error:  # how Pillow meets a file that has gone
            raise CaplibError(
                "The PIL image's file was closed before its pixels were read. Use it inside its `with` block, or "
                "pass its path."
            ) from error
        with _memory_lock(image), closing(ImageOps.exif_transpose(image)) as upright:  # a copy
            return _pixels(upright, side, getattr(image, "tag_v2", {}))


def _undecoded_file(image: Image.Image) -> IO[bytes] | None:
    """The file of an image that is only opened, where Pillow would decode it to other pixels than `load_photo` does.

    We decode a large JPEG or HEIC at a fraction of its size. Pillow scrambles some TIFFs that lie sideways, and drops
    the lower bits of 16-bit colours.
    """
    if image.format == "HEIF":
        undecoded = not getattr(image, "is_animated", False)  # it lets go of its file when it is decoded
    else:
        differs = image.format in ("JPEG", "MPO", "TIFF") or _is_deep_colour(image)
        undecoded = differs and bool(getattr(image, "tile", None))
    return getattr(image, "fp", None) if undecoded and image.tell() == 0 else None


def _from_array(array: np.ndarray) -> Image.Image:
    """Unlike a file, an array does not say what its axes and numbers mean, so only the usual forms are taken."""
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in _CHANNELS)):
        if array.ndim == 3 and array.shape[0] in _CHANNELS:
            advice = "If its channels come first, pass array.transpose(1, 2, 0)."
        else:
            advice = "Pass one photo's pixels."
        raise CaplibError(
            f"A photo's array has the shape {array.shape}. Expected (H, W), (H, W, 3) or (H, W, 4). {advice}"
        )
    _check_size(array.shape[1], array.shape[0])
    if array.dtype.kind == "f":
        low, high = array.min(), array.max()
        if not (low >= -_ROUNDING and high <= 1 + _ROUNDING):
            found = f"floats from {low:g} to {high:g}" if np.isfinite([low, high]).all() else "NaN or infinity"
            raise CaplibError(
                f"A photo's array holds {found}. Expected floats from 0 to 1: divide by 255 if that is white, and undo "
                "any standardisation."
            )
        array = (255 * array.astype("float32")).round().astype("uint8")
    elif array.dtype != np.uint8:
        raise CaplibError(
            f"A photo's array holds {array.dtype}, which does not say what number is white. Pass uint8 from 0 to 255, "
            "or floats from 0 to 1."
        )
    return Image.fromarray(array[:, :, 0] if array.shape[2:] == (1,) else array)


def _pixels(upright: Image.Image, side: int | None, tiff_tags: Any) -> Pixels:
    photo = _as_rgb(upright, tiff_tags)
    return np.array(photo if side is None else photo.resize((side, side), Image.Resampling.BICUBIC))


def _eight_bits(values: np.ndarray, bits: int) -> Pixels:
    """Grey levels from numbers of any type.

    A file does not say which number is white: scanners keep 12 bits in 16, and floats end at 1 or at 255. White is
    therefore the least of the usual limits that holds the picture. With negative numbers, black is minus that.
    """
    floats = values.dtype.kind == "f"
    grey = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    grey[grey < -1e30] = 0  # what maps hold for a place without data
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


def _as_rgb(photo: Image.Image, tags: Any) -> Image.Image:
    signed = tags.get(_SAMPLE_FORMAT, (1,))[0] == 2
    if photo.mode.startswith(("I", "F")) or (signed and photo.mode == "L"):  # Pillow would clip these at 0 and 255
        values = np.asarray(photo)
        if values.dtype.kind != "f":  # Pillow takes all 8-bit numbers as unsigned, and all 32-bit ones as signed
            values = values.astype(f"{'i' if signed else 'u'}{values.itemsize}")
        photo = Image.fromarray(_eight_bits(values, tags.get(_BITS_PER_SAMPLE, (16,))[0] - signed))
    if photo.has_transparency_data:
        rgba = photo if photo.mode == "RGBA" else photo.convert("RGBA")
        photo = Image.new("RGB", rgba.size, "white")
        photo.paste(rgba, mask=rgba)
    return photo if photo.mode == "RGB" else photo.convert("RGB")
