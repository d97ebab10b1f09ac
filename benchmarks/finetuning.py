"""The work that both sides of `finetune_vs_peft` do: one epoch of LoRA on real photos, and the validation loss."""

import json
from pathlib import Path

PHOTOS = {"train": 40, "val": 4}  # a tenth as many validate, as in `caplib train`
RANK, BATCH, LEARNING_RATE = 16, 20, 1e-3  # the rate falls to zero along a cosine


def photos_and_captions(folder: Path, split: str) -> dict[Path, list[str]]:
    more = folder / "data" / "coco-more"
    images = json.loads((more / "dataset_coco.json").read_text(encoding="utf-8"))["images"]
    found = {}
    for image in [image for image in images if image["split"] == split][: PHOTOS[split]]:
        captions = [" ".join(sentence["raw"].split()) for sentence in image["sentences"][:5]]
        found[more / "images" / image.get("filepath", "") / image["filename"]] = captions
    return found
