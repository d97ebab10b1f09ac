"""SmolVLM with LoRA against a small transformer, on the same features of so few photos that a laptop needs minutes."""

from dataclasses import replace
from pathlib import Path

from caplib.config import (
    Experiment,
    SearchConfig,
    SplitConfig,
    TextConfig,
    TrainingConfig,
    TransformerConfig,
    VectorsConfig,
)
from caplib.folders.untouched import starting_model
from caplib.studies.captioners import LARGE, SMOLVLM
from caplib.studies.study import Study
from caplib.workspace import Workspace

__all__ = ["STUDY", "models", "untouched_folder"]

TUNED, TRANSFORMER = "smolvlm-lora", "smolvlm-transformer"
SPLITS = {
    "demo": SplitConfig(train=4, validation=2, test=4),
    "small": SplitConfig(train=120, validation=20, test=100),
    "mini": SplitConfig(train=600, validation=100, test=500),
    "full": SplitConfig(train=6000, validation=1000, test=1000),
}


def models(workspace: Workspace) -> dict[str, Experiment]:
    """The two experiments by name. They share their photos, their frozen encoder and their search.

    >>> [model.decoder.kind for model in models(Workspace()).values()]
    ['language', 'transformer']
    """
    tuned = replace(
        LARGE,
        name=TUNED,
        title="SmolVLM with LoRA",
        corpus="flickr8k-draw",
        split=SPLITS[workspace.profile],
        search=SearchConfig(beams=1, max_words=24),
    )
    transformer = replace(
        tuned,
        name=TRANSFORMER,
        title="Small transformer",
        text=TextConfig(cleaning="standard", vectors="learned", min_count=2),
        vectors=VectorsConfig(width=256),
        decoder=TransformerConfig(side=8, region_dropout=0.7),
        training=TrainingConfig(epochs=16, anneal=True, warmup=0.1, weight_decay=0.1, label_smoothing=0.1),
    )
    return {model.name: workspace.changed(model, but=STUDY.fixed) for model in (tuned, transformer)}


def untouched_folder() -> Path:
    """SmolVLM as its makers published it, in a folder that `Captioner.load` opens. It is downloaded once.

    >>> (untouched_folder() / "manifest.json").is_file()
    True
    """
    return starting_model(SMOLVLM).path


#: The study, for `run_study`.
STUDY = Study(
    "the study of fine-tuning",
    models,
    {"LoRA against a small transformer": (TUNED, TRANSFORMER)},
    fixed=("encoder", "decoder.side", "decoder.model", "decoder.connector", "text.vectors"),
)
