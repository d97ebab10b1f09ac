"""A trained model: save it, load it, and caption photos with it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from caplib import store
from caplib._arrays import Floats, Pixels, pad_rows
from caplib._progress import progress
from caplib.config import AttentionConfig, CustomConfig, DecoderConfig, MergeConfig, SearchConfig, TransformerConfig
from caplib.decoders import AttentionDecoder, MergeDecoder, TransformerDecoder
from caplib.decoders.custom import CustomDecoder
from caplib.decoders.weights_file import read_weights, write_weights
from caplib.encoders import cache
from caplib.encoders.encoder import Encoder
from caplib.encoders.loading import load_encoder
from caplib.encoders.specs import AnyEncoder, EncoderSpec, manifest_entry
from caplib.errors import CaplibError
from caplib.model_folder import WEIGHTS, WORDS, ModelFolder, pretrained_folder
from caplib.search import Compiled, beam_search, sample_search
from caplib.text import Vocabulary

__all__ = ["Captioner"]

_SEARCH_ROWS = 384  # photos times beams in one step
_MODELS = {
    MergeConfig: MergeDecoder,
    AttentionConfig: AttentionDecoder,
    TransformerConfig: TransformerDecoder,
    CustomConfig: CustomDecoder,
}

Decoder = MergeDecoder | AttentionDecoder | TransformerDecoder | CustomDecoder


def new_decoder(config: DecoderConfig, word_vectors: Floats, feature_width: int, precision: str = "float32") -> Decoder:
    return _MODELS[type(config)](config, word_vectors, feature_width, precision)


class Captioner:
    """A decoder with its vocabulary and the encoder that it was trained on.

    Get one from `pretrained`, `load` or `Run.train`.
    """

    def __init__(
        self, decoder: Decoder, vocabulary: Vocabulary, encoder: tuple[EncoderSpec, str], search: SearchConfig
    ) -> None:
        self.decoder, self.vocabulary, self.search = decoder, vocabulary, search
        self._encoder_id = encoder

    @classmethod
    def pretrained(cls, lang: str = "en") -> "Captioner":
        """The captioner that comes with caplib, in "en" or "ar". Its encoder is downloaded once, at first use."""
        return cls.load(pretrained_folder(lang))

    @classmethod
    def load(cls, folder: str | Path, *, decoder: type | None = None, encoder: AnyEncoder | None = None) -> "Captioner":
        """The model that `caplib train` or a lesson left in a folder. If its decoder is your own, pass the class."""
        saved = ModelFolder(folder, decoder, encoder)
        try:
            blank = np.zeros((len(saved.vocabulary), saved.word_width), "float32")
            network = new_decoder(saved.decoder, blank, saved.feature_width)
            read_weights(saved.path / WEIGHTS, network)
        except (KeyError, TypeError, ValueError, OSError) as error:
            raise saved.damaged() from error
        return cls(network, saved.vocabulary, saved.encoder, saved.search)

    def save(self, folder: Path, **details: Any) -> None:
        """Write the model's files, with any further `details` in its manifest."""
        write_weights(folder / WEIGHTS, self.decoder)
        self.vocabulary.save(folder / WORDS)
        store.finish(
            folder,
            encoder=manifest_entry(*self._encoder_id),
            decoder={
                "kind": self.decoder.name,
                "settings": self.decoder.config,
                "word_width": self.decoder.word_width,
                "feature_width": self.decoder.feature_width,
            },
            search=self.search,
            **details,
        )

    def caption(self, photos: Sequence[str | Path], search: SearchConfig | None = None) -> list[str]:
        """One caption for each photo file in a list."""
        if isinstance(photos, str | Path):
            raise CaplibError("caption takes a list of photos. For one photo, write caption([photo]).")
        captions = []
        for said in self._each([Path(photo).expanduser() for photo in photos], search):
            if isinstance(said, CaplibError):
                raise said
            captions.append(said)
        return captions

    def _each(self, photos: Sequence[Path], search: SearchConfig | None = None) -> Iterator[str | CaplibError]:
        """Each photo's caption, or why it cannot be read. Memory does not grow with the number of photos."""
        faults: dict[Path, CaplibError] = {}

        def load(photo: Path) -> Pixels:
            try:
                return self._encoder.load(photo)
            except CaplibError as error:
                faults[photo] = CaplibError(str(error))  # without the traceback, which holds the pixels
                return self._encoder.stand_in

        with progress("Captioning", len(photos), "photo") as bar:
            for start in range(0, len(photos), cache.SHARD):
                shard = photos[start : start + cache.SHARD]
                (features,) = cache.encode([self._encoder], shard, bar.update, load)
                if features.shape[-1] != self.decoder.feature_width:
                    raise CaplibError(
                        f"The model was made for another encoder: it takes features {self.decoder.feature_width} "
                        f"wide, and {self._encoder.name} gives {features.shape[-1]}. Copy the model again."
                    )
                captions = (c for some in self._searched(features.astype("float32"), search, start) for c in some)
                yield from (faults.get(photo, caption) for photo, caption in zip(shard, captions, strict=True))

    def caption_features(self, features: Any, search: SearchConfig | None = None) -> list[str]:
        """One caption for each row of features (N, H, W, D)."""
        captions = []
        with progress("Captioning", len(features), "photo") as bar:
            for some in self._searched(features, search):
                captions += some
                bar.update(len(some))
        return captions

    def _searched(self, features: Any, search: SearchConfig | None, first: int = 0) -> Iterator[list[str]]:
        search = search or self.search
        size = max(1, min(_SEARCH_ROWS // search.beams, max(len(features), 8)))
        for start in range(0, len(features), size):
            batch = features[start : start + size]
            if search.temperature:
                rng = np.random.default_rng([search.seed, first + start])
                tokens = sample_search(self._compiled, pad_rows(batch, size), search, rng)
            else:
                tokens, _ = beam_search(self._compiled, pad_rows(batch, size), search)
            yield [self.vocabulary.decode(row) for row in tokens[: len(batch)]]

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
