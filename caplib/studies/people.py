"""Does training on photos of people give better captions of people? The four models of Aracil Muñoz (2018)."""

from dataclasses import replace

from caplib.config import Experiment
from caplib.studies.study import Study
from caplib.workspace import Workspace

__all__ = ["QUESTIONS", "models"]

NAMES = ("model1", "model2", "model3", "model4")
#: Each question is answered by the first model's score minus the second's.
QUESTIONS = {
    "People against general photos, plain encoder": ("model3", "model1"),
    "People against general photos, fine-tuned encoder": ("model4", "model2"),
    "Fine-tuned against plain encoder, general photos": ("model2", "model1"),
    "Fine-tuned against plain encoder, people photos": ("model4", "model3"),
}


def models(workspace: Workspace) -> dict[str, Experiment]:
    """Models 1 to 4 at the workspace's size, by name."""
    model1 = replace(workspace.base, name="model1", title="Model 1", corpus="coco-all")
    model2 = replace(model1, name="model2", title="Model 2", fine_tuned=True)
    model3 = replace(model1, name="model3", title="Model 3", corpus="coco-people")
    model4 = replace(model3, name="model4", title="Model 4", fine_tuned=True)
    return {model.name: model for model in (model1, model2, model3, model4)}


STUDY = Study("the people study", models, QUESTIONS)
