"""All that a model depends on, and the fingerprint that names it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from caplib import store
from caplib.config import CopyingConfig, CustomConfig, Experiment, LanguageConfig, SelfCriticalConfig
from caplib.config.sharing import shareable
from caplib.data import Corpus
from caplib.data.corpora import OWN, DataFolder, corpus_spec
from caplib.data.examples import photos_of
from caplib.data.seen import SeenPhotos
from caplib.encoders.specs import check_encoder
from caplib.errors import CaplibError
from caplib.folders.card import IGNORE, ignore_list, write_card
from caplib.folders.lineage import held_out_from, seen_by
from caplib.folders.model import WEIGHTS, WORDS, ModelFolder
from caplib.systems.trained.features import encoder_key
from caplib.text import Vocabulary
from caplib.text.cleaning import clean, readable
from caplib.text.detection import check_language
from caplib.text.nouns import Nouns
from caplib.text.vocabulary import fit_vocabulary
from caplib.training.typical import most_typical
from caplib.vectors import WordVectors, word_vectors
from caplib.vectors.sources import random_vectors, source_of
from caplib.versions.library import Code, code_of
from caplib.versions.reuse import folder_for, keeps


@dataclass(frozen=True, eq=False)
class Recipe:
    """Make one with `make_recipe`.

    `data` holds the word vectors and the classifiers' pictures. The first weights come from `start`, a saved model, or
    from the model of `earlier`. `code` is the version of caplib's code that would train it. A copying decoder
    `offers_new_nouns` once it is trained.
    """

    experiment: Experiment
    corpus: Corpus
    seed: int
    data: DataFolder
    start: ModelFolder | None
    earlier: "Recipe | None"
    code: Code
    offers_new_nouns: bool = True

    @cached_property
    def inputs(self) -> str:
        """A fingerprint of all that training depends on, apart from the seed and the code."""
        experiment, corpus = self.experiment, self.corpus
        examples = [[(store.digest(e.photo), e.captions) for e in split] for split in (corpus.train, corpus.validation)]
        vectors = source_of(experiment, self.data.path).fingerprint
        settings = (experiment.precision, experiment.text, experiment.decoder, experiment.training)
        parts: list[object] = [self.encoder_key, examples, vectors, settings]
        if experiment.side_tasks:
            pictures = [split.content for task in experiment.side_tasks for split in self.data.task_photos(task)]
            parts += [pictures, experiment.tasks, experiment.alternate]
        if experiment.self_critical.epochs:
            parts.append(experiment.self_critical)
        if experiment.losses:
            parts.append(experiment.losses)
        if self.decoders_vocabulary is not None:
            parts.append(self.decoders_vocabulary.content)
        if self.start:
            parts += [store.digest(self.start.path / name) for name in (WEIGHTS, WORDS)]
        if self.earlier:
            parts.append(self.earlier.inputs)
        if self.nouns:
            parts += [self.nouns.fingerprint, self.offers_new_nouns]
        if corpus.lang != (corpus_spec(experiment.corpus).lang or Corpus.lang):
            parts.append(corpus.lang)
        return store.fingerprint(*parts)

    @property
    def fingerprint(self) -> str:
        return store.fingerprint(self.inputs, self.seed)

    @property
    def base_folder(self) -> Path:
        """The name of its folder, before the version of the code is added."""
        return store.home() / "models" / f"{self.experiment.corpus}-seed{self.seed}-{self.fingerprint}"

    @property
    def folder(self) -> Path:
        return folder_for(self.base_folder, self.code_to_record, self.is_in)

    def is_in(self, folder: Path) -> bool:
        return store.is_finished(folder, self.fingerprint)

    @property
    def code_to_record(self) -> Code:
        """If training goes on from a model that other code trained, the new model is partly that code's work too."""
        if keeps() and self.previous and self.previous.trained_by != self.previous.code:
            return self.code | {"kept": store.fingerprint(self.previous.trained_by)}
        return self.code

    @property
    def trained_by(self) -> Code | None:
        """The code that has trained the model in its folder, or that will. None if the model does not say."""
        manifest = store.cached_manifest(self.folder / store.MANIFEST)
        return manifest.get("code") if manifest else self.code_to_record

    @property
    def previous(self) -> "Recipe | None":
        """The model that must be trained before this one."""
        if self.before_new_nouns:
            return self.before_new_nouns
        if not self.experiment.self_critical.epochs:
            return self.earlier
        return self.before_reverting if self.experiment.self_critical.revert else self.before_self_critical

    @cached_property
    def encoder_key(self) -> str:
        return encoder_key(self.experiment, self.data)

    @cached_property
    def decoders_vocabulary(self) -> Vocabulary | None:
        """The vocabulary that the decoder brings, if it does."""
        return self.experiment.decoder.make_vocabulary(self.corpus.lang)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        if self.decoders_vocabulary is not None:
            return self.decoders_vocabulary
        captions = [self.words(caption) for example in self.corpus.train for caption in example.captions]
        return fit_vocabulary(
            captions, self.experiment.text, self.corpus.lang, self.start.vocabulary if self.start else None
        )

    @cached_property
    def training_captions(self) -> list[tuple[str, ...]]:
        """Those of each training photo that cross-entropy learns from."""
        captions = [example.captions for example in self.corpus.train]
        if not (count := self.experiment.training.typical_captions):
            return captions
        cleaning, lang = self.experiment.text.cleaning, self.corpus.lang
        chosen = most_typical([[clean(caption, cleaning, lang) for caption in some] for some in captions], count)
        return [tuple(some[position] for position in kept) for some, kept in zip(captions, chosen, strict=True)]

    @cached_property
    def vectors(self) -> WordVectors:
        if self.decoders_vocabulary is not None:
            return random_vectors(self.vocabulary, self.experiment.vectors.width)
        return word_vectors(source_of(self.experiment, self.data.path), self.vocabulary)

    @cached_property
    def nouns(self) -> Nouns | None:
        """Those of a copying decoder: its starting model's, or else caplib's."""
        if not isinstance(self.experiment.decoder, CopyingConfig):
            return None
        nouns = (self.start and self.start.nouns) or Nouns.shipped()
        return nouns if self.offers_new_nouns else nouns.known_to(self.vocabulary)

    @cached_property
    def before_new_nouns(self) -> "Recipe | None":
        """A copying decoder as it trains. So another handicap, or a change among the new nouns, needs no training."""
        if not (isinstance(decoder := self.experiment.decoder, CopyingConfig) and self.offers_new_nouns):
            return None
        experiment = replace(self.experiment, decoder=replace(decoder, handicap=0.0, boost=0.0))
        return replace(self, experiment=experiment, offers_new_nouns=False)

    @cached_property
    def seen(self) -> SeenPhotos:
        """The photos that the model and its ancestors train and validate on."""
        side = [photo for task in self.experiment.side_tasks for photo in self.data.task_photos(task)[0].photos]
        used = SeenPhotos.of(photos_of(self.corpus.train) + side, validation=photos_of(self.corpus.validation))
        return _inherited(self.start, self.earlier) | used

    @property
    def started_from(self) -> dict[str, str] | None:
        if self.start:
            return {"name": self.start.name, "fingerprint": self.start.fingerprint, **self.start.version}
        return {"name": self.earlier.experiment.name, "fingerprint": self.earlier.fingerprint} if self.earlier else None

    @property
    def made_from(self) -> dict[str, Any]:
        """For the model's manifest, under the keys of scores.json. A model may be shared, so it names no folder."""
        start = {"name": self.start.title, **self.start.version} if self.start else self.started_from
        return {
            "settings": shareable(self.experiment),
            "decoder_kind": self.experiment.decoder.kind,
            "seed": self.seed,
            "lang": self.corpus.lang,
            "photos": len(self.corpus.train),
            "captions_files": [{"name": file.name} for file in self.corpus.files],
            "started_from": start,
        }

    def write_card(self, scores: Mapping[str, Any] | None = None) -> None:
        """Make the model's folder fit to upload."""
        folder = self.folder
        write_card(folder, self.made_from, scores)
        if not (folder / IGNORE).exists():
            store.write_text(folder / IGNORE, ignore_list(["captions/", ".lock"]))

    @cached_property
    def before_reverting(self) -> "Recipe":
        config = replace(self.experiment.self_critical, revert=0.0)
        return replace(self, experiment=replace(self.experiment, self_critical=config))

    @cached_property
    def before_self_critical(self) -> "Recipe":
        experiment = replace(self.experiment, self_critical=SelfCriticalConfig())
        return replace(self, experiment=experiment, code=_training_code(experiment))

    def words(self, caption: str) -> list[str]:
        return readable(caption, self.experiment.text.cleaning, self.corpus.lang)

    def check_code(self) -> None:
        """Refuse to train other code under this recipe's name."""
        now = (_current(self.experiment), _training_code(self.experiment), encoder_key(self.experiment, self.data))
        if (self.experiment, self.code, self.encoder_key) != now:
            raise CaplibError("The model's code has changed since this Run was made. Make the Run again.")


