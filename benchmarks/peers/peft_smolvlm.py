"""SmolVLM with LoRA in transformers and peft, with caplib's prompt, rank, batch size and learning rate.

It is as fast as we can make that recipe: one tile a photo, 16-bit frozen weights, no gradient checkpointing, fused
Adam, and logits only where a caption is.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from peft import LoraConfig, get_peft_model
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.modeling_outputs import BaseModelOutputWithPooling

from benchmarks.finetuning import BATCH, LEARNING_RATE, RANK, photos_and_captions
from benchmarks.worker import Job

_TEXT = {"type": "text", "text": "Write a one-sentence caption for this photo."}
_PROJECTIONS = r".*text_model.*\.(q|k|v|o|gate|up|down)_proj"
_IGNORED = -100

Pairs = list[tuple[Path, str]]


def finetune(folder: Path, precision: str) -> Job:
    """The usual recipe: each example is a photo with one caption, so a photo is encoded again for each."""
    return _job(folder, precision, caches_features=False)


def finetune_cached(folder: Path, precision: str) -> Job:
    return _job(folder, precision, caches_features=True)


class _Trainer:
    def __init__(self, folder: Path, precision: str) -> None:
        self.dtype, self.processor = getattr(torch, precision), AutoProcessor.from_pretrained(folder)
        self.processor.image_processor.do_image_splitting = False
        self.processor.image_processor.size = {"longest_edge": 512}
        self.base = AutoModelForImageTextToText.from_pretrained(folder, dtype=self.dtype)
        self.model = get_peft_model(self.base, LoraConfig(r=RANK, lora_alpha=RANK, target_modules=_PROJECTIONS))
        self.adapter = {weight: weight.detach().clone() for weight in self.model.parameters() if weight.requires_grad}
        turn = {"role": "user", "content": [{"type": "image"}, _TEXT]}
        prompt = self.processor.apply_chat_template([turn], add_generation_prompt=True)
        self.prompt = self.processor(text=[prompt], images=[[Image.new("RGB", (8, 8))]]).input_ids[0]
        self.features: dict[Path, Any] = {}

    def pixels(self, photos: list[Path]) -> Any:
        images = [[Image.open(photo).convert("RGB")] for photo in photos]
        return self.processor.image_processor(images, return_tensors="pt").pixel_values.to(self.dtype)

    @torch.no_grad()
    def cache(self, photos: list[Path]) -> None:
        for start in range(0, len(photos), 4):
            some = photos[start : start + 4]
            features = self.base.model.get_image_features(self.pixels(some)).pooler_output
            self.features |= dict(zip(some, features, strict=True))

    def loss(self, pairs: Pairs) -> tuple[Any, int]:
        """The mean over the captions' tokens, and their number."""
        tokenizer, photos = self.processor.tokenizer, [photo for photo, _ in pairs]
        rows = tokenizer([f" {caption}<end_of_utterance>" for _, caption in pairs], add_special_tokens=False).input_ids
        targets = torch.nn.utils.rnn.pad_sequence([*map(torch.tensor, rows)], True, _IGNORED)
        tokens = torch.cat([torch.tensor(self.prompt).expand(len(rows), -1), targets[:, :-1].clamp(min=0)], dim=1)
        if self.features:
            cached = BaseModelOutputWithPooling(pooler_output=[self.features[photo] for photo in photos])
            inputs: dict[str, Any] = {"mm_encoder_outputs": {"image": cached}}
        else:
            inputs = {"pixel_values": self.pixels(photos)}
        with torch.autocast("cpu", self.dtype, enabled=self.dtype != torch.float32):
            logits = self.model(input_ids=tokens, logits_to_keep=targets.shape[1], use_cache=False, **inputs).logits
        loss = torch.nn.functional.cross_entropy(logits.float().flatten(0, 1), targets.flatten(), ignore_index=_IGNORED)
        return loss, sum(map(len, rows))

    def train(self, pairs: Pairs) -> None:
        for weight, first in self.adapter.items():
            weight.data.copy_(first)
        order = np.random.default_rng(0).permutation(len(pairs))
        optimizer = torch.optim.Adam(list(self.adapter), LEARNING_RATE, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, -(-len(pairs) // BATCH))
        for start in range(0, len(pairs), BATCH):
            optimizer.zero_grad()
            self.loss([pairs[number] for number in order[start : start + BATCH]])[0].backward()
            optimizer.step()
            schedule.step()

    @torch.no_grad()
    def validation_loss(self, pairs: Pairs) -> float:
        losses, tokens = zip(*(self.loss(pairs[at : at + BATCH]) for at in range(0, len(pairs), BATCH)), strict=True)
        return float(np.average([loss.item() for loss in losses], weights=tokens))


def _job(folder: Path, precision: str, caches_features: bool) -> Job:
    trainer = _Trainer(folder / "smolvlm", precision)
    splits = [photos_and_captions(folder, split) for split in ("train", "val")]
    train, validation = ([(photo, text) for photo, texts in split.items() for text in texts] for split in splits)

    def job() -> tuple[int, Any]:
        if caches_features:
            trainer.cache([photo for split in splits for photo in split])
        trainer.train(train)
        return len(train), trainer.validation_loss(validation)

    return job
