"""Each decoder's settings. They are separate from the networks so that the command line and the report need no Keras.

`kind` names a decoder in files and on the command line, and caplib/decoders/KIND.py holds its network, KindDecoder.
`layout` is how it takes a photo's regions, and `side` how many there are a side. Add a new config to `DecoderConfig`.
"""

import numbers
from dataclasses import InitVar, dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, get_args

from caplib.config.training import MOST_WORDS
from caplib.config.user_code import UserCode
from caplib.errors import CaplibError
from caplib.text.languages import language
from caplib.text.vocabulary import Vocabulary
from caplib.util.fields import Checked, number, size

if TYPE_CHECKING:
    from caplib.config.language_models import LanguageModel

MOST_WINDOW = 200
MOST_CAPTIONS = 100  # that a decoder is asked for at once, of one photo. Each takes a beam
_MOST_WEIGHTS = 500_000_000  # 8 GB, with their gradients and Adam's two moments


class DecoderSettings(Checked):
    """What the configs of all decoders have in common."""

    def make_vocabulary(self, lang: str) -> Vocabulary | None:
        """A pretrained decoder's own vocabulary. With None, a vocabulary is made from the training captions."""
        return None


@dataclass(frozen=True, kw_only=True)
class MergeConfig(DecoderSettings):
    """The merge decoder. The defaults are the thesis's.

    >>> MergeConfig(width=256).word_dropout
    0.5
    """

    kind: ClassVar = "merge"
    layout: ClassVar = "vector"
    side: ClassVar = 0

    width: int = size(128)
    word_dropout: float = number(0.5, 0, 1)
    photo_dropout: float = number(0.0, 0, 1)
    l2: float = number(1e-8, 0)
    train_words: bool = False


