"""Does training on photos of people give better captions of people? The four models of Aracil Muñoz (2018)."""

from dataclasses import replace

from caplib.config import Experiment
from caplib.workspace import Workspace

__all__ = ["models"]


def models(workspace: Workspace) -> dict[str, Experiment]:
    """Models 1 to 4 at the workspace's size, by name."""
    model1 = replace(workspace.base, name="model1", corpus="coco-all")
    model2 = replace(model1, name="model2", fine_tuned=True)
    model3 = replace(model1, name="model3", corpus="coco-people")
    model4 = replace(model3, name="model4", fine_tuned=True)
    return {model.name: model for model in (model1, model2, model3, model4)}