def make_recipe(
    experiment: Experiment,
    data: DataFolder,
    seed: int = 0,
    *,
    corpus: Corpus | None = None,
    start: ModelFolder | None = None,
) -> Recipe:
    """The recipe on `corpus`, or else on the built-in corpus that the experiment names.

    No photo that the model or an ancestor trains on is left in its validation and test sets, and none that they
    validate on is left in its test set.
    """
    if isinstance(seed, bool) or not 0 <= seed < 2**31:
        raise CaplibError(f"seed is {seed}, but it must be at least 0 and below {2**31}.")
    if experiment.text.vectors == "learned" and not getattr(experiment.decoder, "train_words", True):
        raise CaplibError("Learned word vectors start at random, so they must train. Set decoder.train_words=true.")
    check_encoder(experiment)
    experiment, earlier = _current(experiment), None
    if experiment.after:
        _check_same_shape(experiment, experiment.after, data)
        earlier = make_recipe(experiment.after, data, seed, corpus=corpus if experiment.after.corpus == OWN else None)
    if corpus:
        experiment = replace(experiment, corpus=OWN)
        check_language((caption for e in corpus.train for caption in e.captions), corpus.lang, "the corpus")
        used = SeenPhotos.of(photos_of(corpus.train), validation=photos_of(corpus.validation))
        corpus = held_out_from(corpus, used, "The model would be")
    else:
        corpus = data.corpus(experiment.corpus, experiment.split)
    if experiment.self_critical.epochs and experiment.self_critical.unsupported_penalty and corpus.lang != "en":
        raise CaplibError("self_critical.unsupported_penalty knows only English words. Leave it out.")
    if experiment.decoder.make_vocabulary(corpus.lang) is not None:  # no file of word vectors has its tokens
        experiment = replace(experiment, text=replace(experiment.text, vectors="learned"))
    if start or earlier:
        corpus = held_out_from(corpus, _inherited(start, earlier), "The starting model was")
    return Recipe(experiment, corpus, seed, data, start, earlier, _training_code(experiment))


