"""What training minimises."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import caplib.training.devices  # noqa: F401  (loads Keras, so it comes first)

# isort: split
import keras
from keras import ops

from caplib.config import LanguageConfig, LossTerm, TrainingConfig
from caplib.config.user_code import TERM_PREFIX, Prediction
from caplib.errors import CaplibError
from caplib.training import devices, distribution
from caplib.training.step import Objective

__all__ = ["CrossEntropy"]

STEPS_TO_REPAY_XLA = 3000  # on TensorFlow it takes seconds to compile each bucket, and saves milliseconds a step


class CrossEntropy(Objective):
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
        self.mean_loss = keras.metrics.Mean(name="cross_entropy")
        self.accuracy = keras.metrics.Mean(name="accuracy")

    def call(self, inputs: Any, training: bool = False) -> Any:
        if isinstance(inputs, tuple):  # the cache keeps features in float16
            features, tokens = inputs
            inputs = ops.cast(features, "float32"), tokens
        logits = self.model(inputs, training=training)
        return ops.reshape(ops.cast(logits, "float32"), (-1, logits.shape[-1]))  # (B*T, V)

    def compute_loss(self, x: Any, y: Any, y_pred: Any, sample_weight: Any, training: bool = True) -> Any:
        """Keras names the arguments: x are the inputs, y the targets, and y_pred what `call` gave."""
        logits, targets, weights = y_pred, ops.reshape(y, (-1,)), ops.reshape(sample_weight, (-1,))
        smoothing = self.smoothing if training else 0
        loss = ops.sum(weights * cross_entropy(logits, targets, smoothing))
        loss += sum(self.losses) / distribution.mirrors()  # the layers' regularisers, which each device adds once

        target_logits = ops.take_along_axis(logits, targets[:, None], axis=1)[:, 0]
        is_right = ops.cast(target_logits >= ops.max(logits, axis=1), weights.dtype)
        _record(self.accuracy, ops.sum(weights * is_right))
        _record(self.mean_loss, loss)
        return loss

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> dict[str, Any]:
        return {"loss": self.mean_loss.result(), "accuracy": self.accuracy.result()}


class WithLossTerms(CrossEntropy):
    """A decoder's cross-entropy plus a user's terms. Each term is logged by itself, and "loss" leaves them out."""

    def __init__(self, decoder: keras.Model, policy: str, smoothing: float, terms: Sequence[LossTerm]) -> None:
        super().__init__(decoder, policy, smoothing)
        self.terms = terms
        self.term_means = [keras.metrics.Mean(name=TERM_PREFIX + term.name) for term in terms]

    def call(self, inputs: Any, training: bool = False) -> Any:
        features, tokens = inputs
        if features.shape[0] is None or features.shape[0] != tokens.shape[0]:  # several captions follow each photo
            features = ops.repeat(features, ops.shape(tokens)[0] // ops.shape(features)[0], axis=0)
        memory, state = self.model.start(ops.cast(features, "float32"), training=training)
        logits, _, attention = self.model.advance(tokens, memory, state, training=training)
        outputs = {"logits": ops.cast(logits, "float32")}
        if attention is not None:
            outputs["attention"] = ops.cast(attention, "float32")
        return outputs

    def compute_loss(self, x: Any, y: Any, y_pred: Any, sample_weight: Any, training: bool = True) -> Any:
        logits, weights = y_pred["logits"], sample_weight
        loss = super().compute_loss(x, y, ops.reshape(logits, (-1, logits.shape[-1])), weights, training)
        prediction = Prediction(logits, y, ops.cast(weights != 0, "float32"), y_pred.get("attention"))
        for term, mean in zip(self.terms, self.term_means, strict=True):
            value = ops.sum(weights * _values_by_token(term, prediction))
            _record(mean, value)
            loss += term.weight * value
        return loss

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> dict[str, Any]:
        return super().compute_metrics(x, y, y_pred) | {mean.name: mean.result() for mean in self.term_means}


def _values_by_token(term: LossTerm, prediction: Prediction) -> Any:
    """A term's values (B, T), which are zero on padding."""
    values = ops.cast(vars(term)["function"](prediction), "float32")
    if len(values.shape) not in (1, 2) or values.shape[0] not in (None, prediction.targets.shape[0]):
        raise CaplibError(
            f"The loss term {term.name} gives the shape {tuple(values.shape)}. It must give a value for each token "
            "(B, T) or for each caption (B,). caplib takes the mean."
        )
    if len(values.shape) == 1:
        values = values[:, None]
    return ops.where(prediction.mask > 0, values, 0.0)


