"""Training one model on several GPUs or machines. Each takes a share of every batch, so the result is that of one.

On several machines every process runs the same code, and all see one `$CAPLIB_HOME`. The first process leads: it alone
writes models and logs.
"""

import functools
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from caplib import store
from caplib.training import backend, launch
from caplib.util.arrays import Ints

backend.load()

import keras  # noqa: E402

_Item = TypeVar("_Item")


def processes() -> tuple[int, int]:
    """This process's number, and how many there are."""
    if launch.mode() != "machines":
        return 0, 1
    import jax

    return jax.process_index(), jax.process_count()


def leads() -> bool:
    return processes()[0] == 0


def replicas() -> int:
    """The devices that share a batch, over all machines."""
    if launch.mode() == "machines":
        return len(keras.distribution.list_devices())
    return mirrors()


def mirrors() -> int:
    """How many times TensorFlow runs a step's code, each on its own share. JAX runs it once, on the whole batch."""
    return _mirrored().num_replicas_in_sync if launch.mode() == "gpus" else 1


def scope() -> AbstractContextManager[Any]:
    """Build and train a model in here, and every device keeps a copy of its weights."""
    if launch.mode() == "machines":
        return keras.distribution.DataParallel().scope()
    return _mirrored().scope() if launch.mode() == "gpus" else nullcontext()


def my_rows(rows: Ints, batch_size: int) -> tuple[Ints, int]:
    """This process's share of a batch, and the size to pad it to: one that its devices can split evenly."""
    number, count = processes()
    size = -(-batch_size // replicas()) * replicas() // count
    return rows[number * size : (number + 1) * size], size


def my_turns(jobs: Sequence[_Item]) -> Sequence[_Item]:
    number, count = processes()
    return jobs[number::count]


def place(batch: Any) -> Any:
    """Deal a batch out to TensorFlow's devices. Under JAX, Keras does that."""
    if launch.mode() != "gpus":
        return batch

    def dealt(array: Any) -> Any:
        shares = np.split(array, mirrors())
        return _mirrored().experimental_distribute_values_from_function(
            lambda replica: keras.ops.convert_to_tensor(shares[replica.replica_id_in_sync_group])
        )

    return keras.tree.map_structure(dealt, batch)


def wait() -> None:
    """Go on when every process has come this far."""
    if processes()[1] > 1:
        from jax.experimental import multihost_utils

        multihost_utils.sync_global_devices("caplib")


@contextmanager
def together(folder: Path) -> Iterator[None]:
    """Build what `folder` holds, with other jobs locked out. This job's processes enter together and leave together."""
    with store.locked(folder) if leads() else nullcontext():
        wait()
        yield
        wait()


@contextmanager
def alone() -> Iterator[None]:
    """For work that cannot be shared out: within it, this process uses one device."""
    mode = os.environ.pop(launch.VARIABLE, "")
    try:
        yield
    finally:
        os.environ.update({launch.VARIABLE: mode} if mode else {})


@functools.cache
def _mirrored() -> Any:
    import tensorflow as tf

    found = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return tf.distribute.MirroredStrategy([each.name for each in found])
