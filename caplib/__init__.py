"""caplib: the library under a course on image captioning.

A name is public when its module lists it in `__all__`. Importing this package does not import Keras.
"""

import logging
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from caplib.captioner import Captioner

# TensorFlow reads this when it loads. Unset, it fills every notebook with notices about absent GPUs.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Take GPU memory as it is needed, so that two notebooks can share a card.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# Each length bucket is compiled once, on purpose. TensorFlow takes that for a mistake.
logging.getLogger("tensorflow").addFilter(lambda record: "tf.function retracing" not in record.getMessage())

__version__ = "0.1.0"
__all__ = ["Captioner"]


def __getattr__(name: str) -> Any:
    if name != "Captioner":
        raise AttributeError(f"module 'caplib' has no attribute {name!r}")
    from caplib.captioner import Captioner

    return Captioner
