"""What came after 2018, as a ladder: each rung changes one thing, and all stand on Flickr8k's test photos."""

from dataclasses import replace

from caplib.config import AttentionConfig, Experiment, SearchConfig, SelfCriticalConfig, override
from caplib.profiles import MODERN_PROFILES
from caplib.studies import flickr8k
from caplib.workspace import Workspace

__all__ = ["arabic_best", "ladder"]

BEST, ARABIC_BEST = "flickr8k-best", "arabic-best"
RUNGS = {
    "ladder-merge": "Merge model",
    "ladder-features": "DINOv2 features",
    "ladder-attention": "Attention",
    "ladder-transformer": "Transformer",
    "ladder-data": "More photos",
    BEST: "Self-critical",
}


def ladder(workspace: Workspace) -> dict[str, Experiment]:
    """The rungs by name, from the lowest. A new decoder brings its own word vectors and way of training."""
    best = _best(workspace)
    more_data = replace(best, self_critical=SelfCriticalConfig())
    transformer = replace(more_data, corpus="flickr8k")
    merge = list(flickr8k.candidates(workspace).values())[0 if workspace.profile == "demo" else -1]
    width = best.decoder.width
    lstms = AttentionConfig(side=4, convolutions=0, filters=width, width=width, attention_width=width // 2)
    attention = workspace.changed(replace(transformer, decoder=lstms))
    rungs = (merge, replace(merge, encoder=best.encoder), attention, transformer, more_data, best)
    return {name: replace(rung, name=name, title=RUNGS[name]) for name, rung in zip(RUNGS, rungs, strict=True)}


def arabic_best(workspace: Workspace) -> Experiment:
    """The top rung on both of Flickr8k's Arabic caption files."""
    return replace(_best(workspace), name=ARABIC_BEST, title="Arabic transformer", corpus="flickr8k-arabic")


def searches(workspace: Workspace) -> list[SearchConfig]:
    """The searches among which each rung chooses on the dev set."""
    return [search for search in flickr8k.searches(workspace) if search.beams != 5] or flickr8k.searches(workspace)


def _best(workspace: Workspace) -> Experiment:
    profile = MODERN_PROFILES[workspace.profile]
    own = {"encoder": profile.encoder, "text.cleaning": "standard", "text.vectors": "learned"}
    return override(workspace.changed(profile), own)