def _training_code(experiment: Experiment) -> Code:
    """Self-critical training also searches for captions and scores them. Typical captions are found by CIDEr."""
    stage = "train-typical" if experiment.training.typical_captions else "train"
    code = code_of("validate" if experiment.self_critical.epochs else stage)
    return code | _training_code(experiment.after) if experiment.after else code


def _current(experiment: Experiment) -> Experiment:
    """A value that the user's own code reads may have changed since the experiment was made."""
    if isinstance(experiment.decoder, CustomConfig):
        experiment = replace(experiment, decoder=experiment.decoder.current())
    if isinstance(experiment.decoder, LanguageConfig):
        experiment = replace(experiment, decoder=experiment.decoder.pinned())
    return replace(experiment, losses=[term.current() for term in experiment.losses])


def _inherited(start: ModelFolder | None, earlier: Recipe | None) -> SeenPhotos:
    seen = seen_by(start) if start else SeenPhotos()
    return seen | earlier.seen if earlier else seen


def _check_same_shape(ours: Experiment, theirs: Experiment, data: DataFolder) -> None:
    if len({(encoder_key(e, data), e.decoder, e.text.vectors, e.vectors) for e in (ours, _current(theirs))}) > 1:
        raise CaplibError(
            f"{ours.name} starts from {theirs.name}, so give both the same encoder, decoder and kind of vectors."
        )
