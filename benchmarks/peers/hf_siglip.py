"""SigLIP in transformers, eager, with photos decoded on another thread."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import PreTrainedTokenizerFast, SiglipModel

from benchmarks import generated
from benchmarks.worker import Job

_PHOTOS, _TEXTS = 4, 16  # in a batch


def siglip_features(folder: Path, precision: str) -> Job:
    model, photos = _model(folder, precision), generated.siglip_photos(folder)

    def job() -> tuple[int, Any]:
        found = _photo_vectors(model, photos)
        np.save(folder / "torch_features.npy", found.half().numpy())
        return len(photos), found[:12].tolist()

    return job


def siglip_scores(folder: Path, precision: str) -> Job:
    model, photos = _model(folder, precision), generated.siglip_photos(folder)
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "siglip" / "tokenizer.json"), pad_token="</s>")

    @torch.inference_mode()
    def job() -> tuple[int, Any]:
        captions = generated.siglip_captions()
        tokens = tokenizer(captions, padding="max_length", max_length=64, return_tensors="pt").input_ids
        texts = torch.cat([model.text_model(batch).pooler_output for batch in tokens.split(_TEXTS)])
        return len(photos), torch.cosine_similarity(_photo_vectors(model, photos), texts.float()).tolist()

    return job


def _model(folder: Path, precision: str) -> Any:
    return SiglipModel.from_pretrained(folder / "siglip", dtype=getattr(torch, precision)).eval()


@torch.inference_mode()
def _photo_vectors(model: Any, photos: list[Path]) -> Any:
    def load(start: int) -> Any:
        opened = (Image.open(photo).convert("RGB") for photo in photos[start : start + _PHOTOS])
        return np.stack([np.asarray(photo.resize((224, 224), Image.Resampling.BICUBIC)) for photo in opened])

    with ThreadPoolExecutor(1) as pool:
        batches = (torch.from_numpy(pixels) / 127.5 - 1 for pixels in pool.map(load, range(0, len(photos), _PHOTOS)))
        pooled = [model.vision_model(pixels.to(model.dtype).permute(0, 3, 1, 2)).pooler_output for pixels in batches]
    return torch.cat(pooled).float()
