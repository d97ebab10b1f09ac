"""A Llama-style language model and a SmolVLM with random weights, in the files that transformers writes."""

import json
from pathlib import Path

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from benchmarks.random_encoders import SQUASHED, TOWER, Settings, Weights, add_siglip_tower, save

TINY = {"hidden_size": 24, "intermediate_size": 40, "num_hidden_layers": 2, "num_attention_heads": 6}
TINY |= {"num_key_value_heads": 2, "vocab_size": 320}
SMOLLM2 = {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30, "num_attention_heads": 9}
SMOLLM2 |= {"num_key_value_heads": 3, "vocab_size": 49152}
_SPECIAL = ["<|im_end|>", "<|im_start|>", "<end_of_utterance>", "<image>", "<fake_token_around_image>", "<global-img>"]
_TEXT = "User: Write a one-sentence caption for this photo. Assistant: Caption: A red square. A blue circle, here!"


def llama(folder: Path, sizes: Settings = TINY) -> Path:
    weights = Weights(0)
    config = _add_llama(weights, "model", sizes) | {"architectures": ["LlamaForCausalLM"], "tie_word_embeddings": True}
    _save_tokenizer(save(folder, config, None, weights), "<|im_end|>")
    return folder


def smolvlm(folder: Path, sizes: Settings = TINY, tower: Settings = TOWER, inner: int = 24, square: int = 2) -> Path:
    """Each `square` by `square` patches become one token."""
    weights = Weights(0)
    text = _add_llama(weights, "model.text_model", sizes)
    weights.add("lm_head.weight", sizes["vocab_size"], sizes["hidden_size"], scale=2 / sizes["hidden_size"] ** 0.5)
    add_siglip_tower(weights, "model.vision_model.", tower, inner, gain=0.5)
    shuffled = square**2 * tower["hidden_size"]
    weights.add("model.connector.modality_projection.proj.weight", sizes["hidden_size"], shuffled, scale=shuffled**-0.5)
    config = {"model_type": "idefics3", "architectures": ["Idefics3ForConditionalGeneration"], "scale_factor": square}
    config |= {"text_config": text, "vision_config": {**tower, "intermediate_size": inner}}
    config |= {"image_token_id": _SPECIAL.index("<image>"), "tie_word_embeddings": False, "pad_token_id": 0}
    _save_tokenizer(save(folder, config, SQUASHED | {"size": {"longest_edge": 2048}}, weights), "<end_of_utterance>")
    return folder


def _add_llama(weights: Weights, prefix: str, sizes: Settings) -> dict[str, object]:
    width, inner = sizes["hidden_size"], sizes["intermediate_size"]
    keys = width // sizes["num_attention_heads"] * sizes["num_key_value_heads"]
    shapes = {"self_attn.q": (width, width), "self_attn.k": (keys, width), "self_attn.v": (keys, width)}
    shapes |= {"self_attn.o": (width, width), "mlp.gate": (inner, width), "mlp.up": (inner, width)}
    shapes |= {"mlp.down": (width, inner)}
    weights.add(f"{prefix}.embed_tokens.weight", sizes["vocab_size"], width, scale=2 / width**0.5)
    for block in (f"{prefix}.layers.{number}" for number in range(sizes["num_hidden_layers"])):
        for name, shape in shapes.items():
            weights.add(f"{block}.{name}_proj.weight", *shape, scale=shape[1] ** -0.5)
        for name in ("input_layernorm", "post_attention_layernorm"):
            weights.add(f"{block}.{name}.weight", width, scale=0.1, shift=1)
    weights.add(f"{prefix}.norm.weight", width, scale=0.1, shift=1)
    return {"model_type": "llama", **sizes, "rms_norm_eps": 1e-5, "rope_theta": 100.0, "pad_token_id": 0}


def _save_tokenizer(folder: Path, end: str) -> None:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    letters = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=316, special_tokens=_SPECIAL, initial_alphabet=letters, show_progress=False
    )
    tokenizer.train_from_iterator([_TEXT, "A red square. A blue circle, here! " * 9], trainer)
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"bos_token": "<|im_start|>", "eos_token": end}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings), encoding="utf-8")
