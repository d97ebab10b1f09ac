"""A Flickr8k model on COCO's photos of people, whose labelled objects show what a caption invents."""

from dataclasses import replace

from caplib import baselines
from caplib.config import Experiment
from caplib.data import coco
from caplib.data.examples import photos_of, references_of
from caplib.data.union import unseen_people
from caplib.encoders import cache
from caplib.encoders.loading import load_encoder
from caplib.encoders.specs import cache_key
from caplib.runs.recording import Captioned, record
from caplib.runs.run import Run
from caplib.workspace import Workspace


def score_on_people(workspace: Workspace, experiment: Experiment, name: str) -> None:
    """Write the results <name> and <name>-human. It writes none if all those photos were trained on."""
    people = unseen_people(workspace.data, workspace.corpus(experiment))
    if len(people) < 2:
        return
    photos = photos_of(people)
    for seed in workspace.seeds:
        run = Run(workspace, experiment, seed)
        inputs, pool = (run._recipe, experiment), coco.captions_file(workspace.data, "val")
        run.corpus = replace(run.corpus, test=people, files=tuple(dict.fromkeys([*run.corpus.files, pool])))

        def captioned(run: Run = run) -> Captioned:
            captioner = run.train()
            if cache.missing(cache_key(run._encoder_key, experiment.precision), photos):
                cache.extract([load_encoder(experiment.encoder, run._encoder_key, experiment.precision)], photos)
            return dict(
                zip(references_of(people), captioner.caption_features(run._cached(photos)), strict=True)
            ), people

        record(run, name, inputs, captioned, {"title": experiment.title})
        if seed == 0:
            facts = {"title": "One human against the rest", "baseline": "human", "baseline_of": name, "trained": False}
            record(
                run, f"{name}-human", inputs, lambda: baselines.one_against_the_rest(people), facts, keep_captions=False
            )
