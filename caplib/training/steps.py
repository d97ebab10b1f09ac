"""An objective's steps as plain functions. Keras's `train_on_batch` traces twice, and adds milliseconds to each."""

import functools
from collections.abc import Callable
from typing import Any

import keras

from caplib.training import devices, distribution
from caplib.training.batches import Batch

Step = Callable[[Batch], dict[str, Any]]  # gives the batch's "loss" and "accuracy"


def step_of(objective: keras.Model, training: bool) -> Step:
    """What `train_on_batch` does, or `test_on_batch`. The objective keeps it, so it is traced once."""
    if devices.on_jax() or distribution.replicas() > 1 or objective.run_eagerly:
        on_batch = objective.train_on_batch if training else objective.test_on_batch
        return lambda batch: on_batch(*distribution.place(batch), return_dict=True)
    name = "_training_step" if training else "_test_step"
    if name not in vars(objective):
        setattr(objective, name, _traced(objective, training))
    return getattr(objective, name)


def _traced(objective: keras.Model, training: bool) -> Step:
    """Validation has too few steps to repay XLA."""
    import tensorflow as tf

    def step(batch: Batch) -> dict[str, Any]:
        objective.reset_metrics()
        return objective.train_step(batch) if training else objective.test_step(batch)

    @functools.cache
    def function(signature: Any) -> Any:
        return tf.function(
            step, input_signature=[signature], autograph=False, jit_compile=training and objective.jit_compile
        )

    def spec(array: Any, varying: int | None) -> Any:
        return tf.TensorSpec([None if axis == varying else size for axis, size in enumerate(array.shape)], array.dtype)

    def run(batch: Batch) -> dict[str, Any]:
        """One trace serves captions of every length, or a classifier's batches of every size."""
        inputs, *outputs = batch
        if isinstance(inputs, tuple):
            signature = (spec(inputs[0], None), spec(inputs[1], 1)), *(spec(array, 1) for array in outputs)
        else:
            signature = tuple(spec(array, 0) for array in batch)
        return {name: float(value) for name, value in function(signature)(batch).items()}

    return run
