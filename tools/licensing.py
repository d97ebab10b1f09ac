"""Keeps the data sets' photos and reference captions, which we may not redistribute, out of the stored lessons.

A cell that shows them has the tag "data-set", and a notice is stored in place of its output. Any other cell whose
picture looks like a photo needs the tag "open-pictures", which says that it shows only samples, or what was computed.
A model may write a reference caption by chance, so a cell that prints its captions can have "generated-captions".
"""

import base64
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from caplib import store

WITHHELD, OPEN_PICTURES, GENERATED = "data-set", "open-pictures", "generated-captions"
NOTICE = {
    "output_type": "stream",
    "name": "stdout",
    "text": [
        "This output is not stored, because it shows the data set's photos or captions. Run the cell to see it.\n"
    ],
}

_READS_PHOTOS = re.compile(r"\bcorpus\b|\.photo\b|\.photos\b|task_photos")
_BLOCK, _BLOCKS = 12, 3  # a photo has at least so many blocks of so many pixels, along each side
_WHITE, _PALE = 245, 180  # grey levels: of paper, and of a diagram's boxes
_SHORTEST = 7  # words of two letters or more. A shorter caption is often a sentence that anyone might write
Words = tuple[str, ...]


def faults(notebook: dict[str, Any], references: set[Words]) -> Iterator[str]:
    """What may not be committed. Without the data sets' `references`, only the tags and the pictures are checked."""
    for place, cell in enumerate(notebook["cells"]):
        tags, outputs = cell["metadata"].get("tags", ()), cell.get("outputs", [])
        source = "".join(cell["source"])
        if WITHHELD in tags and outputs not in ([], [NOTICE]):
            yield f"Cell {place} shows the data set, and has an output."
        if OPEN_PICTURES in tags and _READS_PHOTOS.search(source):
            yield f'Cell {place} has the tag "{OPEN_PICTURES}", but reads photos of the data set.'
        if OPEN_PICTURES not in tags and any(map(looks_like_a_photo, _pictures(outputs))):
            yield f'Cell {place} may show a photo. Give it the tag "{WITHHELD}" or "{OPEN_PICTURES}".'
        for text in (source, "" if GENERATED in tags else _text(outputs)):
            if caption := _reference_in(text, references):
                yield f'Cell {place} has the reference caption "{caption}".'


def looks_like_a_photo(picture: Image.Image) -> bool:
    """Whether some square of it has no white paper and no plain area. Charts have one or the other everywhere."""
    grey = np.asarray(picture.convert("L"), float)
    if min(grey.shape) < _BLOCK * _BLOCKS:
        return False
    blocks = sliding_window_view(grey, (_BLOCK, _BLOCK))[::_BLOCK, ::_BLOCK]  # (rows, columns, block, block)
    has_paper = (blocks >= _WHITE).mean(axis=(2, 3)) > 0.1
    medians = np.median(blocks, axis=(2, 3), keepdims=True)
    noise = np.where(medians > _PALE, 2, 1)  # JPEG adds some around dark text
    is_plain = (np.abs(blocks - medians) <= noise).mean(axis=(2, 3)) > 0.5
    squares = sliding_window_view(~has_paper & ~is_plain, (_BLOCKS, _BLOCKS))
    return bool(squares.all(axis=(2, 3)).any())


def reference_captions(data: Path) -> set[Words]:
    """Those of COCO and of Flickr8k, in English and in Arabic, that are in a data folder."""
    captions = []
    for file in data.glob("coco/annotations/captions_*.json"):
        captions += [annotation["caption"] for annotation in store.read_json(file)["annotations"]]
    for file in data.glob("flickr8k/Flickr8k_text/[Ff]lickr8k[.-]*.txt"):
        captions += [line.partition("\t")[2] for line in file.read_text("utf-8").splitlines()]
    return {words for words in map(_words, captions) if len(words) >= _SHORTEST}


def _words(text: str) -> Words:
    """Without the words of one letter, which the thesis's cleaning drops."""
    return tuple(re.findall(r"[^\W\d_]{2,}", text.lower()))


def _reference_in(text: str, references: set[Words]) -> str:
    words = _words(text)
    runs = (words[start : start + length] for start in range(len(words)) for length in range(_SHORTEST, 40))
    return next((" ".join(run) for run in runs if run in references), "")


def _pictures(outputs: list[dict[str, Any]]) -> Iterator[Image.Image]:
    for output in outputs:
        for kind, content in output.get("data", {}).items():
            if kind.startswith("image/"):
                yield Image.open(io.BytesIO(base64.b64decode("".join(content))))


def _text(outputs: list[dict[str, Any]]) -> str:
    parts = [output.get("text", "") for output in outputs]
    parts += [output.get("data", {}).get(kind, "") for output in outputs for kind in ("text/plain", "text/html")]
    return re.sub(r"<[^>]*>", " ", " ".join("".join(part) for part in parts))
