"""From photos to captions in batches, with any compiled encoder and decoder. None of it needs Keras."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from caplib.config import SearchConfig
from caplib.encoders import cache
from caplib.encoders.encoder import Encoder
from caplib.errors import CaplibError
from caplib.images import Photo
from caplib.inference.captions import ScoredCaption, unreadable
from caplib.search import Hypothesis, TokenRules, beam_hypotheses, sampled_hypotheses
from caplib.text.nouns import Nouns, VocabularyWithNouns
from caplib.text.vocabulary import Vocabulary
from caplib.util.arrays import Floats, Pixels, pad_rows
from caplib.util.progress import progress

_SEARCH_ROWS = 384  # photos times beams in one step. A large decoder asks for fewer, in `search_rows`
_BATCHES_AT_ONCE = 32  # of the encoder's, before their photos are searched: more would only take memory


def output_vocabulary(vocabulary: Vocabulary, nouns: Nouns | None) -> Vocabulary:
    """All that a decoder can say: a copying decoder's new nouns follow its vocabulary."""
    new_words = nouns.new_words(vocabulary) if nouns else None
    return VocabularyWithNouns(vocabulary, new_words) if new_words else vocabulary


@dataclass(frozen=True)
class Captioning:
    """The `decoder` takes and gives NumPy arrays."""

    decoder: Any
    vocabulary: Vocabulary
    feature_width: int

    def of_photos(
        self, encoder: Encoder, photos: Sequence[Photo], n: int, search: SearchConfig
    ) -> Iterator[list[ScoredCaption] | CaplibError]:
        """Each photo's best n captions, or the reason that it cannot be read."""
        errors: dict[int, CaplibError] = {}

        def load(number: int) -> Pixels:
            try:
                return encoder.load(photos[number])
            except CaplibError as error:
                errors[number] = unreadable(error, photos[number], number)
                return encoder.stand_in

        size = min(cache.SHARD, _BATCHES_AT_ONCE * encoder.batch)
        with progress("Captioning", len(photos), "photo") as bar:
            for start in range(0, len(photos), size):
                shard = range(start, min(start + size, len(photos)))
                (features,) = cache.encode([encoder], shard, bar.update, load)
                found = self.hypotheses(self.checked(features, encoder), n, search, start)
                for number, hypotheses in zip(shard, found, strict=True):
                    yield errors.pop(number) if number in errors else list(map(self._scored, hypotheses))

    def checked(self, features: Floats, encoder: Encoder) -> Floats:
        if features.shape[-1] != self.feature_width:
            raise CaplibError(
                f"The model was made for another encoder: it takes features {self.feature_width} "
                f"wide, and {encoder.name} gives {features.shape[-1]}. Copy the model again."
            )
        return features.astype("float32")

    def hypotheses(self, features: Any, n: int, search: SearchConfig, first: int = 0) -> Iterator[list[Hypothesis]]:
        """Each photo's best n. `first` is the number of the first photo, so that every batch has its own draws."""
        rows = min(_SEARCH_ROWS, getattr(self.decoder, "search_rows", None) or _SEARCH_ROWS)
        least = 8 if rows == _SEARCH_ROWS else 1  # a few photos share one compiled shape, unless rows are dear
        size = max(1, min(rows // max(search.beams, n), max(len(features), least)))
        rules = TokenRules(self.vocabulary.special_tokens, self.vocabulary.spaces, self.vocabulary.decode)
        for start in range(0, len(features), size):
            batch = features[start : start + size]
            padded = pad_rows(batch, size)
            if search.temperature:
                rng = np.random.default_rng([search.seed, first + start])
                found = sampled_hypotheses(self.decoder, padded, search, rng, n, rules)
            else:
                found = beam_hypotheses(self.decoder, padded, search, n, rules)
            yield from found[: len(batch)]

    def _scored(self, hypothesis: Hypothesis) -> ScoredCaption:
        return ScoredCaption(self.vocabulary.decode(hypothesis.tokens), hypothesis.log_probability)
