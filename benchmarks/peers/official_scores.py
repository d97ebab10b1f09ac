"""pycocoevalcap on its own: its Java tokenizer, then BLEU, ROUGE-L and CIDEr."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from benchmarks.worker import Job


def scores(folder: Path, precision: str) -> Job:
    def tokenized(notes: list[dict[str, Any]]) -> Any:
        by_photo = defaultdict(list)
        for note in notes:
            by_photo[note["image_id"]].append(note)
        return PTBTokenizer().tokenize(by_photo)

    def job() -> tuple[int, Any]:
        wanted = tokenized(json.loads((folder / "references.json").read_bytes())["annotations"])
        said = tokenized(json.loads((folder / "a.json").read_bytes()))
        bleu, rouge, cider = (scorer.compute_score(wanted, said)[0] for scorer in (Bleu(4), Rouge(), Cider()))
        return len(said), [bleu[3], rouge, cider]

    return job
