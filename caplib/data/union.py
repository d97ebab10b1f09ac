"""Training on several data sets at once. They all come from Flickr, so one's test photo may be in another."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from caplib.data import coco, flickr8k, karpathy
from caplib.data.examples import Corpus, Example, at_most
from caplib.errors import CaplibError
from caplib.images import load_photo
from caplib.util.arrays import Floats

__all__ = ["flickr_id"]

_ALIKE = 0.9  # a resized copy of a photo is near 1, and two different photos seldom pass 0.7


def flickr_id(name: str) -> str:
    """The number that Flickr gave a photo, from a file's name or address.

    >>> flickr_id("1234567_0a1b2c3d4e.jpg")
    '1234567'
    """
    return re.split("[_.]", name.rpartition("/")[2])[0].lstrip("0")


def held_out_ids(corpus: Corpus) -> set[str]:
    return {flickr_id(str(example.id)) for example in (*corpus.validation, *corpus.test)}


def flickr8k_with_coco(data: Path, most: int | None = None) -> Corpus:
    """Flickr8k, whose training set gains COCO's training pool, or `most` photos of it.

    Any photo that Flickr8k validates or tests on is left out.
    """
    base, pool = flickr8k.corpus(data), coco.first_pool(data, "train")
    more = _not_among(data, pool, at_most(coco.read_pool(data, pool), most), (*base.validation, *base.test))
    return replace(base, train=(*base.train, *more), files=(*base.files, coco.captions_file(data, "train")))


def flickr8k_with_more_coco(data: Path, most: int | None = None) -> Corpus:
    """`flickr8k_with_coco`, whose training and validation sets gain Karpathy's. His test photos stay out of both."""
    base, more = flickr8k_with_coco(data, most), karpathy.corpus(data)
    held_out = {example.id for example in (*more.validation, *more.test)}
    train = [example for example in base.train if example.id not in held_out]
    present = {example.id for example in train}
    train += _unlike([e for e in more.train if e.id not in present], (*base.validation, *base.test))
    validation = (*base.validation, *_unlike(more.validation, (*_from_flickr8k(train), *base.test)))
    return replace(base, train=tuple(train), validation=validation, files=(*base.files, *more.files))


def with_less_of_flickr8k(corpus: Corpus, train: int, validation: int) -> Corpus:
    """Keep so many of Flickr8k's photos in these two sets, and any others. The test set stays the official one."""

    def fewer(examples: Sequence[Example], most: int) -> tuple[Example, ...]:
        flickr = _from_flickr8k(examples)
        dropped = {example.id for example in flickr} - {example.id for example in at_most(flickr, most)}
        return tuple(example for example in examples if example.id not in dropped)

    return replace(corpus, train=fewer(corpus.train, train), validation=fewer(corpus.validation, validation))


def unseen_test_photos(data: Path, corpus: Corpus) -> tuple[Example, ...]:
    """Those of Karpathy's test photos that a corpus does not train on, under either set's name."""
    trained = {example.id for example in corpus.train}
    return tuple(_unlike([e for e in karpathy.corpus(data).test if e.id not in trained], _from_flickr8k(corpus.train)))


def unseen_people(data: Path, corpus: Corpus, count: int = 1000) -> tuple[Example, ...]:
    """The first photos of people in COCO's validation pool that a corpus does not train on, under either set's name."""
    pool, trained = coco.first_pool(data, "val"), {e.id for e in (*corpus.train, *corpus.validation)}
    people = [example for example in coco.read_pool(data, pool) if example.has_person and example.id not in trained]
    return tuple(_not_among(data, pool, people, _from_flickr8k(corpus.train))[:count])


def _not_among(data: Path, pool: str, examples: Sequence[Example], flickr: Sequence[Example]) -> list[Example]:
    """Those of a COCO pool's examples that are none of the Flickr photos: by address, or without one by their look."""
    images = coco.open_coco(data / "coco" / "annotations" / f"captions_{pool}.json").imgs
    addresses, ids = {e.id: images[e.id].get("flickr_url") for e in examples}, {flickr_id(str(e.id)) for e in flickr}
    shared = {number for number, address in addresses.items() if address and flickr_id(address) in ids}
    unnamed = [example for example in examples if not addresses[example.id]]
    shared |= {example.id for example in unnamed} - {example.id for example in _unlike(unnamed, flickr)}
    return [example for example in examples if example.id not in shared]


def _from_flickr8k(examples: Sequence[Example]) -> list[Example]:
    return [example for example in examples if isinstance(example.id, str)]  # COCO's ids are numbers


def _unlike(examples: Sequence[Example], others: Sequence[Example]) -> list[Example]:
    """The examples whose photos look like none of the others'."""
    if not examples or not others:
        return list(examples)
    known = _thumbnails(others)
    return [e for e, row in zip(examples, _thumbnails(examples), strict=True) if (known @ row).max() <= _ALIKE]


def _thumbnails(examples: Sequence[Example]) -> Floats:
    """Rows whose products are correlations of small pictures' slopes. Brightness alone would match any two skies."""
    small = np.array([load_photo(example.photo, side=16) for example in examples], "float32").mean(axis=-1)
    slopes = np.hstack([np.diff(small, axis=axis).reshape(len(small), -1) for axis in (1, 2)])
    return slopes / (np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-6)


def unmatched(path: Path) -> CaplibError:
    return CaplibError(
        f'{path} is not in COCO\'s format, with a "flickr_url" for each photo, so its photos cannot be told from '
        "Flickr8k's test photos. Start from COCO's own captions file."
    )
