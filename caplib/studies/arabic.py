"""Do side tasks give better Arabic captions? The table of Za'ter and Talafha (2022), with the control that it lacks."""

from dataclasses import replace

from caplib.config import AttentionConfig, Experiment, TasksConfig, TextConfig, TrainingConfig, VectorsConfig, override
from caplib.config.experiment import ARABIC_BERT
from caplib.studies import flickr8k
from caplib.studies.study import Study, Tuning
from caplib.workspace import Workspace

__all__ = ["QUESTIONS", "STUDY", "rows", "seeds_of"]

BASELINE, CONTROL, BOTH, ENGLISH = "arabic-baseline", "arabic-control", "arabic-both", "english-attention"
# The paper's rows, and its BLEU-4. It scored against up to 15 machine-made references, so ours do not compare.
PUBLISHED = {
    BASELINE: ("Baseline", 14.31),
    CONTROL: ("AraVec", 14.87),
    "arabic-bert": ("BERT", 14.45),
    "arabic-elmo": ("ELMo", 14.35),
    "arabic-vgg": ("VGG", 14.26),
    "arabic-objects": ("AraVec + objects", 14.91),
    "arabic-actions": ("AraVec + actions", 15.02),
    BOTH: ("AraVec + both", 15.09),
}
NAMES = (BASELINE, "arabic-no-convolutions", "arabic-no-shortcuts", *list(PUBLISHED)[1:], "arabic-both-alternating")

_PUBLISHED_SIZE = Experiment(
    corpus="combined-arabic",
    encoder="resnet50",
    text=TextConfig(cleaning="standard", vectors="learned"),
    decoder=AttentionConfig(),
    training=TrainingConfig(epochs=80),
)
# The baseline in each profile.
SIZES = {
    "demo": replace(
        _PUBLISHED_SIZE,
        corpus="flickr8k-arabic",
        encoder="resnet18",
        vectors=VectorsConfig(width=32, bert=""),
        decoder=AttentionConfig(side=4, filters=32, width=64, attention_width=32),
        tasks=TasksConfig(epochs=6),
        training=TrainingConfig(epochs=10, learning_rate=1.2e-2, anneal=True, warmup=0.2),
    ),
    "small": replace(
        _PUBLISHED_SIZE,
        corpus="flickr8k-arabic",
        encoder="resnet18",
        vectors=VectorsConfig(width=100, bert=""),
        decoder=AttentionConfig(side=4, filters=64, width=128, attention_width=64, photo_dropout=0.3),
        tasks=TasksConfig(epochs=6),
        training=TrainingConfig(epochs=8, learning_rate=3e-3, anneal=True, warmup=0.1),
    ),
    "mini": replace(
        _PUBLISHED_SIZE,
        corpus="flickr8k-arabic",
        vectors=VectorsConfig(width=100),
        decoder=AttentionConfig(side=4, width=256, attention_width=128, photo_dropout=0.3),
        tasks=TasksConfig(epochs=10),
        training=TrainingConfig(epochs=4, batch_size=64, anneal=True),
    ),
    "full": _PUBLISHED_SIZE,
}
_VGG_ROW = {"mini": ("vgg16-torchvision", "VGG16"), "full": ("vgg16", "VGG16")}
_FIXED = ("text.cleaning", "text.vectors", "text.subwords")

#: Each question is answered by the first experiment's score minus the second's.
QUESTIONS = {
    "Both side tasks against none": (BOTH, CONTROL),
    "Both side tasks, batch by batch, against none": ("arabic-both-alternating", CONTROL),
    "Pretrained against learned word vectors": (CONTROL, BASELINE),
    "The shared convolutions against none": (BASELINE, "arabic-no-convolutions"),
    "Shortcuts against a plain stack of convolutions": (BASELINE, "arabic-no-shortcuts"),
}


def rows(workspace: Workspace) -> dict[str, Experiment]:
    """The experiments that can be run, by name. BERT and ELMo are left out while their settings are empty.

    Below `full`, word2vec stands in for an AraVec that is not named. `mini` takes torchvision's VGG16.

    >>> rows(Workspace())["arabic-both"].side_tasks
    ('actions', 'objects')
    """
    profile = workspace.profile
    base = workspace.changed(SIZES[profile], but=_FIXED)
    named = base.vectors
    kind, words = ("aravec", "AraVec") if named.aravec or profile == "full" else ("word2vec", "word2vec")
    control = override(base, {"text.vectors": kind})
    both = replace(control, side_tasks=("actions", "objects"))
    found = {
        BASELINE: (base, "Baseline"),
        "arabic-no-convolutions": (override(base, {"decoder.convolutions": 0}), "No convolutions"),
        "arabic-no-shortcuts": (override(base, {"decoder.shortcuts": False}), "No shortcuts"),
        CONTROL: (control, f"{words}, one task"),
        "arabic-objects": (replace(control, side_tasks=("objects",)), f"{words} + objects"),
        "arabic-actions": (replace(control, side_tasks=("actions",)), f"{words} + actions"),
        BOTH: (both, f"{words} + both"),
        "arabic-both-alternating": (replace(both, alternate=True), f"{words} + both, alternating"),
    }
    if named.bert:
        title = "BERT" if named.bert == ARABIC_BERT else "BERT stand-in"
        found["arabic-bert"] = override(base, {"text.vectors": "bert"}), title
    if named.elmo:
        found["arabic-elmo"] = override(base, {"text.vectors": "elmo"}), "ELMo"
    if profile in _VGG_ROW and _VGG_ROW[profile][0] != base.encoder:
        encoder, title = _VGG_ROW[profile]
        found["arabic-vgg"] = replace(base, encoder=encoder), title
    return {name: replace(found[name][0], name=name, title=found[name][1]) for name in NAMES if name in found}


def seeds_of(workspace: Workspace, name: str) -> range:
    """The rows that the verdicts rest on get all of the workspace's seeds, and the others one.

    >>> [len(seeds_of(Workspace(seeds=3), name)) for name in ("arabic-both", "arabic-actions")]
    [3, 1]
    """
    return workspace.seeds if name in (BASELINE, CONTROL, BOTH, "arabic-vgg") else range(1)


def _with_english(workspace: Workspace) -> dict[str, Experiment]:
    found = rows(workspace)
    return found | {ENGLISH: replace(found[BASELINE], name=ENGLISH, title="English", corpus="flickr8k")}


def _tuning(workspace: Workspace, _: str) -> Tuning:
    """All share the search that is best for the baseline."""
    return Tuning({"Baseline": rows(workspace)[BASELINE]}, flickr8k.searches(workspace), by="Bleu_4")


#: The rows, and the baseline on Flickr8k's English captions, for `run_study`.
STUDY = Study(
    "the Arabic study",
    _with_english,
    QUESTIONS,
    seeds=seeds_of,
    tuning=_tuning,
    fixed=_FIXED,
    switches=("vectors.aravec", "vectors.bert", "vectors.elmo"),
    baselines=(BASELINE,),
)
