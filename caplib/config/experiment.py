"""An experiment: all the settings of one captioner."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from caplib import store
from caplib.config.decoders import AttentionConfig, DecoderConfig, MergeConfig
from caplib.config.training import FinetuneConfig, SearchConfig, SelfCriticalConfig, TasksConfig, TrainingConfig
from caplib.config.user_code import Function, FunctionEncoder, LossTerm
from caplib.data.corpora import corpus_spec
from caplib.data.examples import SplitConfig
from caplib.data.tasks import SIDE_TASKS
from caplib.errors import CaplibError, unknown
from caplib.text.cleaning import TextConfig
from caplib.util.fields import Checked, choice, size

ARABIC_BERT = "bashar-talafha/multi-dialect-bert-base-arabic"


@dataclass(frozen=True, kw_only=True)
class VectorsConfig(Checked):
    """Where pretrained Arabic vectors are, "" for nowhere, and the width of learned ones, word2vec and AraVec.

    >>> VectorsConfig(elmo="arabic-elmo").width
    300
    """

    width: int = size(300)
    aravec: str = ""
    bert: str = ARABIC_BERT
    elmo: str = ""


@dataclass(frozen=True, kw_only=True)
class Experiment(Checked):
    """All that defines a captioner, except its seed.

    `name` names its results folder, and `title`, if given, its row in tables. `corpus` is "coco-all", "coco-people",
    "coco-all-people-only", "flickr8k", "flickr8k-coco", "flickr8k-coco-more", "coco-flickr8k-draw", "flickr8k-arabic",
    "flickr8k-coco-arabic" or "combined-arabic".
    `encoder` is a short name such as "resnet50", an image model of the Hugging Face hub, a folder, or a function from
    pixels to features.
    `precision` is that of the matrix multiplications in encoding and training; "auto" is the fastest on the hardware.
    `side_tasks`, of "actions" and "objects", train before the captions in that order, or with `alternate` between their
    batches. `after` is an experiment with the same decoder, whose model of the same seed gives the first weights of all
    but the words. `losses` are extra terms that training adds to the cross-entropy.

    >>> def mean_colour(pixels):
    ...     return pixels.mean(axis=(1, 2)) / 255
    >>> Experiment(name="colours", encoder=mean_colour).encoder
    mean_colour
    """

    name: str = "experiment"
    title: str = ""
    corpus: str = "coco-all"
    encoder: str | Path | Function | FunctionEncoder = "vgg16"
    fine_tuned: bool = False
    side_tasks: tuple[str, ...] = ()
    alternate: bool = False
    precision: str = choice("auto", ("auto", "float32", "bfloat16", "float16"))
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
    losses: Sequence[LossTerm] = field(default=(), metadata={"omit_default": True})

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"\w[\w.-]*", self.name) or self.name in ("data", "figures"):
            raise CaplibError(
                f'"{self.name}" cannot name an experiment\'s folder. Use letters, digits and hyphens, and not "data" '
                'or "figures". Any text can go in `title`.'
            )
        if store.is_reserved(self.name):
            raise CaplibError(f'Windows allows no folder called "{self.name}". Give the experiment another name.')
        corpus_spec(self.corpus)
        vars(self).update(losses=_checked_terms(self.losses))
        if not isinstance(self.encoder, FunctionEncoder):
            vars(self).update(encoder=FunctionEncoder(self.encoder) if callable(self.encoder) else str(self.encoder))
        for task in self.side_tasks:
            if task not in SIDE_TASKS:
                raise unknown("side task", task, SIDE_TASKS)
        if self.side_tasks and not isinstance(self.decoder, AttentionConfig):
            raise CaplibError("Side tasks share the attention decoder's convolutions. Pass decoder=AttentionConfig().")
        if self.fine_tuned and self.decoder.side:
            raise CaplibError("A fine-tuned encoder gives one vector a photo, and attention needs regions. Choose one.")

    @property
    def lang(self) -> str:
        """That of its built-in corpus. A corpus of your own has its own `lang`."""
        return corpus_spec(self.corpus).lang


def _checked_terms(terms: Sequence[LossTerm]) -> tuple[LossTerm, ...]:
    names = set()
    for term in terms:
        if not isinstance(term, LossTerm):
            raise CaplibError(
                f"losses holds {term!r:.60}, and takes only LossTerms. Write losses=[LossTerm(function)]."
            )
        if term.name in names:
            raise CaplibError(
                f'Two loss terms are called "{term.name}". Give one another name: LossTerm(..., name=...).'
            )
        names.add(term.name)
    return tuple(terms)
