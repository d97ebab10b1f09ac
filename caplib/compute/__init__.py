"""Where Keras computes and in what precision: the processor, a GPU, several GPUs or several machines."""

__all__: list[str] = []
