"""Compiling: an objective's steps for training, and a decoder's two methods for search.

All the seeds of a model share one compiled training step, since compiling it can take as long as several epochs.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import keras

from caplib import host
from caplib.search import shares_memory, special_tokens_of
from caplib.training import devices, distribution
from caplib.training.batches import Batch
from caplib.training.checkpoint import learned
from caplib.util.arrays import Floats, Ints

Logs = dict[str, float]  # a batch's "loss" and "accuracy"
_last: dict[str, keras.Model] = {}  # only one, since compiled steps take hundreds of megabytes


def run_steps(objective: keras.Model, batches: Iterable[Batch], training: bool) -> list[Logs]:
    """Run the objective's `train_step` on each batch, or its `test_step`, which changes no weight.

    Nothing else may use the objective's weights until this returns.
    """
    if devices.backend() == "torch" or distribution.replicas() > 1 or objective.run_eagerly:
        on_batch = objective.train_on_batch if training else objective.test_on_batch
        return [on_batch(*distribution.place(batch), return_dict=True) for batch in batches]
    trace, steps = (_trace_in_jax, _jax_steps) if devices.backend() == "jax" else (_trace, _tensorflow_steps)
    if not hasattr(objective, "traced_step"):
        objective.traced_step = functools.cache(functools.partial(trace, objective))
    return [{name: float(value) for name, value in log.items()} for log in steps(objective, batches, training)]


def _tensorflow_steps(objective: keras.Model, batches: Iterable[Batch], training: bool) -> Iterator[Any]:
    for batch in batches:
        yield objective.traced_step(_signature(batch, getattr(objective, "open_batch_size", False)), training)(batch)


def _jax_steps(objective: keras.Model, batches: Iterable[Batch], training: bool) -> list[Any]:
    """The values pass from step to step, and no step waits for a loss. `train_on_batch` leaves a GPU mostly idle."""
    import jax

    groups = [objective.trainable_variables, objective.non_trainable_variables]
    if training:
        if not objective.optimizer.built:
            objective.optimizer.build(objective.trainable_variables)
        groups.append(objective.optimizer.variables)
    step, logs = objective.traced_step(training), []
    values = tuple([variable.value for variable in group] for group in groups)
    try:
        for batch in batches:
            log, values = step(values, batch)
            logs.append(log)
    finally:
        for variable, value in zip(chain(*groups), chain(*values), strict=True):
            variable.assign(value)
    return jax.device_get(logs)


def _trace_in_jax(objective: keras.Model, training: bool) -> Callable[[Any, Batch], Any]:
    """A function from the variables' values and a batch to the logs and the new values, which take the old memory."""
    import jax

    def step(values: Any, batch: Batch) -> Any:
        metrics = [keras.ops.zeros(each.shape, each.dtype) for each in objective.metrics_variables]
        logs, state = (objective.train_step if training else objective.test_step)((*values, metrics), batch)
        return logs, state[:-1]

    return jax.jit(step, donate_argnums=0)


def _trace(objective: keras.Model, signature: Any, training: bool) -> Callable[[Batch], Any]:
    """The step as one TensorFlow graph. `train_on_batch` would trace it again for other shapes, which takes seconds."""
    import tensorflow as tf

    def step(batch: Batch) -> Any:
        objective.reset_metrics()
        return objective.train_step(batch) if training else objective.test_step(batch)

    use_xla = training and objective.jit_compile  # validation has too few steps to repay it
    return tf.function(step, input_signature=[signature], autograph=False, jit_compile=use_xla)


def _signature(batch: Batch, open_batch_size: bool) -> Any:
    """A batch's shapes, with the captions' length left open, or else a classifier's batch size."""
    import tensorflow as tf

    def spec(array: Any, open_axis: int | None) -> Any:
        shape = [None if axis == open_axis else size for axis, size in enumerate(array.shape)]
        return tf.TensorSpec([None, *shape[1:]] if open_batch_size else shape, array.dtype)

    inputs, targets, weights = batch
    if isinstance(inputs, tuple):
        features, tokens = inputs
        return (spec(features, None), spec(tokens, 1)), spec(targets, 1), spec(weights, 1)
    return spec(inputs, 0), spec(targets, 0), spec(weights, 0)


class Compiled:
    """A Keras decoder whose two methods take and give NumPy arrays, and compile once for each batch size."""

    def __init__(self, decoder: keras.Model) -> None:
        self.shares_memory = shares_memory(decoder)
        self.special_tokens = special_tokens_of(decoder)
        self.search_rows = getattr(decoder, "search_rows", None)
        self._start = _Method(decoder, lambda features: decoder.start(features))
        self._advance = _Method(decoder, lambda inputs: decoder.advance(*inputs)[:2])

    def start(self, features: Floats) -> Any:
        with devices.needing_memory(f"captioning a batch of {len(features)} photos", "a smaller decoder"):
            return self._start.predict_on_batch(features)

    def advance(self, tokens: Ints, memory: Any, state: Any) -> tuple[Floats, Any, None]:
        with devices.needing_memory(f"writing a batch of {len(tokens)} captions", "fewer beams or a smaller decoder"):
            logits, state = self._advance.predict_on_batch((tokens, memory, state))
        return logits, state, None


class _Method(keras.Model):
    """Keras compiles only a model's `call`, so each method gets a model of its own."""

    def __init__(self, decoder: keras.Model, method: Any) -> None:
        super().__init__(name="method")
        self.decoder, self.method, self.built = decoder, method, True

    def call(self, inputs: Any) -> Any:
        return self.method(inputs)


def reused(objective: keras.Model, kind: str) -> keras.Model:
    """The objective to train in this one's place: the last one, if that was of the same `kind`, with this one's state.

    Objectives of one kind must differ in their variables alone, which include dropout's and the optimiser's state.
    Training then gives the same weights as it would have given this one. Only training on one device is reused.
    """
    if distribution.replicas() > 1:
        return objective
    objective.optimizer.build(objective.trainable_variables)
    if kind not in _last:
        release()
        _last[kind] = objective
        return objective
    for old, new in zip(_variables(_last[kind]), _variables(objective), strict=True):
        old.assign(new.value)
    return _last[kind]


def release() -> None:
    """Free the compiled steps, before other work needs the memory."""
    if _last:
        _last.clear()
        host.free_memory()


def _variables(objective: keras.Model) -> list[Any]:
    return learned([*objective.variables, *objective.optimizer.variables])
