"""Checkpoints with random weights, in the files and under the names that timm and transformers write.

They are tiny unless a size is given. The tests use them so, and `make check-gpu` at the real networks' sizes.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

Settings = Mapping[str, Any]

TIMM = {"input_size": [3, 224, 224], "interpolation": "bilinear", "crop_pct": 0.875, "crop_mode": "center"}
TIMM |= {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.25, 0.3]}
SQUASHED = {"size": {"height": 32, "width": 32}, "resample": 3, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
CROPPED = SQUASHED | {"size": {"shortest_edge": 36}, "do_center_crop": True, "crop_size": {"height": 32, "width": 32}}
TOWER = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 8, "image_size": 32}


class Weights(dict[str, Any]):
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def add(self, name: str, *shape: int, scale: float = 0.3, shift: float = 0.0) -> None:
        self[name] = (shift + scale * self.rng.standard_normal(shape)).astype("float32")

    def layer(self, name: str, *shape: int, gain: float = 2) -> None:
        self.add(f"{name}.weight", *shape, scale=np.sqrt(gain / np.prod(shape[1:])))
        self.add(f"{name}.bias", shape[0], scale=0.1)

    def norm(self, name: str, width: int, shift: float = 1) -> None:
        self.add(f"{name}.weight", width, scale=0.1, shift=shift)
        self.add(f"{name}.bias", width, scale=0.1)


def save(folder: Path, config: Settings, processor: Settings | None = None, weights: Settings | None = None) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    if processor:
        (folder / "preprocessor_config.json").write_text(json.dumps(processor), encoding="utf-8")
    if weights:
        save_file(dict(weights), folder / "model.safetensors")
    return folder


def vgg(folder: Path, seed: int = 0, filters: Sequence[int] = (6,) * 5, width: int = 24) -> Path:
    """VGG16, with the `filters` of each of its five blocks."""
    weights, entering = Weights(seed), 3
    blocks = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
    for positions, leaving in zip(blocks, filters, strict=True):
        for position in positions:
            weights.layer(f"features.{position}", leaving, entering, 3, 3)
            entering = leaving
    weights.layer("pre_logits.fc1", width, entering, 7, 7)
    weights.layer("pre_logits.fc2", width, width, 1, 1)
    return save(folder, {"architecture": "vgg16", "pretrained_cfg": TIMM}, None, weights)


def resnet(folder: Path, seed: int = 0, side: int = 32) -> Path:
    """ResNet-18, for photos of this side."""
    weights = Weights(seed)

    def convolution(name: str, norm: str, leaving: int, entering: int, size: int, scale: float = 1) -> None:
        weights.add(f"{name}.weight", leaving, entering, size, size, scale=np.sqrt(2 / entering) / size)
        weights.norm(norm, leaving, shift=scale)
        weights.add(f"{norm}.running_mean", leaving, scale=0.1)
        weights.add(f"{norm}.running_var", leaving, scale=0.1, shift=1)

    convolution("conv1", "bn1", entering := 64, 3, 7)
    for stage, width in enumerate((64, 128, 256, 512), 1):
        for block in (f"layer{stage}.0", f"layer{stage}.1"):
            if entering != width:
                convolution(f"{block}.downsample.0", f"{block}.downsample.1", width, entering, 1)
            convolution(f"{block}.conv1", f"{block}.bn1", width, entering, 3)
            convolution(f"{block}.conv2", f"{block}.bn2", width, width, 3, scale=0.3)
            entering = width
    config = {"architecture": "resnet18", "pretrained_cfg": TIMM | {"input_size": [3, side, side]}}
    return save(folder, config, None, weights)


def add_siglip_tower(weights: Weights, prefix: str, tower: Settings, inner: int, gain: float) -> None:
    width, patch = tower["hidden_size"], tower["patch_size"]
    weights.layer(f"{prefix}embeddings.patch_embedding", width, 3, patch, patch)
    weights.add(f"{prefix}embeddings.position_embedding.weight", (tower["image_size"] // patch) ** 2, width)
    for block in (f"{prefix}encoder.layers.{number}" for number in range(tower["num_hidden_layers"])):
        for part in ("q", "k", "v", "out"):
            weights.layer(f"{block}.self_attn.{part}_proj", width, width, gain=gain)
        weights.norm(f"{block}.layer_norm1", width)
        weights.norm(f"{block}.layer_norm2", width)
        weights.layer(f"{block}.mlp.fc1", inner, width, gain=gain)
        weights.layer(f"{block}.mlp.fc2", width, inner, gain=gain)
    weights.norm(f"{prefix}post_layernorm", width)


def siglip(folder: Path, seed: int = 0, tower: Settings = TOWER, inner: int = 24, gain: float = 2) -> Path:
    weights, width, side, head = Weights(seed), tower["hidden_size"], tower["image_size"], "vision_model.head"
    add_siglip_tower(weights, "vision_model.", tower, inner, gain)
    weights.layer(f"{head}.mlp.fc1", inner, width, gain=gain)
    weights.layer(f"{head}.mlp.fc2", width, inner, gain=gain)
    weights.norm(f"{head}.layernorm", width)
    weights.add(f"{head}.probe", 1, 1, width)
    weights.add(f"{head}.attention.in_proj_weight", 3 * width, width, scale=1.2 / np.sqrt(width))
    weights.add(f"{head}.attention.in_proj_bias", 3 * width)
    weights.layer(f"{head}.attention.out_proj", width, width)
    weights["text_model.encoder.layers.0.mlp.fc1.weight"] = np.zeros((2, 2), "float32")
    processor = SQUASHED | {"size": {"height": side, "width": side}}
    return save(folder, {"model_type": "siglip", "vision_config": tower}, processor, weights)


def dinov2(folder: Path, seed: int = 0, tower: Settings = TOWER, ratio: int = 2, gain: float = 2) -> Path:
    """As in the real one, its positions were learned on larger photos than it is given."""
    weights, width, patch, side = Weights(seed), tower["hidden_size"], tower["patch_size"], tower["image_size"]
    learned_on = side * 3 // 2
    weights.add("embeddings.cls_token", 1, 1, width)
    weights.add("embeddings.mask_token", 1, width)
    weights.add("embeddings.position_embeddings", 1, 1 + (learned_on // patch) ** 2, width)
    weights.layer("embeddings.patch_embeddings.projection", width, 3, patch, patch)
    for block in (f"encoder.layer.{number}" for number in range(tower["num_hidden_layers"])):
        for part in ("attention.query", "attention.key", "attention.value", "output.dense"):
            weights.layer(f"{block}.attention.{part}", width, width, gain=gain)
        for number in (1, 2):
            weights.norm(f"{block}.norm{number}", width)
            weights.add(f"{block}.layer_scale{number}.lambda1", width, shift=1)
        weights.layer(f"{block}.mlp.fc1", ratio * width, width, gain=gain)
        weights.layer(f"{block}.mlp.fc2", width, ratio * width, gain=gain)
    weights.norm("layernorm", width)
    config = {"model_type": "dinov2", **tower, "image_size": learned_on, "mlp_ratio": ratio, "layerscale_value": 1.0}
    config |= {"use_swiglu_ffn": False, "hidden_dropout_prob": 0.0, "drop_path_rate": 0.0}
    processor = CROPPED | {"size": {"shortest_edge": side * 9 // 8}, "crop_size": {"height": side, "width": side}}
    return save(folder, config, processor, weights)


def vit(folder: Path, seed: int = 0, tower: Settings = TOWER) -> Path:
    """A model of the family that caplib runs through transformers, which writes it too."""
    import torch
    import transformers

    torch.manual_seed(seed)
    config = transformers.ViTConfig(**tower, intermediate_size=4 * tower["hidden_size"])
    transformers.ViTModel(config).save_pretrained(folder)
    transformers.ViTImageProcessor(size=dict.fromkeys(("height", "width"), tower["image_size"])).save_pretrained(folder)
    return folder
