"""The methods that take photos, for a model that runs in Keras and for one that runs in ONNX Runtime."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from caplib.config import SearchConfig
from caplib.config.decoders import check_caption_count
from caplib.encoders.encoder import Encoder
from caplib.errors import CaplibError
from caplib.images import Photo
from caplib.inference.attention import attention_maps
from caplib.inference.captioning import Captioning
from caplib.inference.captions import ScoredCaption, listed_photos
from caplib.text.vocabulary import Vocabulary
from caplib.util.arrays import Floats, Pixels


class PhotoCaptioner(ABC):
    search: SearchConfig

    def caption(self, photos: Iterable[Photo], search: SearchConfig | None = None) -> list[str]:
        """One caption for each photo.

        Args:
            photos: A list of paths, PIL images, arrays or open binary files, as `caplib.images.load_photo` takes
                them. An array (N, H, W, 3) is a list of N photos.
            search: Replaces the model's own search.
        """
        return [best.caption for (best,) in self.best_captions(listed_photos(photos, "caption"), 1, search)]

    def best_captions(
        self, photos: Iterable[Photo], n: int, search: SearchConfig | None = None
    ) -> list[list[ScoredCaption]]:
        """Each photo's best n different captions with their log-probabilities, best first.

        Beam search ranks by log-probability / tokens ** `length_penalty`, so with a length penalty a longer caption
        may come before a likelier one. A search with a temperature draws n captions and gives the different ones,
        likeliest first. There may be fewer than n.

        Args:
            photos: As in `caption`.
            n: From 1 to 100. A search with fewer than n beams is widened, and may then beat what `caption` finds.
            search: Replaces the model's own search.
        """
        found = []
        for captions in self.iter_captions(listed_photos(photos, "best_captions", ", n"), n, search):
            if isinstance(captions, CaplibError):
                raise captions
            found.append(captions)
        return found

    def iter_captions(
        self, photos: Iterable[Photo], n: int = 1, search: SearchConfig | None = None
    ) -> Iterator[list[ScoredCaption] | CaplibError]:
        """As `best_captions`, one photo at a time. For a photo that cannot be read it yields the error, and goes on.

        At most a few hundred photos' features are in memory at once.
        """
        photos = listed_photos(photos, "iter_captions")
        check_caption_count(n)
        yield from self._captioning.of_photos(self._encoder, photos, n, search or self.search)

    def attention(self, photo: Photo) -> tuple[list[str], Floats]:
        """Caption a photo, and show where the decoder looked as it chose each word.

        Args:
            photo: One photo, as `caplib.images.load_photo` takes it.

        Returns:
            The caption's words, and their attention maps (words, H, W). A map holds a weight for each region of the
            photo as `as_seen` gives it, which for some encoders is a central crop. A word of several subwords has the
            mean of their maps. A transformer's map adds up to less than 1: the rest went to the summary or to nouns.
        """
        features, tokens = self._captioning.best_tokens(self._encoder, photo, self.search)
        return attention_maps(*self._attending(), self._output_vocabulary, features, tokens)

    def as_seen(self, photo: Photo) -> Pixels:
        """A photo's RGB pixels (H, W, 3) as the encoder resizes and crops it. The attention maps lie over these."""
        pixels = self._encoder.load(photo)
        if pixels.dtype == np.uint8:
            return pixels
        shifted = pixels - pixels.min()  # transformers has already standardised them
        return (255 * shifted / max(shifted.max(), 1e-6)).astype("uint8")

    @property
    @abstractmethod
    def _captioning(self) -> Captioning: ...

    @property
    @abstractmethod
    def _encoder(self) -> Encoder: ...

    @property
    @abstractmethod
    def _output_vocabulary(self) -> Vocabulary: ...

    @abstractmethod
    def _attending(self) -> tuple[Any, str]:
        """A decoder whose `advance` also gives its attention weights, and its kind."""
