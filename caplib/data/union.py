"""Training on several data sets at once. They all come from Flickr, so one's test photo may be in another."""

import re
from dataclasses import replace
from pathlib import Path

from caplib.data import coco, flickr8k
from caplib.data.examples import Corpus
from caplib.errors import CaplibError

__all__: list[str] = []


def flickr_id(name: str) -> str:
    """The number that Flickr gave a photo, from a file's name or address: "1000268201_693b08cb0e.jpg"."""
    return re.split("[_.]", name.rpartition("/")[2])[0].lstrip("0")


def held_out_ids(corpus: Corpus) -> set[str]:
    return {flickr_id(str(example.id)) for example in (*corpus.validation, *corpus.test)}


def flickr8k_with_coco(data: Path) -> Corpus:
    """Flickr8k, whose training set gains COCO's training pool less any photo that Flickr8k validates or tests on."""
    base, pool = flickr8k.corpus(data), coco.first_pool(data, "train")
    examples, held_out = coco.read_pool(data, pool), held_out_ids(base)
    path = data / "coco" / "annotations" / f"captions_{pool}.json"
    images = coco.open_coco(path).imgs
    if not all("flickr_url" in image for image in images.values()):
        raise unmatched(path)
    more = (example for example in examples if flickr_id(images[example.id]["flickr_url"]) not in held_out)
    return replace(base, train=(*base.train, *more))


def unmatched(path: Path) -> CaplibError:
    return CaplibError(
        f'{path} is not in COCO\'s format, with a "flickr_url" for each photo, so its photos cannot be told from '
        "Flickr8k's test photos. Start from COCO's own captions file."
    )
