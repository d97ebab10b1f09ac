"""The device that Keras found, and the number format that is fastest on it."""

from contextlib import ExitStack
from dataclasses import dataclass

from caplib.store import provenance
from caplib.training import distribution  # loads Keras, so it comes first

# isort: split
import keras

__all__ = ["device"]

_restore_tf32 = ExitStack()  # while TF32 is turned off, this holds what turns it on again


@dataclass(frozen=True)
class Gpu:
    name: str
    generation: int  # NVIDIA's major compute capability; 0 for other makes


def on_jax() -> bool:
    return keras.backend.backend() == "jax"


def gpu() -> Gpu | None:
    """The first GPU that the backend sees. Keras takes it by itself."""
    if on_jax():
        import jax

        first = jax.local_devices()[0]
        generation = int(float(getattr(first, "compute_capability", 0)))
        return None if first.platform == "cpu" else Gpu(first.device_kind, generation)
    import tensorflow as tf

    found = [tf.config.experimental.get_device_details(each) for each in tf.config.get_visible_devices("GPU")]
    return Gpu(found[0].get("device_name", "unnamed"), found[0].get("compute_capability", (0,))[0]) if found else None


def device() -> str:
    """What training runs on, such as "CPU" or "GPU (NVIDIA T4)".

    >>> "CPU" in device() or "GPU" in device()
    True
    """
    one = f"GPU ({found.name})" if (found := gpu()) else "CPU"
    return one if distribution.replicas() == 1 else f"{distribution.replicas()} x {one}"


def set_tf32(precision: str) -> None:
    """Turn TF32 off for "float32", and put it back as it was for any other precision.

    By default, recent NVIDIA GPUs round the inputs of a float32 matrix multiplication to 10 bits, which is TF32.
    """
    _restore_tf32.close()
    if precision != "float32":
        return
    if on_jax():
        import jax

        setting = "jax_default_matmul_precision"
        _restore_tf32.callback(jax.config.update, setting, getattr(jax.config, setting))
        jax.config.update(setting, "highest")
    else:
        import tensorflow as tf

        config = tf.config.experimental
        _restore_tf32.callback(config.enable_tensor_float_32_execution, config.tensor_float_32_execution_enabled())
        config.enable_tensor_float_32_execution(False)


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
    return "bfloat16" if provenance.has_bfloat16() and not on_jax() else "float32"


def policy(precision: str) -> str:
    """The Keras policy for the setting `precision`."""
    return policy_of(number_format(precision))


def policy_of(dtype: str) -> str:
    """The Keras policy that computes in a number format, and keeps the weights in float32."""
    return dtype if dtype == "float32" else f"mixed_{dtype}"
