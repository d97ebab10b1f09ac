"""Later ideas as a ladder, or cumulative ablation: each step changes one thing, and all are tested on Flickr8k."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from caplib.config import (
    AttentionConfig,
    CopyingConfig,
    Experiment,
    SearchConfig,
    SelfCriticalConfig,
    TextConfig,
    TrainingConfig,
    TransformerConfig,
    VectorsConfig,
)
from caplib.data import arabic, karpathy
from caplib.encoders.specs import SIGLIP
from caplib.studies import flickr8k
from caplib.studies.study import Study, Tuning
from caplib.workspace import Workspace

__all__ = ["ARABIC_BEST", "ARABIC_ON_COCO", "BEST", "ON_KARPATHY", "ON_PEOPLE", "STUDY", "arabic_best", "ladder"]

#: The names of the top step's results: in English, in Arabic, and on COCO's photos of people.
BEST, ARABIC_BEST, ON_PEOPLE = "flickr8k-best", "arabic-best", "flickr8k-best-on-coco"
#: And on the COCO photos of Karpathy's test split.
ON_KARPATHY = "flickr8k-best-on-karpathy"
#: The Arabic model's result on COCO's translated captions.
ARABIC_ON_COCO = "arabic-best-on-coco"
VISION_LANGUAGE = "vision-language"
# The results of the top step and of a vision-language model, on one draw of each test set.
PAIRS = {
    title: (f"{BEST}-{test}-draw", f"{VISION_LANGUAGE}-{test}-draw")
    for title, test in (("Flickr8k", "flickr8k"), ("COCO", "karpathy"), ("COCO, people", "people"))
}
STEPS = {
    "ladder-merge": "Merge model",
    "ladder-features": "DINOv2 features",
    "ladder-attention": "Attention",
    "ladder-transformer": "Transformer",
    "ladder-data": "More photos",
    "ladder-views": "More views",
    "ladder-siglip": "SigLIP",
    "ladder-copying": "Copying nouns",
    BEST: "Self-critical",
}

_TOP = Experiment(
    corpus="flickr8k-coco",
    encoder="dinov2-small",
    text=TextConfig(cleaning="standard", vectors="learned"),
    vectors=VectorsConfig(width=256),
    decoder=TransformerConfig(side=8, region_dropout=0.7),
    training=TrainingConfig(
        epochs=12,
        batch_size=64,
        learning_rate=1.5e-3,
        anneal=True,
        warmup=0.1,
        weight_decay=0.1,
        label_smoothing=0.1,
        mirror=True,
    ),
    self_critical=SelfCriticalConfig(epochs=3, learning_rate=1e-4, anneal=True, max_words=16),
)
# The top step in each profile. `full` differs from `mini` in its data alone.
SIZES = {
    "demo": replace(
        _TOP,
        vectors=VectorsConfig(width=64),
        decoder=TransformerConfig(side=8, region_dropout=0.7, layers=1, width=64, inner_width=128),
        training=replace(_TOP.training, epochs=6, batch_size=32, learning_rate=6e-3, mirror=False),
        self_critical=SelfCriticalConfig(epochs=2, learning_rate=3e-4),
    ),
    "small": replace(
        _TOP,
        vectors=VectorsConfig(width=128),
        decoder=TransformerConfig(side=8, region_dropout=0.7, layers=1, width=128, inner_width=256),
        training=replace(_TOP.training, epochs=6, learning_rate=4e-3, mirror=False),
        self_critical=replace(_TOP.self_critical, epochs=2, learning_rate=3e-4),
    ),
    "mini": _TOP,
    "full": _TOP,
}
# Mirrored photos would double the encoding, which is most of this step's cost.
_ON_SIGLIP = replace(
    _TOP,
    encoder=SIGLIP,
    decoder=TransformerConfig(side=7, region_dropout=0.7),
    training=replace(_TOP.training, epochs=6, mirror=False),
    self_critical=SelfCriticalConfig(),
)
COPYING = CopyingConfig(side=7, region_dropout=0.7)
_TRUTHFUL = replace(_TOP.self_critical, epochs=2, repeat_penalty=0.15, unsupported_penalty=0.6, revert=0.4)
# On the transformer's schedule, the attention decoder's LSTMs would be far from trained after so few photos.
_ATTENTION_SCHEDULE: dict[str, dict[str, Any]] = {"small": {"epochs": 8, "batch_size": 32, "learning_rate": 8e-3}}
_WITHOUT_SIGLIP = ("demo", "small")  # it would take longer than all the rest of their ladders
_LOWEST = {
    "demo": "The thesis's layers",
    "small": "Trained words, photo dropout",
    "mini": "Four times as wide",
    "full": "Four times as wide",
}

# The step from which a changed setting applies, where a step is about that setting. Any other applies to all.
_APPLIES_FROM = {
    "encoder": "ladder-features",
    "text.subwords": "ladder-attention",
    "decoder.side": "ladder-views",
    "decoder.region_dropout": "ladder-views",
    "training.mirror": "ladder-views",
    "decoder.nouns": "ladder-copying",
    "self_critical": BEST,
}
_IN_EVERY_PROFILE = [name for name in STEPS if name not in ("ladder-siglip", "ladder-copying")]
_FIXED = ("text.cleaning",)


def ladder(workspace: Workspace) -> dict[str, Experiment]:
    """The steps by name, from the lowest. A new decoder brings its own word vectors and way of training.

    A changed setting that a step is about applies from that step upwards.

    >>> [step.self_critical.epochs for step in ladder(Workspace(settings={"self_critical.epochs": 5})).values()]
    [0, 0, 0, 0, 0, 0, 5]
    """
    top = SIZES[workspace.profile]
    assert isinstance(top.decoder, TransformerConfig)
    width = workspace.settings.get("decoder.width", top.decoder.width)
    # With one view a photo always looks the same, and longer training would only learn it by heart.
    one_view = replace(top.training, mirror=False, epochs=min(8, top.training.epochs))

    merge = flickr8k.merge_models(workspace.profile)[_LOWEST[workspace.profile]]
    features = replace(merge, encoder=top.encoder)
    attention = Experiment(
        corpus="flickr8k",
        encoder=top.encoder,
        text=top.text,
        vectors=top.vectors,
        decoder=AttentionConfig(side=4, convolutions=0, filters=width, width=width, attention_width=max(1, width // 2)),
        training=replace(one_view, **_ATTENTION_SCHEDULE.get(workspace.profile, {})),
    )
    transformer = replace(attention, decoder=replace(top.decoder, side=4, region_dropout=0.0), training=one_view)
    more_photos = replace(transformer, corpus=top.corpus)
    more_views = replace(more_photos, decoder=top.decoder, training=top.training)
    steps = dict(zip(STEPS, (merge, features, attention, transformer, more_photos, more_views), strict=False))
    if workspace.profile in _WITHOUT_SIGLIP:
        steps[BEST] = replace(more_views, self_critical=top.self_critical)
    else:
        steps["ladder-siglip"] = _ON_SIGLIP
        corpus = "flickr8k-coco-more" if karpathy.is_in(workspace.data) else top.corpus
        steps["ladder-copying"] = copying = replace(_ON_SIGLIP, decoder=COPYING, corpus=corpus)
        steps[BEST] = replace(copying, self_critical=_TRUTHFUL)
    return {name: _changed(workspace, name, step) for name, step in steps.items()}


def arabic_best(workspace: Workspace) -> Experiment:
    """The top step on both of Flickr8k's Arabic caption files, and on COCO's translated captions if the data folder
    has them. It starts from the highest English step that does not copy nouns.

    >>> arabic_best(Workspace()).after.name
    'ladder-views'
    """
    top, on_siglip = SIZES[workspace.profile], workspace.profile not in _WITHOUT_SIGLIP
    start = _ON_SIGLIP if on_siglip else top
    best = replace(
        start,
        corpus="flickr8k-coco-arabic" if on_siglip and arabic.has_coco(workspace.data) else "flickr8k-arabic",
        training=replace(start.training, epochs=5),
        # A photo's first three Arabic captions are from the file that the test's references come from.
        self_critical=replace(top.self_critical, epochs=2, max_words=12, references=3),
    )
    english = ladder(workspace)["ladder-siglip" if on_siglip else "ladder-views"]
    return replace(_changed(workspace, BEST, best), name=ARABIC_BEST, title="Arabic transformer", after=english)


def _changed(workspace: Workspace, name: str, step: Experiment) -> Experiment:
    above = list(STEPS)[list(STEPS).index(name) + 1 :]
    kept = [key for key in workspace.settings if _APPLIES_FROM.get(key, _APPLIES_FROM.get(key.split(".")[0])) in above]
    if step.text.vectors == "learned":  # the merge model alone reads pretrained word vectors
        kept.append("text.vectors")
    if step.encoder == SIGLIP:  # these steps are about it
        kept.append("encoder")
    changed = workspace.changed(step, but=[*kept, *_FIXED])
    other_encoder = name == "ladder-features" and changed.encoder != step.encoder
    return replace(changed, name=name, title="Other features" if other_encoder else STEPS[name])


def _tuning(workspace: Workspace, name: str) -> Tuning:
    """Each step chooses its search. `arabic-best` must also beat its own earlier stage."""
    if name != ARABIC_BEST:
        return Tuning({(step := ladder(workspace)[name]).title: step}, _searches(workspace))
    best = arabic_best(workspace)
    candidates = {"After English": replace(best, self_critical=SelfCriticalConfig()), "Then self-critical": best}
    return Tuning(candidates, [*_searches(workspace), SearchConfig(length_penalty=1.0, no_repeat=2)])


def _searches(workspace: Workspace) -> list[SearchConfig]:
    return [search for search in flickr8k.searches(workspace) if search.beams != 5] or flickr8k.searches(workspace)


#: The ladder and `arabic-best`, for `run_study`.
STUDY = Study(
    "the ablation study",
    lambda workspace: ladder(workspace) | {ARABIC_BEST: arabic_best(workspace)},
    {STEPS[upper]: (upper, lower) for lower, upper in pairwise(_IN_EVERY_PROFILE)},
    tuning=_tuning,
    fixed=_FIXED,
    baselines=(BEST,),
)
