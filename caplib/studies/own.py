"""The model that `caplib train` fits to a user's own photos and captions."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from caplib.config import (
    AttentionConfig,
    CopyingConfig,
    DecoderConfig,
    Experiment,
    LanguageConfig,
    MergeConfig,
    SelfCriticalConfig,
    TrainingConfig,
    TransformerConfig,
    VectorsConfig,
    override,
)
from caplib.config.decoders import DECODERS, MOST_WINDOW
from caplib.config.settings import no_effect, settings_in_use
from caplib.config.training import MOST_WORDS
from caplib.data import Corpus
from caplib.data.corpora import OWN
from caplib.encoders.specs import SIGLIP, View, check_encoder
from caplib.errors import CaplibError, Option, unknown
from caplib.folders.model import ModelFolder
from caplib.store.model_files import FolderFiles
from caplib.studies import modern
from caplib.studies.study import Study
from caplib.text.cleaning import readable
from caplib.text.vocabulary import SubwordVocabulary, Vocabulary, fit_vocabulary

__all__ = ["STUDY"]

_STEPS, _LORA_STEPS = 1000, 200  # a small set gets more epochs, until it has about so many steps
_LORA_TRAINING = TrainingConfig(epochs=2, batch_size=20, learning_rate=1e-3, anneal=True, warmup=0.03)
_WITHOUT_WEIGHTS = ("dropout", "window", "handicap", "boost", "nouns")  # may differ from a starting model's
# The searches to choose from: beam and greedy search, each with no ban, a ban on repeated pairs of tokens, and a ban on
# repeated tokens. The first is the default, which also wins a tie.
SEARCHES = tuple({"beams": beams, "no_repeat": run} for beams in (3, 1) for run in (0, 2, 1))
# A decoder that is not here has the sizes of its config.
_SIZES: dict[str, DecoderConfig] = {
    "merge": MergeConfig(width=256, word_dropout=0.2, photo_dropout=0.3, train_words=True),
    "attention": AttentionConfig(side=4, convolutions=0, filters=256, width=256, attention_width=128),
    "transformer": modern.SIZES["mini"].decoder,
    "copying": modern.COPYING,
}


def experiment(decoder: str = "transformer") -> Experiment:
    if decoder not in DECODERS:
        raise unknown("decoder", decoder, DECODERS)
    base = replace(modern.SIZES["mini"], name="own", title="Own model", self_critical=SelfCriticalConfig())
    base = replace(base, corpus=OWN, decoder=_SIZES.get(decoder) or DECODERS[decoder]())
    if isinstance(base.decoder, CopyingConfig):
        base = replace(base, encoder=SIGLIP)
    if isinstance(base.decoder, LanguageConfig):
        base = replace(base, encoder=SIGLIP, training=_LORA_TRAINING, vectors=VectorsConfig(width=1))
        return override(base, {"self_critical.batch_size": 4, "search.length_penalty": 0.5})
    return override(base, {"training.batch_size": 32, "training.mirror": False, "search.length_penalty": 0.5})


def gives_search(settings: Collection[str]) -> bool:
    """Whether a user who changes these settings has chosen the search. A limit on the length leaves it open."""
    return any(key.startswith("search.") and key != "search.max_words" for key in settings)


def has_default_search(model: Experiment) -> bool:
    return model.search == replace(experiment().search, max_words=model.search.max_words)


def with_settings(decoder: str | None, start: ModelFolder | None, settings: Mapping[str, Any]) -> Experiment:
    """The model as a user asks for it: with this decoder and these settings, and able to go on from `start`."""
    is_language = start is not None and isinstance(start.decoder, LanguageConfig)
    wanted = experiment(decoder or ("language" if is_language else "transformer"))
    if start:
        if not decoder or start.decoder.kind == decoder:
            wanted = replace(wanted, decoder=start.decoder)
        changes: dict[str, Any] = {
            "encoder": start.encoder[0].exact_name,
            "vectors.width": start.word_width,
            "training.learning_rate": 3e-4,
            "training.encoder_layers": start.trained_blocks,
        }
        if start.untouched:  # it already writes about photos, and its adapter starts from nothing
            changes = {"encoder": start.encoder[0].name, "training.epochs": 1, "decoder.window": LanguageConfig.window}
            if isinstance(start.encoder[0].source, FolderFiles):
                changes["encoder"] = start.encoder[0].exact_name
            changes = changes if isinstance(wanted.decoder, LanguageConfig) else {}
        if isinstance(start.vocabulary, SubwordVocabulary):
            changes["text.subwords"] = len(start.vocabulary.words)
        wanted = override(wanted, changes)
    wanted = override(wanted, settings)
    if unused := [key for key in settings if key not in settings_in_use(wanted)]:
        raise no_effect(unused[0], "this model")
    if isinstance(wanted.decoder, LanguageConfig):
        wanted = replace(wanted, decoder=wanted.decoder.pinned())
    check_encoder(wanted)  # before any photo is read
    if start:
        _check_fit(wanted, start)
    return wanted


def _check_fit(experiment: Experiment, start: ModelFolder) -> None:
    """Any language fits: the words that the model lacks are added."""
    free = (*_WITHOUT_WEIGHTS, "rank") if start.untouched else _WITHOUT_WEIGHTS
    ours, theirs = (
        {key: value for key, value in vars(decoder).items() if not key.endswith(free)}
        for decoder in (experiment.decoder, start.decoder)
    )
    view = View.of(experiment)
    if not start.trained_blocks:  # its encoder is as it was published, so any of the blocks may begin to train
        view = replace(view, trained_blocks=0)
    same = (ours, view.key, experiment.vectors.width) == (theirs, start.encoder[1], start.word_width)
    if not same or experiment.decoder.kind != start.decoder.kind or experiment.text.vectors != "learned":
        raise CaplibError(
            f"To continue from {start.untouched or start.path}, its decoder, its sizes, its word vectors and its "
            "encoder must stay the same. Drop ",
            Option("from"),
            ", or drop ",
            Option("decoder"),
            " and the settings that change those. A model on a fine-tuned encoder cannot be used.",
        )


def fitted_to(
    corpus: Corpus, experiment: Experiment, *, given: Collection[str] = (), start: Vocabulary | None = None
) -> dict[str, Any]:
    """A small set keeps its rare words and gets more epochs. Long captions get room for 99 in 100 of them.

    Lengths are in tokens, so subwords are fitted first, on top of `start`, a starting model's vocabulary. The settings
    named in `given` keep the values that the experiment has.
    """
    if isinstance(experiment.decoder, LanguageConfig):
        changes = _fitted_language_model(corpus, experiment, experiment.decoder)
    else:
        changes = _fitted_new_decoder(corpus, experiment, given, start)
    return {key: value for key, value in changes.items() if key not in given}


def _fitted_language_model(corpus: Corpus, experiment: Experiment, decoder: LanguageConfig) -> dict[str, Any]:
    vocabulary = decoder.make_vocabulary(corpus.lang)
    lengths = [len(vocabulary.encode_caption(c)) - 2 for example in corpus.train for c in example.captions]
    steps, tokens = _steps(corpus, experiment), _longest(lengths, experiment)
    return {
        "training.epochs": max(experiment.training.epochs, min(10, _LORA_STEPS // steps)),
        "search.max_words": tokens,
        "self_critical.max_words": tokens,
        "decoder.window": max(decoder.window, tokens),
    }


def _steps(corpus: Corpus, experiment: Experiment) -> int:
    """In one epoch."""
    used = slice(experiment.training.typical_captions or None)
    return math.ceil(sum(len(example.captions[used]) for example in corpus.train) / experiment.training.batch_size)


def _longest(lengths: list[int], experiment: Experiment) -> int:
    return min(MOST_WORDS, max(experiment.search.max_words, int(np.quantile(lengths, 0.99, method="higher"))))


def _fitted_new_decoder(
    corpus: Corpus, experiment: Experiment, given: Collection[str], start: Vocabulary | None
) -> dict[str, Any]:
    text = experiment.text
    captions = [readable(c, text.cleaning, corpus.lang) for example in corpus.train for c in example.captions]
    steps = _steps(corpus, experiment)
    if "text.min_count" not in given:
        text = replace(text, min_count=1 if len(captions) < 2_000 else 2 if len(captions) < 10_000 else 5)
    lengths = [len(words) for words in captions]
    if text.subwords:
        vocabulary = fit_vocabulary(captions, text, corpus.lang, start)
        lengths = [len(vocabulary.encode(words)) - 2 for words in captions]  # less the start and end tokens
    words = _longest(lengths, experiment)
    changes = {
        "text.min_count": text.min_count,
        "training.epochs": min(60, max(experiment.training.epochs, _STEPS // steps)),
        "search.max_words": words,
        "self_critical.max_words": words,
    }
    if isinstance(experiment.decoder, TransformerConfig):
        changes["decoder.window"] = min(MOST_WINDOW, max(experiment.decoder.window, words))
    return changes


_FIXED = ("text.vectors",)
#: What lesson 88 checks its settings against.
STUDY = Study("your own model", lambda workspace: {"own": workspace.changed(experiment(), but=_FIXED)}, fixed=_FIXED)
