"""What training minimises."""

from typing import Any

import keras
from keras import ops

__all__: list[str] = []


class CrossEntropy(keras.Model):
    """Wraps a model that gives logits. Loss and accuracy are sums over targets, under the batch's own weights.

    Keras's weighted loss divides by the number of positions, padding included, and so understates the loss.
    """

    def __init__(self, model: keras.Model) -> None:
        super().__init__()
        self.model, self.built = model, True
        self.accuracy = keras.metrics.Mean(name="accuracy")

    def call(self, inputs: Any, training: bool = False) -> Any:
        logits = self.model(inputs, training=training)
        return ops.reshape(logits, (-1, logits.shape[-1]))  # (B*T, V)

    def compute_loss(self, x: Any, y: Any, y_pred: Any, sample_weight: Any, training: bool = True) -> Any:
        targets, weights = ops.reshape(y, (-1, 1)), ops.reshape(sample_weight, (-1,))
        right = ops.take_along_axis(y_pred, targets, axis=1)[:, 0]
        surprise = ops.logsumexp(y_pred, axis=1) - right
        self.accuracy.update_state(ops.sum(weights * ops.cast(right >= ops.max(y_pred, axis=1), weights.dtype)))
        return ops.sum(weights * surprise) + sum(self.losses)

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> dict[str, Any]:
        return self.get_metrics_result()
