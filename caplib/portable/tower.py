"""SigLIP's and SmolVLM's image towers, as encoders/siglip.py and encoders/smolvlm.py build them in Keras."""

import numpy as np

from caplib.encoders.encoder import preprocessing_of
from caplib.encoders.families import siglip_settings
from caplib.encoders.specs import EncoderSpec
from caplib.portable.graph import MICROSOFT, Graph, Layer, Value
from caplib.store.model_files import CONFIG, Checkpoint

PREFIXES = {"siglip": "vision_model.", "smolvlm": "model.vision_model."}  # of each family's weights
_PARTS = 4  # of the patches, which then stay in the processor's cache while they are rotated and rounded
_LARGEST_KEY = 64.0  # so that two products with bytes fit in 16 bits, which is how some processors add them


def write_tower(graph: Graph, spec: EncoderSpec) -> None:
    """From one photo's pixels to its tokens (1, 1 + R, D)."""
    tower = _Tower(graph, spec)
    patches = tower.norm(tower.blocks(tower.embed_patches()), "post_layernorm")
    if spec.architecture.family == "siglip":
        summary, regions = tower.pool(patches), patches
    else:
        regions = tower.connect(patches)
        summary = graph("ReduceMean", regions, [1])
    graph.save(graph("Concat", summary, regions, axis=1))


class _Tower:
    def __init__(self, graph: Graph, spec: EncoderSpec) -> None:
        self.graph, self.spec, self.config = graph, spec, spec.files.settings(CONFIG)
        self.weights = Checkpoint(spec.files.weight_files(), PREFIXES[spec.architecture.family])
        self.settings = siglip_settings(self.config)

    def embed_patches(self) -> Value:
        graph, steps, size = self.graph, preprocessing_of(self.spec), self.settings["patch_size"]
        pixels = graph.input("pixels", "float32", [1, steps.side, steps.side, 3])
        pixels = graph("Div", graph("Sub", pixels, 255 * np.array(steps.mean)), 255 * np.array(steps.deviation))
        kernel, bias = self.weights.pair("embeddings.patch_embedding")
        maps = graph("Conv", graph("Transpose", pixels, perm=[0, 3, 1, 2]), kernel, bias, strides=[size, size])
        patches = graph("Transpose", graph("Reshape", maps, [1, len(bias), -1]), perm=[0, 2, 1])
        return graph("Add", patches, self.weights["embeddings.position_embedding.weight"])

    def blocks(self, tokens: Value) -> Value:
        graph = self.graph
        for number in range(self.settings["num_hidden_layers"]):
            block = f"encoder.layers.{number}"
            projections = [self._layer(f"{block}.self_attn.{part}_proj") for part in "qkv"]
            projected = graph.dense_layers(self.norm(tokens, f"{block}.layer_norm1"), *projections)
            tokens = graph("Add", tokens, self._attention(projected, f"{block}.self_attn.out_proj"))
            count = _PARTS if graph.quantised else 1
            normed = self.norm(tokens, f"{block}.layer_norm2")
            parts = graph.several("Split", count, normed, num_outputs=count, axis=1)
            fed = [self._feed_forward(part, f"{block}.mlp") for part in parts]
            tokens = graph("Add", tokens, graph("Concat", *fed, axis=1))
        return tokens

    def pool(self, patches: Value) -> Value:
        graph = self.graph
        kernels, biases = (np.split(self.weights[f"head.attention.in_proj_{part}"], 3) for part in ("weight", "bias"))
        query = graph.constant(self.weights["head.probe"] @ kernels[0].T + biases[0])
        keys_and_values = graph.dense_layers(patches, (kernels[1].T, biases[1]), (kernels[2].T, biases[2]))
        pooled = self._attention([query, *keys_and_values], "head.attention.out_proj")
        return graph("Add", pooled, self._feed_forward(self.norm(pooled, "head.layernorm"), "head.mlp"))

    def connect(self, patches: Value) -> Value:
        graph, side, square = self.graph, self.spec.architecture.grid or 0, self.config.get("scale_factor", 2)
        rows = graph("Reshape", patches, [1, side, square, side, -1])
        shuffled = graph("Reshape", graph("Transpose", rows, perm=[0, 1, 3, 2, 4]), [1, side * side, -1])
        return graph.dense(shuffled, self.weights["model.connector.modality_projection.proj.weight"].T)

    def norm(self, tokens: Value, name: str) -> Value:
        epsilon = self.settings["layer_norm_eps"]
        return self.graph("LayerNormalization", tokens, *self.weights.pair(name), epsilon=epsilon)

    def _attention(self, projected: list[Value], output: str) -> Value:
        graph, heads = self.graph, self.settings["num_attention_heads"]
        if graph.quantised:
            by_head = zip(
                *(graph.several("Split", heads, each, num_outputs=heads, axis=2) for each in projected), strict=True
            )
            attended = graph("Concat", *(self._head_in_eight_bits(*parts) for parts in by_head), axis=2)
        else:
            attended = graph("MultiHeadAttention", *projected, num_heads=heads, domain=MICROSOFT)
        return graph.dense(attended, *self._layer(output))

    def _head_in_eight_bits(self, queries: Value, keys: Value, values: Value) -> Value:
        """Only the scores are computed from integers. The keys first lose their mean, which changes no softmax."""
        graph, width = self.graph, self.settings["hidden_size"] // self.settings["num_attention_heads"]
        queries, query_scale, zero = graph.several("DynamicQuantizeLinear", 3, queries)
        keys = graph("Transpose", graph("Sub", keys, graph("ReduceMean", keys, [1])), perm=[0, 2, 1])
        key_scale = graph("Div", graph("ReduceMax", graph("Abs", keys), keepdims=0), _LARGEST_KEY)
        keys, query_scale = graph("QuantizeLinear", keys, key_scale, np.int8(0)), graph("Div", query_scale, width**0.5)
        scores = graph("MatMulIntegerToFloat", queries, keys, query_scale, key_scale, zero, domain=MICROSOFT)
        return graph("MatMul", graph("Softmax", scores), values)

    def _feed_forward(self, tokens: Value, name: str) -> Value:
        inner = self.graph.dense(tokens, *self._layer(f"{name}.fc1"))
        inner = self.graph("Gelu", inner, approximate="tanh")
        return self.graph.dense(inner, *self._layer(f"{name}.fc2"))

    def _layer(self, name: str) -> Layer:
        kernel, bias = self.weights.pair(name)
        return kernel.T, bias
