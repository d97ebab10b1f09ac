"""Tiny saved models with random weights, for each pair of a decoder and a family of encoders."""

import keras
import numpy as np

from benchmarks import random_encoders, random_language_models
from caplib.captioner import Captioner
from caplib.config import AttentionConfig, LanguageConfig, MergeConfig, SearchConfig, TransformerConfig
from caplib.decoders import new_decoder, new_decoder_with_blocks
from caplib.encoders.specs import View, encoder_spec
from caplib.text import Vocabulary

WORDS = Vocabulary("a dog cat runs sits on the grass red two l' homme".split(), "fr")
SMALL = {
    "merge": MergeConfig(width=16),
    "attention": AttentionConfig(side=2, convolutions=2, filters=8, width=16, attention_width=8),
    "transformer": TransformerConfig(side=2, width=16, heads=2, inner_width=24, window=3),
}


def saved_model(folder, encoder, decoder, *, blocks=0, vocabulary=WORDS, key=None, feature_width=None, **search):
    """Its captions are longer than the decoder's window, and all its weights matter, also those that start at zero."""
    keras.utils.set_random_seed(0)
    if encoder == "smolvlm":
        encoder = random_language_models.smolvlm(folder / "encoder")
    elif hasattr(random_encoders, str(encoder)):
        encoder = getattr(random_encoders, encoder)(folder / "encoder")
    if decoder == "own language":
        config = LanguageConfig(model=str(encoder), side=2, connector=False, rank=2, window=3)
    elif decoder == "language":
        config = LanguageConfig(model=str(random_language_models.llama(folder / "llama")), side=2, rank=2, window=3)
    else:
        config = SMALL[decoder]
    if isinstance(config, LanguageConfig):
        vocabulary = config.language_model.vocabulary("en")

    spec, rng = encoder_spec(encoder), np.random.default_rng(0)
    view, vectors = View.for_decoder(spec, config, blocks), rng.normal(size=(len(vocabulary), 8)).astype("float32")
    width = feature_width or (6 if spec.architecture.family == "vgg" and view.side else spec.architecture.width)
    network = new_decoder_with_blocks(config, vectors, view) if blocks else new_decoder(config, vectors, width)
    for weight in network.trainable_weights:
        weight.assign(weight.numpy() + rng.normal(size=weight.shape) / max(4, weight.shape[0]) ** 0.5 / 4)
    settings = SearchConfig(**{"max_words": 6, "length_penalty": 2.0} | search)
    Captioner(network, vocabulary, (spec, key or view.key), settings).save(folder / "model")
    return folder / "model"
