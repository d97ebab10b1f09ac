"""Writes what tests/test_promises.py holds later versions to. Run `python tests/stored/record.py` from the checkout.

It records the public interface, and small artefacts of the current format unless that format has some.
"""

import argparse
import importlib
import inspect
import os
import pkgutil
import sys
from pathlib import Path

import numpy as np

import caplib
from caplib import store
from caplib.cli import _parser

HERE = Path(__file__).parent
FEATURES = np.sin(np.arange(2 * 5 * 4, dtype="float32")).reshape(2, 1, 5, 4)
TOKENS = np.array([[1, 4, 5], [1, 6, 4]], "int32")


def features_for(kind):
    return FEATURES[:, :, 1:].reshape(2, 2, 2, 4) if kind == "attention" else FEATURES


def interface():
    """Each public function's and command's parameters: "name" if it is needed, "name=" if not, after "*" by keyword."""
    found = {}
    for module in pkgutil.walk_packages(caplib.__path__, "caplib."):
        if not module.name.startswith(("caplib.__main__", "caplib.serve.")):  # the page needs its extra
            imported = importlib.import_module(module.name)
            for name in getattr(imported, "__all__", ()):
                found |= _described(f"{module.name}.{name}", getattr(imported, name))
    (commands,) = (action for action in _parser()._actions if isinstance(action, argparse._SubParsersAction))
    for name, parser in commands.choices.items():
        flags = (f"*{flag}" + "=" * (not each.required) for each in parser._actions for flag in each.option_strings)
        found[f"caplib {name}"] = [*(each.dest for each in parser._actions if not each.option_strings), *flags]
    return found


def _described(name, thing):
    found = {name: []}
    if inspect.isfunction(function := getattr(thing, "__init__" if inspect.isclass(thing) else "__func__", thing)):
        found[name] = [
            f"*{each.name}="
            if each.kind is each.VAR_KEYWORD
            else "*" * (each.kind is each.KEYWORD_ONLY) + each.name + "=" * (each.default is not each.empty)
            for each in inspect.signature(function).parameters.values()
        ]
    for member, value in vars(thing).items() if inspect.isclass(thing) else ():
        if not member.startswith("_"):
            found |= _described(f"{name}.{member}", value)
    return found


def artefacts(folder):
    from PIL import Image

    sys.path.insert(0, str(HERE.parent))
    import made_up

    from caplib.captioner import Captioner
    from caplib.config import AttentionConfig, MergeConfig, SearchConfig, TransformerConfig
    from caplib.decoders import new_decoder
    from caplib.encoders import cache
    from caplib.encoders.loading import load_encoder
    from caplib.encoders.specs import encoder_spec
    from caplib.text import Vocabulary

    os.environ["CAPLIB_HOME"] = str(folder)
    configs = {
        "merge": MergeConfig(width=4),
        "attention": AttentionConfig(side=2, convolutions=2, filters=4, width=4, attention_width=4),
        "transformer": TransformerConfig(side=2, layers=1, width=4, heads=2, inner_width=4),
    }
    encoder, rng, wanted = (encoder_spec("resnet18"), encoder_spec("resnet18").key), np.random.default_rng(0), {}
    for kind, config in configs.items():
        decoder = new_decoder(config, np.ones((7, 4), "float32"), 4)
        decoder.set_weights([rng.normal(size=weights.shape) for weights in decoder.get_weights()])
        Captioner(decoder, Vocabulary(["dog", "runs", "على"]), encoder, SearchConfig()).save(folder / kind, lang="en")
        wanted[kind] = np.array(decoder((features_for(kind), TOKENS))).round(5).tolist()
    Image.new("RGB", (8, 8), "teal").save(folder / "teal.png")
    cache.extract([load_encoder(*encoder)], [folder / "teal.png"])
    wanted["features"] = float(cache.Features(encoder[1], [folder / "teal.png"])[:].sum())
    made_up.experiment(folder / "results" / "stored", 0.7, seeds=1, known=made_up.references(photos=4))
    store.write_json(folder / "wanted.json", wanted, indent=None)
    for lock in folder.rglob(".lock"):
        lock.unlink()


if __name__ == "__main__":
    store.write_text(
        HERE / "interface.txt", "".join(f"{k}: {' '.join(v)}".strip() + "\n" for k, v in interface().items())
    )
    if not (folder := HERE / f"format{store.FORMAT}").exists():
        artefacts(folder)
