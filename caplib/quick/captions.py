"""Captions from a model's kept graphs, which are written first if they are missing."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from caplib import store
from caplib.config import TransformerConfig
from caplib.encoders.encoder import Encoder, maps_of, preprocessing_of
from caplib.encoders.specs import View
from caplib.errors import CaplibError, cause_of
from caplib.folders.model import ModelFolder, model_files
from caplib.inference.captioning import Captioning, output_vocabulary
from caplib.inference.captions import ScoredCaption
from caplib.store import provenance
from caplib.training import backend, launch
from caplib.util import backends
from caplib.util.arrays import Floats, Ints, Pixels, pad_rows

_PACKAGE = Path(__file__).parents[1]
_ROOM = 2e9  # bytes that must be free: several times what SigLIP's graph takes
_MOST_DECODERS = 8


def quick_captions(
    model: ModelFolder, photos: Sequence[Path], n: int
) -> Iterator[list[ScoredCaption] | CaplibError] | None:
    """As `Captioner.iter_captions`, or None where only that can do the work."""
    spec, key = model.encoder
    view = View.named(spec, key)
    fits = view and spec.architecture.family in ("siglip", "dinov2") and isinstance(model.decoder, TransformerConfig)
    if model.trained_blocks or not (fits and _is_plain_process()) or (home := _own_folder()) is None:
        return None
    files = [store.digest(model.path / name) for name in model_files(model.decoder)]
    encoding, decoding = home / f"encoder_{store.fingerprint(spec.key)}", home / f"decoder_{store.fingerprint(files)}"
    os.environ["TF_XLA_FLAGS"] = f'--tf_xla_persistent_cache_directory="{encoding}"'
    graphs = _graphs_without_keras()
    with store.locked(home):
        if missing := [folder for folder in (encoding, decoding) if not store.is_finished(folder, folder.name)]:
            try:
                _write(model, encoding, decoding, missing)
            except graphs.NestedError:  # a student's edit may bring a loop
                return None
        trunk, start, advance = map(graphs.read_graph, (encoding / "trunk", decoding / "start", decoding / "advance"))
        batch = store.read_manifest(encoding / store.MANIFEST)["batch"]
        decoder = _Decoder(start, advance, store.read_manifest(decoding / store.MANIFEST)["memory_arrays"])
    load = preprocessing_of(spec).load
    encoder = _Encoder(spec=spec, key=key, precision="auto", batch=batch, load=load, view=view, trunk=trunk)
    captioning = Captioning(decoder, output_vocabulary(model.vocabulary, model.nouns), model.feature_width)
    return captioning.of_photos(encoder, photos, n, model.search)


def _is_plain_process() -> bool:
    """Whether TensorFlow is yet to load, and will run on an x86 CPU under Linux with no settings of the user's."""
    chosen = any(map(os.environ.get, ("TF_XLA_FLAGS", "XLA_FLAGS", launch.VARIABLE)))
    on_tensorflow = backends.choose() == "tensorflow"
    on_cpu = bool(provenance.processor("flags")) and not shutil.which("nvidia-smi")
    return on_tensorflow and on_cpu and not chosen and not {"tensorflow", "keras"} & sys.modules.keys()


def _own_folder() -> Path | None:
    """The folder for this code on this kind of CPU, or None without room. Those of other code are deleted.

    It holds machine code, so it is one that only this user can write to.
    """
    mine = store.home() / "compiled" / store.fingerprint(os.getuid(), str(_PACKAGE), provenance.processor("flags"))
    code = [store.digest(file) for file in sorted(_PACKAGE.rglob("*.py"))]
    try:
        folder = mine / store.fingerprint(code, [version(name) for name in ("tensorflow", "keras", "keras-hub")])
        mine.mkdir(mode=0o700, parents=True, exist_ok=True)
        if mine.stat().st_uid != os.getuid() or mine.stat().st_mode & 0o022 or '"' in str(mine):
            return None
        for stale in set(mine.iterdir()) - {folder}:
            shutil.rmtree(stale, ignore_errors=True)
        return folder if os.access(mine, os.W_OK) and shutil.disk_usage(mine).free > _ROOM else None
    except (OSError, PackageNotFoundError):
        return None


def _write(model: ModelFolder, encoding: Path, decoding: Path, missing: Sequence[Path]) -> None:
    backend.load()
    from caplib.quick import tracing

    for folder in missing:
        shutil.rmtree(folder, ignore_errors=True)
    if decoding in missing:  # first, so that a damaged model is refused before its encoder is downloaded
        by_age = sorted(decoding.parent.glob("decoder_*"), key=lambda folder: -folder.stat().st_mtime)
        for old in by_age[_MOST_DECODERS - 1 :]:
            shutil.rmtree(old, ignore_errors=True)
        tracing.write_decoder(decoding, model)
    if encoding in missing:
        tracing.write_encoder(encoding, model)


def _graphs_without_keras() -> ModuleType:
    """TensorFlow imports Keras unless that fails, so for this moment it is made to."""
    sys.modules["keras"] = None  # type: ignore[assignment]
    try:
        with backend.loading():
            return import_module("caplib.quick.graphs")
    except Exception as error:  # most often of a compiled library
        raise CaplibError(f"TensorFlow does not load ({cause_of(error)}). Run `caplib doctor`.") from error
    finally:
        del sys.modules["keras"]


@dataclass(frozen=True, kw_only=True)
class _Encoder(Encoder):
    trunk: Callable[[Pixels], list[Any]]
    trunk_weights: int = 0

    def finish(self, frozen: Floats) -> Floats:
        return self._laid_out(frozen[:, 0], maps_of(frozen))

    def _run_trunk(self, pixels: Pixels) -> Floats:
        return np.asarray(self.trunk(pad_rows(pixels, self.batch).astype("float32"))[0])[: len(pixels)]


@dataclass(frozen=True)
class _Decoder:
    start_graph: Callable[..., list[Any]]
    advance_graph: Callable[..., list[Any]]
    memory_arrays: int
    shares_memory = True  # as every transformer does

    def start(self, features: Floats) -> tuple[list[Any], list[Any]]:
        """The memory stays in tensors, since every step reads it."""
        arrays = self.start_graph(features)
        return arrays[: self.memory_arrays], arrays[self.memory_arrays :]

    def advance(self, tokens: Ints, memory: list[Any], state: list[Any]) -> tuple[Floats, list[Any], None]:
        logits, *state = self.advance_graph(tokens, *memory, *state)
        return logits, state, None
