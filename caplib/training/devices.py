"""The device that Keras found, and the number format that is fastest on it."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from caplib.errors import CaplibError
from caplib.store import provenance
from caplib.training import distribution  # loads Keras, so it comes first

# isort: split
import keras

__all__ = ["device"]

_OUT_OF_MEMORY = re.compile(
    r"Resource_?Exhausted|out of memory|_ALLOC_FAILED|MemoryError|bad.alloc|allocate memory", re.IGNORECASE
)
_restore_tf32 = ExitStack()  # while TF32 is turned off, this holds what turns it on again


@dataclass(frozen=True)
class Gpu:
    name: str
    generation: int  # NVIDIA's major compute capability; 0 for other makes


def backend() -> str:
    """One of "tensorflow", "jax" and "torch"."""
    return keras.backend.backend()


def gpu() -> Gpu | None:
    """The first GPU that the backend sees. Keras takes it by itself."""
    return {"tensorflow": _tensorflow_gpu, "jax": _jax_gpu, "torch": _torch_gpu}[backend()]()


def _tensorflow_gpu() -> Gpu | None:
    import tensorflow as tf

    found = [tf.config.experimental.get_device_details(each) for each in tf.config.get_visible_devices("GPU")]
    return Gpu(found[0].get("device_name", "unnamed"), found[0].get("compute_capability", (0,))[0]) if found else None


def _jax_gpu() -> Gpu | None:
    import jax

    first = jax.local_devices()[0]
    generation = int(float(getattr(first, "compute_capability", 0)))
    return None if first.platform == "cpu" else Gpu(first.device_kind, generation)


def _torch_gpu() -> Gpu | None:
    import torch

    place = keras.ops.zeros(()).device
    if place.type == "cuda":
        return Gpu(torch.cuda.get_device_name(place), torch.cuda.get_device_capability(place)[0])
    return None if place.type in ("cpu", "meta") else Gpu("Apple" if place.type == "mps" else place.type, 0)


def device() -> str:
    """What training runs on, such as "CPU" or "GPU (NVIDIA T4)".

    >>> "CPU" in device() or "GPU" in device()
    True
    """
    one = f"GPU ({found.name})" if (found := gpu()) else "CPU"
    return one if distribution.replicas() == 1 else f"{distribution.replicas()} x {one}"


def is_out_of_memory(error: Exception) -> bool:
    """Each backend, ONNX Runtime and each of NVIDIA's libraries has its own error for that."""
    return bool(_OUT_OF_MEMORY.search(f"{type(error).__name__} {error}"))


def out_of_memory(doing: str, smaller: str) -> CaplibError:
    return CaplibError(
        f"The device ran out of memory while {doing}. Close other programs that use it, or choose {smaller}. "
        "Finished work is kept."
    )


@contextmanager
def needing_memory(doing: str, smaller: str) -> Iterator[None]:
    """Within this, running out of memory says what was being done, and what would take less."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise out_of_memory(doing, smaller) from error
        raise


def set_tf32(precision: str) -> None:
    """Turn TF32 off for "float32", and put it back as it was for any other precision.

    By default, recent NVIDIA GPUs round the inputs of a float32 matrix multiplication to 10 bits, which is TF32.
    """
    _restore_tf32.close()
    if precision == "float32":
        switch, before, off = _tf32_switch()
        _restore_tf32.callback(switch, before)
        switch(off)


def _tf32_switch() -> tuple[Callable[[Any], None], Any, Any]:
    """The function that changes the backend's setting, the setting's value now, and its value without TF32."""
    if backend() == "jax":
        import jax

        setting = "jax_default_matmul_precision"
        return partial(jax.config.update, setting), getattr(jax.config, setting), "highest"
    if backend() == "torch":  # by default it uses TF32 only in convolutions and LSTMs
        import torch

        return partial(setattr, torch.backends.cudnn, "allow_tf32"), torch.backends.cudnn.allow_tf32, False
    import tensorflow as tf

    config = tf.config.experimental
    return config.enable_tensor_float_32_execution, config.tensor_float_32_execution_enabled(), False


def number_format(precision: str) -> str:
    """The setting `precision`, with "auto" settled: 16 bits wherever the hardware multiplies them natively.

    Whatever computes asks for its format first, so this is also where TF32 follows the setting.
    """
    set_tf32(precision)
    if precision != "auto":
        return precision
    if found := gpu():
        return "bfloat16" if found.generation >= 8 else "float16" if found.generation == 7 else "float32"
    # JAX's convolutions on a CPU gain nothing from bfloat16.
    return "bfloat16" if provenance.has_bfloat16() and backend() != "jax" else "float32"


def policy(precision: str) -> str:
    """The Keras policy for the setting `precision`."""
    return policy_of(number_format(precision))


def policy_of(dtype: str) -> str:
    """The Keras policy that computes in a number format, and keeps the weights in float32."""
    return dtype if dtype == "float32" else f"mixed_{dtype}"


def uses_xla(repays: bool = False) -> bool | str:
    """The `jit_compile` of a training step. JAX always needs XLA, TensorFlow uses it if it `repays`, PyTorch never."""
    if repays and backend() == "tensorflow":
        return "auto" if gpu() else True  # there Keras runs an LSTM through cuDNN instead
    return backend() == "jax"
