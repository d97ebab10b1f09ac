"""Trains the four models of the people study from cached real features, and compares their scores with report/results.

    python -m benchmarks.gpu_study pack DATA FILE.npz    where the data set and the encoder are
    python -m benchmarks.gpu_study run FILE.npz          where the GPU is, which needs neither of them

`run` is caplib's ordinary pipeline. Tiny pictures stand for the photos, and the encoder is a function that looks up
their features. It writes benchmarks/gpu-study-BACKEND.json. The file holds COCO's captions, so never commit it.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from caplib import host, store
from caplib.data import Corpus, Example
from caplib.evaluation.intervals import seed_margin
from caplib.evaluation.results import seed_folders
from caplib.store import provenance
from caplib.studies import people
from caplib.util.arrays import Floats, Pixels
from caplib.workspace import Workspace

_PROJECT = Path(__file__).parents[1]
_METRICS = ("Bleu_4", "CIDEr")
_CONFIDENCE = 1 - 0.05 / (len(people.NAMES) * len(_METRICS))  # for all the comparisons together


def pack(workspace: Workspace, file: Path) -> None:
    """Each model's features, and each corpus's captions and word vectors."""
    from caplib.runs import Run, extract_features

    models, arrays, corpora = people.models(workspace), dict[str, Any](), {}
    extract_features(workspace, models.values())
    for name, experiment in models.items():
        run = Run(workspace, experiment)
        splits = run.corpus.splits
        arrays[name] = np.concatenate([run.features(split)[:][:, 0, 0] for split in splits]).astype("float16")
        rows = zip(run.vocabulary.tokens, run.vectors.matrix.tolist(), strict=True)
        corpora[experiment.corpus] = {
            "splits": {split: [[each.id, each.captions] for each in examples] for split, examples in splits.items()},
            "vectors": "".join(f"{word} {' '.join(map('{:.6g}'.format, row))}\n" for word, row in rows if any(row)),
        }
    np.savez_compressed(file, corpora=np.frombuffer(json.dumps(corpora).encode(), "uint8"), **arrays)


def train(file: Path, seeds: int, scratch: Path) -> dict[str, list[dict[str, Any]]]:
    """Each model's scores.json for each seed."""
    from caplib.runs import Run

    with np.load(file) as saved:
        arrays = dict(saved)
    corpora, workspace, scores = json.loads(arrays.pop("corpora").tobytes()), Workspace("mini", scratch), {}
    for name, experiment in people.models(workspace).items():
        texts = corpora[experiment.corpus]
        store.write_text(scratch / "vectors" / f"{experiment.corpus}.txt", texts["vectors"])
        text = replace(experiment.text, vectors=experiment.corpus)
        cached = replace(experiment, encoder=_looking_up(arrays[name]), fine_tuned=False, text=text)
        corpus = _with_stand_ins(texts["splits"], scratch / "photos")
        scores[name] = [Run(workspace, cached, seed, corpus=corpus).score() for seed in range(seeds)]
    return scores


def compared(scores: dict[str, list[dict[str, Any]]], results: Path) -> dict[str, dict[str, Any]]:
    """Each mean score beside the committed one. They agree if the seeds alone explain their difference."""
    rows = {}
    for name, runs in scores.items():
        committed = [store.read_json(folder / "scores.json") for folder in seed_folders(results / name)]
        if runs[0]["protocol"]["fingerprint"] != committed[0]["protocol"]["fingerprint"]:
            raise SystemExit(f"{name} was tested on other photos or captions than the committed one. Pack other data.")
        for metric in _METRICS:
            sides = [100 * np.array([run[metric] for run in side]) for side in (runs, committed)]
            margin = float(seed_margin(sides, _CONFIDENCE))
            rows[f"{name} {metric}"] = {
                "here": sides[0].round(2).tolist(),
                "committed": sides[1].round(2).tolist(),
                "margin": round(margin, 2),
                "agrees": bool(abs(sides[0].mean() - sides[1].mean()) <= margin),
            }
    return rows


def _looking_up(features: Floats) -> Callable[[Pixels], Floats]:
    def cached_features(pixels: Pixels) -> Floats:
        rows = pixels[:, 0, 0].astype(int) @ [1, 256, 256**2]
        return features[rows % len(features)]

    return cached_features


def _with_stand_ins(splits: dict[str, list[Any]], folder: Path) -> Corpus:
    """The colour of a picture's top is its row among the features. The rest is noise, so that no two look alike."""
    folder.mkdir(exist_ok=True)
    examples, row = dict[str, Any](), 0
    for split, entries in splits.items():
        examples[split] = []
        for key, captions in entries:
            pixels = np.random.default_rng(row).integers(256, size=(16, 16, 3), dtype="uint8")
            pixels[:3] = list(row.to_bytes(3, "little"))
            Image.fromarray(pixels).save(photo := folder / f"{row}.png")
            examples[split].append(Example(key, photo, captions))
            row += 1
    return Corpus(**examples)


def run(file: Path, seeds: int, folder: Path) -> int:
    """Exit 0 if every score agrees with the committed one."""
    from caplib.training import devices

    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CAPLIB_HOME"] = scratch
        scores = train(file, seeds, Path(scratch))
    rows = compared(scores, _PROJECT / "report" / "results")
    for name, row in rows.items():
        verdict = "agrees with" if row["agrees"] else "DIFFERS from"
        print(f"{name}: {np.mean(row['here']):.1f} {verdict} {np.mean(row['committed']):.1f} ± {row['margin']:.1f}")
    found = {"device": devices.device(), "precision": devices.number_format("auto"), "hardware": provenance.hardware()}
    seconds = {name: [each["training"]["seconds"] for each in runs] for name, runs in scores.items()}
    path = folder / f"{'gpu' if devices.gpu() else 'cpu'}-study-{devices.backend()}.json"
    store.write_json(path, found | {"commit": provenance.commit(), "seconds": seconds, "scores": rows})
    print(f"The results for the {found['device']} are in {path}.")
    return 0 if all(row["agrees"] for row in rows.values()) else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    packing, running = commands.add_parser("pack"), commands.add_parser("run")
    packing.add_argument("data", type=Path)
    for command in (packing, running):
        command.add_argument("file", type=Path)
    running.add_argument("--seeds", type=int, default=3, choices=range(2, 9))
    given = parser.parse_args()
    host.configure()
    if given.command == "pack":
        pack(Workspace("mini", given.data), given.file)
    else:
        sys.exit(run(given.file, given.seeds, Path(__file__).parent))
