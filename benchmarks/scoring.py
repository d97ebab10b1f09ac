"""Scoring and comparing as whole processes, as a user waits for them. Each side runs these with its own Python."""

import json
from pathlib import Path
from typing import Any

from benchmarks import generated
from benchmarks.processes import new_home, python
from benchmarks.worker import Job

_SCORED, _COMPARED = 5_000, 50_000  # photos
_METRICS = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "ROUGE_L", "CIDEr")
_PEER = Path(__file__).parent / "peers" / "official_scores.py"


def score(folder: Path, precision: str) -> Job:
    results, _, references = _files(folder, _SCORED)
    home = new_home(folder)

    def job() -> tuple[int, Any]:
        scores = json.loads(python(home, "-m", "caplib", "score", results, references, "--no-meteor", "--json"))
        return scores["protocol"]["photos"], [scores[metric] for metric in _METRICS]

    return job


def official_score(folder: Path, precision: str) -> Job:
    results, _, references = _files(folder, _SCORED)
    home = new_home(folder)

    def job() -> tuple[int, Any]:
        scores = json.loads(python(home, _PEER, results, references))
        return scores["photos"], [scores[metric] for metric in _METRICS]

    return job


def compare(folder: Path, precision: str) -> Job:
    """The answer has, for each metric, both systems' scores and the ends of their difference's interval."""
    a, b, references = _files(folder, _COMPARED)
    home = new_home(folder)

    def job() -> tuple[int, Any]:
        found = json.loads(python(home, "-m", "caplib", "compare", a, b, "--references", references, "--json"))
        rows = [found["metrics"][metric] for metric in _METRICS]
        return found["protocol"]["photos"], [[row["a"], row["b"], *row["interval"]] for row in rows]

    return job


def _files(folder: Path, photos: int) -> tuple[Path, Path, Path]:
    """Two systems' results and their references. The side that starts first writes them."""
    if not (written := folder / f"captions-{photos}").exists():
        written.mkdir()
        generated.write_scoring_files(written, photos)
    return written / "a.json", written / "b.json", written / "references.json"
