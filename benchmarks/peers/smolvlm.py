"""`en-large` in transformers: `python -m benchmarks.peers.smolvlm FOLDER PRECISION PHOTO...` prints a caption a line.

FOLDER holds SmolVLM with the adapter merged into it. This is as fast as we can make it: in batches, with each photo as
one tile, without the processor, which is slow to load, and with the photo and the prompt read once for all the beams.
"""

import sys

import numpy as np
import torch
from PIL import Image
from tokenizers import Tokenizer
from transformers import Idefics3ForConditionalGeneration

_BATCH, _BEAMS, _MOST_TOKENS, _SIDE = 16, 3, 25, 512
_PROMPT = (
    f"<|im_start|>User:<fake_token_around_image><global-img>{'<image>' * 64}<fake_token_around_image>"
    "Write a one-sentence caption for this photo.<end_of_utterance>\nAssistant:"
)


def _pixels(photo: str) -> torch.Tensor:
    resized = Image.open(photo).convert("RGB").resize((_SIDE, _SIDE), Image.Resampling.LANCZOS)
    return torch.from_numpy(np.array(resized)).permute(2, 0, 1)[None] / 127.5 - 1


@torch.inference_mode()
def main(folder: str, precision: str, *photos: str) -> None:
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    model = Idefics3ForConditionalGeneration.from_pretrained(folder, dtype=getattr(torch, precision)).eval()
    prompt = torch.tensor([tokenizer.encode(_PROMPT, add_special_tokens=False).ids])
    tower, connector = model.model.vision_model, model.model.connector
    for start in range(0, len(photos), _BATCH):
        batch = photos[start : start + _BATCH]
        # One photo at a time stays in the processor's cache, and is faster than a batch.
        regions = torch.cat([connector(tower(_pixels(photo).to(model.dtype)).last_hidden_state) for photo in batch])
        prompts = prompt.repeat(len(batch), 1)
        vectors = model.get_input_embeddings()(prompts[:, :-1])
        vectors[prompts[:, :-1] == model.config.image_token_id] = regions.flatten(0, 1)
        cache = model.model.text_model(inputs_embeds=vectors, use_cache=True).past_key_values
        cache.batch_repeat_interleave(_BEAMS)
        search = {"num_beams": _BEAMS, "max_new_tokens": _MOST_TOKENS, "do_sample": False}
        tokens = model.generate(prompts, attention_mask=torch.ones_like(prompts), cache=cache, **search)
        for caption in tokenizer.decode_batch(tokens[:, prompt.shape[1] :].tolist()):
            print(caption.strip())


if __name__ == "__main__":
    main(*sys.argv[1:])
