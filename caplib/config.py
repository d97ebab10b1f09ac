"""Every setting, as frozen dataclasses."""

import copy
import dataclasses
import math
import os
import re
import uuid
from collections.abc import Mapping
from dataclasses import InitVar, dataclass, field, replace
from typing import Any

from caplib._source import UNKNOWABLE, source_of
from caplib.errors import CaplibError, unknown
from caplib.store import fingerprint

__all__ = [
    "AttentionConfig",
    "CustomConfig",
    "Experiment",
    "MergeConfig",
    "SearchConfig",
    "SelfCriticalConfig",
    "TextConfig",
    "TrainingConfig",
    "TransformerConfig",
]

DINO = "dinov2-small"
ENCODERS = {"resnet18": "ResNet-18", "resnet50": "ResNet-50", "vgg16": "VGG16", DINO: "DINOv2-small"}  # and in print
TRANSLATION_LANGUAGES = ("ar", "de")
CLEANINGS = ("standard", "thesis", "unfolded")
MOST_WORDS, MOST_WINDOW = 1000, 200
_MOST_WEIGHTS = 500_000_000  # 8 GB, with their gradients and Adam's two moments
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


def _size(default: int, least: int = 1, most: int = 4096) -> Any:
    """A width or a batch size. The limit is far above any published captioner's, and stops a slip of the finger."""
    return _number(default, least, most + 1)


def _check_weights(count: int) -> None:
    if count > _MOST_WEIGHTS:
        raise CaplibError(
            f"These sizes make a decoder of over {count // 10**6:,} million weights, and the limit is "
            f"{_MOST_WEIGHTS // 10**6} million. Use fewer or narrower layers."
        )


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
                most = f"at most {rule['below'] - 1:,}" if spec.type is int else f"below {rule['below']:g}"
                upper = f" and {most}" if rule["below"] < math.inf else ""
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

    width: int = _size(4096, most=8192)
    epochs: int = _number(30, 1)
    batch_size: int = _size(32, most=8192)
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
    subwords: int = field(default=0, metadata={"least": 0, "below": 100_001, "omit_default": True})


@dataclass(frozen=True, kw_only=True)
class VectorsConfig(_Checked):
    """Where pretrained Arabic vectors are, "" for nowhere, and the width of learned ones, word2vec and AraVec."""

    width: int = _size(300)
    aravec: str = ""
    bert: str = ARABIC_BERT
    elmo: str = ""


@dataclass(frozen=True, kw_only=True)
class MergeConfig(_Checked):
    """The merge decoder. The defaults are the thesis's."""

    width: int = _size(128)
    word_dropout: float = _number(0.5, 0, 1)
    photo_dropout: float = _number(0.0, 0, 1)
    l2: float = _number(1e-8, 0)
    train_words: bool = False


