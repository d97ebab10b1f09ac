"""Experiments carried out. A recipe holds all that a model depends on; it is fitted, and the model is then scored."""

import caplib.training.devices  # noqa: F401  (loads Keras)
from caplib.runs.baselines import score_baselines, score_rules
from caplib.runs.features import extract_features, fine_tune
from caplib.runs.probe import probe_features
from caplib.runs.run import Run
from caplib.runs.studies import choose, run_study, train_study
from caplib.runs.transfer import score_on_people
from caplib.runs.tuning import tune

__all__ = [
    "Run",
    "choose",
    "extract_features",
    "fine_tune",
    "probe_features",
    "run_study",
    "score_baselines",
    "score_on_people",
    "score_rules",
    "train_study",
    "tune",
]
