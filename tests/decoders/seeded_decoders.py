"""Small seeded trainings, and the logits of saved models. `release.json` holds what release e5811e3 gave for them.

To print those numbers again, run this file with that release first on PYTHONPATH.
"""

import json
import tempfile
from pathlib import Path

import h5py
import keras
import numpy as np

from caplib.captioner import Captioner
from caplib.config import AttentionConfig, MergeConfig, TrainingConfig, TransformerConfig
from caplib.decoders import AttentionDecoder, MergeDecoder, TransformerDecoder
from caplib.training.objectives import caption_objective

STORED = Path(__file__).parents[1] / "stored" / "format1"
MODELS = {kind: STORED / kind for kind in ("merge", "attention", "transformer")}

_ATTENTION = {"side": 2, "convolutions": 2, "filters": 8, "width": 16, "attention_width": 8}
_TRANSFORMER = {"side": 2, "width": 16, "heads": 2, "inner_width": 24, "window": 3}
TRAININGS = {
    "merge": (MergeDecoder, MergeConfig(width=16, word_dropout=0, l2=1e-3)),
    "merge, dropout": (MergeDecoder, MergeConfig(width=16, photo_dropout=0.3, train_words=True)),
    "attention": (AttentionDecoder, AttentionConfig(**_ATTENTION, dropout=0)),
    "attention, dropout": (AttentionDecoder, AttentionConfig(**_ATTENTION, photo_dropout=0.3)),
    "attention, no convolutions": (AttentionDecoder, AttentionConfig(**_ATTENTION | {"convolutions": 0}, dropout=0)),
    "transformer": (TransformerDecoder, TransformerConfig(**_TRANSFORMER, layers=1, dropout=0)),
    "transformer, dropout": (
        TransformerDecoder,
        TransformerConfig(**_TRANSFORMER, photo_dropout=0.3, region_dropout=0.5),
    ),
}


def inputs(config, feature_width, vocabulary_size):
    """Features of three photos in the layout that the decoder takes, and a caption's tokens for each."""
    rng, side = np.random.default_rng(0), getattr(config, "side", 0) or 1
    grid = (1, 1 + side**2) if isinstance(config, TransformerConfig) else (side, side)
    features = rng.normal(size=(3, *grid, feature_width)).astype("float32")
    return features, rng.integers(1, vocabulary_size, (3, 7), "int32")


def untrained(name):
    network, config = TRAININGS[name]
    keras.utils.set_random_seed(1)
    return network(config, np.random.default_rng(1).normal(size=(20, 8)).astype("float32"), 12)


def losses(name):
    """The loss at each of six steps of Adam, in float32."""
    decoder = untrained(name)
    training = TrainingConfig(epochs=1, learning_rate=0.01, weight_decay=0.1, label_smoothing=0.1)
    objective, (features, tokens) = caption_objective(decoder, training, 6, "float32"), inputs(decoder.config, 12, 20)
    batch = (features, tokens[:, :-1]), tokens[:, 1:], np.full((3, 6), 1 / 18, "float32")
    return [round(float(objective.train_on_batch(*batch, return_dict=True)["loss"]), 6) for _ in range(6)]


def logits(folder):
    """A saved model's logits for the first seven tokens of its vocabulary, after the last of seven random tokens."""
    captioner = Captioner.load(folder)
    decoder = captioner.decoder
    found = decoder(inputs(decoder.config, decoder.feature_width, len(captioner.vocabulary)))
    return np.array(found, float)[:, -1, :7].ravel().round(5).tolist()


def checksums(path):
    """For each array in a weights file, a sum that also changes when its values are in another order."""
    with h5py.File(path) as file:
        file.visit((names := []).append)
        arrays = {name: np.ravel(file[name]) for name in names if isinstance(file[name], h5py.Dataset)}
    return {name: round(float(array @ np.cos(np.arange(array.size))), 5) for name, array in arrays.items()}


def _checksums_as_keras_saves(name):
    with tempfile.TemporaryDirectory() as folder:
        untrained(name).save_weights(path := Path(folder, "decoder.weights.h5"))
        return checksums(path)


if __name__ == "__main__":
    found = {
        "losses": {name: losses(name) for name in TRAININGS},
        "files": {name: _checksums_as_keras_saves(name) for name in TRAININGS},
        "logits": {name: logits(folder) for name, folder in MODELS.items()},
    }
    print(json.dumps(found, indent=1))
