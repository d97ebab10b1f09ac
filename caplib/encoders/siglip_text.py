"""SigLIP's text tower. It gives a text a vector that points the same way as those of the photos that it describes."""

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import caplib.training.devices  # noqa: F401  (loads Keras, so it comes first)

# isort: split
import keras
import numpy as np
from keras import layers
from tokenizers import Tokenizer

from caplib import host
from caplib.encoders import cache
from caplib.encoders.families import siglip_text_settings
from caplib.encoders.loading import load_encoder
from caplib.encoders.networks import compiled
from caplib.encoders.siglip import Tower
from caplib.encoders.specs import SIGLIP, AnyEncoder, EncoderSpec, encoder_spec
from caplib.errors import CaplibError
from caplib.store.model_files import CONFIG, TOKENIZER, Checkpoint
from caplib.training import devices
from caplib.util.arrays import Floats, Ints, unit_rows

__all__ = ["photo_vectors", "text_vectors"]

# Where a text that is too long is cut: between sentences, or else between words, or else anywhere.
_BREAKS = (r"(?<=[.!?؟])(?=\s)|(?<=[。！？\n])", r"(?=\s)", r"")


def text_vectors(texts: Sequence[str], encoder: AnyEncoder = SIGLIP) -> Floats:
    """A vector of length 1 for each text, (N, D). They are cached. A text of over 63 subwords is read in pieces.

    >>> from caplib.data.samples import sample_photos
    >>> cosines = photo_vectors([sample_photos()["cat"]]) @ text_vectors(["a rocket", "a cat"]).T
    >>> int(cosines.argmax())
    1
    """
    return unit_rows(CachedTexts(texts, encoder).vectors(range(len(texts))))


class CachedTexts:
    """Texts whose vectors stay on the disk until they are asked for."""

    def __init__(self, texts: Sequence[str], encoder: AnyEncoder = SIGLIP) -> None:
        spec = encoder_spec(encoder)
        reader = _reader(spec)
        pieces = [reader.pieces(text) for text in texts]
        items = [cache.Text(piece) for some in pieces for piece in some]
        if cache.missing(reader.cache_key, items):
            cache.extract([_text_tower(spec, reader)], items)
            host.free_memory()  # reference cycles would keep the tower in memory
        self._features = cache.Features(reader.cache_key, items)
        self._lengths = np.array([reader.length(piece) for piece in items], "float32")
        self._starts = np.cumsum([0, *map(len, pieces)])

    def vectors(self, rows: Iterable[int]) -> Floats:
        """For each text, the mean of its pieces' unit vectors, weighted by their subwords, (N, D).

        Its dot product with a photo's vector is the mean of the pieces' cosines.
        """
        means = []
        for row in rows:
            pieces = slice(self._starts[row], self._starts[row + 1])
            means.append(np.average(unit_rows(self._features[pieces][:, 0, 0]), axis=0, weights=self._lengths[pieces]))
        return np.array(means)


def photo_vectors(photos: Sequence[cache.Item], encoder: AnyEncoder = SIGLIP) -> Floats:
    """A vector of length 1 for each photo's file, (N, D). They are cached.

    >>> from caplib.data.samples import sample_photos
    >>> photo_vectors([sample_photos()["cat"]]).shape
    (1, 768)
    """
    spec = encoder_spec(encoder)
    if cache.missing(spec.key, photos):
        cache.extract([load_encoder(spec)], photos)
    return unit_rows(cache.Features(spec.key, photos)[:].reshape(len(photos), -1))


class _Reader:
    """Turns a text into the tokens that a model was trained on. There is no mask, so the padding matters."""

    def __init__(self, spec: EncoderSpec) -> None:
        if spec.architecture.family != "siglip" or (file := spec.files.find(TOKENIZER)) is None:
            raise CaplibError(f"The encoder {spec.name} cannot read texts. Use a SigLIP that has a tokenizer.json.")
        self._tokenizer = Tokenizer.from_file(str(file))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._positions = siglip_text_settings(spec.files.settings(CONFIG)).get("max_position_embeddings", 64)
        # SigLIP 2 has the same config as SigLIP, but Gemma's tokenizer, which does not lower the case by itself.
        self._is_siglip_2 = self._tokenizer.token_to_id("<eos>") is not None
        self._padding = self._tokenizer.token_to_id("<pad>" if self._is_siglip_2 else "</s>")
        self.cache_key = f"{spec.key}-lower-case-text" if self._is_siglip_2 else f"{spec.key}-text"

    def tokens(self, piece: str) -> Ints:
        ids = self._ids(piece)
        return np.array(ids + [self._padding] * (self._positions - len(ids)))

    def length(self, text: str) -> int:
        """Its subwords and the end token."""
        return len(self._ids(text))

    def pieces(self, text: str, breaks: Sequence[str] = _BREAKS) -> list[str]:
        """The text itself if the model can read it whole, or else pieces that are each as long as it can read."""
        if self.length(text) <= self._positions:
            return [text]
        packed = [""]
        for part in re.split(breaks[0], text):
            if packed[-1] and self.length(packed[-1] + part) > self._positions:
                packed.append("")
            packed[-1] = (packed[-1] + part).lstrip()
        return [piece for each in packed if each for piece in self.pieces(each, breaks[1:])] or [""]

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text.lower() if self._is_siglip_2 else text).ids)


_reader = functools.lru_cache(maxsize=1)(_Reader)


@dataclass(frozen=True)
class _TextTower:
    """What the feature cache needs of an encoder. `load` gives a text's embedded tokens (T, D)."""

    cache_key: str
    batch: int
    load: Callable[[str], Floats]
    frozen_output: Callable[[Floats], Floats]

    def finish(self, frozen: Floats) -> Floats:
        return frozen.astype("float16")[:, None]  # (B, 1, 1, D), as a photo's vector


def _text_tower(spec: EncoderSpec, reader: _Reader) -> _TextTower:
    spec.download()
    weights = Checkpoint(spec.files.weight_files(), "text_model.")
    words, positions = (weights[f"embeddings.{kind}_embedding.weight"] for kind in ("token", "position"))

    def embed(text: str) -> Floats:
        return words[reader.tokens(text)] + positions

    tower = Tower(weights, siglip_text_settings(spec.files.settings(CONFIG)), devices.number_format("auto"))
    embedded = keras.Input(positions.shape)
    last = tower.norm(tower.blocks(embedded, last_only=True), "final_layer_norm")  # (B, 1, D)
    vectors = tower.filled(layers.Dense(len(weights["head.bias"])), last, "head")
    batch = 256 if devices.gpu() else 4
    return _TextTower(reader.cache_key, batch, embed, compiled(keras.Model(embedded, vectors), batch, xla=True))
