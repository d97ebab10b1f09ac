"""An objective's steps as plain functions. Keras's `train_on_batch` traces twice, and adds milliseconds to each."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np

from caplib.training import devices, distribution
from caplib.training.batches import Batch

Logs = dict[str, Any]  # a batch's "loss" and "accuracy"
_MOST_STEPS, _MOST_BYTES = 16, 4_000_000  # in one call


def step_of(objective: keras.Model, training: bool) -> Callable[[Batch], Logs]:
    """What `train_on_batch` does, or `test_on_batch`. The objective keeps it, so it is traced once."""
    if _left_to_keras(objective):
        on_batch = objective.train_on_batch if training else objective.test_on_batch
        return lambda batch: on_batch(*distribution.place(batch), return_dict=True)
    traced = _kept(objective, "_training_step" if training else "_test_step", _one_step, training)
    return lambda batch: {name: float(value) for name, value in traced(_signature(batch))(batch).items()}


def steps_ahead(objective: keras.Model, batches: Iterable[Batch]) -> Iterator[Logs]:
    """A training step on each batch of captions, in order. Each batch is drawn some steps before its turn.

    Each call from Python costs a tenth of a merge model's step, so one call takes several steps.
    """
    if _left_to_keras(objective) or not objective.jit_compile:
        yield from map(step_of(objective, training=True), batches)
        return
    traced, calls = _kept(objective, "_training_steps", _several_steps), _joined(batches)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, calls, None)
        while call := coming.result():
            coming = pool.submit(next, calls, None)
            signature, arrays = call
            for loss, accuracy in traced(signature)(*arrays).numpy().tolist():
                yield {"loss": loss, "accuracy": accuracy}


def _left_to_keras(objective: keras.Model) -> bool:
    return devices.on_jax() or distribution.replicas() > 1 or objective.run_eagerly


def _kept(objective: keras.Model, name: str, trace: Callable[..., Any], *options: Any) -> Callable[[Any], Any]:
    """From a signature to its traced function."""
    if name not in vars(objective):
        setattr(objective, name, functools.cache(lambda signature: trace(objective, signature, *options)))
    return getattr(objective, name)


def _signature(batch: Batch) -> Any:
    """One trace serves captions of every length, or a classifier's batches of every size."""
    import tensorflow as tf

    def spec(array: Any, varying: int | None) -> Any:
        return tf.TensorSpec([None if axis == varying else size for axis, size in enumerate(array.shape)], array.dtype)

    inputs, *outputs = batch
    if isinstance(inputs, tuple):
        return (spec(inputs[0], None), spec(inputs[1], 1)), *(spec(array, 1) for array in outputs)
    return tuple(spec(array, 0) for array in batch)


def _one_step(objective: keras.Model, signature: Any, training: bool) -> Any:
    """Validation has too few steps to repay XLA."""
    import tensorflow as tf

    def step(batch: Batch) -> Logs:
        objective.reset_metrics()
        return objective.train_step(batch) if training else objective.test_step(batch)

    xla = training and objective.jit_compile
    return tf.function(step, input_signature=[signature], autograph=False, jit_compile=xla)


def _joined(batches: Iterable[Batch]) -> Iterator[tuple[Any, list[Any]]]:
    """A few batches at a time: their signature, and the arguments of `_several_steps`."""
    import tensorflow as tf

    for _, group in itertools.groupby(batches, lambda batch: len(batch[1])):
        for first in (alike := iter(group)):
            count = max(1, min(_MOST_STEPS, _MOST_BYTES // first[0][0].nbytes))
            inputs, targets, weights = zip(first, *itertools.islice(alike, count - 1), strict=True)
            features, tokens = zip(*inputs, strict=True)
            edges = np.cumsum([0, *(each.shape[1] for each in tokens)], dtype="int32")
            stacked = np.stack(features) if len(features) > 1 else features[0][None]
            arrays = stacked, *map(np.hstack, (tokens, targets, weights)), edges
            yield _signature(first), list(map(tf.constant, arrays))


def _several_steps(objective: keras.Model, signature: Any) -> Any:
    """Step n takes features[n], and the columns between edges n and n + 1. Gives each step's loss and accuracy."""
    import tensorflow as tf

    step = _one_step(objective, signature, training=True).get_concrete_function()

    def steps(features: Any, tokens: Any, targets: Any, weights: Any, edges: Any) -> Any:
        def one(n: Any) -> Any:
            span = slice(edges[n], edges[n + 1])
            logs = step(((features[n], tokens[:, span]), targets[:, span], weights[:, span]))
            return tf.stack([logs["loss"], logs["accuracy"]])

        return tf.map_fn(one, tf.range(tf.size(edges) - 1), parallel_iterations=1, fn_output_signature="float32")

    photos, *columns = tf.nest.flatten(signature)
    specs = [tf.TensorSpec([None, *photos.shape], photos.dtype), *columns, tf.TensorSpec([None], "int32")]
    return tf.function(steps, input_signature=specs, autograph=False)
