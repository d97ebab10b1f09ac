"""The merge model on Flickr8k's official split, where published scores exist to stand beside."""

from dataclasses import replace
from typing import Any

from caplib.config import Experiment, SearchConfig, override
from caplib.profiles import PROFILES
from caplib.studies.study import Study
from caplib.workspace import Workspace

__all__ = ["PUBLISHED", "candidates", "searches"]

NAME = "flickr8k-merge"
#: Tanti, Gatt and Camilleri's merge model with an LSTM of 128 on VGG features, from their results in mtanti/rnn-role.
PUBLISHED = {"Bleu_1": 0.600, "Bleu_4": 0.179, "CIDEr": 0.460}

_SHARED = {
    "text.cleaning": "standard",
    "training.epochs": 8,
    "training.batch_size": 64,
    "training.learning_rate": 4e-3,
    "training.anneal": True,
    "training.patience": 0,
}
_FREER = {"decoder.train_words": True, "decoder.word_dropout": 0.2, "decoder.photo_dropout": 0.5}
_CANDIDATES: dict[str, dict[str, Any]] = {
    "The thesis's layers": {},
    "Trained words, photo dropout": _FREER,
    "The same, twice as wide": _FREER | {"decoder.width": 256, "training.learning_rate": 3e-3},
    "Four times as wide": _FREER | {"decoder.width": 512, "training.learning_rate": 2e-3, "training.epochs": 6},
}


def candidates(workspace: Workspace) -> dict[str, Experiment]:
    """The settings that compete on the dev set to be `flickr8k-merge`. A workspace's own changes apply to all.

    The demo spares itself the wide ones.
    """
    found: dict[Experiment, str] = {}
    for label, changes in tried(workspace.profile).items():
        ours = [f"{key}={value}" for key, value in workspace.settings.items() if changes.get(key, value) != value]
        label += f", but {' and '.join(ours)}" if ours else ""
        found.setdefault(workspace.changed(unchanged(workspace.profile, changes)), label)
    return {label: candidate for candidate, label in found.items()}


def tried(profile: str) -> dict[str, dict[str, Any]]:
    return dict(list(_CANDIDATES.items())[: 2 if profile == "demo" else None])


def unchanged(profile: str, changes: dict[str, Any]) -> Experiment:
    return override(replace(PROFILES[profile], name=NAME, title="Merge model", corpus="flickr8k"), _SHARED | changes)


def searches(workspace: Workspace) -> list[SearchConfig]:
    """The ways of searching that are tried with each candidate."""
    pairs = (
        {"search.beams": beams, "search.length_penalty": penalty}
        for beams, penalty in ((1, 0), (3, 0), (3, 0.5), (3, 1), (5, 0.5), (5, 1))
    )
    return list(dict.fromkeys(workspace.changed(override(workspace.base, changes)).search for changes in pairs))


STUDY = Study("the merge model on Flickr8k", candidates)
