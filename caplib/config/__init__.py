"""Every setting, as frozen dataclasses. None of it needs Keras."""

from caplib.config.decoders import (
    AttentionConfig,
    CopyingConfig,
    CustomConfig,
    LanguageConfig,
    MergeConfig,
    TransformerConfig,
)
from caplib.config.decoders import DecoderConfig as DecoderConfig
from caplib.config.experiment import Experiment, VectorsConfig
from caplib.config.settings import override
from caplib.config.training import FinetuneConfig, SearchConfig, SelfCriticalConfig, TasksConfig, TrainingConfig
from caplib.config.user_code import LossTerm
from caplib.data.examples import SplitConfig
from caplib.text.cleaning import TextConfig

__all__ = [
    "AttentionConfig",
    "CopyingConfig",
    "CustomConfig",
    "Experiment",
    "FinetuneConfig",
    "LanguageConfig",
    "LossTerm",
    "MergeConfig",
    "SearchConfig",
    "SelfCriticalConfig",
    "SplitConfig",
    "TasksConfig",
    "TextConfig",
    "TrainingConfig",
    "TransformerConfig",
    "VectorsConfig",
    "override",
]
