"""Converting a model to ONNX. It runs in a process of its own, with Keras on TensorFlow and on the CPU."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import caplib.training.devices  # noqa: F401  (loads Keras, so it comes first)

# isort: split
import numpy as np

from caplib import host, store
from caplib.decoders import LanguageDecoder
from caplib.decoders.with_encoder import without_blocks
from caplib.encoders.families import stated_preprocessing
from caplib.encoders.loading import load_encoder
from caplib.encoders.preprocessing import Preprocessing, probe_photo
from caplib.folders.model import ModelFolder
from caplib.inference.captioning import output_vocabulary
from caplib.inference.loading import read_decoder
from caplib.portable import traced
from caplib.portable.encoders import finishing, write_encoder
from caplib.portable.graph import Graph, write_overflow_test
from caplib.portable.language import write_language_model
from caplib.portable.runtime import OVERFLOW, SETTINGS, Session, encode, load_decoder
from caplib.search import as_floats, start_search
from caplib.util import hardware
from caplib.util.arrays import Floats, Ints
from caplib.util.progress import progress

# How far a graph's output may be from that of Keras, as a share of its length: in float32, and with 8-bit weights.
_TOLERANCE = {False: 5e-3, True: 0.2}


class _Probe(NamedTuple):
    """Two photos, as the encoder's graph gives them and as Keras does. `finish` turns the first into the second."""

    encoded: Floats
    features: Floats
    finish: traced.Traceable


def convert(path: Path, folder: Path, quantised: bool) -> None:
    """Write the files that `ConvertedModel` reads. Raises ValueError if the graphs do not do what Keras does.

    Graphs that are to be quantised are first checked in float32, since rounding could hide an edit to the Keras code.
    """
    logging.getLogger("tf2onnx").setLevel(logging.CRITICAL)  # what it cannot convert fails the check
    model, formats = ModelFolder(path), (False, True) if quantised else (False,)
    spec = model.encoder[0]
    if (steps := spec.architecture.preprocessing or stated_preprocessing(spec.files)) is None:
        raise ValueError(f"Only transformers can prepare photos for the encoder {spec.name}")

    if quantised:
        write_overflow_test(folder / OVERFLOW)
    with progress("Converting", 3 + len(formats), "step") as bar:
        probe = _convert_encoder(folder / "encoder.onnx", model, steps, formats)
        host.free_memory()
        bar.update(2)
        network = read_decoder(model)
        tokens = np.random.default_rng(0).integers(len(model.vocabulary), size=(6, 4), dtype="int32")
        tokens[:, 0] = model.vocabulary.special_tokens.start
        wanted = _logits(network, probe.features, tokens)
        bar.update()
        for in_eight_bits in formats:
            decoder = _write_decoder(folder, network, probe, in_eight_bits)
            found = _logits(load_decoder(folder, decoder, hardware.cores()), probe.encoded, tokens)
            _check("decoder", found, wanted, in_eight_bits)
            bar.update()

    vocabulary = output_vocabulary(model.vocabulary, model.nouns)
    settings = {"preprocessing": steps, "decoder": decoder, "search": model.search, "spaces": vocabulary.spaces}
    settings |= {"special_tokens": vocabulary.special_tokens, "spelling": vocabulary.spelling}
    store.write_json(folder / SETTINGS, settings, indent=None)


def _convert_encoder(file: Path, model: ModelFolder, steps: Preprocessing, formats: tuple[bool, ...]) -> _Probe:
    encoder = load_encoder(*model.encoder, precision="float32")
    photos = [probe_photo(240, 320), probe_photo(300, 200)[::-1]]
    features = encoder.finish(encoder.frozen_output(np.stack(list(map(encoder.load, photos))))).astype("float32")
    finish, pixels, outputs = finishing(encoder), np.stack(list(map(steps.load, photos))), []
    for in_eight_bits in formats:
        write_encoder(file, encoder, steps, in_eight_bits)
        host.free_memory()
        outputs.append(encode(Session(file, hardware.cores()), pixels))
        _check("encoder", as_floats(finish.function(outputs[-1])), features, in_eight_bits)
    return _Probe(outputs[0], features, finish)


def _write_decoder(folder: Path, network: Any, probe: _Probe, quantised: bool) -> dict[str, Any]:
    decoder = without_blocks(network)

    def prepare(encoded: Any) -> Any:
        features = probe.finish.function(encoded)
        return features if decoder is network else network.blocks(features, training=False)

    preparing = traced.Traceable(prepare, [*probe.finish.layers, *([] if decoder is network else [network.blocks])])
    if not isinstance(decoder, LanguageDecoder):
        return traced.write_decoder(folder, decoder, preparing, probe.encoded)
    traced.write_prompt(folder, decoder, preparing, probe.encoded)
    return write_language_model(Graph(folder / "advance.onnx", quantised), decoder, network.special_tokens.end)


def _logits(decoder: Any, features: Floats, tokens: Ints) -> Floats:
    """For several captions of each photo, as a softmax sees them: less the largest, and without the hopeless ones."""
    logits = as_floats(decoder.advance(tokens, *start_search(decoder, features, len(tokens) // len(features)))[0])
    return np.maximum(logits - logits.max(axis=-1, keepdims=True), -30)


def _check(part: str, found: Floats, wanted: Floats, quantised: bool) -> None:
    if not np.linalg.norm(found - wanted) <= _TOLERANCE[quantised] * np.linalg.norm(wanted):
        raise ValueError(f"The graph of its {part} gives other values than Keras does")
