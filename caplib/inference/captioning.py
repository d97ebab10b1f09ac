"""From photos to captions in batches, with any compiled encoder and decoder. None of it needs Keras."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from caplib.config import SearchConfig
from caplib.encoders import cache
from caplib.encoders.encoder import Encoder
from caplib.errors import CaplibError
from caplib.images import Photo
from caplib.inference.batches import search_in_batches
from caplib.inference.captions import ScoredCaption, unreadable
from caplib.search import Hypothesis, TokenRules
from caplib.text.nouns import Nouns, VocabularyWithNouns
from caplib.text.vocabulary import Vocabulary
from caplib.util.arrays import Floats, Ints, Pixels
from caplib.util.progress import progress

_BATCHES_AT_ONCE = 32  # of the encoder's, before their photos are searched: more would only take memory


def output_vocabulary(vocabulary: Vocabulary, nouns: Nouns | None) -> Vocabulary:
    """All that a decoder can say: a copying decoder's new nouns follow its vocabulary."""
    new_words = nouns.new_words(vocabulary) if nouns else None
    return VocabularyWithNouns(vocabulary, new_words) if new_words else vocabulary


def give_tokens(decoder: Any, vocabulary: Vocabulary, nouns: Nouns | None) -> None:
    """Tell a Keras decoder which tokens are special, and which nouns it may copy."""
    decoder.special_tokens = vocabulary.special_tokens
    if nouns:
        decoder.offer(nouns, vocabulary)


def token_rules(vocabulary: Vocabulary) -> TokenRules:
    return TokenRules(vocabulary.special_tokens, vocabulary.spaces, vocabulary.decode)


@dataclass(frozen=True)
class Captioning:
    """The `decoder` takes and gives NumPy arrays."""

    decoder: Any
    rules: TokenRules
    feature_width: int | None = None  # None if the two are known to fit
    workers: int = 1  # batches that are searched side by side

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

        size = min(cache.SHARD, _BATCHES_AT_ONCE * max(encoder.batch, self.workers))
        with progress("Captioning", len(photos), "photo") as bar:
            for start in range(0, len(photos), size):
                shard = range(start, min(start + size, len(photos)))
                (features,) = cache.encode([encoder], shard, bar.update, load)
                found = self.hypotheses(self.checked(features, encoder), n, search, start)
                for number, hypotheses in zip(shard, found, strict=True):
                    yield errors.pop(number) if number in errors else list(map(self._scored, hypotheses))

    def checked(self, features: Floats, encoder: Encoder) -> Floats:
        if self.feature_width not in (None, features.shape[-1]):
            raise CaplibError(
                f"The model was made for another encoder: it takes features {self.feature_width} "
                f"wide, and {encoder.name} gives {features.shape[-1]}. Copy the model again."
            )
        return features.astype("float32", copy=False)

    def hypotheses(self, features: Any, n: int, search: SearchConfig, first: int = 0) -> Iterator[list[Hypothesis]]:
        return search_in_batches(self.decoder, features, n, search, self.rules, first, self.workers)

    def best_tokens(self, encoder: Encoder, photo: Photo, search: SearchConfig) -> tuple[Floats, Ints]:
        """One photo's features, and the tokens of its best caption."""
        features = self.checked(cache.encode([encoder], [photo])[0], encoder)
        ((best,),) = self.hypotheses(features, 1, search)
        return features, best.tokens

    def _scored(self, hypothesis: Hypothesis) -> ScoredCaption:
        return ScoredCaption(str(self.rules.spell(hypothesis.tokens)), hypothesis.log_probability)


class Runner(NamedTuple):
    """A model's two halves, both in Keras or both in ONNX Runtime."""

    captioning: Captioning
    encoder: Encoder
    decoder: Any  # its `advance` also gives attention weights, which a compiled one's does not
    kind: str
