"""A traced function in files, with its weights.

A SavedModel would do, but loading one makes a Python object of every operation, which takes longer than a caption.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import tensorflow as tf
from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.python.eager.context import context

from caplib import store

Graph = Callable[..., list[Any]]  # from arrays or tensors to a list of tensors


class NestedError(Exception):
    """The function has a loop or a branch. Those are functions of their own, whose names could clash with others'."""


def write_graph(stem: Path, function: Graph, inputs: Sequence[tf.TensorSpec], xla: bool = False) -> None:
    traced = tf.function(function, autograph=False, jit_compile=xla).get_concrete_function(*inputs)
    if traced.graph.as_graph_def().library.function:
        raise NestedError(stem.name)
    definition = FunctionDef.FromString(traced.function_def.SerializeToString())
    definition.signature.name = f"caplib_{stem.parent.name}_{stem.name}"  # XLA finds its work by this name
    variables = {id(variable.handle): variable for variable in traced.variables}
    captured = {
        f"{number} {'variable' if id(tensor) in variables else 'constant'}": variables.get(id(tensor), tensor).numpy()
        for number, tensor in enumerate(traced.captured_inputs)
    }
    store.write_bytes(stem.with_suffix(".pb"), definition.SerializeToString())
    with store.atomic(stem.with_suffix(".safetensors")) as scratch:
        safetensors.numpy.save_file({name: np.asarray(value) for name, value in captured.items()}, scratch)


def read_graph(stem: Path) -> Graph:
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})  # it takes longer than it saves
    definition = FunctionDef.FromString(stem.with_suffix(".pb").read_bytes())
    signature = definition.signature
    name, arguments, outputs = signature.name, signature.input_arg, signature.output_arg
    if not context().has_function(name):
        context().add_function_def(definition)
    with safetensors.safe_open(stem.with_suffix(".safetensors"), "np") as file:
        keys = sorted(file.keys(), key=lambda key: int(key.split()[0]))
        kept = [(tf.Variable if key.endswith("variable") else tf.constant)(file.get_tensor(key)) for key in keys]

    def run(*arrays: Any) -> list[Any]:
        inputs = [tf.convert_to_tensor(each, argument.type) for each, argument in zip(arrays, arguments, strict=False)]
        inputs += [getattr(each, "handle", each) for each in kept]
        return context().call_function(name.encode(), inputs, len(outputs))

    return run
