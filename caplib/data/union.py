"""Training on several data sets at once. They all come from Flickr, so one's test photo may be in another."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from caplib.data import coco, flickr8k, karpathy
from caplib.data.examples import Corpus, Example, SplitConfig, at_most
from caplib.errors import CaplibError
from caplib.images import load_photo
from caplib.util.arrays import Floats

__all__ = ["flickr_id"]

_DUPLICATE_CORRELATION = 0.9  # a resized copy of a photo is near 1, and two different photos seldom pass 0.7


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
    more = _without_flickr_photos(data, pool, at_most(coco.read_pool(data, pool), most), (*base.validation, *base.test))
    return replace(base, train=(*base.train, *more), files=(*base.files, coco.captions_file(data, "train")))


def flickr8k_with_more_coco(data: Path, most: int | None = None) -> Corpus:
    """`flickr8k_with_coco`, whose training and validation sets gain Karpathy's. His test photos stay out of both."""
    base, more = flickr8k_with_coco(data, most), karpathy.corpus(data)
    held_out = {example.id for example in (*more.validation, *more.test)}
    train = [example for example in base.train if example.id not in held_out]
    present = {example.id for example in train}
    new_photos = [example for example in more.train if example.id not in present]
    train += without_duplicates(new_photos, (*base.validation, *base.test))
    more_validation = without_duplicates(more.validation, (*_from_flickr8k(train), *base.test))
    validation = (*base.validation, *more_validation)
    return replace(base, train=tuple(train), validation=validation, files=(*base.files, *more.files))


def draw_of_both(data: Path) -> Corpus:
    """As many photos of Karpathy's COCO and of Flickr8k as two cores can fine-tune a language model on.

    Such a model learns capital letters and punctuation, so the captions get one form. The test set is COCO's people.
    """
    more, flickr = karpathy.corpus(data), flickr8k.corpus(data)
    flickr_train = at_most(flickr.train, 1400)
    train = without_duplicates(at_most(more.train, 2400), (*flickr.validation, *flickr.test)) + flickr_train
    validation = without_duplicates(at_most(more.validation, 200), (*flickr_train, *flickr.test))
    validation += at_most(flickr.validation, 200)
    files = (*more.files, *flickr.files, coco.captions_file(data, "val"))
    corpus = Corpus(_in_sentences(train), _in_sentences(validation), (), files)
    return replace(corpus, test=unseen_people(data, corpus))


def draw_of_flickr8k(data: Path, sizes: SplitConfig) -> Corpus:
    """So many photos of each official set, with captions in the form of sentences."""
    whole = flickr8k.corpus(data)
    drawn = (at_most(examples, getattr(sizes, split)) for split, examples in whole.splits.items())
    train, validation, test = map(_in_sentences, drawn)
    return replace(whole, train=train, validation=validation, test=test)


def _in_sentences(examples: Sequence[Example]) -> tuple[Example, ...]:
    return tuple(replace(example, captions=tuple(map(as_sentence, example.captions))) for example in examples)


def as_sentence(caption: str) -> str:
    """With a capital letter and a full stop, and without the spaces that Flickr8k puts around punctuation.

    >>> as_sentence('''a man 's dog , beside a " stop " sign''')
    'A man\\'s dog, beside a "stop" sign.'
    """
    text = " ".join((caption.lower() if caption.isupper() else caption).split())
    text = re.sub(r" (?=[,.;:!?)]|'s\b|n't\b)|(?<=\() ", "", re.sub(r'" ([^"]*) "', r'"\1"', text))
    return text[:1].upper() + text[1:].rstrip(".!?,;") + "."


def with_less_of_flickr8k(corpus: Corpus, train: int, validation: int) -> Corpus:
    """Keep this many of Flickr8k's photos in these two sets, and any others. The test set stays the official one."""

    def fewer(examples: Sequence[Example], most: int) -> tuple[Example, ...]:
        flickr = _from_flickr8k(examples)
        dropped = {example.id for example in flickr} - {example.id for example in at_most(flickr, most)}
        return tuple(example for example in examples if example.id not in dropped)

    return replace(corpus, train=fewer(corpus.train, train), validation=fewer(corpus.validation, validation))


