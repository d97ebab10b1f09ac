"""Generated photos, features and captions of COCO's proportions, so that benchmarks need no data set."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

WORDS, WORD_WIDTH, FEATURE_WIDTH, TOPICS = 6000, 100, 2048, 100
START, END, SPECIAL = 1, 2, 4
SIGLIP_PHOTOS, FOLDER_PHOTOS = 48, 100


def topics_and_captions(photos: int, each: int, seed: int = 0) -> tuple[Any, list[list[list[int]]]]:
    """Each photo's topic, and its captions' words: the topic's sentence with a fifth of the words drawn anew.

    As in COCO's training captions, there are 8 words or more and 10.5 on average, one caption in 150 has 21 to 41,
    and words follow Zipf's law.
    """
    fixed, rng = np.random.default_rng(0), np.random.default_rng([1, seed])
    zipf = np.cumsum(1 / np.arange(1, WORDS - SPECIAL + 1))

    def draw(source: np.random.Generator, count: int) -> Any:
        return SPECIAL + np.searchsorted(zipf, source.random(count) * zipf[-1])

    sentences = [draw(fixed, 8 + fixed.negative_binomial(2, 2 / 4.5)) for _ in range(TOPICS)]
    topics = rng.integers(TOPICS, size=photos)

    def caption(sentence: Any) -> list[int]:
        length = int(rng.integers(21, 42)) if rng.random() < 1 / 150 else len(sentence)
        return np.where(rng.random(length) < 0.2, draw(rng, length), np.resize(sentence, length)).tolist()

    return topics, [[caption(sentences[topic]) for _ in range(each)] for topic in topics]


def features(topics: Any, seed: int = 0) -> Any:
    centres = np.random.default_rng(0).standard_normal((TOPICS, FEATURE_WIDTH), "float32")
    noise = np.random.default_rng([2, seed]).standard_normal((len(topics), FEATURE_WIDTH), "float32")
    return 0.2 * np.maximum(centres[topics] + noise, 0)


def word_vectors() -> Any:
    return 0.5 * np.random.default_rng(0).standard_normal((WORDS, WORD_WIDTH), "float32")


def training_set(photos: int = 1280) -> tuple[Any, list[list[list[int]]]]:
    """Features (N, D), and five captions a photo as tokens between the start and end tokens."""
    topics, captions = topics_and_captions(photos, 5)
    return features(topics), [[[START, *words, END] for words in some] for some in captions]


def region_training_set(words: int, photos: int = 640) -> tuple[Any, list[list[list[int]]]]:
    """As `training_set`, with features (N, 1, 50, 768) as the cache keeps SigLIP's, and with tokens below `words`."""
    vectors, captions = training_set(photos)
    noise = np.random.default_rng(3).standard_normal((photos, 1, 50, 768), "float32")
    captions = [[[t if t < words else SPECIAL + t - words for t in caption] for caption in some] for some in captions]
    return (5 * vectors[:, None, None, :768] + noise / 2).astype("float16"), captions


def test_features(photos: int = 1000) -> Any:
    return features(topics_and_captions(photos, 0, seed=1)[0], seed=1)


def spelt(token: int) -> str:
    """A word of letters only, which every cleaning keeps."""
    return "w" + "".join("abcdefghij"[int(digit)] for digit in str(token))


def write_photos(folder: Path, sources: list[Path], count: int = 512) -> None:
    """Distinct crops of real photos, as JPEG files of COCO's usual size."""
    rng = np.random.default_rng(0)
    large = [Image.open(source).convert("RGB").resize((800, 600)) for source in sources]
    for number in range(count):
        left, top = int(rng.integers(160)), int(rng.integers(120))
        crop = large[number % len(large)].crop((left, top, left + 640, top + 480))
        crop.putpixel((0, 0), (number % 256, number // 256, 0))
        crop.save(folder / f"{number:04}.jpg", quality=92, comment=str(number))


def write_scoring_files(folder: Path, photos: int = 5000) -> None:
    """references.json with five captions a photo, and two systems' results, a.json and b.json."""
    captions = [
        [" ".join(map(spelt, c)).capitalize() + "." for c in some] for some in topics_and_captions(photos, 7)[1]
    ]
    notes = [{"image_id": n, "caption": c} for n, some in enumerate(captions) for c in some[2:]]
    (folder / "references.json").write_text(json.dumps({"annotations": notes}), encoding="utf-8")
    for side, name in enumerate("ab"):
        results = [{"image_id": n, "caption": some[side]} for n, some in enumerate(captions)]
        (folder / f"{name}.json").write_text(json.dumps(results), encoding="utf-8")


def siglip_photos(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.jpg"))[:SIGLIP_PHOTOS]


def folder_photos(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.jpg"))[:FOLDER_PHOTOS]


def siglip_captions() -> list[str]:
    """All different, so that no cache can spare one."""
    return [f"{number} people stand beside a red bus on a busy street" for number in range(SIGLIP_PHOTOS)]