def cross_entropy(logits: Any, targets: Any, smoothing: float = 0) -> Any:
    """The losses (N,) of logits (N, V) for targets (N,): minus the log-probability of each target."""
    target_logits = ops.take_along_axis(logits, targets[:, None], axis=1)[:, 0]
    if smoothing:
        target_logits = (1 - smoothing) * target_logits + smoothing * ops.mean(logits, axis=1)
    return ops.logsumexp(logits, axis=1) - target_logits  # this is -log(softmax(logits)[target])


def _record(metric: keras.Metric, share: Any) -> None:
    """Each device has a share of the batch's sum, and Keras averages a metric over the devices."""
    metric.update_state(distribution.mirrors() * share)


def caption_objective(
    decoder: keras.Model, config: TrainingConfig, steps: int, precision: str, terms: Sequence[LossTerm] = ()
) -> CrossEntropy:
    """Cross-entropy and any extra terms under Adam, compiled for epochs of `steps` batches."""
    total_steps = config.epochs * steps
    optimizer = _optimizer(decoder, config, total_steps)
    policy, smoothing = devices.policy(precision), config.label_smoothing
    objective = WithLossTerms(decoder, policy, smoothing, terms) if terms else CrossEntropy(decoder, policy, smoothing)
    repays_xla = total_steps >= STEPS_TO_REPAY_XLA and distribution.mirrors() == 1  # XLA cannot span mirrored devices
    repays_xla &= not getattr(decoder, "is_large", False)
    # Long captions go in smaller batches, and a language model's graph for each size would take a gigabyte.
    objective.open_batch_size = isinstance(getattr(decoder, "config", None), LanguageConfig)
    objective.compile(optimizer=optimizer, jit_compile=devices.uses_xla(repays_xla))
    return objective


def mark_as_encoders(weight: keras.Variable) -> None:
    """For a pretrained weight that trains. The decoder's learning rate would soon undo what it knows."""
    weight.is_encoders = True


def _optimizer(decoder: keras.Model, config: TrainingConfig, total_steps: int) -> keras.Optimizer:
    adam = keras.optimizers.Adam(_learning_rate(config, total_steps), weight_decay=config.weight_decay or None)
    adam.exclude_from_weight_decay([each for each in decoder.trainable_variables if each.ndim < 2])
    if not any(hasattr(weight, "is_encoders") for weight in decoder.trainable_variables):
        return adam
    gentle = replace(config, learning_rate=max(1e-9, config.encoder_rate * config.learning_rate))
    for_encoder = keras.optimizers.Adam(_learning_rate(gentle, total_steps))
    return keras.optimizers.MultiOptimizer(lambda weight: for_encoder if hasattr(weight, "is_encoders") else adam)


def _learning_rate(config: TrainingConfig, total_steps: int) -> Any:
    """A constant, or a schedule that rises in a straight line and then falls along a cosine."""
    peak = config.learning_rate
    if not config.anneal:
        return peak
    warmup_steps = int(config.warmup * total_steps)
    if not warmup_steps:
        return keras.optimizers.schedules.CosineDecay(peak, total_steps)
    return keras.optimizers.schedules.CosineDecay(
        peak / 25, total_steps - warmup_steps, warmup_target=peak, warmup_steps=warmup_steps
    )
