"""Times caplib against its peers, turn and turn about, and writes results.json.

`python -m benchmarks.speed PEERS_PYTHON RELEASE_PYTHON DATA [NAME ...]`. With names, only those pairs run.
Fine-tuning needs the data folder's coco-more, and is left out if DATA lacks that.

As each pair ends, it replaces its entry in `ratios`, and in `raw` under the precision that this hardware gives users.
So `raw` holds the latest figures both with and without bfloat16.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from caplib import store
from caplib.store import provenance


class Pair(NamedTuple):
    """Our job and the peer's. "auto" is what users get."""

    ours: str
    theirs: str
    unit: str
    precision: str = "auto"
    turns: int = 3


PAIRS = {
    "train_vs_prefixes": Pair("ours train", "peers.thesis train", "captions"),
    "train_vs_pytorch": Pair("ours train", "peers.torch_merge train", "captions", turns=15),
    "transformer_vs_pytorch": Pair("ours train_transformer", "peers.torch_transformer train", "captions", turns=15),
    "decode_vs_predict": Pair("ours greedy", "peers.thesis greedy", "photos", "float32"),  # as search always is
    "beam_vs_pytorch": Pair("ours beam", "peers.torch_merge beam", "photos", "float32"),
    "features_vs_pytorch": Pair("ours features", "peers.torch_resnet features", "photos"),
    "siglip_vs_pytorch": Pair("ours siglip_features", "peers.hf_siglip siglip_features", "photos"),
    "finetune_vs_peft": Pair("ours finetune", "peers.peft_smolvlm finetune", "captions", turns=1),
    "one_caption_vs_transformers": Pair("processes one_caption", "processes one_by_transformers", "photos", turns=5),
    "folder_vs_transformers": Pair("processes folder_captions", "processes folder_by_transformers", "photos"),
    "small_caption_vs_release": Pair("processes small_caption", "processes small_caption", "photos", turns=5),
    "score_vs_pycocoevalcap": Pair("scoring score", "scoring official_score", "photos", "float32", turns=9),
    "compare_vs_release": Pair("scoring compare", "scoring compare", "photos", "float32", turns=1),
}
FURTHER = {
    "siglip_score_vs_transformers": Pair("ours siglip_scores", "peers.hf_siglip siglip_scores", "photos"),
    "finetune_vs_cached_peft": Pair("ours finetune", "peers.peft_smolvlm finetune_cached", "captions", turns=1),
    "train_vs_prefixes_float32": Pair("ours train", "peers.thesis train", "captions", "float32"),
    "features_vs_folded_pytorch": Pair("ours features", "peers.torch_resnet folded_features", "photos"),
}
# TensorFlow keeps a step's memory for the next step. With this, so do the peers.
_KEEP_MEMORY = {"GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=8000000000"}
_LOSS_MARGIN = 0.1  # nats. The two sides draw other first weights and batches
_NEED_DATA = {"finetune_vs_peft": "coco-more", "finetune_vs_cached_peft": "coco-more"}
RESULTS = Path(__file__).with_name("results.json")
# Floating-point operations for one photo of 224 pixels a side. SigLIP has 12 blocks on 196 patches of width 768.
_RESNET50 = 2 * 4.09e9
_SIGLIP = 2 * 196 * 768 * (12 * (12 * 768 + 2 * 196) + 3 * 768)  # then the patches' embedding, and the pooling's keys
OPERATIONS = {"features_vs_pytorch": _RESNET50, "siglip_vs_pytorch": _SIGLIP}


class Worker:
    def __init__(self, python: str, job: str, folder: Path, precision: str) -> None:
        self.job, self.log = job, folder / f"{job}.log"
        variables = os.environ | {"CAPLIB_HOME": str(folder / "home")}
        if job.startswith("peers.") or job.endswith("by_transformers"):
            variables |= _KEEP_MEMORY
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [python, "-m", "benchmarks.worker", *job.split(), str(folder), precision],
                env=variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def turn(self) -> dict[str, Any]:
        assert self.process.stdin and self.process.stdout
        print(file=self.process.stdin, flush=True)
        if not (line := self.process.stdout.readline()):
            sys.exit(f"{self.job} failed:\n{self.log.read_text(encoding='utf-8')[-3000:]}")
        return json.loads(line)


def alternate(jobs: list[tuple[str, str]], folder: Path, precision: str, turns: int = 3) -> list[dict[str, Any]]:
    """Each job's figures. Its first turn compiles, and is reported apart."""
    taken: list[list[dict[str, Any]]] = []
    with ExitStack() as stack:
        workers = []
        for python, job in jobs:
            workers.append(worker := Worker(python, job, folder, precision))
            stack.enter_context(worker.process)
            taken.append([worker.turn()])
        for _ in range(turns):
            for worker, mine in zip(workers, taken, strict=True):
                mine.append(worker.turn())
    return [_figures(first, rest or [first]) for first, *rest in taken]


