"""Results of made-up systems, in the layout that runs leave."""

import random
from dataclasses import replace
from pathlib import Path

import pandas as pd

from caplib import store
from caplib.data import Example
from caplib.evaluation.diagnostics import diagnose
from caplib.evaluation.results import write_result
from caplib.evaluation.scoring import evaluate
from caplib.studies import people

WORDS = [a + b for a in ("ba", "ko", "mi", "tu", "re", "zo") for b in ("lat", "nek", "rip", "son", "vug", "dex")]


def references(photos=40, per_photo=3):
    rng = random.Random(0)
    topics = [rng.sample(WORDS, 7) for _ in range(photos)]
    return {n: [" ".join(words[k : k + 5]) for k in range(per_photo)] for n, words in enumerate(topics)}


def captions(known, quality, seed=0):
    """Each word of the first reference is kept with probability `quality`."""
    rng = random.Random(seed)
    return {
        n: " ".join(word if rng.random() < quality else rng.choice(WORDS) for word in some[0].split())
        for n, some in known.items()
    }


def entries(said):
    return [{"image_id": n, "caption": caption} for n, caption in said.items()]


def experiment(folder, quality, seeds=3, known=None, suffix="", **facts):
    known = known or references()
    examples = [Example(n, Path("unused"), tuple(some), frozenset({"person"})) for n, some in known.items()]
    history = pd.DataFrame(
        {"epoch": [1, 2], "loss": [3, 2], "val_loss": [3, 2.5], "accuracy": 0.3, "val_accuracy": 0.2}
    )
    for seed in range(seeds):
        said = {n: caption + suffix for n, caption in captions(known, quality, f"{folder.name}{seed}").items()}
        details = {
            "title": folder.name,
            "profile": "mini",
            "fingerprint": "made up",
            "settings": replace(people.SIZES["mini"], name=folder.name),
            "diagnostics": diagnose(said, examples, examples, "standard"),
        }
        write_result(folder / f"seed{seed}", evaluate(said, known, meteor=False), details | facts, said, history)
    return folder


def study_metadata(results, **changes):
    """What `caplib study` records beside the results of a study without groups."""
    sizes = {name: {"photos": 40, "captions": 120} for name in ("train", "test")}
    study = {"title": "A study", "author": "", "data": "words", "text": {}, "questions": [], "sizes": sizes}
    study |= {key: {} for key in ("subsets", "train_on", "controls", "starts", "groups")}
    store.write_manifest(results / "data" / "study.json", repeated_captions=0, **study | changes)
