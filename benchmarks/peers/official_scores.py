"""pycocoevalcap on its own: its Java tokenizer, then BLEU, ROUGE-L and CIDEr.

`python official_scores.py RESULTS REFERENCES` prints the scores as JSON. It is faster than pycocoevalcap's own
`COCOEvalCap`: it starts Java once, loads no pycocotools, and turns off Python's garbage collector.
"""

import gc
import json
import sys
from collections import defaultdict
from pathlib import Path

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer


def scores(results_file: Path, references_file: Path) -> dict[str, float]:
    by_photo = defaultdict(list)  # a photo's result, and then its references
    for entry in json.loads(results_file.read_bytes()) + json.loads(references_file.read_bytes())["annotations"]:
        by_photo[entry["image_id"]].append(entry)
    tokenized = PTBTokenizer().tokenize(by_photo)
    results = {photo: captions[:1] for photo, captions in tokenized.items()}
    references = {photo: captions[1:] for photo, captions in tokenized.items()}

    bleu = Bleu(4).compute_score(references, results, verbose=0)[0]
    return {
        "photos": len(results),
        **{f"Bleu_{n}": score for n, score in enumerate(bleu, 1)},
        "ROUGE_L": Rouge().compute_score(references, results)[0],
        "CIDEr": Cider().compute_score(references, results)[0],
    }


if __name__ == "__main__":
    gc.disable()
    print(json.dumps(scores(Path(sys.argv[1]), Path(sys.argv[2]))))
