"""SigLIP's text tower. It gives a text a vector that points the same way as those of the photos that it describes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import keras
import numpy as np
from keras import layers
from tokenizers import Tokenizer

from caplib import host
from caplib._arrays import Floats, Ints, unit_rows
from caplib.encoders import cache
from caplib.encoders.checkpoint import Checkpoint
from caplib.encoders.families import siglip_text_settings
from caplib.encoders.loading import load_encoder
from caplib.encoders.networks import compiled
from caplib.encoders.siglip import Tower
from caplib.encoders.sources import CONFIG, TOKENIZER
from caplib.encoders.specs import SIGLIP, AnyEncoder, EncoderSpec, encoder_spec
from caplib.errors import CaplibError
from caplib.training import devices

__all__ = ["photo_vectors", "text_vectors"]

_PADDING = 1  # also the end token. SigLIP was trained on padded texts with no mask, so the padding cannot be left out


def text_vectors(texts: Sequence[str], encoder: AnyEncoder = SIGLIP) -> Floats:
    """A vector of length 1 for each text, (N, D). They are cached. A text is cut off after 63 subwords.

    >>> from caplib.data.samples import sample_photos
    >>> cosines = photo_vectors([sample_photos()["cat"]]) @ text_vectors(["a rocket", "a cat"]).T
    >>> int(cosines.argmax())
    1
    """
    return unit_rows(cached_texts(texts, encoder)[:][:, 0, 0])


def cached_texts(texts: Sequence[str], encoder: AnyEncoder = SIGLIP) -> cache.Features:
    """The texts' vectors (N, 1, 1, D), of any length, which stay on the disk until they are indexed."""
    spec, items = encoder_spec(encoder), [cache.Text(text) for text in texts]
    if cache.missing(key := f"{spec.key}-text", items):
        cache.extract([_text_tower(spec, key)], items)
        host.free_memory()  # reference cycles would keep the tower in memory
    return cache.Features(key, items)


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


@dataclass(frozen=True)
class _TextTower:
    """What the feature cache needs of an encoder. `load` gives a text's embedded tokens (T, D)."""

    cache_key: str
    batch: int
    load: Callable[[str], Floats]
    frozen_output: Callable[[Floats], Floats]

    def finish(self, frozen: Floats) -> Floats:
        return frozen.astype("float16")[:, None]  # (B, 1, 1, D), as a photo's vector


def _text_tower(spec: EncoderSpec, key: str) -> _TextTower:
    spec.download()
    if spec.architecture.family != "siglip" or (file := spec.files.find(TOKENIZER)) is None:
        raise CaplibError(f"The encoder {spec.name} cannot read texts. Use a SigLIP that has a tokenizer.json.")
    weights = Checkpoint(spec.files.weight_files(), "text_model.")
    words, positions = (weights[f"embeddings.{kind}_embedding.weight"] for kind in ("token", "position"))
    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.enable_truncation(len(positions))
    tokenizer.enable_padding(pad_id=_PADDING, length=len(positions))

    def embed(text: str) -> Floats:
        tokens: Ints = np.array(tokenizer.encode(text).ids)
        return words[tokens] + positions

    tower = Tower(weights, siglip_text_settings(spec.files.settings(CONFIG)), devices.number_format("auto"))
    embedded = keras.Input(positions.shape)
    last = tower.norm(tower.blocks(embedded, last_only=True), "final_layer_norm")  # (B, 1, D)
    vectors = tower.filled(layers.Dense(len(weights["head.bias"])), last, "head")
    batch = 256 if devices.gpu() else 4
    return _TextTower(key, batch, embed, compiled(keras.Model(embedded, vectors), batch, xla=True))
