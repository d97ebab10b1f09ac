"""The baselines of an experiment, scored and kept as experiments of their own."""

from collections.abc import Callable
from typing import Any

from caplib import store
from caplib.classic.rules import describe
from caplib.config import Experiment
from caplib.data import Corpus
from caplib.data.boxes import read_boxes
from caplib.data.examples import references_of
from caplib.runs.run import Run
from caplib.runs.scoring import Captioned, keep_result, output_of
from caplib.systems import baselines
from caplib.workspace import Workspace


def score_baselines(workspace: Workspace, experiment: Experiment, *, corpus: Corpus | None = None) -> None:
    """Write the results <name>-shuffled, -fixed, -nearest and -human, on the experiment's encoder and corpus.

    A `corpus` of your own takes the place of the experiment's, as in `Run`.

    >>> from caplib.studies import people
    >>> workspace = Workspace("demo")
    >>> model3 = people.models(workspace)["model3"]
    >>> score_baselines(workspace, model3)
    >>> (workspace.results / "model3-shuffled").is_dir()
    True
    """
    runs = [Run(workspace, experiment, seed, corpus=corpus) for seed in workspace.seeds]
    for run in runs:
        score_shuffled(run)
    score_without_model(runs[0])


def score_shuffled(run: Run) -> None:
    experiment, outputs = run.experiment, run.workspace.outputs
    output = output_of(run.recipe, outputs)
    facts: dict[str, Any] = {"title": f"{experiment.title or experiment.name}, shuffled photos", "baseline": "shuffled"}
    facts |= {"baseline_of": experiment.name, "trained": True, "model": store.fingerprint(output.training)}

    def shuffled() -> Captioned:
        return baselines.shuffled(output.captions, run.seed), run.corpus.test

    keep_result(run.recipe, outputs, f"{experiment.name}-shuffled", shuffled, facts, code=output.code)


def score_without_model(run: Run) -> None:
    """The baselines that need only the run's photos and features. Nothing is trained."""
    photos = run.corpus

    def fixed() -> Captioned:
        sentence = baselines.best_fixed_sentence(photos, run.experiment.text.cleaning, photos.lang)
        return dict.fromkeys(references_of(photos.test), sentence), photos.test

    def nearest() -> Captioned:
        return baselines.nearest_captions(photos, run.features("train"), run.features("test")), photos.test

    _keep(run, "fixed", "Best fixed sentence", fixed)
    _keep(run, "nearest", "Nearest training photo", nearest)
    if baselines.has_second_captions(photos.test):
        _keep(run, "human", "One human against the rest", lambda: baselines.one_against_the_rest(photos.test))


def _keep(run: Run, kind: str, title: str, make: Callable[[], Captioned]) -> None:
    """These baselines repeat people's captions, which are not ours to publish."""
    name = run.experiment.name
    facts = {"title": title, "baseline": kind, "baseline_of": name, "trained": False}
    keep_result(run.recipe, run.workspace.outputs, f"{name}-{kind}", make, facts, keep_captions=False)


def score_rules(workspace: Workspace, experiment: Experiment) -> None:
    """Write the result <name>-rules, for an experiment on COCO.

    >>> from caplib.studies import people
    >>> workspace = Workspace("demo")
    >>> model3 = people.models(workspace)["model3"]
    >>> score_rules(workspace, model3)
    >>> (workspace.results / "model3-rules").is_dir()
    True
    """
    recipe = Run(workspace, experiment).recipe
    test, name = recipe.corpus.test, f"{experiment.name}-rules"
    said = {photo: describe(boxes) for photo, boxes in read_boxes(workspace.data, test).items()}
    facts = {"title": "Rules on labelled boxes", "baseline": "rules", "baseline_of": experiment.name, "trained": False}
    keep_result(recipe, workspace.outputs, name, lambda: (said, test), facts, inputs=list(said.values()))
