"""Running a model through ONNX Runtime where that is faster than Keras, and where it works."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from caplib.config import LanguageConfig
from caplib.encoders.encoder import Encoder
from caplib.errors import CaplibError, cause_of
from caplib.folders.model import ModelFolder
from caplib.inference.captioning import Captioning, Runner
from caplib.portable.cache import NotConvertedError, converted_folder
from caplib.portable.runtime import ConvertedModel
from caplib.store import provenance
from caplib.util import backends, hardware
from caplib.util.arrays import Floats, Pixels
from caplib.util.progress import status

_MANY_PHOTOS = 400  # from here on, a GPU or bfloat16 repays the time that Keras takes to start
_MOST_WORKERS, _PHOTOS_A_WORKER = 6, 8  # each worker takes about 0.2 GB


class Graphs:
    """A model's graphs, which are converted and opened at their first use. Once closed, they stay so."""

    def __init__(self, model: ModelFolder, precision: str) -> None:
        self._model, self._precision = model, precision
        self._open: Runner | None = None
        self._is_closed = False

    def runner(self, photos: int) -> Runner | None:
        """What captions this many photos, or None if Keras should.

        All the cores work on one photo if there are few. If there are many, it is faster to give each core its own.
        """
        if photos >= _MANY_PHOTOS and self._keras_has_faster_arithmetic():
            self.close()
        cores = min(hardware.cores(), hardware.physical_cores())  # ONNX Runtime would count those of other jobs too
        workers = min(cores, _MOST_WORKERS) if photos >= _PHOTOS_A_WORKER * cores else 1
        if self._is_closed or (self._open and self._open.captioning.workers == workers):
            return self._open
        self._open = None  # so that two are never in memory
        try:
            self._open = self._opened(workers, threads=1 + cores - workers)
        except Exception as error:  # ONNX Runtime's own errors have no common class
            if isinstance(error, CaplibError) and not isinstance(error, NotConvertedError):
                raise
            self.give_up(error)
        return self._open

    def close(self) -> None:
        self._open, self._is_closed = None, True

    def give_up(self, error: Exception) -> None:
        reason = error if isinstance(error, NotConvertedError) else cause_of(error)
        status(f"This model runs in Keras, which starts more slowly, since ONNX Runtime cannot run it. {reason}.")
        self.close()

    def _opened(self, workers: int, threads: int) -> Runner:
        converted = ConvertedModel(converted_folder(self._model, self._precision), threads)
        turns = threading.Semaphore(workers)

        def trunk(pixels: Pixels) -> Floats:
            with turns:
                return converted.encode(pixels)

        (spec, key), load = self._model.encoder, converted.preprocessing.load
        encoder = _Encoder(spec=spec, key=key, precision="auto", batch=1, load=load, trunk=trunk)
        captioning = Captioning(converted.decoder, converted.rules, workers=workers)
        return Runner(captioning, encoder, converted.decoder, self._model.decoder.kind)

    def _keras_has_faster_arithmetic(self) -> bool:
        """On a CPU, what bfloat16 gains in the encoder is lost again in a language model."""
        has_gpu = bool(hardware.nvidia_card()) or hardware.is_apple_silicon()
        if has_gpu and (backends.tensorflow_has_cuda() or backends.choose() != "tensorflow"):
            return True
        is_language_model = isinstance(self._model.decoder, LanguageConfig)
        return provenance.has_bfloat16() and self._precision == "auto" and not is_language_model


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
