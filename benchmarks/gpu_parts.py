"""One device's side of `make check-gpu`: `python -m benchmarks.gpu_parts PRECISION OUT.json [--small] [PART...]`.

Each part does one kind of work from fixed weights on generated data. It gives values, which are compared with another
device's, and a rate. Dropout is off except in its own part, since each kind of device draws masks of its own.
"""

import argparse
import os
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from caplib.training import devices  # loads Keras, so it comes first

# isort: split
import keras
import numpy as np
from PIL import Image

from benchmarks import generated, random_encoders, random_language_models
from caplib import config, store
from caplib.decoders import new_decoder
from caplib.encoders import cache
from caplib.encoders.loading import load_encoder, tunable_encoder
from caplib.search import beam_search
from caplib.text.nouns import Nouns
from caplib.text.vocabulary import Vocabulary
from caplib.training import loop
from caplib.training.batches import CaptionBatches, GroupedBatches, PhotoBatches
from caplib.training.classifiers import fit_classifier
from caplib.training.compiled import Compiled
from caplib.training.objectives import STEPS_TO_REPAY_XLA, caption_objective
from caplib.training.self_critical import SampledBatches, fit_self_critical

EPOCHS = 3
_WORDS = 8  # in every caption, so that a step compiles once
_VOCABULARY = Vocabulary([generated.spelt(token) for token in range(generated.SPECIAL, generated.WORDS)])
_BASE = {"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12, "patch_size": 16, "image_size": 224}
_DINOV2_SMALL = _BASE | {"hidden_size": 384, "num_attention_heads": 6, "patch_size": 14}
# For each family: how to write one of real size, and the packages that it needs.
_ENCODERS: dict[str, tuple[dict[str, Any], tuple[str, ...]]] = {
    "vgg": ({"filters": (64, 128, 256, 512, 512), "width": 4096}, ()),
    "resnet": ({"side": 224}, ("keras_hub",)),
    "siglip": ({"tower": _BASE, "inner": 3072, "gain": 0.5}, ()),
    "dinov2": ({"tower": _DINOV2_SMALL, "ratio": 4, "gain": 0.5}, ("keras_hub",)),
    "smolvlm": ({"tower": _BASE | {"image_size": 512}, "inner": 3072, "square": 4}, ()),
    "vit": ({"tower": _BASE}, ("torch", "transformers")),
}
_DECODERS: dict[str, tuple[Any, tuple[int, ...]]] = {
    "merge": (config.MergeConfig(word_dropout=0), (1, 1, 4096)),
    "attention": (config.AttentionConfig(side=4, dropout=0, photo_dropout=0), (4, 4, 512)),
    "transformer": (config.TransformerConfig(dropout=0), (1, 17, 768)),
    "copying": (config.CopyingConfig(dropout=0, noun_dropout=0), (1, 17, 768)),
}

Result = dict[str, Any]  # "values", and for most parts "per_second" and its "unit"


@dataclass
class Check:
    """With `small`, the networks and the data are tiny and the rates mean nothing. That is for testing the check."""

    precision: str
    small: bool
    scratch: Path

    def parts(self) -> Iterator[tuple[str, Callable[[], Result]]]:
        for kind in _DECODERS:
            yield kind, partial(self.training, kind)
        yield "language", self.language
        yield "dropout", self.dropout
        yield "resuming", self.resuming
        yield "beam-search", self.beam_search
        yield "self-critical", self.self_critical
        for family in _ENCODERS:
            yield family, partial(self.encoding, family)
        yield "fine-tuning", self.fine_tuning

    def training(self, kind: str, **changes: float) -> Result:
        """The losses of a decoder under the compiled step of a long run."""
        batches, objective = self._batches(kind), self._objective(kind, self.precision, **changes)
        losses = self._fit(objective, batches, self._folder(), EPOCHS)
        one_epoch = partial(loop.train_epoch, objective, batches, np.random.default_rng(0))
        return {"values": losses, **self._rate(one_epoch, len(batches.captions), "captions")}

    def language(self) -> Result:
        """The losses of LoRA and a connector, on a language model of SmolLM2's size with random weights."""
        sizes = random_language_models.TINY if self.small else random_language_models.SMOLLM2
        settings = config.LanguageConfig(model=str(random_language_models.llama(self._folder(), sizes)))
        topics, captions = (some[:8] for some in self._topics)
        tokens = [[[1, *(6 + word % 300 for word in words[:_WORDS]), 0] for words in some] for some in captions]
        batches = GroupedBatches(_generated_features(topics, (4, 4, 768)), tokens, 20)
        decoder = new_decoder(settings, np.ones((1, 1)), 768, devices.number_format(self.precision))
        _fix_weights(decoder, gain=0.1)
        objective = caption_objective(decoder, config.TrainingConfig(learning_rate=2e-4), len(batches), self.precision)
        folder = self._folder()
        history = loop.fit(objective, batches, lambda: {"val_loss": 0}, folder, epochs=EPOCHS, **_options(folder))
        return {"values": _falling(history["loss"].tolist()), **_rate_after_first(history, 40, "captions")}

    def dropout(self) -> Result:
        """Training with it, then the share of values that a mask keeps, that two masks keep, and their mean."""
        result = self.training("transformer", dropout=0.1, photo_dropout=0.1, region_dropout=0.1)
        layer = self._decoder("merge", self.precision, photo_dropout=0.25).photo_dropout
        ones = keras.ops.ones((1024, 1024))
        first, second = (keras.ops.convert_to_numpy(layer(ones, training=True)) for _ in range(2))
        result["values"] += [float(np.mean(values)) for values in (first > 0, first * second > 0, first)]
        return result

    def resuming(self) -> Result:
        """One epoch in float16, whose loss is scaled, and the others from its checkpoint in another format."""
        batches, folder = self._batches("merge"), self._folder()
        first_format = "float32" if self.precision == "float32" else "float16"
        self._fit(self._objective("merge", first_format), batches, folder, 1)
        resumed = self._objective("merge", self.precision)
        resumed.set_weights([np.zeros_like(weight) for weight in resumed.get_weights()])  # only the file can help it
        return {"values": self._fit(resumed, batches, folder, EPOCHS)}

    def beam_search(self) -> Result:
        """The log-probability of each photo's best caption. Search always runs in float32."""
        decoder, features = Compiled(self._decoder("transformer", "float32")), self._features("transformer")
        devices.set_tf32(self.precision)
        search = partial(beam_search, decoder, features, config.SearchConfig(beams=3, max_words=_WORDS))
        return {"values": search()[1].tolist(), **self._rate(search, len(features), "photos")}

    def self_critical(self) -> Result:
        """The probability of the rewarded first words, before training and after each epoch."""
        decoder, features = self._decoder("merge", "float32"), self._features("merge")
        favourites = range(generated.SPECIAL, generated.SPECIAL + 4)  # the only words that it may draw at first
        decoder.next_word.bias.assign(np.where(np.isin(np.arange(generated.WORDS), favourites), 0, -30))
        references = [[[generated.spelt(favourites[photo % 2])] * 4] for photo in range(len(features))]
        settings = config.SelfCriticalConfig(epochs=EPOCHS, max_words=4, learning_rate=1e-4, batch_size=8)
        batches, compiled = SampledBatches(decoder, _VOCABULARY, features, references, settings), Compiled(decoder)
        shares = []

        def rewarded_share() -> float:
            logits, _, _ = compiled.advance(np.full((len(features), 1), generated.START), *compiled.start(features))
            odds = np.exp(logits[:, 0, favourites])
            shares.append(float(np.mean(odds[:, :2].sum(axis=1) / odds.sum(axis=1))))
            return shares[-1]

        rewarded_share()
        folder = self._folder()
        history = fit_self_critical(decoder, batches, rewarded_share, folder, self.precision, **_options(folder))
        if not shares[-1] > shares[0]:
            raise ValueError(f"The rewarded words become no likelier: {shares}.")
        return {"values": shares, **_rate_after_first(history, len(features), "photos")}

    def encoding(self, family: str) -> Result:
        """Features of JPEG files. The rate includes decoding them."""
        if absent := [name for name in _ENCODERS[family][1] if not find_spec(name)]:
            return {"skipped": f"{absent[0]} is not installed"}
        encoder = load_encoder(self._checkpoint(family), precision=self.precision)
        values = cache.encode([encoder], self._photos[:4])[0].reshape(4, -1)[:, :64]
        photos = self._photos if devices.gpu() else self._photos[:8]
        return {"values": values.ravel().tolist(), **self._rate(partial(cache.encode, [encoder], photos), len(photos))}

    def fine_tuning(self) -> Result:
        """The losses of VGG16's top, which Models 2 and 4 train, on generated maps."""
        encoder = tunable_encoder(self._checkpoint("vgg"), "tuned", 16 if self.small else 1024, self.precision)
        for layer in encoder.tuned_convolutions:
            layer.dtype_policy = devices.policy(self.precision)
        classifier = keras.Sequential([encoder.top, keras.layers.Dense(5)])
        _fix_weights(classifier, gain=2)
        topics = self._topics[0][:32]
        maps = _generated_features(topics, classifier.input_shape[1:])
        settings = config.FinetuneConfig(epochs=EPOCHS, batch_size=16, learning_rate=2e-3)
        train, held_out = PhotoBatches(maps, topics % 5, 16), PhotoBatches(maps[:2], topics[:2] % 5, 16)
        folder = self._folder()
        history = fit_classifier(classifier, lambda: None, train, held_out, settings, self.precision, folder, folder)
        return {"values": _falling(history["loss"].tolist()), **_rate_after_first(history, len(maps), "photos")}

    @cached_property
    def _topics(self) -> tuple[Any, list[list[list[int]]]]:
        return generated.topics_and_captions(16 if self.small else 128, 5)

    @cached_property
    def _photos(self) -> list[Path]:
        rng, photos = np.random.default_rng(0), [self.scratch / f"{n}.jpg" for n in range(4 if self.small else 256)]
        for photo in photos:
            Image.fromarray(rng.integers(256, size=(30, 40, 3), dtype="uint8")).resize((640, 480)).save(photo)
        return photos

    def _checkpoint(self, family: str) -> Path:
        folder, size = self.scratch / family, {} if self.small else _ENCODERS[family][0]
        write = getattr(random_encoders, family, None) or getattr(random_language_models, family)
        return folder if folder.exists() else write(folder, **size)

    def _features(self, kind: str) -> Any:
        return _generated_features(self._topics[0], _DECODERS[kind][1])

    def _batches(self, kind: str) -> CaptionBatches:
        tokens = [[[generated.START, *words[:_WORDS], generated.END] for words in some] for some in self._topics[1]]
        return CaptionBatches(self._features(kind).astype("float16"), tokens, 32)

    def _decoder(self, kind: str, precision: str, **changes: float) -> keras.Model:
        settings, shape = _DECODERS[kind]
        if self.small:
            narrow = {"width": 16, "inner_width": 32, "layers": 1, "filters": 8, "attention_width": 8}
            changes |= {name: value for name, value in narrow.items() if hasattr(settings, name)}
        keras.utils.set_random_seed(0)
        vectors, number_format = generated.word_vectors(), devices.number_format(precision)
        decoder = new_decoder(replace(settings, **changes), vectors, shape[-1], number_format)
        if kind == "copying":
            vectors = np.random.default_rng(0).standard_normal((100, shape[-1]), "float32") / np.sqrt(shape[-1])
            words, zeros = tuple(map(generated.spelt, range(100, 200))), np.zeros(shape[-1])
            decoder.offer(Nouns(words, vectors, offset=zeros, mean=zeros), _VOCABULARY)
        _fix_weights(decoder)
        return decoder

    def _objective(self, kind: str, precision: str, **changes: float) -> keras.Model:
        decoder = self._decoder(kind, precision, **changes)
        return caption_objective(decoder, config.TrainingConfig(), STEPS_TO_REPAY_XLA, precision)

    def _fit(self, objective: keras.Model, batches: CaptionBatches, folder: Path, epochs: int) -> list[float]:
        held_out = CaptionBatches(batches.features, [[caption.tolist() for caption in batches.captions[:4]]], 4)
        losses = loop.fit(objective, batches, held_out, folder, epochs=epochs, **_options(folder))["loss"].tolist()
        return _falling(losses) if epochs > 1 else losses

    def _folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def _rate(self, work: Callable[[], object], count: int, unit: str = "photos") -> Result:
        """The work has run before, so it is compiled. It is repeated for two seconds."""
        began, turns = time.perf_counter(), 0
        while not turns or (not self.small and time.perf_counter() - began < 2):
            work()
            turns += 1
        return {"per_second": round(turns * count / (time.perf_counter() - began), 1), "unit": unit}


def _options(folder: Path) -> dict[str, Any]:
    return {"label": "Training", "logs": folder, "seed": 0}


def _generated_features(topics: Any, shape: tuple[int, ...]) -> Any:
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((generated.TOPICS, *shape), "float32")
    return 0.2 * np.maximum(centres[topics] + rng.standard_normal((len(topics), *shape), "float32"), 0)


def _fix_weights(model: keras.Model, gain: float = 1) -> None:
    """NumPy draws them, because a backend's random numbers may depend on the device."""
    rng = np.random.default_rng(0)
    for weight in (each for each in model.trainable_weights if len(each.shape) > 1):
        weight.assign(rng.standard_normal(weight.shape, "float32") * float(gain / np.prod(weight.shape[:-1])) ** 0.5)


def _falling(losses: list[float]) -> list[float]:
    if not losses[-1] < losses[0]:
        raise ValueError(f"The loss does not fall: {losses}.")
    return losses


def _rate_after_first(history: Any, count: int, unit: str) -> Result:
    """The first epoch compiles, so the rate is that of the others."""
    return {"per_second": round((EPOCHS - 1) * count / history["seconds"][1:].sum(), 1), "unit": unit}


def _tried(part: Callable[[], Result]) -> Result:
    """One part's failure must not hide what the others find."""
    try:
        return part()
    except Exception as error:
        traceback.print_exc()
        return {"failed": f"{type(error).__name__}: {error}"[:500]}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("precision", help='or "find", to do no work')
    parser.add_argument("out", type=Path)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--small", action="store_true")
    given = parser.parse_intermixed_args()
    found: Result = {"backend": devices.backend(), "device": devices.device(), "gpu": bool(devices.gpu())}
    if given.precision != "find":
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["CAPLIB_HOME"] = scratch
            parts = dict(Check(given.precision, given.small, Path(scratch)).parts())
            found["precision"] = devices.number_format(given.precision)
            found["parts"] = {name: _tried(parts[name]) for name in given.parts or parts}
    store.write_json(given.out, found)


if __name__ == "__main__":
    main()
