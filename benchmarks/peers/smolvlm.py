"""SmolVLM in transformers: `python -m benchmarks.peers.smolvlm FOLDER PRECISION PHOTO...` prints the captions as JSON.

It is as fast as we can make it: in batches, with each photo as one tile, and with short answers.
"""

import json
import sys

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

_BATCH, _MOST_TOKENS = 16, 24
_TURN = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Write a one-sentence caption."}]}


@torch.inference_mode()
def main(folder: str, precision: str, *photos: str) -> None:
    processor = AutoProcessor.from_pretrained(folder)
    processor.image_processor.do_image_splitting = False
    processor.image_processor.size = {"longest_edge": 512}  # or it first enlarges the photo, for the tiles
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=getattr(torch, precision)).eval()
    prompt, captions = processor.apply_chat_template([_TURN], add_generation_prompt=True), []
    for start in range(0, len(photos), _BATCH):
        images = [[Image.open(photo).convert("RGB")] for photo in photos[start : start + _BATCH]]
        inputs = processor(text=[prompt] * len(images), images=images, return_tensors="pt").to(model.dtype)
        tokens = model.generate(**inputs, do_sample=False, max_new_tokens=_MOST_TOKENS)
        captions += processor.batch_decode(tokens[:, inputs.input_ids.shape[1] :], skip_special_tokens=True)
    print(json.dumps(captions))


if __name__ == "__main__":
    main(*sys.argv[1:])
