"""Tiny seeded runs in float32, from photos to scores. `seeded_runs.json` holds what they gave before the redesign.

To print those numbers again, run this file with commit 25fc428 first on PYTHONPATH.
"""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from caplib import config
from caplib.data import Corpus, Example
from caplib.evaluation import score
from caplib.runs import Run
from caplib.workspace import Workspace

COLOURS = {"red": (220, 30, 30), "green": (30, 220, 30), "blue": (30, 30, 220)}
PLACES = {"top": slice(0, 8), "bottom": slice(8, 16)}


def quarters(pixels):
    """An encoder: the mean colour of each quarter of a photo."""
    half = pixels.shape[1] // 2
    return pixels.reshape(len(pixels), 2, half, 2, half, 3).mean(axis=(2, 4)) / 64


def stripes(folder):
    """Photos of a coloured stripe on a noisy ground, each with two captions."""
    rng, examples = np.random.default_rng(0), []
    for number in range(36):
        colour, place = list(COLOURS)[number % 3], list(PLACES)[number % 2]
        pixels = rng.integers(0, 60, (16, 16, 3))
        pixels[PLACES[place]] = COLOURS[colour] + rng.integers(-30, 30, 3)
        photo = Path(folder, f"{number}.png")
        Image.fromarray(pixels.astype("uint8")).save(photo)
        examples.append(Example(photo.name, photo, (f"A {colour} stripe at the {place}", f"The {place} is {colour}")))
    return Corpus(examples[:24], examples[24:30], examples[30:])


MERGE = config.Experiment(
    name="stripes",
    encoder=quarters,
    precision="float32",
    text=config.TextConfig(cleaning="standard", vectors="learned", min_count=1),
    vectors=config.VectorsConfig(width=8),
    decoder=config.MergeConfig(width=16, word_dropout=0.1, train_words=True),
    training=config.TrainingConfig(epochs=6, batch_size=8, learning_rate=0.02),
    search=config.SearchConfig(max_words=8, length_penalty=1),
)
EXPERIMENTS = {
    "merge": MERGE,
    "attention": replace(
        MERGE, decoder=config.AttentionConfig(side=2, convolutions=1, filters=8, width=16, attention_width=8)
    ),
    "transformer": replace(
        MERGE,
        decoder=config.TransformerConfig(side=2, layers=1, width=16, heads=2, inner_width=16),
        training=replace(MERGE.training, label_smoothing=0.1, anneal=True, weight_decay=0.01),
    ),
    "self-critical": replace(
        MERGE, self_critical=config.SelfCriticalConfig(epochs=2, batch_size=8, max_words=7, learning_rate=0.003)
    ),
}


def outcome(experiment, corpus):
    """A run's test captions, and its losses, accuracies, rewards and scores."""
    run = Run(Workspace(name="stripes"), experiment, corpus=corpus)
    captions = run.captions("test")
    numbers = run.history().drop(columns=["epoch", "seconds"]).to_dict("list")
    training = json.loads((run.folder / "manifest.json").read_text(encoding="utf-8"))["training"]
    if "self_critical" in training:
        numbers["reward"] = [epoch["reward"] for epoch in training["self_critical"]["history"]]
    scores = score(captions, {example.id: example.captions for example in corpus.test}, meteor=False)
    numbers["scores"] = [scores[name] for name in ("Bleu_4", "ROUGE_L", "CIDEr")]
    return {"captions": list(captions.values()), "numbers": numbers}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        photos = stripes(scratch)
        print(json.dumps({name: outcome(each, photos) for name, each in EXPERIMENTS.items()}, indent=1))
