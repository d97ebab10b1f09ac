"""Times caplib against its peers, turn and turn about, and writes results.json.

`python -m benchmarks.speed PEERS_PYTHON [NAME ...]`. With names, only those pairs run, and replace their own entries.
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
from typing import Any

import numpy as np

from caplib import _provenance, store

# Our job, the peer's, the unit of work, and the precision: "auto" is what users get.
PAIRS = {
    "train_vs_prefixes": ("train", "thesis train", "captions", "auto"),
    "train_vs_pytorch": ("train", "torch_merge train", "captions", "auto"),
    "decode_vs_predict": ("greedy", "thesis greedy", "photos", "float32"),  # search is always in float32
    "beam_vs_pytorch": ("beam", "torch_merge beam", "photos", "float32"),
    "features_vs_pytorch": ("features", "torch_resnet features", "photos", "auto"),
    "siglip_vs_pytorch": ("siglip_features", "hf_siglip siglip_features", "photos", "auto"),
}
FURTHER = {
    "siglip_score_vs_transformers": ("siglip_scores", "hf_siglip siglip_scores", "photos", "auto"),
    "train_vs_prefixes_float32": ("train", "thesis train", "captions", "float32"),
    "train_vs_pytorch_float32": ("train", "torch_merge train", "captions", "float32"),
    "features_vs_pytorch_float32": ("features", "torch_resnet features", "photos", "float32"),
    "features_vs_folded_pytorch": ("features", "torch_resnet folded_features", "photos", "auto"),
    "scoring_vs_pycocoevalcap": ("scores", "official_scores scores", "photos", "float32"),
}
RESULTS = Path(__file__).with_name("results.json")
TURNS = 3
RESNET50_OPERATIONS = 2 * 4.09e9  # for one photo of 224 pixels a side


class Worker:
    def __init__(self, python: str, job: str, folder: Path, precision: str) -> None:
        self.job, self.log = job, folder / f"{job}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [python, "-m", "benchmarks.worker", *job.split(), str(folder), precision],
                env=os.environ | {"CAPLIB_HOME": str(folder / "home")},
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


def alternate(jobs: list[tuple[str, str]], folder: Path, precision: str, turns: int = TURNS) -> list[dict[str, Any]]:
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
        "per_second": round(first["amount"] / seconds, 2),
        "compile_seconds": round(max(0, first["seconds"] - seconds), 1),
        "answer": turns[-1]["answer"],
    }


def agreement(job: str, ours: Any, theirs: Any) -> dict[str, Any]:
    """Evidence that both sides did the same work. A benchmark whose sides disagree stops."""
    if job == "train":
        return {"last_loss": {"ours": round(ours, 3), "theirs": round(theirs, 3)}}
    if job.endswith("features"):
        a, b = np.array(ours), np.array(theirs)
        name, least = "least_cosine", 0.99
        value = ((a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).min()
    elif job == "siglip_scores":
        name, least, value = "close_scores", 1, np.isclose(ours, theirs, atol=5e-3).mean()
    elif job == "scores":
        name, least, value = "same_scores", 1, np.isclose(ours, theirs).mean()
    else:
        name, least, value = "same_captions", 0.9, np.mean([a == b for a, b in zip(ours, theirs, strict=False)])
    if value < least:
        sys.exit(f"The two sides of {job} disagree: {name} is {value}.")
    return {name: round(float(value), 5)}


def main(peers: str, *only: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, raw = Path(scratch), {}
        found = alternate([(sys.executable, "ours prepare")], folder, "auto", turns=0)[0]["answer"]
        for name, (job, peer, unit, precision) in (PAIRS | FURTHER).items():
            if only and name not in only:
                continue
            precision = found["precision"] if precision == "auto" else precision
            ours, theirs = alternate([(sys.executable, f"ours {job}"), (peers, f"peers.{peer}")], folder, precision)
            checks = agreement(job, ours.pop("answer"), theirs.pop("answer"))
            ratio = round(ours["per_second"] / theirs["per_second"], 2)
            raw[name] = {"unit": unit, "precision": precision, "ours": ours, "theirs": theirs, "ratio": ratio, **checks}
            print(
                f"{name}: {ours['per_second']} / {theirs['per_second']} {unit} a second = {ratio}", checks, flush=True
            )
        if only:
            _replace_entries(raw)
            return
        (comparison,) = alternate([(sys.executable, "ours comparison")], folder, "float32")
        encoder = {}
        for pair in (raw["features_vs_pytorch"], raw["features_vs_pytorch_float32"]):
            libraries = [(peers, f"peers.matmul with_{library}") for library in ("torch", "tensorflow", "numpy")]
            matmul = max(each["per_second"] for each in alternate(libraries, folder, pair["precision"]))
            rate = pair["ours"]["per_second"] * RESNET50_OPERATIONS
            encoder[pair["precision"]] = {
                "encoder_gflops": round(rate / 1e9),
                "matmul_gflops": round(matmul / 1e9),
                "share": round(rate / matmul, 2),
            }
    torch = subprocess.run([peers, "-c", "import torch; print(torch.__version__)"], capture_output=True, text=True)
    results = {
        "hardware": _provenance.hardware(),
        "device": found["device"],
        "commit": _provenance.commit(),
        "versions": {name: version(name) for name in ("keras", "tensorflow")} | {"torch": torch.stdout.strip()},
        "ratios": {name: raw[name]["ratio"] for name in PAIRS},
        "encoder_rate": encoder,
        "comparison_seconds": comparison["seconds"],
        "raw": raw,
    }
    store.write_json(RESULTS, results)


def _replace_entries(raw: dict[str, Any]) -> None:
    """Each says where it was measured, since the others may be from another machine."""
    results, origin = store.read_json(RESULTS), {"hardware": _provenance.hardware(), "commit": _provenance.commit()}
    results["raw"] |= {name: entry | origin for name, entry in raw.items()}
    results["ratios"] |= {name: entry["ratio"] for name, entry in raw.items() if name in PAIRS}
    store.write_json(RESULTS, results)


if __name__ == "__main__":
    main(*sys.argv[1:])
