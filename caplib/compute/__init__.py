"""Where Keras computes and in what precision: the processor, a GPU, several GPUs or several machines.

Importing this package loads Keras. The packages that use Keras import it first.
"""

from caplib.compute.backend import load

load()

__all__: list[str] = []
