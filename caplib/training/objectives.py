"""What training minimises."""

from typing import Any

import keras
from keras import ops

from caplib.config import TrainingConfig
from caplib.training import devices, distribution

__all__ = ["CrossEntropy"]

STEPS_TO_REPAY_XLA = 3000  # on TensorFlow it takes seconds to compile each bucket, and saves milliseconds a step


class CrossEntropy(keras.Model):
    """Wraps a model that gives logits. Loss and accuracy are sums over targets, under the batch's own weights.

    Keras's weighted loss divides by the number of positions, padding included, and so understates the loss.
    `policy` tells Keras whether gradients pass through float16, so that it scales the loss. In training alone, the
    share `smoothing` of each target is spread over all the classes.

    >>> import numpy as np
    >>> objective = CrossEntropy(keras.Sequential([keras.Input((2,)), keras.layers.Dense(4)]))
    >>> objective.compile(optimizer="sgd", jit_compile=False)
    >>> batch = np.zeros((1, 2)), np.array([3], "int32"), np.ones(1, "float32")  # inputs, targets, weights
    >>> round(objective.test_on_batch(*batch, return_dict=True)["loss"], 3)  # log 4, for a guess among four
    1.386
    """

    def __init__(self, model: keras.Model, policy: str = "float32", smoothing: float = 0) -> None:
        super().__init__(dtype=policy, autocast=False)
        self.model, self.smoothing, self.built = model, smoothing, True
        self.accuracy = keras.metrics.Mean(name="accuracy")

    def call(self, inputs: Any, training: bool = False) -> Any:
        if isinstance(inputs, tuple):  # features may come as the cache keeps them
            inputs = ops.cast(inputs[0], "float32"), inputs[1]
        logits = self.model(inputs, training=training)
        return ops.reshape(logits, (-1, logits.shape[-1]))  # (B*T, V)

    def compute_loss(self, x: Any, y: Any, y_pred: Any, sample_weight: Any, training: bool = True) -> Any:
        targets, weights = ops.reshape(y, (-1, 1)), ops.reshape(sample_weight, (-1,))
        right = ops.take_along_axis(y_pred, targets, axis=1)[:, 0] >= ops.max(y_pred, axis=1)
        # Over mirrored devices, losses are added up and metrics are averaged.
        self.accuracy.update_state(distribution.mirrors() * ops.sum(weights * ops.cast(right, weights.dtype)))
        losses = cross_entropy(y_pred, targets, self.smoothing * training)
        return ops.sum(weights * losses) + sum(self.losses) / distribution.mirrors()

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> dict[str, Any]:
        return self.get_metrics_result()


def caption_objective(decoder: keras.Model, config: TrainingConfig, steps: int, precision: str) -> CrossEntropy:
    """Cross-entropy under Adam, compiled for epochs of `steps` batches."""
    rate, total = config.learning_rate, config.epochs * steps
    if config.anneal:
        rising = int(config.warmup * total)
        start, peak = (rate / 25, rate) if rising else (rate, None)
        rate = keras.optimizers.schedules.CosineDecay(start, total - rising, warmup_target=peak, warmup_steps=rising)
    optimizer = keras.optimizers.Adam(rate, weight_decay=config.weight_decay or None)
    optimizer.exclude_from_weight_decay([each for each in decoder.trainable_variables if each.ndim < 2])
    objective = CrossEntropy(decoder, devices.policy(precision), config.label_smoothing)
    xla = devices.on_jax() or (total >= STEPS_TO_REPAY_XLA and distribution.mirrors() == 1)  # XLA cannot span mirrors
    objective.compile(optimizer=optimizer, jit_compile=xla)
    return objective


def cross_entropy(logits: Any, targets: Any, smoothing: float = 0) -> Any:
    """The losses (N,) of logits (N, V) for targets (N, 1).

    The logits are by far a step's largest array. With the gradient written out, it takes fewer passes over them.
    """
    classes = logits.shape[1]

    @ops.custom_gradient
    def losses(logits: Any) -> Any:
        largest = ops.max(logits, axis=1, keepdims=True)
        odds = ops.exp(logits - largest)
        total = ops.sum(odds, axis=1, keepdims=True)
        wanted = (1 - smoothing) * ops.take_along_axis(logits, targets, axis=1)
        if smoothing:
            wanted += smoothing * ops.mean(logits, axis=1, keepdims=True)

        def gradient(upstream: Any) -> Any:
            """The probabilities, less the smoothed one-hot targets."""
            up = upstream[:, None]
            spread = odds * (up / total) - up * smoothing / classes
            return ops.where(ops.arange(classes) == targets, spread - up * (1 - smoothing), spread)

        return (ops.log(total) + (largest - wanted))[:, 0], gradient

    return losses(logits)
