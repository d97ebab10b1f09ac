"""Every setting, as frozen dataclasses, and the three profiles that fill them in."""

import dataclasses
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from caplib.errors import CaplibError, unknown

__all__ = ["AttentionConfig", "Experiment", "MergeConfig", "SearchConfig", "TextConfig", "TrainingConfig"]

ENCODERS = {"resnet18": "ResNet-18", "resnet50": "ResNet-50", "vgg16": "VGG16"}  # and their names in print
TRANSLATION_LANGUAGES = ("ar", "de")
CLEANINGS = ("standard", "thesis", "unfolded")
SIDE_TASKS = ("actions", "objects")
ARABIC_BERT = "bashar-talafha/multi-dialect-bert-base-arabic"
# How training is spread. It says where work runs and not what is made, so it is no part of an experiment.
DISTRIBUTE, DISTRIBUTIONS = "CAPLIB_DISTRIBUTE", ("gpus", "machines")


def distribution() -> str | None:
    mode = os.environ.get(DISTRIBUTE) or None
    if mode and mode not in DISTRIBUTIONS:
        raise unknown(DISTRIBUTE, mode, DISTRIBUTIONS)
    return mode


def _number(default: float, least: float, below: float = math.inf) -> Any:
    return field(default=default, metadata={"least": least, "below": below})


def _choice(default: str, choices: tuple[str, ...]) -> Any:
    return field(default=default, metadata={"choices": choices})


class _Checked:
    """Refuses a value outside the range or the choices that its field declares."""

    def __post_init__(self: Any) -> None:
        for spec in dataclasses.fields(self):
            value, rule = getattr(self, spec.name), spec.metadata
            if "choices" in rule and value not in rule["choices"]:
                raise unknown(spec.name, value, rule["choices"])
            if "least" in rule and not rule["least"] <= value < rule["below"]:
                upper = f" and below {rule['below']:g}" if rule["below"] < math.inf else ""
                raise CaplibError(f"{spec.name} is {value}, but it must be at least {rule['least']:g}{upper}.")


@dataclass(frozen=True, kw_only=True)
class SplitConfig(_Checked):
    """Upper bounds on the photos of each COCO arm, and the seed of the draw."""

    train: int = _number(35_000, 2)
    validation: int = _number(10_000, 2)
    test: int = _number(5_000, 2)
    seed: int = _number(0, 0)


@dataclass(frozen=True, kw_only=True)
class FinetuneConfig(_Checked):
    """Fine-tuning of the encoder on CIFAR-100's five classes of people."""

    width: int = _number(4096, 1)
    epochs: int = _number(30, 1)
    batch_size: int = _number(32, 1)
    learning_rate: float = _number(1e-3, 1e-9)
    decay: float = _number(1e-6, 0)
    momentum: float = _number(0.9, 0, 1)
    seed: int = _number(0, 0, 2**31)


@dataclass(frozen=True, kw_only=True)
class TextConfig(_Checked):
    """How captions become tokens.

    `vectors` is "learned", "aravec", "word2vec", "bert", "elmo", or the start of a GloVe file's name in the data
    folder's vectors/.
    """

    cleaning: str = _choice("thesis", ("standard", "thesis"))
    min_count: int = _number(5, 1)
    vectors: str = "glove.6B.100d"


@dataclass(frozen=True, kw_only=True)
class VectorsConfig(_Checked):
    """Where pretrained Arabic vectors are, "" for nowhere, and the width of learned ones, word2vec and AraVec."""

    width: int = _number(300, 1)
    aravec: str = ""
    bert: str = ARABIC_BERT
    elmo: str = ""


@dataclass(frozen=True, kw_only=True)
class MergeConfig(_Checked):
    """The merge decoder. The defaults are the thesis's."""

    width: int = _number(128, 1)
    word_dropout: float = _number(0.5, 0, 1)
    photo_dropout: float = _number(0.0, 0, 1)
    l2: float = _number(1e-8, 0)
    train_words: bool = False


@dataclass(frozen=True, kw_only=True)
class AttentionConfig(_Checked):
    """The attention decoder, on `side` by `side` regions. The default sizes are Za'ter and Talafha's.

    With `shortcuts`, each convolution after the first adds its output to its input.
    """

    side: int = _number(7, 1, 8)
    convolutions: int = _number(6, 0, 100)
    filters: int = _number(64, 1)
    shortcuts: bool = True
    width: int = _number(512, 1)
    attention_width: int = _number(256, 1)
    dropout: float = _number(0.2, 0, 1)
    photo_dropout: float = _number(0.0, 0, 1)


@dataclass(frozen=True, kw_only=True)
class TasksConfig(_Checked):
    """A side task's head, and its epochs when the tasks train in sequence."""

    width: int = _number(64, 1)
    dropout: float = _number(0.2, 0, 1)
    epochs: int = _number(80, 1)


@dataclass(frozen=True, kw_only=True)
class TrainingConfig(_Checked):
    """Adam on whole captions.

    Training stops after `patience` epochs without a better validation loss (0: never). With `anneal`, the
    learning rate falls along a cosine to zero at the last epoch.
    """

    epochs: int = _number(35, 1)
    batch_size: int = _number(32, 1)
    learning_rate: float = _number(1e-3, 1e-9)
    patience: int = _number(0, 0)
    anneal: bool = False


@dataclass(frozen=True, kw_only=True)
class SearchConfig(_Checked):
    """Beam search. Finished captions are ranked by log-probability / tokens ** `length_penalty`."""

    beams: int = _number(3, 1, 1001)
    max_words: int = _number(20, 1, 201)
    length_penalty: float = _number(0.0, 0, 10)


