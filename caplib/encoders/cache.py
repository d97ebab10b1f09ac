"""The feature cache: memory-mapped shards, with each photo found by a digest of its bytes.

A shard lists the versions of the code for which it is right. Other code first checks a few of its photos.
"""

import copy
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from caplib import store
from caplib.errors import CaplibError, first_of
from caplib.util import hardware
from caplib.util.arrays import Floats, Ints, Pixels
from caplib.util.progress import progress
from caplib.versions.library import code_of
from caplib.versions.reuse import say_why

__all__ = ["Features", "extract"]

_BATCHES_AT_ONCE = 8  # at most. On a CPU, one batch leaves cores idle between its operations
_DECODING_MEMORY = 5e8  # bytes that decoding one very large photo may take
SHARD = 256  # photos; also the most work that a kill can lose
_PROBES = 4  # photos that are encoded again to check other code's features, beside one of each further file type
_ROUNDING = 2e-3  # the relative difference up to which features count as the same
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
        index = _index(key, any_code=True)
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


def missing(key: str, photos: Sequence[Item], *, any_code: bool = False) -> list[Item]:
    """The photos that `extract` must encode or check, each distinct one once. With `any_code`, only the former."""
    index = _index(key, any_code=any_code)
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
        for encoder in encoders:
            _check_other_code(encoder, missing(encoder.cache_key, photos))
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

    cores = hardware.cores()
    decoding = ThreadPoolExecutor(max(1, min(cores, int(hardware.available_memory() / _DECODING_MEMORY))))

    def one_batch(start: int) -> list[Floats]:
        pixels = np.stack(list(decoding.map(load, photos[start : start + size])))
        frozen = encoders[0].frozen_output(pixels)
        features = [encoder.finish(frozen) for encoder in encoders]
        tick(len(pixels))
        return features

    # Several batches are under way, so that some are decoded while others are encoded.
    with decoding, ThreadPoolExecutor(min(_BATCHES_AT_ONCE, cores + 1)) as encoding:
        batches = [one_batch(0)] if getattr(encoders[0], "compiles", True) else []  # alone, while the networks compile
        batches += encoding.map(one_batch, range(size * len(batches), len(photos), size))
    return [np.concatenate(features) for features in zip(*batches, strict=True)]


def _extract_shard(encoders: Sequence[_Encoder], photos: Sequence[Item], tick: Callable[[int], object]) -> None:
    digests, code = [_digest(photo) for photo in photos], code_of("encode")
    for encoder, features in zip(encoders, encode(encoders, photos, tick), strict=True):
        path = _folder(encoder.cache_key) / f"{store.fingerprint(digests, code)}.npy"
        with store.atomic(path) as scratch:
            np.save(scratch, features)
        store.write_manifest(path.with_suffix(".json"), encoder=encoder.cache_key, photos=digests, code=[code])


def _check_other_code(encoder: _Encoder, photos: Sequence[Item]) -> None:
    """Keep the shards that other code wrote, if a few of these photos still encode to the values in them."""
    code, wanted = code_of("encode"), {_digest(photo): photo for photo in photos}
    by_code: dict[str, dict[Path, dict[str, Any]]] = {}
    for shard, manifest in _shards(encoder.cache_key):
        if code not in manifest.get("code", ()):
            by_code.setdefault(store.fingerprint(manifest.get("code")), {})[shard] = manifest
    outdated = None
    for shards in by_code.values():
        rows = ((shard, row, digest) for shard in shards for row, digest in enumerate(shards[shard]["photos"]))
        places = {wanted[digest]: (shard, row) for shard, row, digest in rows if digest in wanted}
        if not places:
            continue
        if _encode_as_stored(encoder, places):
            for shard, manifest in shards.items():
                store.write_json(shard.with_suffix(".json"), manifest | {"code": [*manifest.get("code", ()), code]})
            wanted = {digest: photo for digest, photo in wanted.items() if photo not in places}
        else:
            outdated = next(iter(shards.values()))
    if outdated and wanted:
        doing = "The cached features no longer match, and are computed again"
        say_why(doing, outdated.get("code", [None])[-1], code, can_keep=False)


def _encode_as_stored(encoder: _Encoder, places: dict[Item, tuple[Path, int]]) -> bool:
    """Whether a few of these photos give the features that lie in their shards and rows."""
    photos = list(places)
    by_type = {photo.suffix.lower(): photo for photo in photos if isinstance(photo, Path)}
    probes = [*photos[:: max(1, len(photos) // _PROBES)][:_PROBES], *list(by_type.values())[1:]]
    (fresh,) = encode([encoder], probes)
    for photo, new in zip(probes, fresh.astype("float32"), strict=True):
        shard, row = places[photo]
        old = _mapped(shard)[row].astype("float32")
        if old.shape != new.shape or np.linalg.norm(new - old) > _ROUNDING * np.linalg.norm(old):
            return False
    return True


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


def _index(key: str, *, any_code: bool = False) -> dict[str, tuple[Path, int]]:
    """Each cached photo's shard and row. With `any_code`, unchecked shards give the photos that the others lack."""
    code, checked, unchecked = code_of("encode"), {}, {}
    for shard, manifest in _shards(key):
        rows = {digest: (shard, row) for row, digest in enumerate(manifest["photos"])}
        if code in manifest.get("code", ()):
            checked.update(rows)
        elif any_code:
            unchecked.update(rows)
    return unchecked | checked


def _shards(key: str) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Each with its manifest. A damaged shard is left out, so its photos are encoded again."""
    for file in sorted(_folder(key).glob("[!.]*.json")):
        shard, manifest = file.with_suffix(".npy"), store.cached_manifest(file)
        if "photos" in manifest and store.is_whole(shard, {}):
            yield shard, manifest
