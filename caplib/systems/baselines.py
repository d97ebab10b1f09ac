"""Captions that need no model. A score means little until it stands beside theirs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from caplib import store
from caplib.classic.rules import describe
from caplib.config import override
from caplib.data import Corpus, Example
from caplib.data.boxes import read_boxes
from caplib.data.examples import ImageId, photos_of, references_of
from caplib.evaluation import score
from caplib.systems.saved_captions import reusing_saved
from caplib.systems.system import CaptionSystem, Provenance, TestData
from caplib.systems.trained.features import features_of
from caplib.systems.trained.model import TrainedModel
from caplib.text import clean
from caplib.util.arrays import Floats, Ints
from caplib.versions.library import Code

_SHORTLIST, _JUDGES, _BLOCK = 20, 1000, 2048


@dataclass(frozen=True)
class Baseline(CaptionSystem):
    """It has the photos, the encoder and the cleaning of `model`, and stands beside the result named `beside`."""

    model: TrainedModel
    beside: str

    KIND, TITLE = "", ""
    shares_captions, costly = False, False

    def __post_init__(self) -> None:
        vars(self).update(seed=self.model.seed, cleaning=self.model.cleaning)

    @property
    def name(self) -> str:
        """That of its result."""
        return f"{self.beside}-{self.KIND}"

    def key(self, test: TestData) -> str:
        return store.fingerprint(self.KIND, self.model.key(test))

    def describe(self, test: TestData) -> dict[str, Any]:
        metadata = {key: value for key, value in self.model.describe(test).items() if key != "tuned_part"}
        return metadata | {"title": self.TITLE, "baseline": self.KIND, "baseline_of": self.beside, "trained": False}


class FixedSentence(Baseline):
    KIND, TITLE = "fixed", "Best fixed sentence"

    def captions(self, test: TestData) -> dict[ImageId, str]:
        sentence = best_fixed_sentence(test.corpus, self.cleaning, test.corpus.lang)
        return {example.id: sentence for example in test.examples}


class NearestPhoto(Baseline):
    KIND, TITLE = "nearest", "Nearest training photo"

    def captions(self, test: TestData) -> dict[ImageId, str]:
        recipe, outputs = self.model.recipe, self.model.outputs
        frozen = override(recipe.experiment, {"training.encoder_layers": 0})
        train_features = features_of(frozen, photos_of(test.corpus.train), recipe.data, outputs)
        test_features = features_of(frozen, photos_of(test.corpus.test), recipe.data, outputs)
        return nearest_captions(test.corpus, train_features, test_features)


class OneHuman(Baseline):
    KIND, TITLE = "human", "One human against the rest"

    def captions(self, test: TestData) -> dict[ImageId, str]:
        return one_against_the_rest(test.examples)[0]

    def references(self, test: TestData) -> Sequence[Example]:
        return one_against_the_rest(test.examples)[1]


class Rules(Baseline):
    """Sentences that rules make of the boxes which people drew on COCO's photos."""

    KIND, TITLE = "rules", "Rules on labelled boxes"
    shares_captions = True

    def captions(self, test: TestData) -> dict[ImageId, str]:
        boxes = read_boxes(self.model.recipe.data.path, test.examples)
        return {photo: describe(boxes[photo]) for photo in boxes}

    def describe(self, test: TestData) -> dict[str, Any]:
        fingerprint = self.model.fingerprint(test, list(self.captions(test).values()))
        return super().describe(test) | {"fingerprint": fingerprint}


class ShuffledPhotos(Baseline):
    """The model's own captions, each given to another photo."""

    KIND = "shuffled"
    shares_captions = True

    @property
    def _captioner(self) -> CaptionSystem:
        return reusing_saved(self.model, self.model.test, self.model.outputs)

    def captions(self, test: TestData) -> dict[ImageId, str]:
        return shuffled(self._captioner.captions(test), self.seed)

    def code(self) -> dict[str, Code]:
        return self.model.code()

    def provenance(self) -> Provenance:
        return Provenance(self._captioner.provenance().code)

    def describe(self, test: TestData) -> dict[str, Any]:
        title = f"{self.model.describe(test)['title']}, shuffled photos"
        model = store.fingerprint(self._captioner.provenance().training)
        return super().describe(test) | {"title": title, "trained": True, "model": model}


def without_training(model: TrainedModel) -> list[Baseline]:
    """The baselines that need only the model's photos and features."""
    name = model.recipe.experiment.name
    baselines: list[Baseline] = [FixedSentence(model, name), NearestPhoto(model, name)]
    return [*baselines, OneHuman(model, name)] if has_second_captions(model.test.examples) else baselines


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
