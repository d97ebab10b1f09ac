"""What training minimises."""

from typing import Any

import keras
from keras import ops

from caplib.compute import devices, spread
from caplib.config import TrainingConfig

__all__: list[str] = []

_STEPS_TO_REPAY_XLA = 3000  # on TensorFlow it takes seconds to compile each bucket, and saves milliseconds a step


class CrossEntropy(keras.Model):
    """Wraps a model that gives logits. Loss and accuracy are sums over targets, under the batch's own weights.

    Keras's weighted loss divides by the number of positions, padding included, and so understates the loss.
    `policy` tells Keras whether gradients pass through float16, so that it scales the loss.
    """

    def __init__(self, model: keras.Model, policy: str = "float32") -> None:
        super().__init__(dtype=policy, autocast=False)
        self.model, self.built = model, True
        self.accuracy = keras.metrics.Mean(name="accuracy")

    def call(self, inputs: Any, training: bool = False) -> Any:
        logits = self.model(inputs, training=training)
        return ops.reshape(logits, (-1, logits.shape[-1]))  # (B*T, V)

    def compute_loss(self, x: Any, y: Any, y_pred: Any, sample_weight: Any, training: bool = True) -> Any:
        targets, weights = ops.reshape(y, (-1, 1)), ops.reshape(sample_weight, (-1,))
        right = ops.take_along_axis(y_pred, targets, axis=1)[:, 0] >= ops.max(y_pred, axis=1)
        # Over mirrored devices, losses are added up and metrics are averaged.
        self.accuracy.update_state(spread.mirrors() * ops.sum(weights * ops.cast(right, weights.dtype)))
        return ops.sum(weights * surprise(y_pred, targets)) + sum(self.losses) / spread.mirrors()

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> dict[str, Any]:
        return self.get_metrics_result()


def caption_objective(decoder: keras.Model, config: TrainingConfig, steps: int, precision: str) -> CrossEntropy:
    """Cross-entropy under Adam, compiled for epochs of `steps` batches."""
    rate, total = config.learning_rate, config.epochs * steps
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(rate, total) if config.anneal else rate)
    objective = CrossEntropy(decoder, devices.policy(precision))
    xla = devices.on_jax() or (total >= _STEPS_TO_REPAY_XLA and spread.mirrors() == 1)  # XLA cannot span mirrors
    objective.compile(optimizer=optimizer, jit_compile=xla)
    return objective


def surprise(logits: Any, targets: Any) -> Any:
    """-log softmax(logits)[target], from (N, V) and (N, 1). Its gradient is written out, to take one pass."""

    @ops.custom_gradient
    def loss(logits: Any) -> Any:
        top = ops.max(logits, axis=1, keepdims=True)
        odds = ops.exp(logits - top)
        total = ops.sum(odds, axis=1, keepdims=True)

        def gradient(upstream: Any) -> Any:
            scaled = odds * (upstream / total)
            return ops.where(ops.arange(logits.shape[1])[None] == targets, scaled - upstream, scaled)

        return ops.log(total) + top - ops.take_along_axis(logits, targets, axis=1), gradient

    return loss(logits)[:, 0]
