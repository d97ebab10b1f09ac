"""Experiments carried out. A recipe holds all that a model depends on; it is fitted, and the model is then scored."""

import caplib.training.devices  # noqa: F401  (loads Keras)
from caplib.runs.baselines import score_baselines, score_rules, score_saved
from caplib.runs.choosing import choose
from caplib.runs.curves import tensorboard_command
from caplib.runs.features import extract_features, fine_tune, probe_features
from caplib.runs.run import Run
from caplib.runs.studies import run_study, train_study
from caplib.runs.transfer import count_invented, name_things, score_on_arabic_coco, score_on_karpathy, score_on_people
from caplib.runs.tuning import tune
from caplib.runs.vision_language import answer_questions, score_beside, try_prompts

__all__ = [
    "Run",
    "answer_questions",
    "choose",
    "count_invented",
    "extract_features",
    "fine_tune",
    "name_things",
    "probe_features",
    "run_study",
    "score_baselines",
    "score_beside",
    "score_on_arabic_coco",
    "score_on_karpathy",
    "score_on_people",
    "score_rules",
    "score_saved",
    "tensorboard_command",
    "train_study",
    "try_prompts",
    "tune",
]
