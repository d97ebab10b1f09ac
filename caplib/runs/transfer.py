"""Scoring a model on other photos than its own test set."""

from collections.abc import Sequence
from pathlib import Path

from caplib.config import Experiment
from caplib.data import Example, arabic, coco, karpathy
from caplib.data.questions import labelled_objects
from caplib.data.union import unseen, unseen_people, unseen_test_photos, unseen_without
from caplib.evaluation.invented import KINDS, count_kinds, invented_table
from caplib.evaluation.metrics import Metric
from caplib.evaluation.objects import count_named, naming_table
from caplib.evaluation.tables import Table
from caplib.runs.results import score_system
from caplib.runs.run import seeds_of
from caplib.systems.baselines import OneHuman
from caplib.systems.system import TestData
from caplib.systems.trained.model import TrainedModel
from caplib.workspace import Workspace


def score_on(
    model: TrainedModel,
    name: str,
    examples: Sequence[Example],
    files: Sequence[Path] = (),
    metrics: Sequence[Metric] = (),
) -> None:
    """Write the result <name>, unless there are too few photos to score. `files` are where their captions came from."""
    if len(examples) > 1:
        score_system(model.outputs, name, model, TestData(model.recipe.corpus, list(examples), files), metrics)


def score_on_people(workspace: Workspace, experiment: Experiment, name: str) -> None:
    """Score a Flickr8k model on COCO's photos of people, whose labelled objects show what a caption hallucinates.

    It writes the results <name> and <name>-human, or none if all those photos were trained on.

    >>> from caplib.studies import modern
    >>> workspace = Workspace("demo", name="example")
    >>> score_on_people(workspace, modern.ladder(workspace)["ladder-transformer"], "on-people")
    >>> (workspace.results / "on-people-human").is_dir()
    True
    """
    models = seeds_of(workspace, experiment)
    corpus = models[0].recipe.corpus
    people = unseen_people(workspace.data, corpus)
    if len(people) < 2:
        return
    files = [coco.captions_file(workspace.data, "val")]
    for model in models:
        score_on(model, name, people, files)
    human = OneHuman(models[0], name)
    score_system(workspace.outputs, human.name, human, TestData(corpus, people, files))


def score_on_karpathy(workspace: Workspace, experiment: Experiment, name: str) -> None:
    """Score a Flickr8k model on the COCO photos of Karpathy's test split, if the data folder has any.

    >>> from caplib.studies import modern
    >>> workspace = Workspace("demo", name="example")
    >>> score_on_karpathy(workspace, modern.ladder(workspace)["ladder-transformer"], "on-karpathy")
    >>> (workspace.results / "on-karpathy").is_dir()  # the demo has none
    False
    """
    if karpathy.is_in(workspace.data):
        models = seeds_of(workspace, experiment)
        test = unseen_test_photos(workspace.data, models[0].recipe.corpus)
        for model in models:
            score_on(model, name, test, [workspace.data / karpathy.CAPTIONS])


def score_on_arabic_coco(workspace: Workspace, experiment: Experiment, name: str) -> None:
    """Score an Arabic model on the test photos of COCO's translated captions, if the data folder has those.

    >>> from caplib.studies import modern
    >>> workspace = Workspace("demo", name="example")
    >>> score_on_arabic_coco(workspace, modern.arabic_best(workspace), "on-arabic-coco")
    >>> (workspace.results / "on-arabic-coco").is_dir()  # the demo has none
    False
    """
    if arabic.has_coco(workspace.data):
        models, translated = seeds_of(workspace, experiment), arabic.coco_corpus(workspace.data)
        test = unseen(translated.test, models[0].recipe.corpus)
        for model in models:
            score_on(model, name, test, translated.files)


def count_invented(workspace: Workspace, experiment: Experiment) -> Table | None:
    """How often an Arabic model names a person or a dog, on COCO's photos with neither. None without such photos.

    >>> from caplib.studies import modern
    >>> workspace = Workspace("demo")
    >>> list(count_invented(workspace, modern.arabic_best(workspace)).cells)[3:6]
    ['Person %', 'Dog %', 'Either %']
    """
    models = seeds_of(workspace, experiment)
    if not (photos := unseen_without(workspace.data, models[0].recipe.corpus, KINDS)):
        return None
    counts = []
    for model in models:
        (captions,) = model.captions_by_search(photos, [experiment.search])
        counts.append(count_kinds(list(captions.values())))
    system = {"title": experiment.title, "photos": len(photos), "invented": counts}
    workspace.record(f"invented-{experiment.name}", system)
    return invented_table([system])


def name_things(workspace: Workspace, experiments: Sequence[Experiment]) -> Table | None:
    """How often each experiment's captions name the data folder's labelled things. None with nothing to count.

    >>> name_things(Workspace("demo"), [Experiment()]) is None
    True
    """
    if not experiments or not (things := labelled_objects(workspace.data)):
        return None
    systems = []
    for experiment in experiments:
        named = []
        for model in seeds_of(workspace, experiment):
            (captions,) = model.captions_by_search(things, [experiment.search])
            named.append(count_named([captions[thing.id] for thing in things], things))
        systems.append({"title": experiment.title, "trained": True, "photos": len(things), "named": named})
        workspace.record(f"naming-{experiment.name}", systems[-1])
    return naming_table(systems)
