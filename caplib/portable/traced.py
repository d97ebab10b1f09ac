"""Graphs that tf2onnx traces from the Keras code itself, and PyTorch's exporter from a network of transformers."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
from keras import ops

from caplib.encoders.preprocessing import Preprocessing
from caplib.portable.graph import stored
from caplib.portable.runtime import load_onnxruntime
from caplib.search import shares_memory
from caplib.store.staging import scratch_folder
from caplib.util.arrays import Floats

_OPSET = 18


class Traceable(NamedTuple):
    """A function of tensors, and the Keras layers whose weights it reads."""

    function: Callable[..., Any]
    layers: Sequence[keras.Layer]


def write_traced(file: Path, traceable: Traceable, *examples: Any, rows: int | None = None) -> None:
    """The function takes arrays like the examples, with any number of rows unless `rows` is given.

    tf2onnx copies a graph's weights about ten times. So it gets them as inputs, and their values are added afterwards.
    """
    weights = list({id(weight): weight for layer in traceable.layers for weight in layer.weights}.values())

    def flat(*arrays: Any) -> list[Any]:
        with keras.StatelessScope(zip(weights, arrays[len(examples) :], strict=True)):
            return [tf.identity(each) for each in tf.nest.flatten(traceable.function(*arrays[: len(examples)]))]

    specs = [tf.TensorSpec((rows, *array.shape[1:]), array.dtype) for array in examples]
    specs += [tf.TensorSpec(weight.shape, weight.dtype) for weight in weights]
    traced = tf.function(flat, autograph=False).get_concrete_function(*specs)
    model = _as_onnx(traced)

    with scratch_folder(file.parent) as scratch:
        used = {name for node in model.graph.node for name in node.input}
        constants = [*weights, *traced.captured_inputs]
        for placeholder, value in zip(traced.inputs[len(examples) :], constants, strict=True):
            if placeholder.name in used:
                model.graph.initializer.append(stored(scratch / "raw.data", placeholder.name, value.numpy()))
        del model.graph.input[len(examples) :]
        onnx.save(model, scratch / "raw.onnx")
        _simplify(scratch / "raw.onnx", file)


def _as_onnx(traced: Any) -> onnx.ModelProto:
    """Without tf2onnx's optimisers, which are slow, and one of which takes two batch sizes for the same."""
    inputs, outputs = ([tensor.name for tensor in tensors] for tensors in (traced.inputs, traced.outputs))
    with tf.Graph().as_default() as graph:
        definition = tf2onnx.tf_loader.tf_optimize(inputs, outputs, traced.graph.as_graph_def(add_shapes=True))
        tf.import_graph_def(definition, name="")
        converted = tf2onnx.tfonnx.process_tf_graph(
            graph, opset=_OPSET, input_names=inputs, output_names=outputs, custom_op_handlers={"Erfc": (_erfc, [])}
        )
    return converted.make_model("caplib")


def _erfc(graph: Any, node: Any, *_: Any) -> None:
    """GELU uses 1 - erf, which tf2onnx does not know."""
    one = graph.make_const(f"{node.name}_one", np.array(1, "float32"))
    erf = graph.make_node("Erf", node.input)
    node.type = "Sub"
    graph.replace_inputs(node, [one.output[0], erf.output[0]])


def _simplify(raw: Path, file: Path) -> None:
    """Do once what ONNX Runtime would do at every start, as far as that does not depend on the processor."""
    onnxruntime = load_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath, options.log_severity_level = str(file), 4
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", f"{file.stem}.data")
    options.add_session_config_entry("session.disable_prepacking", "1")
    onnxruntime.InferenceSession(raw, options, providers=["CPUExecutionProvider"])


def write_decoder(folder: Path, decoder: keras.Model, prepare: Traceable, encoded: Floats) -> dict[str, Any]:
    """Write the graphs that `runtime.TracedDecoder` runs, and give its settings.

    `prepare` turns what the encoder's graph gives, such as `encoded`, into the decoder's features.
    """
    for layer in decoder.layers:
        if isinstance(layer, keras.layers.RNN):  # a step reads one token, so it needs no loop
            layer.unroll = True

    def start(encoded: Any) -> Any:
        return decoder.start(prepare.function(encoded))

    def advance(tokens: Any, *arrays: Any) -> Sequence[Any]:
        logits, state, attention = decoder.advance(tokens, *tf.nest.pack_sequence_as(example, arrays))
        return [logits, state] if attention is None else [logits, state, attention]

    memory, _ = example = start(encoded)
    write_traced(folder / "start.onnx", Traceable(start, [decoder, *prepare.layers]), encoded)
    tokens = np.zeros((1, 1), "int32")
    write_traced(folder / "advance.onnx", Traceable(advance, [decoder]), tokens, *tf.nest.flatten(example))
    return {"memory_arrays": len(tf.nest.flatten(memory)), "shares_memory": shares_memory(decoder)}


def write_prompt(folder: Path, decoder: keras.Model, prepare: Traceable, encoded: Floats) -> None:
    """A language decoder's `start` graph, which gives the vectors of its prompt."""
    before, after = map(ops.convert_to_numpy, decoder.words_of_prompt())  # so that the graph holds no table of words
    layers = [*prepare.layers, *([decoder.connector] if decoder.connector else [])]
    prompt = Traceable(lambda encoded: decoder.prompt(prepare.function(encoded), before, after), layers)
    write_traced(folder / "start.onnx", prompt, encoded)


def write_pytorch(file: Path, network: Any, steps: Preprocessing) -> None:
    """From one photo's pixels to its tokens, for a network of encoders/pytorch.py."""
    import torch

    class FromPixels(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = network.model

        def forward(self, pixels: Any) -> Any:
            standardised = (pixels / 255 - torch.tensor(steps.mean)) / torch.tensor(steps.deviation)
            return network.forward(standardised)

    with warnings.catch_warnings(action="ignore"):  # that the graph takes this one shape alone
        example = (torch.zeros(1, steps.side, steps.side, 3),)
        torch.onnx.export(FromPixels().eval(), example, str(file), opset_version=_OPSET, dynamo=False)
