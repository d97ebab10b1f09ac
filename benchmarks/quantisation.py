"""What 8-bit weights cost `en-large` on validation photos of COCO and Flickr8k. Writes quantisation.json.

`python -m benchmarks.quantisation DATA`. It fails if CIDEr moves by a point or more, and the model must then not be
quantised.
"""

import sys
import tempfile
from pathlib import Path

from caplib import host, store
from caplib.captioner import ConvertedCaptioner
from caplib.data import flickr8k, karpathy
from caplib.data.examples import at_most
from caplib.evaluation import compare
from caplib.folders.model import LARGE, named_model
from caplib.store import provenance

_PHOTOS_OF_EACH = 500


def main(data: str) -> None:
    examples = [
        one for each in (karpathy, flickr8k) for one in at_most(each.corpus(Path(data)).validation, _PHOTOS_OF_EACH)
    ]
    captions = {}
    with tempfile.TemporaryDirectory() as scratch:
        for precision in ("auto", "float32"):
            captioner = ConvertedCaptioner(named_model(LARGE), precision)
            captions[precision] = captioner.caption([example.photo for example in examples])
            store.write_json(Path(scratch, f"{precision}.json"), dict(enumerate(captions[precision])))
        references = {number: list(example.captions) for number, example in enumerate(examples)}
        cider = compare(Path(scratch, "auto.json"), Path(scratch, "float32.json"), references)["metrics"]["CIDEr"]

    found = {
        "hardware": provenance.hardware(),
        "commit": provenance.commit(),
        "photos": len(examples),
        "CIDEr": {"quantised": round(100 * cider["a"], 2), "float32": round(100 * cider["b"], 2)},
        "interval_of_difference": [round(100 * end, 2) for end in cider["interval"]],
        "same_captions": sum(a == b for a, b in zip(*captions.values(), strict=True)),
    }
    store.write_json(Path(__file__).with_name("quantisation.json"), found)
    if abs(cider["a"] - cider["b"]) >= 0.01:
        sys.exit(f"Quantising moves CIDEr by a point or more: {found['CIDEr']}")


if __name__ == "__main__":
    host.configure()
    main(*sys.argv[1:])
