"""Captioning through ONNX Runtime where that is faster, and through Keras where it is not, or where it fails."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from caplib.config import LanguageConfig, SearchConfig
from caplib.encoders.encoder import Encoder
from caplib.errors import CaplibError, cause_of, unknown
from caplib.folders.model import ModelFolder, named_model
from caplib.images import Photo
from caplib.inference.captioner import PhotoCaptioner
from caplib.inference.captioning import Captioning, output_vocabulary
from caplib.inference.captions import ScoredCaption, listed_photos
from caplib.portable.cache import NotConvertedError, converted_folder
from caplib.portable.runtime import ConvertedModel, GraphError
from caplib.store import provenance
from caplib.text.vocabulary import Vocabulary
from caplib.util import backends, hardware
from caplib.util.arrays import Floats, Pixels
from caplib.util.progress import status

__all__ = ["fastest_captioner"]

PRECISIONS = ("auto", "float32")
_MANY_PHOTOS = 400  # from here on, a GPU or bfloat16 repays the time that Keras takes to start
_MOST_WORKERS, _PHOTOS_A_WORKER = 6, 8  # each worker takes about 0.2 GB


def fastest_captioner(model: str | Path | ModelFolder, *, photos: int = 1, precision: str = "auto") -> PhotoCaptioner:
    """A model as `caplib caption` runs it. It has the methods of `Captioner` that take photos.

    Its first use converts the model for ONNX Runtime, which takes up to a minute.

    Args:
        model: "en", "en-large", "ar", a model's folder, or its name on the Hugging Face hub.
        photos: About how many photos it is for. For hundreds, Keras is faster on some computers.
        precision: "float32" turns off 8-bit weights and 16-bit arithmetic.

    Example:
        >>> from caplib.data.samples import sample_photos
        >>> "cat" in fastest_captioner("en").caption([sample_photos()["cat"]])[0]
        True
    """
    check_precision(precision)
    model = model if isinstance(model, ModelFolder) else named_model(model)
    if photos < _MANY_PHOTOS or not _keras_has_faster_arithmetic(model, precision):
        try:
            return ConvertedCaptioner(model, precision, photos)
        except Exception as error:  # ONNX Runtime's own errors have no common class
            if isinstance(error, CaplibError) and not isinstance(error, NotConvertedError):
                raise
            _say_why_keras(error)
    return _in_keras(model, precision)


def _in_keras(model: ModelFolder, precision: str) -> PhotoCaptioner:
    from caplib.captioner import Captioner

    return Captioner.load(model.path, precision=precision)


def _say_why_keras(error: Exception) -> None:
    reason = error if isinstance(error, NotConvertedError) else cause_of(error)
    status(f"This model runs in Keras, which starts more slowly, since ONNX Runtime cannot run it. {reason}.")


def check_precision(precision: str) -> None:
    if precision not in PRECISIONS:
        raise unknown("precision", precision, PRECISIONS)


def _keras_has_faster_arithmetic(model: ModelFolder, precision: str) -> bool:
    """On a CPU, what bfloat16 gains in the encoder is lost again in a language model."""
    has_gpu = bool(hardware.nvidia_card()) or hardware.is_apple_silicon()
    if has_gpu and (backends.tensorflow_has_cuda() or backends.choose() != "tensorflow"):
        return True
    return provenance.has_bfloat16() and precision == "auto" and not isinstance(model.decoder, LanguageConfig)


class ConvertedCaptioner(PhotoCaptioner):
    """All the cores work on one photo if there are few. If there are many, it is faster to give each core its own."""

    def __init__(self, model: ModelFolder, precision: str, photos: int) -> None:
        self._precision, graphs = precision, converted_folder(model, precision)
        cores = min(hardware.cores(), hardware.physical_cores())  # ONNX Runtime would count those of other jobs too
        self._workers = min(cores, _MOST_WORKERS) if photos >= _PHOTOS_A_WORKER * cores else 1
        self._turns = threading.Semaphore(self._workers)
        self._model, self._converted = model, ConvertedModel(graphs, threads=1 + cores - self._workers)
        self.search = self._converted.search

    def iter_captions(
        self, photos: Iterable[Photo], n: int = 1, search: SearchConfig | None = None
    ) -> Iterator[list[ScoredCaption] | CaplibError]:
        photos, done = listed_photos(photos, "iter_captions"), 0
        try:
            for captions in super().iter_captions(photos, n, search):
                yield captions
                done += 1
        except GraphError as error:
            _say_why_keras(error)
            yield from _in_keras(self._model, self._precision).iter_captions(photos[done:], n, search)

    def _encode(self, pixels: Pixels) -> Floats:
        with self._turns:
            return self._converted.encode(pixels)

    @property
    def _captioning(self) -> Captioning:
        return Captioning(self._converted.decoder, self._converted.rules, workers=self._workers)

    @cached_property
    def _encoder(self) -> Encoder:
        (spec, key), load = self._model.encoder, self._converted.preprocessing.load
        return _Encoder(spec=spec, key=key, precision="auto", batch=1, load=load, trunk=self._encode)

    @cached_property
    def _output_vocabulary(self) -> Vocabulary:
        return output_vocabulary(self._model.vocabulary, self._model.nouns)

    def _attending(self) -> tuple[Any, str]:
        return self._converted.decoder, self._model.decoder.kind


@dataclass(frozen=True, kw_only=True)
class _Encoder(Encoder):
    trunk: Callable[[Pixels], Floats]
    trunk_weights: int = 0
    compiles = False

    def finish(self, frozen: Floats) -> Floats:
        """The decoder's graph lays out the features."""
        return frozen

    def _run_trunk(self, pixels: Pixels) -> Floats:
        return self.trunk(pixels)
