"""caplib: the library under a course on image captioning.

A name is public when its module lists it in `__all__`. Importing this package does not import Keras, and importing any
part of it changes nothing else in the process.
"""

from typing import TYPE_CHECKING, Any

import caplib.versions  # noqa: F401  (notes the code as it is now)

if TYPE_CHECKING:
    from caplib.captioner import Captioner

__version__ = "0.1.0"
__all__ = ["Captioner"]


def __getattr__(name: str) -> Any:
    if name != "Captioner":
        raise AttributeError(f"module 'caplib' has no attribute {name!r}")
    from caplib.captioner import Captioner

    return Captioner
