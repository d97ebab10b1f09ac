"""caplib: the library under a course on image captioning.

A name is public when its module lists it in `__all__`. Importing this package does not import Keras.
"""

import os

# TensorFlow reads this when it loads. Unset, it fills every notebook with notices about absent GPUs.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

__version__ = "0.1.0"
__all__: list[str] = []