def _figures(first: dict[str, Any], turns: list[dict[str, Any]]) -> dict[str, Any]:
    seconds = statistics.median(turn["seconds"] for turn in turns)
    return {
        "amount": first["amount"],
        "seconds": [round(turn["seconds"], 3) for turn in turns],
        "per_second": float(f"{first['amount'] / seconds:.4g}"),
        "compile_seconds": round(max(0, first["seconds"] - seconds), 1),
        "answer": turns[-1]["answer"],
    }


def agreement(job: str, ours: Any, theirs: Any) -> dict[str, Any]:
    """Evidence that both sides did the same work. A benchmark whose sides disagree stops."""
    if job.startswith("train"):
        return {"last_loss": {"ours": round(ours, 3), "theirs": round(theirs, 3)}}
    if job == "finetune":
        if abs(ours - theirs) > _LOSS_MARGIN:
            sys.exit(f"The two sides of {job} disagree: their validation losses are {ours} and {theirs}.")
        return {"validation_loss": {"ours": round(ours, 3), "theirs": round(theirs, 3)}}
    if job in ("one_caption", "folder_captions", "small_caption"):  # the same weights, rounded in other ways
        words = [(set(a.split()), set(b.split())) for a, b in zip(ours, theirs, strict=True)]
        name, least, value = "shared_words", 0.6, np.mean([len(a & b) / len(a | b) for a, b in words])
    elif job.endswith("features"):
        a, b = np.array(ours), np.array(theirs)
        name, least = "least_cosine", 0.99
        value = ((a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).min()
    elif job == "siglip_scores":
        name, least, value = "close_scores", 1, np.isclose(ours, theirs, atol=5e-3).mean()
    elif job in ("score", "compare"):
        name, least, value = "same_scores", 1, np.isclose(ours, theirs, rtol=0, atol=1e-9).mean()
    else:
        name, least, value = "same_captions", 0.9, np.mean([a == b for a, b in zip(ours, theirs, strict=False)])
    if value < least:
        sys.exit(f"The two sides of {job} disagree: {name} is {value}.")
    return {name: round(float(value), 5)}


def measured(name: str, pair: Pair, peers: str, release: str, folder: Path) -> dict[str, Any]:
    jobs = [(sys.executable, pair.ours), (release if name.endswith("release") else peers, pair.theirs)]
    ours, theirs = alternate(jobs, folder, pair.precision, pair.turns)
    checks = agreement(pair.ours.split()[1], ours.pop("answer"), theirs.pop("answer"))
    ratio = round(ours["per_second"] / theirs["per_second"], 2)
    print(f"{name}: {ours['per_second']} / {theirs['per_second']} {pair.unit} a second = {ratio}", checks, flush=True)
    entry = {"unit": pair.unit, "precision": pair.precision, "ours": ours, "theirs": theirs, "ratio": ratio, **checks}
    if name in OPERATIONS:
        libraries = [(peers, f"peers.matmul with_{library}") for library in ("torch", "tensorflow", "numpy")]
        best = max(each["per_second"] for each in alternate(libraries, folder, pair.precision)) / 1e9
        rate = ours["per_second"] * OPERATIONS[name] / 1e9
        entry["rate"] = {"encoder_gflops": round(rate), "matmul_gflops": round(best), "share": round(rate / best, 2)}
    return entry


def main(peers: str, release: str, data: str, *only: str) -> None:
    pairs, results = PAIRS | FURTHER, store.read_json(RESULTS)
    lacking = [name for name, folder in _NEED_DATA.items() if not (data and Path(data, folder).is_dir())]
    names = only or [name for name in pairs if name not in lacking]
    torch = subprocess.check_output([peers, "-c", "import torch; print(torch.__version__)"], text=True).strip()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch)).joinpath("data").symlink_to(Path(data).resolve())
        found = alternate([(sys.executable, "ours prepare")], folder, "auto", turns=0)[0]["answer"]
        origin = {"hardware": provenance.hardware(), "device": found["device"], "commit": provenance.commit()}
        origin["versions"] = f"Keras {version('keras')}, TensorFlow {version('tensorflow')}, PyTorch {torch}"
        for name in names:
            precision = pairs[name].precision.replace("auto", found["precision"])
            entry = measured(name, pairs[name]._replace(precision=precision), peers, release, folder)
            results["raw"].setdefault(found["precision"], {})[name] = entry | origin
            if name in PAIRS:
                results["ratios"][name] = entry["ratio"]
            store.write_json(RESULTS, results)


if __name__ == "__main__":
    main(*sys.argv[1:])
