"""Putting the pages together. Each holds its photos, and gets all text as JSON, which its scripts set only as text."""

import base64
import hashlib
import io
import json
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from caplib.data.examples import Example, ImageId
from caplib.evaluation.metrics import DECIDING, METRICS
from caplib.evaluation.rating_files import alias
from caplib.evaluation.ratings import Item, items_of
from caplib.evaluation.results import System
from caplib.images import thumbnail
from caplib.util.progress import progress

__all__ = ["browse_page", "rating_page"]

_SCORES = (DECIDING, "Bleu_4", "ROUGE_L")
_SIDES = {500: 480, 2000: 320}  # the photos' longer side in pixels, by the most photos. More than that get 224


def browse_page(
    title: str,
    test: Sequence[Example],
    systems: Sequence[System],
    pairs: Sequence[tuple[System, System]] = (),
    groups: Mapping[ImageId, str] | None = None,
) -> str:
    """The page with every caption and score of systems that were scored on `test`.

    With `pairs`, it also lets you rate those yourself. Give other raters `rating_page`, which names no system.

    >>> import tempfile
    >>> from caplib.data.examples import references_of
    >>> from caplib.data.samples import sample_photos
    >>> from caplib.evaluation.results import load_system, write_result
    >>> from caplib.evaluation.scoring import evaluate
    >>> test = [Example(name, photo, (f"a photo of a {name}",)) for name, photo in sample_photos().items()]
    >>> said = {example.id: "a photo" for example in test}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_result(Path(folder, "seed0"), evaluate(said, references_of(test), meteor=False), {}, said, None)
    ...     browse_page("Six photos", test, [load_system(Path(folder))])[:15]
    '<!doctype html>'
    """
    ids = [str(example.id) for example in test]
    views: dict[str, Any] = {}
    views["browse"] = {
        "title": title,
        "lang": systems[0].lang,
        "metrics": [METRICS[key].title for key in _SCORES],
        "photos": [{"id": str(e.id), "group": (groups or {}).get(e.id, ""), "references": e.captions} for e in test],
        "systems": [_system(system, ids) for system in systems],
    }
    if items := _items(pairs):
        views["rate"] = _rating_content(items, pairs, ids)
    return _page(views, [example.photo for example in test])


def rating_page(test: Sequence[Example], pairs: Sequence[tuple[System, System]]) -> str:
    """The page on which raters choose between the captions of each of the `pairs`, which were scored on `test`.

    It holds photos and captions only: no name of a system or a file, no score and no reference.

    >>> import tempfile
    >>> from caplib.data.examples import references_of
    >>> from caplib.data.samples import sample_photos
    >>> from caplib.evaluation.results import load_system, write_result
    >>> from caplib.evaluation.scoring import evaluate
    >>> test = [Example(name, photo, (f"a photo of a {name}",)) for name, photo in sample_photos().items()]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name, caption in (("baseline", "a photo"), ("proposed", "a picture")):
    ...         said = {example.id: caption for example in test}
    ...         scores = evaluate(said, references_of(test), meteor=False)
    ...         write_result(Path(folder, name, "seed0"), scores, {}, said, None)
    ...     page = rating_page(test, [(load_system(Path(folder, "proposed")), load_system(Path(folder, "baseline")))])
    >>> "a picture" in page, "proposed" in page
    (True, False)
    """
    items = _items(pairs)
    photos = {str(example.id): example.photo for example in test}
    ids = list(dict.fromkeys(item.photo for item in items))  # in the order of rating, so that the first loads first
    return _page({"rate": _rating_content(items, pairs, ids)}, [photos[image_id] for image_id in ids])


def _page(views: Mapping[str, Any], photos: Sequence[Path]) -> str:
    """`views` has the content of each view, by the name of its HTML, CSS and JavaScript files."""

    def joined(names: Sequence[str]) -> str:
        return "\n".join((files(__package__) / name).read_text("utf-8") for name in names)

    style = joined(["page.css", *(f"{view}.css" for view in views)])
    script = joined(["common.js", *(f"{view}.js" for view in views)])
    return Template(joined(["page.html"])).substitute(
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        views=joined([f"{view}-view.html" for view in views]),
        content=json.dumps(views, ensure_ascii=False).replace("<", "\\u003c"),
        photos="\n".join(_embedded(photos)),
    )


def _items(pairs: Sequence[tuple[System, System]]) -> list[Item]:
    """Sorting by the code mixes photos and pairs, in one order for all raters, so that their items overlap."""
    items = {item.code: item for pair in pairs for item in items_of(*pair)}
    return [items[code] for code in sorted(items)]


def _rating_content(
    items: Sequence[Item], pairs: Sequence[tuple[System, System]], ids: Sequence[str]
) -> dict[str, Any]:
    """Each item's two captions stand in the order of their aliases, which says nothing about their systems."""
    systems = {system.name: system for pair in pairs for system in pair}
    captions = {name: system.captions() for name, system in systems.items()}
    places = {image_id: place for place, image_id in enumerate(ids)}
    entries = []
    for item in items:
        sides = [(alias(item.code, name), _neutral(captions[name][item.photo])) for name in item.systems]
        entries.append([item.code, places[item.photo], *sorted(sides)])
    return {"lang": pairs[0][0].lang if pairs else "", "items": entries}


def _neutral(caption: str) -> str:
    """A capital, a final full stop or a space before a comma would give away a system that writes them."""
    words = " ".join(caption.lower().split())
    return re.sub(r" (?=[.,;:!?،] )", "", words.rstrip(" .!。！।۔"))


def _system(system: System, ids: Sequence[str]) -> dict[str, Any]:
    """Its first seed's captions, and their scores times 100."""
    captions, table = system.captions(), system.runs[0].per_photo.set_index("image_id").loc[list(ids)]
    poolings = filter(None, (METRICS[key].resampling for key in _SCORES))
    scores = [np.round(100 * pooling.from_sums(pooling.terms(table)), 1).tolist() for pooling in poolings]
    return {"name": system.name, "title": system.title, "captions": [captions[each] for each in ids], "scores": scores}


def _embedded(photos: Sequence[Path]) -> list[str]:
    """Each as a block of data, which a browser decodes only when the photo is shown."""
    side = next((side for most, side in _SIDES.items() if len(photos) <= most), 224)

    def encoded(photo: Path) -> str:
        thumbnail(photo, side).save(content := io.BytesIO(), "JPEG", quality=65, optimize=True)
        return base64.b64encode(content.getvalue()).decode()

    blocks = []
    with ThreadPoolExecutor(4) as pool, progress("Shrinking photos", len(photos), "photo") as bar:
        for place, content in enumerate(pool.map(encoded, photos)):
            blocks.append(f'<script type="text/plain" id="photo{place}">{content}</script>')
            bar.update()
    return blocks


def _hash(source: str) -> str:
    """With it, the page's policy lets this source run and nothing else."""
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"
