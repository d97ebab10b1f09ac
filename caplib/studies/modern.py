"""What came after 2018, as a ladder: each rung changes one thing, and all stand on Flickr8k's test photos."""

from dataclasses import replace
from itertools import pairwise

from caplib.config import AttentionConfig, Experiment, SearchConfig, SelfCriticalConfig, override
from caplib.profiles import MODERN_PROFILES
from caplib.studies import flickr8k
from caplib.studies.study import Study
from caplib.workspace import Workspace

__all__ = ["arabic_best", "ladder"]

BEST, ARABIC_BEST, ON_PEOPLE = "flickr8k-best", "arabic-best", "flickr8k-best-on-coco"
RUNGS = {
    "ladder-merge": "Merge model",
    "ladder-features": "DINOv2 features",
    "ladder-attention": "Attention",
    "ladder-transformer": "Transformer",
    "ladder-data": "More photos",
    "ladder-views": "More views",
    BEST: "Self-critical",
}
# Below "More views", a photo always looks the same, and longer training would only learn it by heart.
_ONE_VIEW = {"decoder.side": 4, "decoder.region_dropout": 0, "training.mirror": False}
_ONE_VIEW_EPOCHS = 8
_FIXED = ("text.cleaning",)
# A photo's first three Arabic captions are from the file that the test's references come from.
_IN_ARABIC = {"training.epochs": 5, "self_critical.max_words": 12, "self_critical.references": 3}


def ladder(workspace: Workspace) -> dict[str, Experiment]:
    """The rungs by name, from the lowest. A new decoder brings its own word vectors and way of training.

    A changed setting that a step is about, such as `self_critical.epochs`, applies from that step upwards.
    """
    top = MODERN_PROFILES[workspace.profile]
    views = replace(top, self_critical=SelfCriticalConfig())
    data = override(views, _ONE_VIEW | {"training.epochs": min(_ONE_VIEW_EPOCHS, top.training.epochs)})
    transformer = replace(data, corpus="flickr8k")
    width = workspace.settings.get("decoder.width", vars(top.decoder)["width"])
    lstms = AttentionConfig(side=4, convolutions=0, filters=width, width=width, attention_width=max(1, width // 2))
    tried = list(flickr8k.tried(workspace.profile).values())
    merge = flickr8k.unchanged(workspace.profile, tried[0 if workspace.profile == "demo" else -1])
    below_top = [key for key in workspace.settings if key.startswith("self_critical.")]
    below_views = [*below_top, *_ONE_VIEW, *_FIXED]
    learned = [*below_views, "text.vectors"]  # the merge model alone reads pretrained word vectors
    rungs = (
        workspace.changed(merge, but=[*below_views, "encoder"]),
        workspace.changed(replace(merge, encoder=top.encoder), but=below_views),
        workspace.changed(replace(transformer, decoder=lstms), but=learned),
        workspace.changed(transformer, but=learned),
        workspace.changed(data, but=learned),
        workspace.changed(views, but=[*below_top, *_FIXED, "text.vectors"]),
        workspace.changed(top, but=[*_FIXED, "text.vectors"]),
    )
    titles = RUNGS | ({} if rungs[1].encoder == top.encoder else {"ladder-features": f"{rungs[1].encoder} features"})
    return {name: replace(rung, name=name, title=titles[name]) for name, rung in zip(RUNGS, rungs, strict=True)}


def arabic_best(workspace: Workspace) -> Experiment:
    """The top rung on both of Flickr8k's Arabic caption files. It starts from the English "More views"."""
    arabic = workspace.changed(override(MODERN_PROFILES[workspace.profile], _IN_ARABIC), but=[*_FIXED, "text.vectors"])
    english = ladder(workspace)["ladder-views"]
    return replace(arabic, name=ARABIC_BEST, title="Arabic transformer", corpus="flickr8k-arabic", after=english)


def arabic_candidates(workspace: Workspace) -> dict[str, Experiment]:
    """What `arabic-best` must beat on the dev set. The demo spares itself the first."""
    best = arabic_best(workspace)
    plain = replace(best, self_critical=SelfCriticalConfig())
    alone = {"Arabic alone": replace(plain, after=None, training=ladder(workspace)[BEST].training)}
    return (alone if workspace.profile != "demo" else {}) | {"After English": plain, "Then self-critical": best}


def seeds_of(workspace: Workspace, name: str) -> range:
    """The best models, and the rung that they go on from, get all of the workspace's seeds. The others get one."""
    return workspace.seeds if name in ("ladder-views", BEST, ARABIC_BEST) else range(1)


def searches(workspace: Workspace) -> list[SearchConfig]:
    """The searches among which each rung chooses on the dev set."""
    return [search for search in flickr8k.searches(workspace) if search.beams != 5] or flickr8k.searches(workspace)


_STEPS = {RUNGS[upper]: (upper, lower) for lower, upper in pairwise(RUNGS)}
STUDY = Study("the ladder", ladder, _STEPS, _FIXED)
