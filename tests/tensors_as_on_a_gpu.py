"""Makes PyTorch's tensors refuse NumPy, as those on a GPU do. Only Keras's own conversion copies them back first."""

import sys

import torch

_numpy = torch.Tensor.numpy


def numpy(tensor, **options):
    caller = sys._getframe(1)
    if caller.f_code.co_name == "__array__" and not _called_by_a_library(caller.f_back):
        raise TypeError("can't convert a GPU's tensor to numpy. Use Tensor.cpu() first.")
    return _numpy(tensor, **options)


def _called_by_a_library(frame):
    return frame.f_code.co_name in ("transform", "convert_to_numpy") or "transformers" in frame.f_code.co_filename


torch.Tensor.numpy = numpy
