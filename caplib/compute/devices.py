"""The device that Keras found, and the number format that is fastest on it."""

from dataclasses import dataclass

import keras

from caplib import _provenance
from caplib.compute import spread

__all__: list[str] = []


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
    one = f"GPU ({found.name})" if (found := gpu()) else "CPU"
    return one if spread.replicas() == 1 else f"{spread.replicas()} x {one}"


def number_format(precision: str) -> str:
    """The setting `precision`, with "auto" settled: 16 bits wherever the hardware multiplies them natively."""
    if precision != "auto":
        return precision
    if found := gpu():
        return "bfloat16" if found.generation >= 8 else "float16" if found.generation == 7 else "float32"
    # JAX's convolutions on a CPU gain nothing from bfloat16.
    return "bfloat16" if "avx512_bf16" in _provenance.processor("flags").split() and not on_jax() else "float32"


def policy(precision: str) -> str:
    """The Keras policy for training: products in that format, weights always in float32."""
    chosen = number_format(precision)
    return chosen if chosen == "float32" else f"mixed_{chosen}"
