"""Putting the page together. It holds its photos, and gets all text as JSON, which its scripts set only as text."""

import base64
import hashlib
import io
import json
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from caplib._progress import progress
from caplib.data.examples import Example, ImageId
from caplib.evaluation.metrics import DECIDING, METRICS
from caplib.evaluation.ratings import items_of
from caplib.evaluation.results import System
from caplib.images import thumbnail

__all__ = ["browse_page"]

_SCORES = (DECIDING, "Bleu_4", "ROUGE_L")
_SIDES = {500: 480, 2000: 320}  # the photos' longer side in pixels, by the most photos. More than that get 224
_SCRIPTS = ("common.js", "browse.js", "rate.js")


def browse_page(
    title: str,
    test: Sequence[Example],
    systems: Sequence[System],
    pairs: Sequence[tuple[System, System]] = (),
    groups: Mapping[ImageId, str] | None = None,
) -> str:
    """The page for systems that were scored on `test`. Raters choose between the captions of each of the `pairs`.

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
    places = {image_id: place for place, image_id in enumerate(ids)}
    numbers = {system.name: number for number, system in enumerate(systems)}
    items = {item.code: item for pair in pairs for item in items_of(*pair)}
    content = {
        "title": title,
        "lang": systems[0].lang,
        "metrics": [METRICS[key].title for key in _SCORES],
        "photos": [{"id": str(e.id), "group": (groups or {}).get(e.id, ""), "references": e.captions} for e in test],
        "systems": [_system(system, ids) for system in systems],
        # Sorting by the code mixes photos and pairs, in one order for all raters, so that their items overlap.
        "items": [[code, places[items[code].photo], *map(numbers.get, items[code].systems)] for code in sorted(items)],
    }
    sources = {name: (files(__package__) / name).read_text("utf-8") for name in ("page.html", "page.css", *_SCRIPTS)}
    script = "\n".join(sources[name] for name in _SCRIPTS)
    return Template(sources["page.html"]).substitute(
        style=sources["page.css"],
        style_hash=_hash(sources["page.css"]),
        script=script,
        script_hash=_hash(script),
        content=json.dumps(content, ensure_ascii=False).replace("<", "\\u003c"),
        photos="\n".join(_embedded([example.photo for example in test])),
    )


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
