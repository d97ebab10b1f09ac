"""The language model of decoders/language.py, with each LoRA adapter added to the matrix that it adapts."""

from typing import Any

import numpy as np
from onnx import TensorProto

from caplib.decoders.language import Block, LanguageDecoder, LoRADense, RMSNorm, rotary_speeds
from caplib.portable.graph import Graph, Value
from caplib.util.arrays import Floats

# In SmolVLM-256M, rounding these blocks and the last layer does more harm than all the rest, so they stay in float32.
_SENSITIVE_BLOCKS = (11, 27, 28, 29)


def write_language_model(graph: Graph, decoder: LanguageDecoder, end: int) -> dict[str, Any]:
    """Write the graph that `runtime.LanguageDecoder` runs, and give that class's settings. `end` is the end token."""
    sizes = decoder.sizes
    prompt = graph.input("prompt", "float32", ["B", "P", sizes.width])
    tokens = graph.input("tokens", "int64", ["B", "K"])
    positions = graph.input("positions", "float32", ["B", "T"])  # of the P + K tokens that are read now
    mask = graph.input("mask", "bool", ["B", 1, "T", "S"])
    cache_shape = ["B", sizes.key_heads, "read", sizes.head_width]

    tokens = graph("Where", graph("Equal", tokens, decoder.start_token), decoder.last_of_prompt, tokens)
    table = decoder.words.numpy().astype("float16" if graph.quantised else "float32", copy=False)
    vectors = graph("Concat", prompt, graph("Cast", graph("Gather", table, tokens), to=TensorProto.FLOAT), axis=1)
    angles = graph("Mul", graph("Unsqueeze", positions, [2]), rotary_speeds(sizes))
    rotation = graph("Cos", angles), graph("Sin", angles)

    caches, quantised = [], graph.quantised
    for number, block in enumerate(decoder.blocks):
        graph.quantised = quantised and number not in _SENSITIVE_BLOCKS
        cache = [graph.input(f"{name}_{number}", "float32", cache_shape) for name in ("keys", "values")]
        attended, *cache = _attention(graph, block, _norm(graph, block.attention_norm, vectors), rotation, mask, cache)
        vectors = graph("Add", vectors, attended)
        if block is decoder.blocks[-1]:  # nothing more is needed of the prompt
            vectors = graph("Slice", vectors, graph("Shape", prompt, start=1, end=2), [np.iinfo("int64").max], [1])
        vectors = graph("Add", vectors, _feed_forward(graph, block, _norm(graph, block.feed_norm, vectors)))
        caches += cache

    graph.save(graph("MatMul", _norm(graph, decoder.last_norm, vectors), decoder.next_word.numpy()), *caches)
    return {
        "window": decoder.config.window,
        "end": end,
        "cache_shape": [len(caches), sizes.key_heads, sizes.head_width],
    }


def _attention(
    graph: Graph, block: Block, vectors: Value, rotation: tuple[Value, Value], mask: Value, cache: list[Value]
) -> list[Value]:
    layer, heads, groups = block.attention, block.attention.sizes.heads, block.attention.sizes.key_heads
    projections = [(_merged(each), None) for each in (layer.query, layer.key, layer.value)]
    queries, keys, values = graph.dense_layers(vectors, *projections)
    queries = graph("RotaryEmbedding", queries, *rotation, num_heads=heads)
    keys = graph("RotaryEmbedding", keys, *rotation, num_heads=groups)
    inputs = queries, keys, values, mask, *cache
    attended, *cache = graph.several("Attention", 3, *inputs, q_num_heads=heads, kv_num_heads=groups)
    return [graph.dense(attended, _merged(layer.projection)), *cache]


def _feed_forward(graph: Graph, block: Block, vectors: Value) -> Value:
    layer = block.feed_forward
    gate, up = graph.dense_layers(vectors, (_merged(layer.gate), None), (_merged(layer.up), None))
    return graph.dense(graph("Mul", graph("Mul", gate, graph("Sigmoid", gate)), up), _merged(layer.down))


def _norm(graph: Graph, layer: RMSNorm, vectors: Value) -> Value:
    return graph("RMSNormalization", vectors, layer.scale.numpy(), epsilon=layer.epsilon)


def _merged(layer: LoRADense) -> Floats:
    return layer.kernel.numpy() + layer.down.numpy() @ layer.up.numpy()
