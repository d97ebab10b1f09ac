"""The baselines of an experiment, scored and kept as experiments of their own."""

from collections.abc import Callable

from caplib import baselines
from caplib.classic.rules import describe
from caplib.config import Experiment
from caplib.data.boxes import read_boxes
from caplib.data.examples import references_of
from caplib.runs.recording import Captioned, record
from caplib.runs.run import Run
from caplib.workspace import Workspace


def score_baselines(workspace: Workspace, experiment: Experiment) -> None:
    """Write the results <name>-shuffled, -fixed, -nearest and -human, on the experiment's corpus and encoder."""
    runs = [Run(workspace, experiment, seed) for seed in workspace.seeds]
    corpus, first = runs[0].corpus, runs[0]

    def keep(run: Run, kind: str, title: str, make: Callable[[], Captioned]) -> None:
        model_made = kind == "shuffled"  # the others repeat people's captions, which are not ours to publish
        facts = {"title": title, "baseline": kind, "baseline_of": experiment.name, "trained": model_made}
        record(run, f"{experiment.name}-{kind}", (run._recipe, experiment), make, facts, keep_captions=model_made)

    def fixed() -> Captioned:
        sentence = baselines.best_fixed_sentence(corpus, experiment.text.cleaning, experiment.lang)
        return dict.fromkeys(references_of(corpus.test), sentence), corpus.test

    def nearest() -> Captioned:
        return baselines.nearest_captions(corpus, first.features("train"), first.features("test")), corpus.test

    for run in runs:

        def shuffled(run: Run = run) -> Captioned:
            return baselines.shuffled(run.captions("test"), run.seed), corpus.test

        keep(run, "shuffled", f"{experiment.title or experiment.name}, shuffled photos", shuffled)
    keep(first, "fixed", "Best fixed sentence", fixed)
    keep(first, "nearest", "Nearest training photo", nearest)
    keep(first, "human", "One human against the rest", lambda: baselines.one_against_the_rest(corpus.test))


def score_rules(workspace: Workspace, experiment: Experiment) -> None:
    """Write the result <name>-rules, for an experiment on COCO."""
    run = Run(workspace, experiment)
    said = {photo: describe(boxes) for photo, boxes in read_boxes(workspace.data, run.corpus.test).items()}
    facts = {"title": "Rules on labelled boxes", "baseline": "rules", "baseline_of": experiment.name, "trained": False}
    record(run, f"{experiment.name}-rules", (list(said.values()), experiment), lambda: (said, run.corpus.test), facts)
