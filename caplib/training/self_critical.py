"""Self-critical training: sample captions, and make those likelier that score above the photo's other samples.

That gradient is the cross-entropy's on the sampled words, each weighted by its caption's advantage. So the objective
and the loop are the usual ones. The probabilities in it must be those that the words were drawn with: otherwise the
loss can fall without end, for instance by making a word likely that is never drawn.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import caplib.training.devices  # noqa: F401  (loads Keras, so it comes first)

# isort: split
import keras
import numpy as np
import pandas as pd
from keras import ops

from caplib.config import SearchConfig, SelfCriticalConfig, TrainingConfig
from caplib.search import sample_search, special_tokens_of
from caplib.text.vocabulary import Vocabulary
from caplib.training.batches import Batch, bucket
from caplib.training.compiled import Compiled
from caplib.training.loop import fit
from caplib.training.objectives import caption_objective
from caplib.training.reward import CiderReward
from caplib.util.arrays import Floats, Ints, pad_rows

__all__ = ["advantages"]

_STOP = ""  # the end token as a word. Unscored, "a dog runs on a" would earn more than "a dog runs"


class AsSampled(keras.Model):
    """A decoder's logits as sampling uses them: at its temperature, and without the tokens that it never draws.

    Those are the special tokens, and the end token in the first position, since no caption is empty.
    The decoder runs as it does outside training, so that no dropout of any kind is on.
    """

    def __init__(self, decoder: keras.Model, temperature: float) -> None:
        super().__init__()
        self.decoder, self.temperature, self.built = decoder, temperature, True

    def call(self, inputs: Any, training: bool = False) -> Any:
        logits = self.decoder(inputs, training=False)
        special, tokens = special_tokens_of(self.decoder), np.arange(logits.shape[-1])
        is_first = ops.arange(ops.shape(logits)[1]) == 0  # (T,)
        ends_at_once = ops.logical_and(is_first[:, None], tokens == special.end)  # (T, V)
        forbidden = ops.logical_or(ends_at_once, np.isin(tokens, special.forbidden))
        return logits / self.temperature - 1e4 * ops.cast(forbidden, "float32")


class SampledBatches:
    """Each batch is drawn from the decoder as it is at that moment. `references[n]` holds photo n's, as words.

    With `mirrored` features of the same photos, each batch takes half its rows from those. `claims` gives what a
    caption's words state to be there. Each claim that no reference makes costs `config.unsupported_penalty`.
    """

    def __init__(
        self,
        decoder: keras.Model,
        vocabulary: Vocabulary,
        features: Any,
        references: Sequence[Sequence[Sequence[str]]],
        config: SelfCriticalConfig,
        mirrored: Any = None,
        claims: Callable[[list[str]], set[str]] = lambda _: set(),
    ) -> None:
        self.features, self.mirrored, self.config, self.rewards = features, mirrored, config, list[float]()
        self.batch_size = config.batch_size
        self._decoder, self._vocabulary = Compiled(decoder), vocabulary
        folded = vocabulary.language.folded
        self._reward = CiderReward([[[*folded(words), _STOP] for words in some] for some in references])
        self._claims = claims
        self._supported = [{claim for words in some for claim in claims(folded(words))} for some in references]

    def __len__(self) -> int:
        return -(-len(self.features) // self.config.batch_size)

    def epoch(self, rng: np.random.Generator) -> Iterator[Batch]:
        config, order, self.rewards = self.config, rng.permutation(len(self.features)), []
        search = SearchConfig(temperature=config.temperature, max_words=config.max_words)
        for start in range(0, len(order), config.batch_size):
            photos = order[start : start + config.batch_size]
            features = pad_rows(self.features[photos], config.batch_size)
            if self.mirrored is not None:
                features[: len(photos) : 2] = self.mirrored[photos[::2]]
            samples = sample_search(self._decoder, features, search, rng, copies=config.samples)  # (B*S, max_words + 1)
            rewards = self.scored(photos, samples)
            self.rewards += rewards.mean(axis=1).tolist()
            tokens, is_drawn = self._padded(samples)
            weights = pad_rows(advantages(rewards).reshape(-1, 1), len(samples)) * is_drawn / is_drawn.sum()
            features = features if self._decoder.shares_memory else features.repeat(config.samples, axis=0)
            yield (features, tokens[:, :-1]), tokens[:, 1:], weights.astype("float32")

    def _padded(self, samples: Ints) -> tuple[Ints, Any]:
        """The samples (N, T + 1) after a start token and padded to a bucket, and which targets (N, T) were drawn."""
        special = self._vocabulary.special_tokens
        lengths = np.argmax(samples == special.end, axis=1) + 1  # with the end token
        width = bucket(int(lengths.max()))
        tokens = np.pad(samples, ((0, 0), (1, width)), constant_values=((0, 0), (special.start, special.pad)))
        drawn = np.minimum(lengths, self.config.max_words)  # an end token after the last allowed word was forced
        return tokens[:, : width + 1], np.arange(width) < drawn[:, None]

    def scored(self, photos: Ints, samples: Ints) -> Floats:
        """The rewards (B, S) of tokens (B*S, T). They are for whole words, also where the tokens are subwords."""
        size = self.config.samples
        captions = [self._words(row) for row in samples[: size * len(photos)].tolist()]  # a last batch is padded
        ciders = self._reward.score(captions, photos.repeat(size).tolist())
        penalties = [self._penalty(int(photos[row // size]), words) for row, words in enumerate(captions)]
        return (ciders - penalties).reshape(-1, size)

    def _penalty(self, photo: int, words: list[str]) -> float:
        """CIDEr hardly minds a wrong word, or one that comes twice, so long as others are right."""
        content = self._vocabulary.language.content_words(words)
        repeated, unsupported = len(content) - len(set(content)), len(self._claims(words) - self._supported[photo])
        return self.config.repeat_penalty * repeated + self.config.unsupported_penalty * unsupported

    def _words(self, tokens: list[int]) -> list[str]:
        words = self._vocabulary.language.folded(self._vocabulary.decode_words(tokens))
        return [*words, _STOP] if self._vocabulary.special_tokens.end in tokens else words


def advantages(rewards: Floats) -> Floats:
    """Each reward (B, S) less its baseline: the mean of the photo's other samples.

    >>> advantages(np.array([[1.0, 2.0, 6.0]])).tolist()
    [[-3.0, -1.5, 4.5]]
    """
    return rewards - (rewards.sum(axis=1, keepdims=True) - rewards) / (rewards.shape[1] - 1)


def fit_self_critical(
    decoder: keras.Model,
    batches: SampledBatches,
    judge: Callable[[], float],
    folder: Path,
    precision: str = "float32",
    encoder_rate: float = TrainingConfig.encoder_rate,
    **options: Any,
) -> pd.DataFrame:
    """Leaves the decoder at the epoch that `judge` scores highest. Gives each epoch's "reward" and "val_score"."""
    config = batches.config
    training = TrainingConfig(
        epochs=config.epochs, learning_rate=config.learning_rate, anneal=config.anneal, encoder_rate=encoder_rate
    )
    objective = caption_objective(AsSampled(decoder, config.temperature), training, len(batches), precision)

    def validate() -> dict[str, float]:
        return {"val_loss": -judge(), "reward": float(np.mean(batches.rewards))}

    history = fit(objective, batches, validate, folder, epochs=config.epochs, section="self_critical", **options)
    return history.assign(val_score=-history["val_loss"])[["epoch", "reward", "val_score", "seconds"]]