@dataclass(frozen=True, kw_only=True)
class AttentionConfig(_Checked):
    """The attention decoder, on `side` by `side` regions. The default sizes are Za'ter and Talafha's.

    With `shortcuts`, each convolution after the first adds its output to its input.
    """

    side: int = _number(7, 1, 17)
    convolutions: int = _number(6, 0, 100)
    filters: int = _size(64)
    shortcuts: bool = True
    width: int = _size(512)
    attention_width: int = _size(256)
    dropout: float = _number(0.2, 0, 1)
    photo_dropout: float = _number(0.0, 0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_weights(9 * self.convolutions * self.filters**2 + 12 * self.width**2)


@dataclass(frozen=True, kw_only=True)
class TransformerConfig(_Checked):
    """The transformer decoder, on a summary of the photo and `side` by `side` regions. A word sees `window` others.

    In training, each caption is denied the share `region_dropout` of the regions, drawn at random.
    """

    side: int = _number(4, 1, 17)
    layers: int = _number(2, 1, 100)
    width: int = _size(256, 2)
    heads: int = _number(4, 1)
    inner_width: int = _size(512, most=16384)
    window: int = _number(20, 1, MOST_WINDOW + 1)
    dropout: float = _number(0.1, 0, 1)
    photo_dropout: float = _number(0.0, 0, 1)
    region_dropout: float = _number(0.0, 0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.heads:
            raise CaplibError(f"width is {self.width}, which {self.heads} heads cannot share. Make it a multiple.")
        _check_weights(self.layers * self.width * (8 * self.width + 2 * self.inner_width))


@dataclass(frozen=True)
class CustomConfig(_Checked):
    """A decoder of your own: a `keras.Layer` with `start` and `advance`, made by `model(word_vectors, feature_width)`.

    It gets `side` by `side` regions of a photo, or with 0 one vector. Changing the class, or any code or value
    that it uses, makes a new model. If it reads files or the environment, each `CustomConfig` makes a new one.
    """

    model: InitVar[Any] = None
    side: int = _number(0, 0, 17)
    name: str = field(init=False)
    source: str = field(init=False)

    def __post_init__(self, model: Any) -> None:
        if not isinstance(model, type) or not (hasattr(model, "start") and hasattr(model, "advance")):
            raise CaplibError(
                "CustomConfig takes a class that has the methods start and advance. Lesson 95 writes one."
            )
        vars(self).update(model=model, name=model.__name__, _identity=uuid.uuid4().hex)
        vars(self).update(source=self._source_now())
        super().__post_init__()

    def _source_now(self) -> str:
        parts = source_of(vars(self)["model"])
        return fingerprint(parts, vars(self)["_identity"] if any(UNKNOWABLE in part for part in parts) else None)

    def _current(self) -> "CustomConfig":
        """A copy that answers to the class as it is now: a value that it reads may have changed meanwhile."""
        current = copy.copy(self)
        vars(current).update(source=self._source_now())
        return current

    def _build(self, word_vectors: Any, feature_width: int) -> Any:
        return vars(self)["model"](word_vectors, feature_width)


DecoderConfig = MergeConfig | AttentionConfig | TransformerConfig | CustomConfig
DECODERS = {"merge": MergeConfig, "attention": AttentionConfig, "transformer": TransformerConfig}


@dataclass(frozen=True, kw_only=True)
class TasksConfig(_Checked):
    """A side task's head, and its epochs when the tasks train in sequence."""

    width: int = _size(64)
    dropout: float = _number(0.2, 0, 1)
    epochs: int = _number(80, 1)


@dataclass(frozen=True, kw_only=True)
class TrainingConfig(_Checked):
    """Adam on whole captions.

    Training stops after `patience` epochs without a better validation loss (0: never). With `anneal`, the
    learning rate rises for the share `warmup` of the steps, then falls along a cosine to zero at the last epoch.
    With `mirror`, half the photos in a batch are flipped from left to right.
    """

    epochs: int = _number(35, 1)
    batch_size: int = _size(32, most=8192)
    learning_rate: float = _number(1e-3, 1e-9)
    patience: int = _number(0, 0)
    anneal: bool = False
    warmup: float = _number(0.0, 0, 1)
    weight_decay: float = _number(0.0, 0)
    label_smoothing: float = _number(0.0, 0, 1)
    mirror: bool = False


@dataclass(frozen=True, kw_only=True)
class SelfCriticalConfig(_Checked):
    """Further `epochs` on CIDEr itself, with `samples` captions of each of a batch's photos.

    They are scored against the photo's first `references` captions, or with 0 against all.
    """

    epochs: int = _number(0, 0)
    batch_size: int = _size(16, most=1024)
    samples: int = _number(5, 2, 101)
    temperature: float = _number(0.7, 0.01, 100)
    max_words: int = _number(20, 1, MOST_WORDS + 1)
    learning_rate: float = _number(5e-5, 1e-9)
    anneal: bool = False
    references: int = _number(0, 0)


@dataclass(frozen=True, kw_only=True)
class SearchConfig(_Checked):
    """Beam search. Finished captions are ranked by log-probability / tokens ** `length_penalty`.

    With a `temperature` above 0, words are drawn at random instead: from the likeliest ones that make up the share
    `nucleus` of the probability. No run of `no_repeat` words comes twice in a caption (0: any may).
    """

    beams: int = _number(3, 1, 1001)
    max_words: int = _number(20, 1, MOST_WORDS + 1)
    length_penalty: float = _number(0.0, 0, 10)
    no_repeat: int = _number(0, 0, 201)
    temperature: float = _number(0.0, 0, 100)
    nucleus: float = _number(1.0, 1e-9)
    seed: int = _number(0, 0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nucleus > 1:
            raise CaplibError(f"nucleus is {self.nucleus}, but it is a share of the probability: at most 1.")
        if self.nucleus < 1 and not self.temperature:
            raise CaplibError("nucleus narrows the words that are drawn at random. Set a temperature too, such as 1.")


@dataclass(frozen=True, kw_only=True)
class Experiment(_Checked):
    """All that defines a captioner, its seed apart.

    `name` names its results folder, and `title`, if given, its row in tables. `corpus` is "coco-all", "coco-people",
    "flickr8k", "flickr8k-coco", "flickr8k-arabic" or "combined-arabic". `precision` is that of the products in encoding
    and training; "auto" is the fastest on the hardware. `side_tasks`, of "actions" and "objects", train before the
    captions in that order, or with `alternate` between their batches. `after` is an experiment with the same decoder,
    whose model of the same seed gives the first weights of all but the words.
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
    decoder: DecoderConfig = MergeConfig()
    tasks: TasksConfig = TasksConfig()
    training: TrainingConfig = TrainingConfig()
    self_critical: SelfCriticalConfig = SelfCriticalConfig()
    search: SearchConfig = SearchConfig()
    after: "Experiment | None" = None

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
        if self.fine_tuned and not isinstance(self.decoder, MergeConfig) and self.decoder.side:
            raise CaplibError("A fine-tuned encoder gives one vector a photo, and attention needs regions. Choose one.")
        if self.fine_tuned and self.encoder == DINO:
            raise CaplibError(f"{DINO} stays frozen, and this experiment fine-tunes. Use a ResNet or vgg16.")

    @property
    def lang(self) -> str:
        return "ar" if self.corpus.endswith("-arabic") else "en"


_GROUPS = [spec.name for spec in dataclasses.fields(Experiment) if dataclasses.is_dataclass(spec.default)]


def settings_of(experiment: Experiment) -> dict[str, Any]:
    """The settings that `--set` can change, by their dotted names."""
    nested = dataclasses.asdict(experiment)
    grouped = {f"{group}.{key}": value for group in _GROUPS for key, value in nested[group].items()}
    grouped = {key: value for key, value in grouped.items() if key not in ("decoder.name", "decoder.source")}
    return {"encoder": experiment.encoder, "precision": experiment.precision, **grouped}


def settings_in_use(experiment: Experiment) -> dict[str, Any]:
    """Those of its settings that bear on its model or its captions."""
    decoder, search, vectors = experiment.decoder, experiment.search, experiment.text.vectors
    drawn = experiment.corpus in ("coco-all", "coco-people", "own", "own-arabic")
    only_if = {
        "split": drawn,
        "split.seed": drawn or experiment.corpus == "combined-arabic",
        "finetune": experiment.fine_tuned,
        "vectors.width": vectors in ("learned", "word2vec", "aravec"),
        **{f"vectors.{kind}": vectors == kind for kind in ("aravec", "bert", "elmo")},
        "decoder.shortcuts": getattr(decoder, "convolutions", 0) > 1,
        "tasks": bool(experiment.side_tasks),
        "tasks.epochs": bool(experiment.side_tasks) and not experiment.alternate,
        "training.warmup": experiment.training.anneal,
        "self_critical": experiment.self_critical.epochs > 0,
        "self_critical.epochs": True,
        **dict.fromkeys(("search.beams", "search.length_penalty"), not search.temperature),
        **dict.fromkeys(("search.nucleus", "search.seed"), search.temperature > 0),
    }
    settings = settings_of(experiment).items()
    return {key: value for key, value in settings if only_if.get(key, only_if.get(key.partition(".")[0], True))}


def no_effect(key: str, where: str) -> CaplibError:
    """The error for a setting that would change nothing."""
    needs = {
        "split": "Flickr8k's official split is fixed",
        "finetune": "It is for Models 2 and 4",
        "vectors": "It goes with the kind of vector that text.vectors names",
        "decoder": "It is for another kind of decoder, or the study fixes it",
        "tasks": "It is for the Arabic study's side tasks",
        "training.warmup": "It needs training.anneal=true",
        "self_critical": "It needs self_critical.epochs above 0",
        "search": "Beams and their length penalty need a search.temperature of 0, and sampling one above 0",
    }
    reason = needs.get(key, needs.get(key.partition(".")[0], "The study fixes it"))
    return CaplibError(f"The setting {key} would change nothing in {where}. {reason}. Leave it out.")


def override(experiment: Experiment, changes: Mapping[str, Any]) -> Experiment:
    """Apply `{"training.epochs": 3}` and the like. Values may be text, as on a command line."""
    groups: dict[str, dict[str, Any]] = {}
    for key, value in typed(changes, settings_of(experiment)).items():
        group, _, name = key.rpartition(".")
        groups.setdefault(group, {})[name] = value
    for group, values in groups.items():  # together, since one value may only be right beside another
        try:
            change = {group: replace(getattr(experiment, group), **values)} if group else values
            experiment = replace(experiment, **change)
        except CaplibError as error:
            keys = ", ".join(f"{group}.{name}".lstrip(".") for name in values)
            raise CaplibError(f"Setting {keys}: {error}") from error
    return experiment


def typed(changes: Mapping[str, Any], current: Mapping[str, Any]) -> dict[str, Any]:
    """Each changed value in the type of the current one, so that "3" is 3, and in the order of `current`."""
    for key in changes:
        if key not in current:
            raise unknown("setting", key, current)
    return {key: _parsed(key, changes[key], value) for key, value in current.items() if key in changes}


def _parsed(key: str, given: Any, current: Any) -> Any:
    text = str(given).strip()
    try:
        return {"true": True, "false": False}[text.lower()] if isinstance(current, bool) else type(current)(text)
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "a whole number", float: "a number"}[type(current)]
        raise CaplibError(f'Setting {key} is "{given}", but it must be {wanted}, as in {key}={current}.') from None