@dataclass(frozen=True, kw_only=True)
class Experiment(_Checked):
    """All that defines a captioner, its seed apart.

    `name` names its results folder, and `title`, if given, its row in tables. `corpus` is "coco-all", "coco-people",
    "flickr8k", "flickr8k-arabic" or "combined-arabic". `precision` is that of the products in encoding and training;
    "auto" is the fastest on the hardware. `side_tasks`, of "actions" and "objects", train before the captions in that
    order, or with `alternate` between their batches.
    """

    name: str = "experiment"
    title: str = ""
    corpus: str = "coco-all"
    encoder: str = _choice("vgg16", tuple(ENCODERS))
    fine_tuned: bool = False
    side_tasks: tuple[str, ...] = ()
    alternate: bool = False
    precision: str = _choice("auto", ("auto", "float32", "bfloat16", "float16"))
    split: SplitConfig = SplitConfig()
    finetune: FinetuneConfig = FinetuneConfig()
    text: TextConfig = TextConfig()
    vectors: VectorsConfig = VectorsConfig()
    decoder: MergeConfig | AttentionConfig = MergeConfig()
    tasks: TasksConfig = TasksConfig()
    training: TrainingConfig = TrainingConfig()
    search: SearchConfig = SearchConfig()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"\w[\w.-]*", self.name) or self.name in ("data", "figures"):
            raise CaplibError(
                f'"{self.name}" cannot name an experiment\'s folder. Use letters, digits and hyphens, and not "data" '
                'or "figures". Any text can go in `title`.'
            )
        for task in self.side_tasks:
            if task not in SIDE_TASKS:
                raise unknown("side task", task, SIDE_TASKS)
        if self.side_tasks and not isinstance(self.decoder, AttentionConfig):
            raise CaplibError("Side tasks share the attention decoder's convolutions. Pass decoder=AttentionConfig().")
        if self.fine_tuned and isinstance(self.decoder, AttentionConfig):
            raise CaplibError("A fine-tuned encoder gives one vector a photo, and attention needs regions. Choose one.")

    @property
    def lang(self) -> str:
        return "ar" if self.corpus.endswith("-arabic") else "en"


# A profile is Model 1 at one of three sizes. Every other experiment is a change to it.
PROFILES = {
    "demo": Experiment(
        encoder="resnet18",
        split=SplitConfig(train=220, validation=30, test=60),
        finetune=FinetuneConfig(width=1024, epochs=3, batch_size=16, learning_rate=1e-2),
        text=TextConfig(vectors="demo-word2vec"),
        training=TrainingConfig(epochs=15, learning_rate=4e-3),
    ),
    "mini": Experiment(
        encoder="resnet50",
        split=SplitConfig(train=2000, validation=250, test=750),
        finetune=FinetuneConfig(width=1024, epochs=5),
        text=TextConfig(vectors="glove.6B.50d"),
        training=TrainingConfig(patience=5),
    ),
    "full": Experiment(),
}

_ARABIC = Experiment(
    corpus="combined-arabic",
    encoder="resnet50",
    text=TextConfig(cleaning="standard", vectors="learned"),
    decoder=AttentionConfig(),
    training=TrainingConfig(epochs=80),
)
# The Arabic study's baseline, at the same three sizes.
ARABIC_PROFILES = {
    "demo": replace(
        _ARABIC,
        corpus="flickr8k-arabic",
        encoder="resnet18",
        vectors=VectorsConfig(width=32, bert=""),
        decoder=AttentionConfig(side=4, filters=32, width=64, attention_width=32),
        tasks=TasksConfig(epochs=10),
        training=TrainingConfig(epochs=20),  # at the merge demo's higher rate, the convolutions collapse
    ),
    "mini": replace(
        _ARABIC,
        corpus="flickr8k-arabic",
        vectors=VectorsConfig(width=100),
        decoder=AttentionConfig(side=4, width=256, attention_width=128, photo_dropout=0.3),
        tasks=TasksConfig(epochs=10),
        training=TrainingConfig(epochs=4, batch_size=64, anneal=True),
    ),
    "full": _ARABIC,
}

_GROUPS = [spec.name for spec in dataclasses.fields(Experiment) if dataclasses.is_dataclass(spec.default)]


def settings_of(experiment: Experiment) -> dict[str, Any]:
    """The settings that `--set` can change, by their dotted names."""
    nested = dataclasses.asdict(experiment)
    grouped = {f"{group}.{key}": value for group in _GROUPS for key, value in nested[group].items()}
    return {"encoder": experiment.encoder, "precision": experiment.precision, **grouped}


def override(experiment: Experiment, changes: Mapping[str, Any]) -> Experiment:
    """Apply `{"training.epochs": 3}` and the like. Values may be text, as on a command line."""
    current = settings_of(experiment)
    for key, given in changes.items():
        if key not in current:
            raise unknown("setting", key, current)
        value = _parsed(key, given, current[key])
        group, _, name = key.rpartition(".")
        try:
            change = {group: replace(getattr(experiment, group), **{name: value})} if group else {name: value}
            experiment = replace(experiment, **change)
        except CaplibError as error:
            raise CaplibError(f"Setting {key}: {error}") from error
    return experiment


def _parsed(key: str, given: Any, current: Any) -> Any:
    text = str(given).strip()
    try:
        return {"true": True, "false": False}[text.lower()] if isinstance(current, bool) else type(current)(text)
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "a whole number", float: "a number"}[type(current)]
        raise CaplibError(f'Setting {key} is "{given}", but it must be {wanted}, as in {key}={current}.') from None
