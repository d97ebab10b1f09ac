"""The people study with the thesis's own encoder and settings, and again with a modern encoder. It takes hours."""

from dataclasses import replace

from caplib.config import Experiment
from caplib.data import Example, coco
from caplib.studies import people
from caplib.studies.study import Study, TestSet
from caplib.workspace import Workspace

__all__ = ["FOLLOW_UPS", "STUDY"]

VGG16, SIGLIP = "vgg16-torchvision", "google/siglip-base-patch16-224"
SEEDS = 8  # fixed before any model was scored
WITHOUT_PEOPLE = "without-people"

# The published settings, on each profile's photos and word vectors.
SIZES = {profile: Experiment(encoder=VGG16, split=size.split, text=size.text) for profile, size in people.SIZES.items()}

QUESTIONS = {
    "VGG16: people against general photos": ("vgg16-model3", "vgg16-model1"),
    "Fine-tuned VGG16: people against general photos": ("vgg16-model4", "vgg16-model2"),
    "Fine-tuned against plain VGG16, general photos": ("vgg16-model2", "vgg16-model1"),
    "Fine-tuned against plain VGG16, people photos": ("vgg16-model4", "vgg16-model3"),
    "SigLIP: people against general photos": ("siglip-model3", "siglip-model1"),
}
NAMES = tuple(sorted({name for pair in QUESTIONS.values() for name in pair}))

# These were designed after the experiments above had been scored.
PEOPLE_ONLY, BEST_EPOCH = "people-only", "best-epoch"
FOLLOW_UP_QUESTIONS = {
    "VGG16: leaving out the photos without people": (f"vgg16-model1-{PEOPLE_ONLY}", "vgg16-model1"),
    "SigLIP: leaving out the photos without people": (f"siglip-model1-{PEOPLE_ONLY}", "siglip-model1"),
    "The best epoch against plain VGG16, general photos": (f"vgg16-model2-{BEST_EPOCH}", "vgg16-model1"),
    "The best epoch against plain VGG16, people photos": (f"vgg16-model4-{BEST_EPOCH}", "vgg16-model3"),
}
FOLLOW_UP_NAMES = tuple(new for new, _ in FOLLOW_UP_QUESTIONS.values())
_PATIENCE = 3  # epochs of fine-tuning


def _experiments(workspace: Workspace) -> dict[str, Experiment]:
    vgg = workspace.changed(SIZES[workspace.profile], but=["encoder"])
    # The thesis has no rule for stopping early. SigLIP is not in the thesis, and follows the profile's.
    patience = workspace.changed(people.SIZES[workspace.profile]).training.patience
    siglip = replace(vgg, encoder=SIGLIP, training=replace(vgg.training, patience=patience))
    models = [
        replace(vgg, name="vgg16-model1", title="VGG16, Model 1", corpus="coco-all"),
        replace(vgg, name="vgg16-model2", title="VGG16, Model 2", corpus="coco-all", fine_tuned=True),
        replace(vgg, name="vgg16-model3", title="VGG16, Model 3", corpus="coco-people"),
        replace(vgg, name="vgg16-model4", title="VGG16, Model 4", corpus="coco-people", fine_tuned=True),
        replace(siglip, name="siglip-model1", title="SigLIP, Model 1", corpus="coco-all"),
        replace(siglip, name="siglip-model3", title="SigLIP, Model 3", corpus="coco-people"),
    ]
    return {model.name: model for model in models}


def _follow_ups(workspace: Workspace) -> dict[str, Experiment]:
    """The new experiments, and those that they are compared with."""
    main = _experiments(workspace)
    models = {name: main[name] for _, name in FOLLOW_UP_QUESTIONS.values()}
    for model in (main["vgg16-model1"], main["siglip-model1"]):
        name, title = f"{model.name}-{PEOPLE_ONLY}", f"{model.title}, people only"
        models[name] = replace(model, name=name, title=title, corpus="coco-all-people-only")
    for model in (main["vgg16-model2"], main["vgg16-model4"]):
        name, title = f"{model.name}-{BEST_EPOCH}", f"{model.title}, best epoch"
        models[name] = replace(model, name=name, title=title, finetune=replace(model.finetune, patience=_PATIENCE))
    return models


def _without_people(workspace: Workspace, experiment: Experiment) -> tuple[Example, ...]:
    return coco.without_people(workspace.data, experiment.split)


#: The study, for `run_study`. Each model is also scored on photos without people, to show what specialising costs.
STUDY = Study(
    "the thesis as published",
    _experiments,
    QUESTIONS,
    seeds=lambda *_: range(SEEDS),
    fixed=("encoder",),
    other_tests=(TestSet(WITHOUT_PEOPLE, _without_people),),
    baselines=("vgg16-model1", "vgg16-model3"),
)
#: Does leaving out the photos without people help? And does fine-tuning harm, or only fine-tuning for too long?
FOLLOW_UPS = replace(STUDY, title="the follow-ups", experiments=_follow_ups, questions=FOLLOW_UP_QUESTIONS)
