"""The modules of caplib that decide what a model learns and says. A student who edits one gets a new model."""

from caplib._source import edits
from caplib.config import CopyingConfig, Experiment
from caplib.config.decoders import DECODERS

_TEXT = tuple(f"text.{name}" for name in ("arabic", "cleaning", "languages", "ptb", "thesis", "unicode", "vocabulary"))
_TRAINING = ("decoders._fast", "training.batches", "training.loop", "training.objectives", *_TEXT)
_SELF_CRITICAL = ("search", "training.reward", "training.self_critical")
_CLAIMS = "evaluation.objects"
_DECODERS = {kind: [f"decoders.{kind}"] for kind in DECODERS}
_DECODERS[CopyingConfig.kind] += ["decoders.transformer", "text.nouns"]
_ALL_DECODERS = list(dict.fromkeys(name for names in _DECODERS.values() for name in names))

WATCHED = tuple(f"caplib.{name}" for name in (*_TRAINING, *_SELF_CRITICAL, _CLAIMS, *_ALL_DECODERS, "training.tasks"))


def training_edits(experiment: Experiment) -> list[str]:
    """A decoder of the user's own may build on any of ours."""
    modules = [*_TRAINING, *_DECODERS.get(experiment.decoder.kind, _ALL_DECODERS)]
    if experiment.self_critical.epochs:
        modules += _SELF_CRITICAL
    if experiment.self_critical.epochs and experiment.self_critical.unsupported_penalty:
        modules.append(_CLAIMS)
    if experiment.side_tasks:
        modules.append("training.tasks")
    return edits(*(f"caplib.{name}" for name in modules))


def search_edits() -> list[str]:
    return edits("caplib.search")
