"""Small checkpoints with random weights, in the files and under the names that timm and transformers write."""

import json

import numpy as np
from safetensors.numpy import save_file

TIMM = {"input_size": [3, 224, 224], "interpolation": "bilinear", "crop_pct": 0.875, "crop_mode": "center"}
TIMM |= {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.25, 0.3]}
SQUASHED = {"size": {"height": 32, "width": 32}, "resample": 3, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
CROPPED = SQUASHED | {"size": {"shortest_edge": 36}, "do_center_crop": True, "crop_size": {"height": 32, "width": 32}}
TOWER = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 8, "image_size": 32}


class Weights(dict):
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def add(self, name, *shape, scale=0.3, shift=0.0):
        self[name] = (shift + scale * self.rng.standard_normal(shape)).astype("float32")

    def layer(self, name, *shape):
        self.add(f"{name}.weight", *shape, scale=np.sqrt(2 / np.prod(shape[1:])))
        self.add(f"{name}.bias", shape[0], scale=0.1)

    def norm(self, name, width):
        self.add(f"{name}.weight", width, scale=0.1, shift=1)
        self.add(f"{name}.bias", width, scale=0.1)


def save(folder, config, processor=None, weights=None):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    if processor:
        (folder / "preprocessor_config.json").write_text(json.dumps(processor))
    if weights:
        save_file(dict(weights), folder / "model.safetensors")
    return folder


def vgg(folder, seed=0):
    weights, entering = Weights(seed), 3
    for position in (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28):
        weights.layer(f"features.{position}", 6, entering, 3, 3)
        entering = 6
    weights.layer("pre_logits.fc1", 24, 6, 7, 7)
    weights.layer("pre_logits.fc2", 24, 24, 1, 1)
    return save(folder, {"architecture": "vgg16", "pretrained_cfg": TIMM}, None, weights)


def siglip(folder, seed=0):
    weights = Weights(seed)
    weights.layer("embeddings.patch_embedding", 16, 3, 8, 8)
    weights.add("embeddings.position_embedding.weight", 16, 16)
    for block in ("encoder.layers.0", "encoder.layers.1"):
        for part in ("q", "k", "v", "out"):
            weights.layer(f"{block}.self_attn.{part}_proj", 16, 16)
        weights.norm(f"{block}.layer_norm1", 16)
        weights.norm(f"{block}.layer_norm2", 16)
    for block in ("encoder.layers.0", "encoder.layers.1", "head"):
        weights.layer(f"{block}.mlp.fc1", 24, 16)
        weights.layer(f"{block}.mlp.fc2", 16, 24)
    weights.norm("post_layernorm", 16)
    weights.norm("head.layernorm", 16)
    weights.add("head.probe", 1, 1, 16)
    weights.add("head.attention.in_proj_weight", 48, 16)
    weights.add("head.attention.in_proj_bias", 48)
    weights.layer("head.attention.out_proj", 16, 16)
    both = {f"vision_model.{name}": weight for name, weight in weights.items()}
    both["text_model.encoder.layers.0.mlp.fc1.weight"] = np.zeros((2, 2), "float32")
    return save(folder, {"model_type": "siglip", "vision_config": TOWER}, SQUASHED, both)


def dinov2(folder, seed=0):
    weights = Weights(seed)
    weights.add("embeddings.cls_token", 1, 1, 16)
    weights.add("embeddings.mask_token", 1, 16)
    weights.add("embeddings.position_embeddings", 1, 1 + 6 * 6, 16)
    weights.layer("embeddings.patch_embeddings.projection", 16, 3, 8, 8)
    for block in ("encoder.layer.0", "encoder.layer.1"):
        for part in ("attention.query", "attention.key", "attention.value", "output.dense"):
            weights.layer(f"{block}.attention.{part}", 16, 16)
        for number in (1, 2):
            weights.norm(f"{block}.norm{number}", 16)
            weights.add(f"{block}.layer_scale{number}.lambda1", 16, shift=1)
        weights.layer(f"{block}.mlp.fc1", 32, 16)
        weights.layer(f"{block}.mlp.fc2", 16, 32)
    weights.norm("layernorm", 16)
    config = {"model_type": "dinov2", **TOWER, "image_size": 48, "mlp_ratio": 2, "layerscale_value": 1.0}
    config |= {"use_swiglu_ffn": False, "hidden_dropout_prob": 0.0, "drop_path_rate": 0.0}
    return save(folder, config, CROPPED, weights)
