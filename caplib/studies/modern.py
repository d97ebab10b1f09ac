"""What came after 2018, as a ladder: each rung changes one thing, and all stand on Flickr8k's test photos."""

from dataclasses import replace

from caplib.config import AttentionConfig, Experiment, SearchConfig, SelfCriticalConfig, override
from caplib.profiles import MODERN_PROFILES
from caplib.studies import flickr8k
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
# A photo's first three Arabic captions are from the file that the test's references come from.
_IN_ARABIC = {"training.epochs": 5, "self_critical.max_words": 12, "self_critical.references": 3}


def ladder(workspace: Workspace) -> dict[str, Experiment]:
    """The rungs by name, from the lowest. A new decoder brings its own word vectors and way of training."""
    best = _best(workspace)
    more_views = replace(best, self_critical=SelfCriticalConfig())
    shorter = {"training.epochs": min(_ONE_VIEW_EPOCHS, best.training.epochs)}
    more_data = workspace.changed(override(more_views, _ONE_VIEW | shorter))
    transformer = replace(more_data, corpus="flickr8k")
    merge = list(flickr8k.candidates(workspace).values())[0 if workspace.profile == "demo" else -1]
    width = vars(best.decoder)["width"]
    lstms = AttentionConfig(side=4, convolutions=0, filters=width, width=width, attention_width=width // 2)
    attention = workspace.changed(replace(transformer, decoder=lstms))
    rungs = (merge, replace(merge, encoder=best.encoder), attention, transformer, more_data, more_views, best)
    return {name: replace(rung, name=name, title=RUNGS[name]) for name, rung in zip(RUNGS, rungs, strict=True)}


def arabic_best(workspace: Workspace) -> Experiment:
    """The top rung on both of Flickr8k's Arabic caption files. It starts from the English "More views"."""
    english, arabic = ladder(workspace)["ladder-views"], workspace.changed(override(_best(workspace), _IN_ARABIC))
    arabic = replace(arabic, encoder=english.encoder, text=english.text, after=english)
    return replace(arabic, name=ARABIC_BEST, title="Arabic transformer", corpus="flickr8k-arabic")


def arabic_candidates(workspace: Workspace) -> dict[str, Experiment]:
    """What `arabic-best` must beat on the dev set. The demo spares itself the first."""
    best = arabic_best(workspace)
    plain = replace(best, self_critical=SelfCriticalConfig())
    alone = {"Arabic alone": replace(plain, after=None, training=_best(workspace).training)}
    return (alone if workspace.profile != "demo" else {}) | {"After English": plain, "Then self-critical": best}


def seeds_of(workspace: Workspace, name: str) -> range:
    """The best models, and the rung that they go on from, get all of the workspace's seeds. The others get one."""
    return workspace.seeds if name in ("ladder-views", BEST, ARABIC_BEST) else range(1)


def searches(workspace: Workspace) -> list[SearchConfig]:
    """The searches among which each rung chooses on the dev set."""
    return [search for search in flickr8k.searches(workspace) if search.beams != 5] or flickr8k.searches(workspace)


def _best(workspace: Workspace) -> Experiment:
    profile = MODERN_PROFILES[workspace.profile]
    own = {"encoder": profile.encoder, "text.cleaning": "standard", "text.vectors": "learned"}
    return override(workspace.changed(profile), own)
