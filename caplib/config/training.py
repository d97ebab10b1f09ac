"""The settings of training and of search."""

from dataclasses import dataclass

from caplib.errors import CaplibError
from caplib.util.fields import Checked, number, size

MOST_WORDS = 1000


@dataclass(frozen=True, kw_only=True)
class FinetuneConfig(Checked):
    """Fine-tuning of the encoder on CIFAR-100's five classes of people.

    The last epoch is kept. With `patience`, it stops after so many epochs without a better loss on the held-out
    pictures, and keeps the best.

    >>> FinetuneConfig(width=1024).epochs
    30
    """

    width: int = size(4096, most=8192)
    epochs: int = number(30, 1)
    batch_size: int = size(32, most=8192)
    learning_rate: float = number(1e-3, 1e-9)
    decay: float = number(1e-6, 0)
    momentum: float = number(0.9, 0, 1)
    seed: int = number(0, 0, 2**31)
    patience: int = number(0, 0, omit_default=True)


@dataclass(frozen=True, kw_only=True)
class TasksConfig(Checked):
    """A side task's head, and its epochs when the tasks train in sequence.

    >>> TasksConfig(epochs=10).width
    64
    """

    width: int = size(64)
    dropout: float = number(0.2, 0, 1)
    epochs: int = number(80, 1)


@dataclass(frozen=True, kw_only=True)
class TrainingConfig(Checked):
    """Adam on whole captions.

    Training stops after `patience` epochs without a better validation loss (0: never). With `anneal`, the
    learning rate rises for the share `warmup` of the steps, then falls along a cosine to zero at the last epoch.
    With `mirror`, half the photos in a batch are flipped from left to right. With `typical_captions` above 0, it
    trains on that many captions of each photo: those that agree best with the others, by CIDEr. The encoder's last
    `encoder_layers` blocks train too, at the share `encoder_rate` of the learning rate.

    >>> TrainingConfig(anneal=True, warmup=0.1).epochs
    35
    """

    epochs: int = number(35, 1)
    batch_size: int = size(32, most=8192)
    learning_rate: float = number(1e-3, 1e-9)
    patience: int = number(0, 0)
    anneal: bool = False
    warmup: float = number(0.0, 0, 1)
    weight_decay: float = number(0.0, 0)
    label_smoothing: float = number(0.0, 0, 1)
    mirror: bool = False
    typical_captions: int = number(0, 0, omit_default=True)
    encoder_layers: int = number(0, 0, 100, omit_default=True)
    encoder_rate: float = number(0.03, 1e-9, omit_default=True)


@dataclass(frozen=True, kw_only=True)
class SelfCriticalConfig(Checked):
    """Further `epochs` on CIDEr itself, with `samples` captions of each of a batch's photos.

    They are scored against the photo's first `references` captions, or with 0 against all. A caption loses
    `repeat_penalty` for each content word that it says again, and `unsupported_penalty` for each gender, and each of
    COCO's 80 kinds of object, that it names and none of those references does. Both are on CIDEr's own scale, where a
    good caption earns about 1. Afterwards each weight moves back towards its value before these epochs, by the share
    `revert`. Changing that trains nothing again.

    >>> SelfCriticalConfig(epochs=3).samples
    5
    """

    epochs: int = number(0, 0)
    batch_size: int = size(16, most=1024)
    samples: int = number(5, 2, 101)
    temperature: float = number(0.7, 0.01, 100)
    max_words: int = number(20, 1, MOST_WORDS + 1)
    learning_rate: float = number(5e-5, 1e-9)
    anneal: bool = False
    references: int = number(0, 0)
    repeat_penalty: float = number(0.0, 0, 100, omit_default=True)
    unsupported_penalty: float = number(0.0, 0, 100, omit_default=True)
    revert: float = number(0.0, 0, 1, omit_default=True)


@dataclass(frozen=True, kw_only=True)
class SearchConfig(Checked):
    """Beam search. Finished captions are ranked by log-probability / tokens ** `length_penalty`.

    With a `temperature` above 0, words are drawn at random instead: from the likeliest ones that make up the share
    `nucleus` of the probability. No run of `no_repeat` words comes twice in a caption (0: any may).

    >>> SearchConfig(length_penalty=1).beams
    3
    """

    beams: int = number(3, 1, 1001)
    max_words: int = number(20, 1, MOST_WORDS + 1)
    length_penalty: float = number(0.0, 0, 10)
    no_repeat: int = number(0, 0, 201)
    temperature: float = number(0.0, 0, 100)
    nucleus: float = number(1.0, 1e-9)
    seed: int = number(0, 0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nucleus > 1:
            raise CaplibError(f"nucleus is {self.nucleus}, but it is a share of the probability: at most 1.")
        if self.nucleus < 1 and not self.temperature:
            raise CaplibError("nucleus narrows the words that are drawn at random. Set a temperature too, such as 1.")