def unseen_test_photos(data: Path, corpus: Corpus) -> tuple[Example, ...]:
    """Those of Karpathy's test photos that a corpus does not train on."""
    return unseen(karpathy.corpus(data).test, corpus)


def unseen(examples: Sequence[Example], corpus: Corpus) -> tuple[Example, ...]:
    """Those of COCO's photos that a corpus does not train on, under either set's name."""
    trained = {example.id for example in corpus.train}
    new = [example for example in examples if example.id not in trained]
    return tuple(without_duplicates(new, _from_flickr8k(corpus.train)))


def unseen_people(data: Path, corpus: Corpus, count: int = 1000) -> tuple[Example, ...]:
    """The first photos of people in COCO's validation pool that a corpus does not train on, under either set's name."""
    return _unseen_in_pool(data, corpus, lambda example: example.has_person)[:count]


def unseen_without(data: Path, corpus: Corpus, kinds: Collection[str], count: int = 1000) -> tuple[Example, ...]:
    """As `unseen_people`, of the photos in which COCO's labels have none of these kinds of object."""

    def has_none(example: Example) -> bool:
        return example.objects is not None and example.objects.isdisjoint(kinds)

    return _unseen_in_pool(data, corpus, has_none)[:count]


def _unseen_in_pool(data: Path, corpus: Corpus, wanted: Callable[[Example], bool]) -> tuple[Example, ...]:
    pool = coco.first_pool(data, "val")
    trained = {example.id for example in (*corpus.train, *corpus.validation)}
    examples = [example for example in coco.read_pool(data, pool) if wanted(example) and example.id not in trained]
    return tuple(_without_flickr_photos(data, pool, examples, _from_flickr8k(corpus.train)))


def _without_flickr_photos(
    data: Path, pool: str, examples: Sequence[Example], flickr: Sequence[Example]
) -> list[Example]:
    """Those of a COCO pool's examples that are none of the Flickr photos: by address, or without one by their look."""
    images = coco.open_coco(data / "coco" / "annotations" / f"captions_{pool}.json").imgs
    flickr_ids = {flickr_id(str(example.id)) for example in flickr}
    kept, without_address = set(), []
    for example in examples:
        address = images[example.id].get("flickr_url")
        if not address:
            without_address.append(example)
        elif flickr_id(address) not in flickr_ids:
            kept.add(example.id)
    kept |= {example.id for example in without_duplicates(without_address, flickr)}
    return [example for example in examples if example.id in kept]


def _from_flickr8k(examples: Sequence[Example]) -> list[Example]:
    return [example for example in examples if isinstance(example.id, str)]  # COCO's ids are numbers


def without_duplicates(examples: Sequence[Example], others: Sequence[Example]) -> list[Example]:
    """The examples whose photos look like none of the others'."""
    if not examples or not others:
        return list(examples)
    known = _gradient_vectors(others)  # (others, D)
    highest = [(known @ vector).max() for vector in _gradient_vectors(examples)]
    return [each for each, correlation in zip(examples, highest, strict=True) if correlation <= _DUPLICATE_CORRELATION]


def _gradient_vectors(examples: Sequence[Example]) -> Floats:
    """The gradients of each photo's thumbnail, as a unit vector. Brightness alone would match any two skies."""
    small = np.array([load_photo(example.photo, side=16) for example in examples], "float32").mean(axis=-1)
    gradients = np.hstack([np.diff(small, axis=axis).reshape(len(small), -1) for axis in (1, 2)])
    return gradients / (np.linalg.norm(gradients, axis=1, keepdims=True) + 1e-6)


def unmatched(path: Path) -> CaplibError:
    return CaplibError(
        f'{path} is not in COCO\'s format, with a "flickr_url" for each photo, so caplib cannot check whether '
        "it contains Flickr8k's test photos. Start from COCO's own captions file."
    )
