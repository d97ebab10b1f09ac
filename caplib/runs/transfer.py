"""A Flickr8k model on COCO's photos of people, whose labelled objects show what a caption hallucinates."""

from functools import partial

from caplib import baselines
from caplib.config import Experiment
from caplib.data import coco
from caplib.data.union import unseen_people
from caplib.runs.recipe import Recipe, make_recipe
from caplib.runs.scoring import Captioned, captions_of, keep_result
from caplib.workspace import Workspace


def score_on_people(workspace: Workspace, experiment: Experiment, name: str) -> None:
    """Write the results <name> and <name>-human. It writes none if all those photos were trained on.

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
    keep = partial(keep_result, test=people, more_files=[coco.captions_file(workspace.data, "val")])

    def captioned(recipe: Recipe) -> Captioned:
        return captions_of(recipe, workspace.outputs, people, [experiment.search])[0], people

    for recipe in recipes:
        keep(recipe, workspace.outputs, name, partial(captioned, recipe), {"title": experiment.title})
    facts = {"title": "One human against the rest", "baseline": "human", "baseline_of": name, "trained": False}
    human = partial(baselines.one_against_the_rest, people)
    keep(recipes[0], workspace.outputs, f"{name}-human", human, facts, keep_captions=False)
