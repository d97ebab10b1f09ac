"""The feature cache: memory-mapped shards, with each photo found by a digest of its bytes."""

import copy
import os
import sys
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from caplib import store
from caplib._arrays import Floats, Ints, Pixels
from caplib._progress import progress
from caplib.errors import CaplibError, first_of

__all__ = ["Features", "extract"]

_THREADS = min(8, 1 + (os.cpu_count() or 1))  # batches at once, so that photos are decoded while others are encoded
SHARD = 256  # photos; also the most work that a kill can lose
_MAPPED: "weakref.WeakValueDictionary[tuple[Path, int], Floats]" = weakref.WeakValueDictionary()


class Text(str):
    """A text for a text tower. It is cached as a photo is, by a digest of its characters."""


Item = Path | Text


class _Encoder(Protocol):
    @property
    def cache_key(self) -> str: ...
    @property
    def batch(self) -> int: ...
    @property
    def load(self) -> Callable[[Any], Any]: ...
    @property
    def frozen_output(self) -> Callable[[Any], Floats]: ...
    def finish(self, frozen: Floats) -> Floats: ...


class Features:
    """The cached features of a list of photos. Indexing reads only the rows asked for, as float32 (B, H, W, D).

    >>> from caplib.data.samples import sample_photos
    >>> from caplib.encoders.loading import load_encoder
    >>> def mean_colour(pixels):
    ...     return pixels.mean(axis=(1, 2)) / 255
    >>> encoder, photos = load_encoder(mean_colour), list(sample_photos().values())
    >>> extract([encoder], photos)
    >>> Features(encoder.cache_key, photos)[:2].shape
    (2, 1, 1, 3)
    """

    def __init__(self, key: str, photos: Sequence[Item]) -> None:
        index = _index(key)
        absent = [photo for photo in photos if _digest(photo) not in index]
        if absent:
            raise CaplibError(f"The cache of {key} lacks {first_of(absent)}. Run the lesson on encoders first.")
        places = [index[_digest(photo)] for photo in photos]
        self._shards = {path: _mapped(path) for path in {path for path, _ in places}}
        self._rows = [np.asarray(self._shards[path][row]) for path, row in places]
        self.shape: tuple[int, ...] = (len(photos), *self._rows[0].shape)
        self._dtype = "float32"

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: slice | Ints | Sequence[int]) -> Floats:
        chosen = self._rows[rows] if isinstance(rows, slice) else [self._rows[row] for row in rows]
        return np.array(chosen, self._dtype).reshape(len(chosen), *self.shape[1:])

    def as_stored(self) -> "Features":
        """The same in float16, for training. NumPy is slow to widen them, and a compiled step is not."""
        twin = copy.copy(self)
        twin._dtype = "float16"
        return twin


def missing(key: str, photos: Sequence[Item]) -> list[Item]:
    """The photos whose features are still to be computed, each distinct one once."""
    index = _index(key)
    return [photo for digest, photo in {_digest(p): p for p in photos}.items() if digest not in index]


def extract(encoders: Sequence[_Encoder], photos: Sequence[Item]) -> None:
    """Cache what is missing for encoders that share a trunk. The trunk sees each photo once for all of them.

    >>> from caplib.data.samples import sample_photos
    >>> from caplib.encoders.loading import load_encoder
    >>> def mean_colour(pixels):
    ...     return pixels.mean(axis=(1, 2)) / 255
    >>> encoder, photos = load_encoder(mean_colour), list(sample_photos().values())
    >>> extract([encoder], photos)
    >>> missing(encoder.cache_key, photos)
    []
    """
    from caplib.training import jobs  # it loads Keras, which `encode` does not need

    def plan() -> list[tuple[list[_Encoder], list[Item]]]:
        wanted = {encoder.cache_key: missing(encoder.cache_key, photos) for encoder in encoders}
        todo = list(dict.fromkeys(photo for some in wanted.values() for photo in some))
        lacking = {key: set(some) for key, some in wanted.items()}
        shards = (todo[start : start + SHARD] for start in range(0, len(todo), SHARD))
        return [([e for e in encoders if not lacking[e.cache_key].isdisjoint(shard)], shard) for shard in shards]

    def work(shards: Sequence[tuple[list[_Encoder], list[Item]]]) -> None:
        unit = "text" if photos and isinstance(photos[0], Text) else "photo"
        with progress(f"Encoding {unit}s", sum(len(shard) for _, shard in shards), unit) as bar:
            for some, shard in shards:
                _extract_shard(some, shard, bar.update)

    jobs.work_through((_folder(encoder.cache_key) for encoder in encoders), plan, work)


def encode(
    encoders: Sequence[_Encoder],
    photos: Sequence[Any],
    tick: Callable[[int], object] = lambda _: None,
    load: Callable[[Any], Pixels] | None = None,
) -> list[Floats]:
    """Each encoder's features of up to a shard of photos, without the cache. `load` replaces the encoder's own."""
    size, load = encoders[0].batch, load or encoders[0].load

    def one_batch(start: int) -> list[Floats]:
        pixels = np.stack([load(photo) for photo in photos[start : start + size]])
        frozen = encoders[0].frozen_output(pixels)
        features = [encoder.finish(frozen) for encoder in encoders]
        tick(len(pixels))
        return features

    batches = [one_batch(0)]  # alone, since it compiles the networks
    with ThreadPoolExecutor(_THREADS) as pool:
        batches += pool.map(one_batch, range(size, len(photos), size))
    return [np.concatenate(features) for features in zip(*batches, strict=True)]


def _extract_shard(encoders: Sequence[_Encoder], photos: Sequence[Item], tick: Callable[[int], object]) -> None:
    digests = [_digest(photo) for photo in photos]
    for encoder, features in zip(encoders, encode(encoders, photos, tick), strict=True):
        path = _folder(encoder.cache_key) / f"{store.fingerprint(digests)}.npy"
        with store.atomic(path) as scratch:
            np.save(scratch, features)
        store.write_manifest(path.with_suffix(".json"), encoder=encoder.cache_key, photos=digests)


def _digest(item: Item) -> str:
    return store.fingerprint(item) if isinstance(item, Text) else store.digest(item)


def _mapped(path: Path) -> Floats:
    """A shard, mapped once however many readers it has. Each map holds an open file, and COCO has 480 shards."""
    version = (path, path.stat().st_mtime_ns)
    if (shard := _MAPPED.get(version)) is None:
        _allow_open_files(len(_MAPPED) + 256)
        shard = _MAPPED[version] = np.load(path, mmap_mode="r")
    return shard


def _allow_open_files(count: int) -> None:
    if sys.platform != "win32":  # macOS starts at 256, and Linux at 1,024
        import resource

        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= allowed < count:
            resource.setrlimit(resource.RLIMIT_NOFILE, (count if most < 0 else min(count, most), most))


def _folder(key: str) -> Path:
    return store.home() / "features" / key


def _index(key: str) -> dict[str, tuple[Path, int]]:
    """Each cached photo's shard and row. A damaged shard is left out, so its photos are encoded again."""
    index: dict[str, tuple[Path, int]] = {}
    for manifest in sorted(_folder(key).glob("[!.]*.json")):
        shard, photos = manifest.with_suffix(".npy"), store.cached_manifest(manifest).get("photos", ())
        if store.is_whole(shard, {}):
            index.update({digest: (shard, row) for row, digest in enumerate(photos)})
    return index
