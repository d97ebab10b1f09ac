"""`en-large` as transformers saves a model: SmolVLM, with the adapter added to its weights."""

import shutil
from pathlib import Path

import h5py
import ml_dtypes
import numpy as np
from safetensors.numpy import load_file, save_file

from caplib.folders.model import LARGE, WEIGHTS, named_model


def write_merged(folder: Path) -> None:
    model = named_model(LARGE)
    files = model.encoder[0].files
    weights = load_file(files.weight_files()[0])
    with h5py.File(model.path / WEIGHTS) as adapter:
        for number, block in adapter["layers"].items():
            for name, lora in block.items():
                part = "self_attn" if name in ("q_proj", "k_proj", "v_proj", "o_proj") else "mlp"
                key = f"model.text_model.layers.{number}.{part}.{name}.weight"
                change = np.array(lora["lora_down"]) @ np.array(lora["lora_up"])
                weights[key] = (weights[key].astype("float32") + change.T).astype(ml_dtypes.bfloat16, order="C")
    folder.mkdir(exist_ok=True)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    for name in ("config.json", "generation_config.json", "tokenizer.json"):
        shutil.copyfile(str(files.find(name)), folder / name)
