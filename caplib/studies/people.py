"""Does training on photos of people give better captions of people? The four models of Aracil Muñoz (2018)."""

import re
from dataclasses import replace

from caplib.config import Experiment, FinetuneConfig, SplitConfig, TextConfig, TrainingConfig
from caplib.encoders.specs import encoder_title
from caplib.studies.study import Study
from caplib.workspace import Workspace

__all__ = ["QUESTIONS", "STUDY", "models"]

NAMES = ("model1", "model2", "model3", "model4")

# Model 1 in each profile. `Experiment`'s defaults are the thesis's.
SIZES = {
    "demo": Experiment(
        encoder="resnet18",
        split=SplitConfig(train=220, validation=30, test=60),
        finetune=FinetuneConfig(width=1024, epochs=3, batch_size=16, learning_rate=1e-2),
        text=TextConfig(vectors="demo-word2vec"),
        training=TrainingConfig(epochs=22, learning_rate=4e-3),
    ),
    "small": Experiment(
        encoder="resnet18",
        split=SplitConfig(train=1000, validation=150, test=300),
        finetune=FinetuneConfig(width=1024, epochs=3, batch_size=16, learning_rate=1e-2),
        text=TextConfig(vectors="glove.6B.50d"),
        training=TrainingConfig(epochs=12, learning_rate=2e-3),
    ),
    "mini": Experiment(
        encoder="resnet50",
        split=SplitConfig(train=2000, validation=250, test=750),
        finetune=FinetuneConfig(width=1024, epochs=5),
        text=TextConfig(vectors="glove.6B.50d"),
        training=TrainingConfig(patience=5),
    ),
    "full": Experiment(),
}

#: Each question is answered by the first model's score minus the second's.
QUESTIONS = {
    "People against general photos, plain encoder": ("model3", "model1"),
    "People against general photos, fine-tuned encoder": ("model4", "model2"),
    "Fine-tuned against plain encoder, general photos": ("model2", "model1"),
    "Fine-tuned against plain encoder, people photos": ("model4", "model3"),
}


def models(workspace: Workspace) -> dict[str, Experiment]:
    """Models 1 to 4 at the workspace's size, by name.

    >>> model4 = models(Workspace())["model4"]
    >>> model4.corpus, model4.fine_tuned
    ('coco-people', True)
    """
    model1 = replace(workspace.changed(SIZES[workspace.profile]), name="model1", title="Model 1", corpus="coco-all")
    model2 = replace(model1, name="model2", title="Model 2", fine_tuned=True)
    model3 = replace(model1, name="model3", title="Model 3", corpus="coco-people")
    model4 = replace(model3, name="model4", title="Model 4", fine_tuned=True)
    return {model.name: model for model in (model1, model2, model3, model4)}


def start_of(name: str) -> str | None:
    """What stands before "model1" to "model4" in a name, such as "vgg16-". None for any other experiment."""
    return found[1] if (found := re.fullmatch(r"(.*)model[1-4]", name)) else None


def encoder_name(model: str, encoder: str) -> str:
    """What the files of a set of these models are named after: the start of their names, or else their encoder."""
    start = start_of(model)
    title = start or encoder_title(encoder).rpartition("/")[2]
    name = re.sub(r"[^a-z0-9]", "", title.lower())
    return f"{name}_course" if not start and name in ("vgg16", "siglip") else name  # the thesis's models have those


#: The study, for `run_study`.
STUDY = Study("the people study", models, QUESTIONS, baselines=("model3",))
