"""A SmolVLM model as one of caplib's, with an empty adapter, so that it is scored and trained like any saved model."""

import io
from dataclasses import replace
from pathlib import Path

import h5py

from caplib import store
from caplib.config import LanguageConfig, SearchConfig
from caplib.encoders.specs import View, encoder_spec, manifest_entry
from caplib.errors import CaplibError
from caplib.folders.model import PRETRAINED, WEIGHTS, WORDS, ModelFolder, named_model
from caplib.store.model_files import is_for_transformers

_MOST_TOKENS = 48


def starting_model(name: str | Path, base: Path = Path()) -> ModelFolder:
    """What `--from` names: a model of caplib's or a SmolVLM model, on the hub or in a folder."""
    if name not in PRETRAINED and is_for_transformers(name):
        return ModelFolder(_untouched(str(name)))
    return named_model(name, base)


def _untouched(name: str) -> Path:
    decoder = LanguageConfig(model=name, window=_MOST_TOKENS).pinned()
    model = decoder.language_model
    if not model.sees_photos:
        raise CaplibError(
            f"{name} is a language model that has never seen a photo, so it is no starting model. Use the language "
            "decoder with this model as its decoder.model, or start from HuggingFaceTB/SmolVLM-256M-Instruct."
        )
    decoder = replace(decoder, side=model.side, connector=False)
    spec = encoder_spec(name)
    encoder = manifest_entry(spec, View(spec, decoder.layout, decoder.side).key)
    fingerprint = store.fingerprint(encoder, decoder)
    folder = store.home() / "untouched" / fingerprint
    with store.locked(folder):
        if not store.is_finished(folder, fingerprint):
            with h5py.File(empty := io.BytesIO(), "w"):
                pass
            store.write_bytes(folder / WEIGHTS, empty.getvalue())
            model.vocabulary("en").save(folder / WORDS)
            store.finish(
                folder,
                fingerprint=fingerprint,
                untouched=decoder.model.removeprefix("./"),
                encoder=encoder,
                decoder={
                    "kind": decoder.kind,
                    "settings": decoder,
                    "word_width": 1,
                    "feature_width": model.sizes.width,
                },
                search=SearchConfig(beams=1, max_words=_MOST_TOKENS),
                lang="en",
            )
    return folder
