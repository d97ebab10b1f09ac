"""Which epoch of fine-tuning is kept."""

import keras
import numpy as np
import pytest

from caplib.config import FinetuneConfig
from caplib.training.batches import PhotoBatches
from caplib.training.classifiers import fit_classifier
from caplib.training.objectives import cross_entropy

FEATURES = np.random.default_rng(0).normal(size=(32, 6)).astype("float32")
LABELS = FEATURES[:, :3].argmax(axis=1)
HELD_OUT = np.where(np.arange(32) % 3, LABELS, (LABELS + 1) % 3)  # a third are wrong, so growing sure costs


@pytest.mark.parametrize("patience", [0, 2])
def test_patience_keeps_the_best_epoch_and_stops_and_otherwise_the_last_is_kept(tmp_path, patience):
    classifier = keras.Sequential([keras.Input((6,)), keras.layers.Dense(3, kernel_initializer="zeros")])
    config = FinetuneConfig(epochs=12, learning_rate=0.03, patience=patience)
    train, held_out = PhotoBatches(FEATURES, LABELS, 8), PhotoBatches(FEATURES, HELD_OUT, 8)
    losses = fit_classifier(classifier, None, train, held_out, config, "float32", tmp_path, tmp_path)["val_loss"]
    best, kept = losses.argmin(), keras.ops.mean(cross_entropy(classifier(FEATURES), HELD_OUT.astype("int32")))
    assert 0 < best < 9
    assert len(losses) == (best + 3 if patience else 12)
    assert float(kept) == pytest.approx(losses.iloc[best if patience else -1], abs=1e-5)
