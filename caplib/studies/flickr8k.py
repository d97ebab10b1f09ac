"""The merge model on Flickr8k's official split, where published scores exist to stand beside."""

from dataclasses import replace

from caplib.config import Experiment, MergeConfig, SearchConfig, TrainingConfig
from caplib.config.settings import override, settings_of
from caplib.studies import people, published
from caplib.studies.study import Study, Tuning
from caplib.workspace import Workspace

__all__ = ["PUBLISHED", "STUDY", "candidates", "searches"]

NAME = "flickr8k-merge"

#: Tanti, Gatt and Camilleri's merge model with an LSTM of 128 on VGG features, from their results in mtanti/rnn-role.
PUBLISHED = published.MERGE.scores

_CANDIDATES = {
    "The thesis's layers": (
        MergeConfig(),
        TrainingConfig(epochs=8, batch_size=64, learning_rate=4e-3, anneal=True),
    ),
    "Trained words, photo dropout": (
        MergeConfig(width=128, train_words=True, word_dropout=0.2, photo_dropout=0.5),
        TrainingConfig(epochs=8, batch_size=64, learning_rate=4e-3, anneal=True),
    ),
    "The same, twice as wide": (
        MergeConfig(width=256, train_words=True, word_dropout=0.2, photo_dropout=0.5),
        TrainingConfig(epochs=8, batch_size=64, learning_rate=3e-3, anneal=True),
    ),
    "Four times as wide": (
        MergeConfig(width=512, train_words=True, word_dropout=0.2, photo_dropout=0.5),
        TrainingConfig(epochs=6, batch_size=64, learning_rate=2e-3, anneal=True),
    ),
}
_CANDIDATES_TRIED = {"demo": 2, "small": 2, "mini": 4, "full": 4}
_SEARCHES = ((1, 0.0), (3, 0.0), (3, 0.5), (3, 1.0), (5, 0.5), (5, 1.0))  # beams, and the length penalty


def merge_models(profile: str) -> dict[str, Experiment]:
    """The candidates before any changed setting. Their encoder and word vectors are those of the people study."""
    base = replace(people.SIZES[profile], name=NAME, title="Merge model", corpus="flickr8k")
    base = replace(base, text=replace(base.text, cleaning="standard"))
    tried = list(_CANDIDATES.items())[: _CANDIDATES_TRIED[profile]]
    return {label: replace(base, decoder=decoder, training=training) for label, (decoder, training) in tried}


def candidates(workspace: Workspace) -> dict[str, Experiment]:
    """The settings that compete on the validation set to be `flickr8k-merge`. `demo` and `small` skip the wide ones.

    A workspace's changes apply to all, and a label names those that touch the decoder.

    >>> list(candidates(Workspace()))
    ["The thesis's layers", 'Trained words, photo dropout']
    """
    labels: dict[Experiment, str] = {}
    for label, model in merge_models(workspace.profile).items():
        before = {key: value for key, value in settings_of(model).items() if key.startswith("decoder.")}
        changes = [f"{key}={value}" for key, value in workspace.settings.items() if before.get(key, value) != value]
        labels.setdefault(workspace.changed(model), f"{label}, but {' and '.join(changes)}" if changes else label)
    return {label: candidate for candidate, label in labels.items()}


def searches(workspace: Workspace) -> list[SearchConfig]:
    """The ways of searching that are tried with each candidate.

    >>> [search.beams for search in searches(Workspace())]
    [1, 3, 3, 3, 5, 5]
    """
    changes = {key: value for key, value in workspace.settings.items() if key.startswith("search.")}
    tried = (Experiment(search=SearchConfig(beams=beams, length_penalty=penalty)) for beams, penalty in _SEARCHES)
    return list(dict.fromkeys(override(experiment, changes).search for experiment in tried))


#: The study, for `run_study`.
STUDY = Study(
    "the merge model on Flickr8k",
    lambda workspace: {NAME: list(candidates(workspace).values())[-1]},
    tuning=lambda workspace, _: Tuning(candidates(workspace), searches(workspace)),
    baselines=(NAME,),
)
