"""How soon, how fast and in how much memory the shipped captioner works. Writes captioner.json.

`python -m benchmarks.captioner PHOTOS`, a folder of 600 photos or more. Each figure comes from a fresh process.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from caplib import host, store
from caplib.store import provenance

_TURNS, _PHOTOS, _MANY = 3, 64, 600
_WORDS = ["axolotl", "fire engine"]


def first(photos: list[Path]) -> dict[str, float]:
    """Seconds from Keras being imported to a caption, with the encoder already downloaded."""
    import keras  # noqa: F401

    began = time.perf_counter()
    from caplib import Captioner

    Captioner.pretrained().caption(photos[:1])
    return {"seconds": time.perf_counter() - began}


def rates(photos: list[Path]) -> dict[str, float]:
    """Photos a second from their files, in turns with the encoder alone. Then the peak memory once words are added."""
    from caplib import Captioner
    from caplib.encoders import cache

    captioner, some = Captioner.pretrained(), photos[:_PHOTOS]
    shards = [some[start : start + cache.SHARD] for start in range(0, len(some), cache.SHARD)]
    sides = {
        "encoder": lambda: [cache.encode([captioner._encoder], shard) for shard in shards],
        "captioner": lambda: captioner.caption(some),
    }
    captioner.caption(shards[0])  # compiles
    turns: dict[str, list[float]] = {side: [] for side in sides}
    for _ in range(_TURNS):
        for side, work in sides.items():
            began = time.perf_counter()
            work()
            turns[side].append(len(some) / (time.perf_counter() - began))
    found = {side: statistics.median(each) for side, each in turns.items()}
    found |= {"share": found["captioner"] / found["encoder"], "peak_gb": _peak_gb(resource.RUSAGE_SELF)}
    captioner.with_words(_WORDS).caption(some)
    return found | {"peak_gb_with_words": _peak_gb(resource.RUSAGE_SELF)}


def command(photos: list[Path]) -> dict[str, float]:
    """The whole of `caplib caption --words` on a larger folder."""
    store.write_text(words := store.home() / "words.txt", "\n".join(_WORDS))
    began = time.perf_counter()
    subprocess.check_output([sys.executable, "-m", "caplib", "caption", "--words", words, *photos[:_MANY]])
    return {"photos": _MANY, "seconds": time.perf_counter() - began, "peak_gb": _peak_gb(resource.RUSAGE_CHILDREN)}


def _peak_gb(whose: int) -> float:
    return resource.getrusage(whose).ru_maxrss * 1024 / 1e9  # Linux counts in KiB


def _fresh(folder: str, measure: str) -> dict[str, float]:
    program = [sys.executable, "-m", "benchmarks.captioner", folder, measure]
    with tempfile.TemporaryDirectory() as home:  # so that no word's vector is cached
        said = subprocess.check_output(program, env=os.environ | {"CAPLIB_HOME": home})
    return {name: round(value, 2) for name, value in json.loads(said).items()}


def main(folder: str, measure: str = "") -> None:
    if measure:
        measures = {"first": first, "rates": rates, "command": command}
        print(json.dumps(measures[measure](sorted(Path(folder).glob("*.jpg")))))
        return
    found = {
        "hardware": provenance.hardware(),
        "commit": provenance.commit(),
        "folder": _fresh(folder, "rates"),
        "command": _fresh(folder, "command"),
        "first_caption_seconds": [_fresh(folder, "first")["seconds"] for _ in range(_TURNS)],
    }
    store.write_json(Path(__file__).with_name("captioner.json"), found)


if __name__ == "__main__":
    host.configure()
    main(*sys.argv[1:])