@dataclass(frozen=True, kw_only=True)
class AttentionConfig(DecoderSettings):
    """The attention decoder, on `side` by `side` regions. The default sizes are Za'ter and Talafha's.

    With `shortcuts`, each convolution after the first adds its output to its input: a residual connection.

    >>> AttentionConfig(side=4).convolutions
    6
    """

    kind: ClassVar = "attention"
    layout: ClassVar = "maps"

    side: int = number(7, 1, 17)
    convolutions: int = number(6, 0, 100)
    filters: int = size(64)
    shortcuts: bool = True
    width: int = size(512)
    attention_width: int = size(256)
    dropout: float = number(0.2, 0, 1)
    photo_dropout: float = number(0.0, 0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_weights(9 * self.convolutions * self.filters**2 + 12 * self.width**2)


@dataclass(frozen=True, kw_only=True)
class TransformerConfig(DecoderSettings):
    """The transformer decoder, on a summary of the photo and `side` by `side` regions. A word sees `window` others.

    In training, each caption is denied the share `region_dropout` of the regions, drawn at random.

    >>> TransformerConfig(layers=4).heads
    4
    """

    kind: ClassVar = "transformer"
    layout: ClassVar = "tokens"

    side: int = number(4, 1, 17)
    layers: int = number(2, 1, 100)
    width: int = size(256, 2)
    heads: int = number(4, 1)
    inner_width: int = size(512, most=16384)
    window: int = number(20, 1, MOST_WINDOW + 1)
    dropout: float = number(0.1, 0, 1)
    photo_dropout: float = number(0.0, 0, 1)
    region_dropout: float = number(0.0, 0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.heads:
            raise CaplibError(f"width is {self.width}, which {self.heads} heads cannot share. Make it a multiple.")
        _check_weights(self.layers * self.width * (8 * self.width + 2 * self.inner_width))


@dataclass(frozen=True, kw_only=True)
class CopyingConfig(TransformerConfig):
    """The transformer, shown the `nouns` that SigLIP scores highest for a photo. It needs the encoder "siglip".

    A noun that no training caption has must beat the others by `handicap`. If it then comes first, its logit gains
    `boost` times its lead. In training, the share `noun_dropout` of the values of a noun's vector is hidden, so that
    the decoder also learns to go by the noun's score.

    >>> CopyingConfig(side=7).nouns
    6
    """

    kind: ClassVar = "copying"

    nouns: int = size(6, most=32)
    handicap: float = number(0.02, 0, 2)
    boost: float = number(150.0, 0)
    noun_dropout: float = number(0.3, 0, 1)


@dataclass(frozen=True, kw_only=True)
class LanguageConfig(DecoderSettings):
    """A pretrained Llama-style language model, of the Hugging Face hub or in a folder, with LoRA of this `rank`.

    It reads a photo as `side` by `side` tokens, which a new `connector` makes from the encoder's regions. A SmolVLM
    model on its own encoder needs none. A token sees the photo and `window` tokens before it. caplib fills in
    `version`, which is the model's commit or a digest of its folder.

    >>> LanguageConfig(rank=8).model
    'HuggingFaceTB/SmolLM2-135M-Instruct'
    """

    kind: ClassVar = "language"
    layout: ClassVar = "maps"

    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    version: str = ""
    rank: int = size(16, most=256)
    side: int = number(4, 1, 17)
    connector: bool = True
    window: int = number(32, 1, MOST_WORDS + 1)

    def pinned(self) -> "LanguageConfig":
        """A copy with its `version`. The first use of a hub name fixes its commit for this `$CAPLIB_HOME`."""
        from caplib.config.language_models import pinned  # the hub's client is slow to import

        model, version = (self.model, self.version) if self.version else pinned(self.model)
        return replace(self, model=model, version=version)

    @property
    def language_model(self) -> "LanguageModel":
        from caplib.config.language_models import language_model

        config = self.pinned()
        return language_model(config.model, config.version)

    def make_vocabulary(self, lang: str) -> Vocabulary:
        """The model's own tokens."""
        return self.language_model.vocabulary(lang)


@dataclass(frozen=True)
class CustomConfig(UserCode, DecoderSettings):
    """A decoder of your own: a `keras.Layer` with `start` and `advance`, made by `model(word_vectors, feature_width)`.

    It gets `side` by `side` regions of a photo, or with 0 one vector. Changing the class, or any code or value
    that it uses, makes a new model. If it reads files or the environment, each `CustomConfig` makes a new one.

    A pretrained decoder has two more methods. The static method `make_vocabulary(lang)` gives its own vocabulary, and
    `load_pretrained()` sets its starting weights. Both are called only for training: a saved model needs neither.

    >>> class Mine:
    ...     def start(self, features, training=False): ...
    ...     def advance(self, tokens, memory, state, training=False): ...
    >>> CustomConfig(Mine, side=4).name
    'Mine'
    """

    kind: ClassVar = "custom"
    layout: ClassVar = "maps"

    model: InitVar[Any] = None
    side: int = number(0, 0, 17)
    name: str = field(init=False)
    source: str = field(init=False)

    def __post_init__(self, model: Any) -> None:
        if not isinstance(model, type) or not (hasattr(model, "start") and hasattr(model, "advance")):
            raise CaplibError(
                "CustomConfig takes a class that has the methods start and advance. Lesson 95 writes one."
            )
        vars(self).update(model=model, name=model.__name__)
        self._hold(model)
        super().__post_init__()

    def current(self) -> "CustomConfig":
        """A copy for the class as it is now: a value that it reads may have changed since the config was made."""
        return super().current()

    def make_vocabulary(self, lang: str) -> Vocabulary | None:
        """The vocabulary that the class brings, if it does."""
        model = vars(self)["model"]
        if not hasattr(model, "make_vocabulary"):
            return None
        vocabulary = model.make_vocabulary(lang)
        if not isinstance(vocabulary, Vocabulary):
            raise CaplibError(
                f"{self.name}.make_vocabulary gave a {type(vocabulary).__name__}, and must give a Vocabulary. "
                "For a tokenizer, return TokenizerVocabulary(tokenizer, start=..., end=..., lang=lang)."
            )
        if vocabulary.language.code != language(lang).code:
            raise CaplibError(
                f"{self.name}.make_vocabulary gave a vocabulary for {vocabulary.language.name}, and the captions are "
                f"in {language(lang).name}. Pass lang=lang to the vocabulary."
            )
        return vocabulary


def check_caption_count(n: int, name: str = "n") -> None:
    if isinstance(n, bool) or not isinstance(n, numbers.Integral) or not 1 <= n <= MOST_CAPTIONS:
        raise CaplibError(f"{name} is {n!r}, but it must be a whole number from 1 to {MOST_CAPTIONS}.")


def _check_weights(count: int) -> None:
    if count > _MOST_WEIGHTS:
        raise CaplibError(
            f"These sizes make a decoder of over {count // 10**6:,} million weights, and the limit is "
            f"{_MOST_WEIGHTS // 10**6} million. Use fewer or narrower layers."
        )


DecoderConfig = MergeConfig | AttentionConfig | TransformerConfig | CopyingConfig | LanguageConfig | CustomConfig
DECODERS = {config.kind: config for config in get_args(DecoderConfig) if config is not CustomConfig}
