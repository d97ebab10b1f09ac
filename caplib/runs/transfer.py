"""Scoring a model on other photos than its own test set."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from caplib import store
from caplib.config import Experiment
from caplib.data import Example, coco, karpathy
from caplib.data.things import labelled_things
from caplib.data.union import unseen_people, unseen_test_photos
from caplib.evaluation.naming import count_named, naming_table
from caplib.evaluation.tables import Table
from caplib.folders.outputs import Outputs
from caplib.runs.scoring import Captioned, captioning_code, captions_of, keep_result
from caplib.systems import baselines
from caplib.systems.trained.fitting import fit_recipe
from caplib.systems.trained.recipe import Recipe, make_recipe
from caplib.workspace import Workspace


def score_on(recipe: Recipe, outputs: Outputs, name: str, test: Sequence[Example], files: Sequence[Path] = ()) -> None:
    """Write the result <name>, unless there are too few photos to score. `files` are where their captions came from."""
    if len(test) < 2:
        return

    def captioned() -> Captioned:
        return captions_of(recipe, outputs, test, [recipe.experiment.search])[0], test

    fit_recipe(recipe, outputs)
    training = store.read_manifest(recipe.folder / store.MANIFEST)["training"]
    facts = {"title": recipe.experiment.title, "model": store.fingerprint(training)}
    keep_result(recipe, outputs, name, captioned, facts, code=captioning_code(recipe), test=test, more_files=files)


def score_on_people(workspace: Workspace, experiment: Experiment, name: str) -> None:
    """Score a Flickr8k model on COCO's photos of people, whose labelled objects show what a caption hallucinates.

    It writes the results <name> and <name>-human, or none if all those photos were trained on.

    >>> from caplib.studies import modern
    >>> workspace = Workspace("demo", name="example")
    >>> score_on_people(workspace, modern.ladder(workspace)["ladder-transformer"], "on-people")
    >>> (workspace.results / "on-people-human").is_dir()
    True
    """
    recipes = [make_recipe(experiment, workspace.data_folder, seed) for seed in workspace.seeds]
    people = unseen_people(workspace.data, recipes[0].corpus)
    if len(people) < 2:
        return
    files = [coco.captions_file(workspace.data, "val")]
    for recipe in recipes:
        score_on(recipe, workspace.outputs, name, people, files)
    facts = {"title": "One human against the rest", "baseline": "human", "baseline_of": name, "trained": False}
    human = partial(baselines.one_against_the_rest, people)
    options: dict[str, Any] = {"test": people, "more_files": files, "keep_captions": False}
    keep_result(recipes[0], workspace.outputs, f"{name}-human", human, facts, **options)


def score_on_karpathy(workspace: Workspace, experiment: Experiment, name: str) -> None:
    """Score a Flickr8k model on the COCO photos of Karpathy's test split, if the data folder has any.

    >>> from caplib.studies import modern
    >>> workspace = Workspace("demo", name="example")
    >>> score_on_karpathy(workspace, modern.ladder(workspace)["ladder-transformer"], "on-karpathy")
    >>> (workspace.results / "on-karpathy").is_dir()  # the demo has none
    False
    """
    if karpathy.is_in(workspace.data):
        recipes = [make_recipe(experiment, workspace.data_folder, seed) for seed in workspace.seeds]
        test = unseen_test_photos(workspace.data, recipes[0].corpus)
        for recipe in recipes:
            score_on(recipe, workspace.outputs, name, test, [workspace.data / karpathy.CAPTIONS])


def name_things(workspace: Workspace, experiments: Sequence[Experiment]) -> Table | None:
    """How often each experiment's captions name the data folder's labelled things. None with nothing to count.

    >>> name_things(Workspace("demo"), [Experiment()]) is None
    True
    """
    if not experiments or not (things := labelled_things(workspace.data)):
        return None
    systems = []
    for experiment in experiments:
        recipes = (make_recipe(experiment, workspace.data_folder, seed) for seed in workspace.seeds)
        said = (captions_of(recipe, workspace.outputs, things, [experiment.search])[0] for recipe in recipes)
        named = [count_named([captions[thing.id] for thing in things], things) for captions in said]
        systems.append({"title": experiment.title, "trained": True, "photos": len(things), "named": named})
        workspace.record(f"naming-{experiment.name}", systems[-1])
    return naming_table(systems)
