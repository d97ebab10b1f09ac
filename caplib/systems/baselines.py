"""Captions that need no model. A score means little until it stands beside theirs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from caplib.data import Corpus, Example
from caplib.data.examples import ImageId, references_of
from caplib.evaluation import score
from caplib.text import clean
from caplib.util.arrays import Floats, Ints

_SHORTLIST, _JUDGES, _BLOCK = 20, 1000, 2048


def best_fixed_sentence(corpus: Corpus, cleaning: str, lang: str = "en") -> str:
    """The training caption with the best CIDEr when it is given for every validation photo.

    Scoring them all would take hours. CIDEr is near to a mean cosine of TF-IDF vectors, which gives a shortlist.
    """
    judges = corpus.validation[:_JUDGES]
    candidates = sorted({caption for example in corpus.train for caption in example.captions})
    references = [caption for example in judges for caption in example.captions]
    cosine = np.zeros(len(candidates))
    for n in (1, 2, 3, 4):
        counter = TfidfVectorizer(analyzer=lambda caption, n=n: _ngrams(clean(caption, cleaning, lang), n))
        vectors = counter.fit_transform(candidates + references)
        cosine += vectors[: len(candidates)] @ np.asarray(vectors[len(candidates) :].mean(axis=0)).ravel()
    wanted = references_of(judges)
    shortlist = [candidates[n] for n in np.argsort(-cosine, kind="stable")[:_SHORTLIST]]

    def cider(sentence: str) -> float:
        return score(dict.fromkeys(wanted, sentence), wanted, lang=lang, cleaning=cleaning, meteor=False)["CIDEr"]

    return max(shortlist, key=cider)


def nearest_captions(corpus: Corpus, train_features: Any, test_features: Any) -> dict[ImageId, str]:
    """For each test photo, the first caption of the training photo whose features have the highest cosine."""
    nearest = nearest_rows(train_features, test_features)
    return {example.id: corpus.train[n].captions[0] for example, n in zip(corpus.test, nearest, strict=True)}


def nearest_rows(known: Any, asked: Any) -> Ints:
    """For each row of `asked`, the row of `known` with the highest cosine."""
    queries = _unit(asked[:])
    best, nearest = np.full(len(queries), -np.inf), np.zeros(len(queries), int)
    for start in range(0, len(known), _BLOCK):
        cosines = queries @ _unit(known[start : start + _BLOCK]).T
        nearest = np.where(cosines.max(axis=1) > best, start + cosines.argmax(axis=1), nearest)
        best = np.maximum(best, cosines.max(axis=1))
    return nearest


def shuffled(captions: Mapping[ImageId, str], seed: int) -> dict[ImageId, str]:
    """What the model says when every photo is swapped for another: each id gets another photo's caption."""
    ids = list(captions)
    ring = [ids[n] for n in np.random.default_rng(seed).permutation(len(ids))]
    swapped = dict(zip(ring, ring[1:] + ring[:1], strict=True))
    return {image_id: captions[swapped[image_id]] for image_id in ids}


def has_second_captions(test: Sequence[Example]) -> bool:
    """Whether enough photos have several captions for one to be scored against the rest."""
    return sum(len(example.captions) > 1 for example in test) > 1


def one_against_the_rest(test: Sequence[Example]) -> tuple[dict[ImageId, str], list[Example]]:
    """Each photo's first caption, and the photos with only their other captions."""
    enough = [example for example in test if len(example.captions) > 1]
    return {e.id: e.captions[0] for e in enough}, [Example(e.id, e.photo, e.captions[1:], e.objects) for e in enough]


def _ngrams(words: list[str], n: int) -> list[str]:
    return [" ".join(words[start : start + n]) for start in range(len(words) - n + 1)] or ["(too short)"]


def _unit(features: Floats) -> Floats:
    return normalize(features.mean(axis=(1, 2)))
