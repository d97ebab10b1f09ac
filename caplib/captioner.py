"""A trained model: save it, load it, and caption photos with it."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from caplib import store
from caplib._arrays import Floats, pad_rows
from caplib._progress import progress
from caplib.config import AttentionConfig, MergeConfig, SearchConfig
from caplib.decoders import AttentionDecoder, MergeDecoder
from caplib.encoders import cache
from caplib.encoders.networks import Encoder
from caplib.encoders.saved import load_encoder
from caplib.errors import CaplibError
from caplib.search import Compiled, beam_search
from caplib.text import Vocabulary

__all__ = ["Captioner"]

_WEIGHTS, _WORDS = "decoder.weights.h5", "vocabulary.json"
_SEARCH_ROWS = 384  # photos times beams in one step
_KINDS = {"merge": MergeConfig, "attention": AttentionConfig}  # by the decoder's name, as manifests have it

Decoder = MergeDecoder | AttentionDecoder


def new_decoder(
    config: MergeConfig | AttentionConfig, word_vectors: Floats, feature_width: int, products: str = "float32"
) -> Decoder:
    if isinstance(config, AttentionConfig):
        return AttentionDecoder(config, word_vectors, feature_width, products)
    return MergeDecoder(config, word_vectors, feature_width, products)


class Captioner:
    """A decoder with its vocabulary and the encoder that it was trained on. Get one from `load` or `Run.train`."""

    def __init__(
        self, decoder: Decoder, vocabulary: Vocabulary, encoder: tuple[str, str], search: SearchConfig
    ) -> None:
        self.decoder, self.vocabulary, self.search = decoder, vocabulary, search
        self._encoder_id = encoder

    @classmethod
    def load(cls, folder: str | Path) -> "Captioner":
        folder = Path(folder)
        for name in (store.MANIFEST, _WORDS, _WEIGHTS):
            if not (folder / name).is_file():
                raise CaplibError(
                    f"{folder} is not a complete model: {name} is missing. Copy it whole, or train again."
                )
        manifest = store.read_manifest(folder / store.MANIFEST)
        try:
            vocabulary, saved = Vocabulary(store.read_json(folder / _WORDS)), manifest["decoder"]
            blank = np.zeros((len(vocabulary), saved["word_width"]), "float32")
            decoder = new_decoder(_KINDS[saved["kind"]](**saved["settings"]), blank, saved["feature_width"])
            decoder.load_weights(folder / _WEIGHTS)
            encoder = manifest["encoder"]["name"], manifest["encoder"]["key"]
            return cls(decoder, vocabulary, encoder, SearchConfig(**manifest["search"]))
        except (KeyError, TypeError, ValueError, OSError) as error:
            raise CaplibError(
                f"The model in {folder} is damaged: its files do not fit together. Copy it again."
            ) from error

    def _save(self, folder: Path, **details: Any) -> None:
        with store.atomic(folder / _WEIGHTS) as scratch:
            self.decoder.save_weights(scratch)
        store.write_json(folder / _WORDS, self.vocabulary.words, indent=None)
        store.write_manifest(
            folder / store.MANIFEST,
            encoder=dict(zip(("name", "key"), self._encoder_id, strict=True)),
            decoder={
                "kind": self.decoder.name,
                "settings": self.decoder.config,
                "word_width": self.decoder.words.output_dim,
                "feature_width": self.decoder.feature_width,
            },
            search=self.search,
            **details,
        )

    def caption(self, photos: Sequence[str | Path], search: SearchConfig | None = None) -> list[str]:
        """One caption for each photo file in a list."""
        if isinstance(photos, str | Path):
            raise CaplibError("caption takes a list of photos. For one photo, write caption([photo]).")
        paths, captions = [Path(photo).expanduser() for photo in photos], []
        for start in range(0, len(paths), cache.SHARD):
            (features,) = cache.encode([self._encoder], paths[start : start + cache.SHARD])
            captions += self.caption_features(features.astype("float32"), search)
        return captions

    def caption_features(self, features: Any, search: SearchConfig | None = None) -> list[str]:
        """One caption for each row of features (N, H, W, D)."""
        search = search or self.search
        size = max(1, min(_SEARCH_ROWS // search.beams, max(len(features), 8)))
        captions = []
        with progress("Captioning", len(features), "photo") as bar:
            for start in range(0, len(features), size):
                batch = features[start : start + size]
                tokens, _ = beam_search(self._compiled, pad_rows(batch, size), search)
                captions += [self.vocabulary.decode(row) for row in tokens[: len(batch)]]
                bar.update(len(batch))
        return captions

    def _attention(self, photo: Path) -> tuple[list[str], Floats]:
        """A photo's caption, and for each word the weights (H, W) that an attention decoder gave the regions."""
        features = cache.encode([self._encoder], [photo])[0].astype("float32")
        words = self.caption_features(features)[0].split()
        tokens = np.array([self.vocabulary.encode(words)], "int32")
        return words, np.asarray(self.decoder.advance(tokens, *self.decoder.start(features))[2])[0, : len(words)]

    @cached_property
    def _encoder(self) -> Encoder:
        return load_encoder(*self._encoder_id)

    @cached_property
    def _compiled(self) -> Compiled:
        return Compiled(self.decoder)
