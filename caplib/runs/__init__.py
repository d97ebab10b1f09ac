"""One experiment carried out: features, training, search, scores."""

import caplib.compute  # noqa: F401
from caplib.runs.baselines import score_baselines
from caplib.runs.features import extract_features, fine_tune
from caplib.runs.probe import probe_features
from caplib.runs.run import Run
from caplib.runs.tuning import tune

__all__ = ["Run", "extract_features", "fine_tune", "probe_features", "score_baselines", "tune"]
