"""The language decoder: a pretrained Llama-style language model that reads a photo as part of its prompt.

Its own weights stay frozen. Training changes only the small LoRA matrices beside them and, unless the model already
knows the encoder, a connector. The file goes from the whole to its parts: the decoder, one block, attention, the
feed-forward layer, and last RMS normalisation, rotary positions and LoRA.

In the shapes, B counts photos, N captions (K of each photo), P the prompt's tokens with the photo's, and T new tokens.
"""

from typing import Any

import keras
import numpy as np
from keras import layers, ops

from caplib import host
from caplib.config import LanguageConfig
from caplib.config.language_models import Sizes
from caplib.decoders.transformer import KeysAndValues, Tensor, causal_mask
from caplib.store.model_files import Checkpoint
from caplib.training.checkpoint import mark_as_pretrained
from caplib.training.devices import gpu, policy_of
from caplib.util.arrays import Floats

__all__ = ["LanguageDecoder"]

_SEARCH_VALUES = 30e6  # of keys and values, that a search holds at once. A GPU takes twice as many


class LanguageDecoder(keras.Model):
    """Reads a prompt with the photo in its middle, and then continues the text with a caption.

    Args:
        config: The pretrained model, whose weights are downloaded once, and the rank of LoRA.
        word_vectors: Not used, since the model has its own.
        feature_width: The width D of the encoder's features.
        products: The number format of the frozen weights and the matrix multiplications. LoRA's weights are float32.

    Example:
        >>> decoder = LanguageDecoder(LanguageConfig(side=2), np.ones((1, 1)), feature_width=12)  # doctest: +SKIP
        >>> tuple(decoder((np.ones((1, 2, 2, 12), "float32"), np.array([[1, 330, 2767]]))).shape)  # doctest: +SKIP
        (1, 3, 49152)
    """

    shares_memory = True  # a photo's captions and beams all continue from one reading of the prompt
    is_large = True  # so TensorFlow does not use XLA, which would compile all its blocks for each length of caption

    def __init__(
        self, config: LanguageConfig, word_vectors: Floats, feature_width: int, products: str = "float32"
    ) -> None:
        super().__init__(name="language")
        self.config, self.feature_width, self.word_width = config, feature_width, word_vectors.shape[1]
        host.free_memory()  # an earlier decoder's weights may still be waiting to be collected
        model = config.language_model
        self.sizes = sizes = model.sizes
        weights = Checkpoint(model.files.weight_files(), "model.text_model." if model.sees_photos else "model.")

        self.before_photo, (*self.after_photo, self.last_of_prompt) = model.prompt()
        self.start_token = model.vocabulary("en").special_tokens.start
        self.prompt_length = len(self.before_photo) + config.side**2 + len(self.after_photo)
        cached_values = 2 * sizes.layers * sizes.key_heads * sizes.head_width * (self.prompt_length + config.window)
        self.search_rows = int(_SEARCH_VALUES * (2 if gpu() else 1) // cached_values)

        embeddings = weights["embed_tokens.weight"]  # (V, width)
        self.words = frozen(self, embeddings, products)
        self.connector = _connector(feature_width, sizes.width, embeddings.std()) if config.connector else None
        self.blocks = [Block(weights, f"layers.{n}", sizes, config.rank, products) for n in range(sizes.layers)]
        self.last_norm = RMSNorm(weights["norm.weight"], sizes.epsilon)
        self.next_word = frozen(self, (embeddings if sizes.is_tied else weights["lm_head.weight"]).T, products)
        self.built = True

    def start(self, features: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        """Read the prompt, with the photo's regions in the place of words.

        Args:
            features: The encoder's features (B, H, W, D), where H and W are `config.side`.
            training: It makes no difference, since this decoder has no dropout.

        Returns:
            The memory, which is each block's keys and values of the prompt, and the state before the first word. The
            state is the number of tokens read, and each block's cache of the last `config.window` keys and values.
        """
        vectors = self.prompt(features, *self.words_of_prompt())  # (B, P, width)
        positions = ops.arange(self.prompt_length)[None]  # (1, P)
        angles, mask = rotary_angles(positions, self.sizes), causal_mask(positions, 0, self.prompt_length)
        memory = []
        for block in self.blocks:
            vectors, keys_and_values = block(vectors, angles, mask)
            memory.append(keys_and_values)
        return memory, self.first_state(ops.shape(features)[0], self.config.window)

    def advance(
        self, tokens: Tensor, memory: Tensor, state: Tensor, training: bool = False
    ) -> tuple[Tensor, Tensor, None]:
        """Read more tokens, and predict the token after each.

        Args:
            tokens: The tokens (N, T) that follow those already read.
            memory: The memory that `start` gave.
            state: The state that `start` or the last `advance` gave.
            training: It makes no difference.

        Returns:
            The logits (N, T, V), the new state, and None, because this decoder gives no attention maps.
        """
        already_read, caches = state
        tokens = ops.convert_to_tensor(tokens)
        length, cached = ops.shape(tokens)[1], caches[0][0].shape[1]
        positions = ops.add(already_read[:, None], ops.arange(length))  # (N, T), counted from the caption's start
        angles = rotary_angles(self.prompt_length + positions, self.sizes)
        mask = causal_mask(positions, cached, self.config.window)  # (N, T, cached + T)

        # A caption's start token stands for the prompt's last token, from which the model predicts the first word.
        vectors = self.embed(ops.where(tokens == self.start_token, self.last_of_prompt, tokens))  # (N, T, width)
        new_caches = []
        for block, prompt, cache in zip(self.blocks, memory, caches, strict=True):
            vectors, (keys, values) = block(vectors, angles, mask, prompt, cache)
            new_caches.append((keys[:, length:], values[:, length:]))  # the oldest make room
        outputs = ops.cast(self.last_norm(vectors), self.next_word.dtype)
        return ops.cast(ops.matmul(outputs, self.next_word), "float32"), (already_read + length, new_caches), None

    def call(self, inputs: tuple[Tensor, Tensor], training: bool = False) -> Tensor:
        """From features (B, H, W, D) and whole captions' tokens (N, T), the logits (N, T, V) of each next token."""
        features, tokens = inputs
        memory, _ = self.start(features)
        state = self.first_state(ops.shape(tokens)[0], cached=0)  # no tokens follow, so it needs no cache
        logits, _, _ = self.advance(tokens, memory, state)
        return logits

    def prompt(self, features: Tensor, before: Tensor, after: Tensor) -> Tensor:
        """The vectors (B, P, width) of each photo's regions, between those of the words before and after them."""
        batch = ops.shape(features)[0]
        regions = ops.reshape(features, (batch, self.config.side**2, self.feature_width))  # (B, R, D)
        photo = self.connector(regions) if self.connector else regions  # (B, R, width)
        return ops.concatenate([ops.tile(before, (batch, 1, 1)), photo, ops.tile(after, (batch, 1, 1))], axis=1)

    def words_of_prompt(self) -> list[Tensor]:
        return [self.embed(ops.convert_to_tensor([tokens])) for tokens in (self.before_photo, self.after_photo)]

    def embed(self, tokens: Tensor) -> Tensor:
        return ops.cast(ops.take(self.words, tokens, axis=0), "float32")

    def first_state(self, batch: int, cached: int) -> tuple[Tensor, list[KeysAndValues]]:
        """No tokens read, and empty caches with room for `cached` of them."""
        empty = ops.zeros((batch, cached, self.sizes.key_heads, self.sizes.head_width), self.words.dtype)
        return ops.zeros((batch,), "int32"), [(empty, empty) for _ in self.blocks]


def _connector(feature_width: int, width: int, deviation: float) -> keras.Model:
    """Turns each region into a vector that the language model can read. At first it is as large as a word's."""
    return keras.Sequential(
        [
            keras.Input((None, feature_width)),
            layers.LayerNormalization(),
            layers.Dense(width, activation="gelu"),
            layers.Dense(width),
            layers.LayerNormalization(gamma_initializer=keras.initializers.Constant(float(deviation))),
        ],
        name="connector",
    )


class Block(keras.Layer):
    """Two sublayers. Each reads the normalised vectors, and its output is added to them: a residual connection."""

    def __init__(self, weights: Checkpoint, name: str, sizes: Sizes, rank: int, products: str) -> None:
        super().__init__(autocast=False)

        def adapted(part: str) -> "LoRADense":
            return LoRADense(weights[f"{name}.{part}_proj.weight"].T, rank, products)

        self.attention_norm = RMSNorm(weights[f"{name}.input_layernorm.weight"], sizes.epsilon)
        query, key, value, projection = (adapted(f"self_attn.{part}") for part in "qkvo")
        self.attention = GroupedQueryAttention(query, key, value, projection, sizes)
        self.feed_norm = RMSNorm(weights[f"{name}.post_attention_layernorm.weight"], sizes.epsilon)
        self.feed_forward = GatedFeedForward(adapted("mlp.gate"), adapted("mlp.up"), adapted("mlp.down"))
        self.built = True

    def call(
        self, vectors: Tensor, angles: Tensor, mask: Tensor, prompt: Any = None, cache: Any = None
    ) -> tuple[Tensor, KeysAndValues]:
        """Gives new vectors (N, T, width), and the keys and values of the cache followed by those of the new tokens."""
        attended, keys_and_values = self.attention(self.attention_norm(vectors), angles, mask, prompt, cache)
        vectors = vectors + ops.cast(attended, "float32")
        vectors = vectors + ops.cast(self.feed_forward(self.feed_norm(vectors)), "float32")
        return vectors, keys_and_values


class GroupedQueryAttention(keras.Layer):
    """Attention in which a group of heads shares its keys and values, so that the cache is several times smaller.

    In the einsum strings, g counts the groups, h the heads in a group, d a head's width, and s the tokens looked at.
    """

    def __init__(
        self, query: keras.Layer, key: keras.Layer, value: keras.Layer, projection: keras.Layer, sizes: Sizes
    ) -> None:
        super().__init__(autocast=False)
        self.query, self.key, self.value, self.projection = query, key, value, projection
        self.sizes, self.built = sizes, True

    def call(
        self, vectors: Tensor, angles: Tensor, mask: Tensor, prompt: Any = None, cache: Any = None
    ) -> tuple[Tensor, KeysAndValues]:
        """Each token attends to the whole `prompt`, and to the tokens of its own caption that the `mask` allows."""
        count, length, _ = ops.shape(vectors)
        heads, groups, width = self.sizes.heads, self.sizes.key_heads, self.sizes.head_width
        queries = rotated(ops.reshape(self.query(vectors), (count, length, heads, width)), angles) / width**0.5
        queries = ops.reshape(queries, (count, length, groups, heads // groups, width))
        keys = rotated(ops.reshape(self.key(vectors), (count, length, groups, width)), angles)
        values = ops.reshape(self.value(vectors), (count, length, groups, width))
        if cache is not None:
            keys, values = ops.concatenate([cache[0], keys], axis=1), ops.concatenate([cache[1], values], axis=1)

        scores = ops.cast(ops.einsum("ntghd,nsgd->ntghs", queries, keys), "float32")
        scores = ops.where(mask[:, :, None, None, :], scores, -1e9)
        if prompt is None:
            attended = ops.einsum("ntghs,nsgd->ntghd", ops.cast(ops.softmax(scores), values.dtype), values)
        else:
            attended = _attend_with_prompt(queries, scores, values, prompt)
        return self.projection(ops.reshape(attended, (count, length, heads * width))), (keys, values)


def _attend_with_prompt(queries: Tensor, scores: Tensor, values: Tensor, prompt: KeysAndValues) -> Tensor:
    """One softmax over a caption's own `scores` and those of the prompt, which is not copied for each caption."""
    prompt_keys, prompt_values = prompt  # each is (B, P, groups, head width)
    count, length, groups, heads, width = ops.shape(queries)
    photos, seen, _, _ = ops.shape(prompt_keys)

    by_photo = ops.reshape(queries, (photos, -1, groups, heads, width))  # the K*T tokens of a photo's captions
    prompt_scores = ops.cast(ops.einsum("btghd,bsgd->btghs", by_photo, prompt_keys), "float32")
    prompt_scores = ops.reshape(prompt_scores, (count, length, groups, heads, seen))
    weights = ops.cast(ops.softmax(ops.concatenate([prompt_scores, scores], axis=-1)), values.dtype)

    on_prompt = ops.reshape(weights[..., :seen], (photos, -1, groups, heads, seen))
    from_prompt = ops.reshape(ops.einsum("btghs,bsgd->btghd", on_prompt, prompt_values), ops.shape(queries))
    return from_prompt + ops.einsum("ntghs,nsgd->ntghd", weights[..., seen:], values)


class GatedFeedForward(keras.Layer):
    """SwiGLU: one dense layer, the gate, decides how much of another one's output passes."""

    def __init__(self, gate: keras.Layer, up: keras.Layer, down: keras.Layer) -> None:
        super().__init__()
        self.gate, self.up, self.down, self.built = gate, up, down, True

    def call(self, vectors: Tensor) -> Tensor:
        gate = self.gate(vectors)  # (N, T, inner_width)
        # SiLU is written out, since TensorFlow's own never frees a graph that has used it.
        inner = gate * ops.sigmoid(gate) * self.up(vectors)  # (N, T, inner_width)
        return self.down(inner)  # (N, T, width)


class RMSNorm(keras.Layer):
    """Divides each vector by its root mean square. Unlike layer normalisation, it subtracts no mean."""

    def __init__(self, scale: Floats, epsilon: float) -> None:
        super().__init__()
        self.scale, self.epsilon, self.built = frozen(self, scale, "float32"), epsilon, True

    def call(self, vectors: Tensor) -> Tensor:
        mean_square = ops.mean(ops.square(vectors), axis=-1, keepdims=True)
        return ops.multiply(vectors * ops.rsqrt(mean_square + self.epsilon), self.scale)


def rotary_angles(positions: Tensor, sizes: Sizes) -> Tensor:
    """The angles (N, T, 1, head_width / 2) for positions (N, T). Each pair of values turns at a speed of its own."""
    return ops.multiply(ops.cast(positions, "float32")[:, :, None, None], rotary_speeds(sizes))


def rotary_speeds(sizes: Sizes) -> Floats:
    return (sizes.rotary_base ** -np.arange(0, 1, 2 / sizes.head_width)).astype("float32")


def rotated(vectors: Tensor, angles: Tensor) -> Tensor:
    """Rotary positions: turn each pair (x, y) of the values in vectors (N, T, heads, head_width) by its angle.

    The product of a turned query and a turned key then depends on the distance between their positions.
    """
    x, y = ops.split(vectors, 2, axis=-1)
    cos, sin = ops.cast(ops.cos(angles), vectors.dtype), ops.cast(ops.sin(angles), vectors.dtype)
    return ops.concatenate([x * cos - y * sin, x * sin + y * cos], axis=-1)


class LoRADense(keras.Layer):
    """Low-rank adaptation: a frozen matrix, plus the product of two thin ones that train.

    The second starts at zero, so training starts from the pretrained model itself.
    """

    def __init__(self, kernel: Floats, rank: int, products: str) -> None:
        super().__init__(dtype=policy_of(products))
        inputs, outputs = kernel.shape
        self.kernel = frozen(self, kernel, products)
        self.down = self.add_weight((inputs, rank), keras.initializers.VarianceScaling(1 / 3), name="down")
        self.up = self.add_weight((rank, outputs), "zeros", name="up")
        self.built = True

    def call(self, vectors: Tensor) -> Tensor:
        return ops.matmul(vectors, self.kernel) + ops.matmul(ops.matmul(vectors, self.down), self.up)


def frozen(layer: keras.Layer, value: Floats, dtype: str) -> keras.Variable:
    """A pretrained weight of the layer. It never trains, and no checkpoint or saved model holds it."""
    weight = layer.add_weight(value.shape, "zeros", dtype, trainable=False, autocast=False)
    weight.assign(value.astype(dtype))
    return mark_as_pretrained(weight)
