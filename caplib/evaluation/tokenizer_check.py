"""How closely caplib's tokenizer agrees with the Java one of COCO's official evaluation."""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pycocoevalcap.tokenizer import ptbtokenizer

from caplib.data import coco, flickr8k
from caplib.evaluation.files import read_references, read_results
from caplib.text import clean

__all__ = ["agreement", "english_captions"]

_PHOTOS_A_POOL = 5_000


def official_tokens(captions: Sequence[str]) -> list[list[str]]:
    """What pycocoevalcap's PTBTokenizer gives. It is run here on a pipe, since it would write into site-packages."""
    jar = Path(ptbtokenizer.__file__).with_name(ptbtokenizer.STANFORD_CORENLP_3_4_1_JAR)
    program = ["java", "-Dfile.encoding=UTF-8", "-cp", str(jar), "edu.stanford.nlp.process.PTBTokenizer"]
    text = "".join(" ".join(caption.split()) + "\n" for caption in captions)
    done = subprocess.run(
        [*program, "-preserveLines", "-lowerCase"], input=text, capture_output=True, encoding="utf-8", check=True
    )
    lines = done.stdout.split("\n")[: len(captions)]
    return [[token for token in line.split(" ") if token and token not in ptbtokenizer.PUNCTUATIONS] for line in lines]


def english_captions(data: str | Path) -> list[str]:
    """The captions in a data folder: of each COCO pool's first 5,000 photos, of Flickr8k, and in published/.

    >>> from caplib.data.demo import demo_data
    >>> len(english_captions(demo_data())) > 1000
    True
    """
    data = Path(data).expanduser()
    photos = [example for pool in coco.pools(data) for example in coco.read_pool(data, pool)[:_PHOTOS_A_POOL]]
    captions = [caption for example in photos for caption in example.captions]
    for path in [
        *data.glob(f"{flickr8k.TEXT.as_posix()}/Flickr8k.token.txt"),
        *data.glob("published/*.references.json"),
    ]:
        captions += [caption for group in read_references(path).values() for caption in group]
    for path in data.glob("published/*.results.json"):
        captions += read_results(path).values()
    return captions


def agreement(captions: Sequence[str]) -> dict[str, Any]:
    """How many captions there are, and how many get identical tokens from the two tokenizers. It needs Java.

    >>> from caplib.evaluation import meteor
    >>> not meteor.available() or agreement(["A man's dog isn't here."]) == {"captions": 1, "identical": 1}
    True
    """
    same = sum(clean(caption) == tokens for caption, tokens in zip(captions, official_tokens(captions), strict=True))
    return {"captions": len(captions), "identical": same}
