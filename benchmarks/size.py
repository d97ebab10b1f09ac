"""Time and private memory of preparation, an epoch and scoring at three sizes, on generated data. Writes size.json."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks import generated
from caplib import host, store
from caplib.store import provenance

SIZES = (3000, 30_000, 123_000)  # photos: as many as an arm of `mini` has, ten times that, and COCO
_OBJECTS, _OUTLINE = 7, 50  # labelled objects a photo and numbers in each outline, as in COCO


def write_data(data: Path, photos: int) -> None:
    """COCO's layout with `mini`'s proportions, and its feature cache. Each photo is 8×8 pixels of noise."""
    from caplib.encoders.specs import encoder_spec

    topics, captions = generated.topics_and_captions(photos, 5)
    pools = {"train": range(photos * 2 // 3), "val": range(photos * 2 // 3, photos)}
    files, outline = [], [np.random.default_rng(0).uniform(0, 640, _OUTLINE).round(2).tolist()]
    for pool, ids in pools.items():
        (data / "coco" / pool).mkdir(parents=True)
        for n in ids:
            files.append(data / "coco" / pool / f"{n}.jpg")
            files[-1].write_bytes(b"P6 8 8 255 " + np.random.default_rng(n).bytes(8 * 8 * 3))
        images = [{"id": n, "file_name": f"{n}.jpg"} for n in ids]
        texts = ((n, " ".join(map(generated.spelt, words))) for n in ids for words in captions[n])
        notes = [{"id": k, "image_id": n, "caption": text} for k, (n, text) in enumerate(texts)]
        store.write_json(
            data / f"coco/annotations/captions_{pool}.json", {"images": images, "annotations": notes}, None
        )
        labels = [
            {"id": n * _OBJECTS + k, "image_id": n, "category_id": 1 if pool == "val" or n % 2 else 2, "iscrowd": 0}
            | {"segmentation": outline, "bbox": outline[0][:4], "area": 1.5}
            for n in ids
            for k in range(_OBJECTS)
        ]
        kinds = [{"id": 1, "name": "person"}, {"id": 2, "name": "dog"}]
        instances = {"images": images, "annotations": labels, "categories": kinds}
        store.write_json(data / f"coco/annotations/instances_{pool}.json", instances, None)
    rows = (f"{generated.spelt(n)} {' '.join(map(str, row))}\n" for n, row in enumerate(generated.word_vectors()))
    store.write_text(data / "vectors" / "glove.6B.50d.txt", "".join(rows))
    for start in range(0, photos, 256):
        shard = store.home() / "features" / encoder_spec("resnet50").key / f"{start}.npy"
        with store.atomic(shard) as scratch:
            np.save(scratch, generated.features(topics[start : start + 256], start)[:, None, None].astype("float16"))
        store.write_manifest(shard.with_suffix(".json"), photos=[store.digest(f) for f in files[start : start + 256]])


def measure(data: Path, photos: int) -> None:
    """Print each step's name as it begins. Training takes the whole training pool, where an arm would take half."""
    from caplib.config import SplitConfig
    from caplib.data import Corpus, coco
    from caplib.runs import Run
    from caplib.studies import people
    from caplib.training import objectives
    from caplib.workspace import Workspace

    objectives.STEPS_TO_REPAY_XLA = 0  # compile the one epoch as a run of many would
    print("preparation", flush=True)
    workspace = Workspace("mini", data, settings={"training.epochs": 1, "text.min_count": 1})
    arm = coco.arms(data, SplitConfig(train=photos, validation=photos, test=photos))["coco-all"]
    corpus = Corpus(coco.read_pool(data, "train"), arm.validation, arm.test)
    run = Run(workspace, people.models(workspace)["model1"], corpus=corpus)
    _ = run.folder, run.vectors, run.features("train")
    print("epoch", flush=True)
    run.history()
    print("scoring", flush=True)
    run.score()


def score_alone(photos: int = 40_000) -> dict[str, float]:
    """`caplib score` on a file of captions, from an empty home. The memory is resident, with and without Java's."""
    with tempfile.TemporaryDirectory() as scratch:
        generated.write_scoring_files(folder := Path(scratch), photos)
        command = [sys.executable, "-m", "caplib", "score", folder / "a.json", folder / "references.json"]
        process = psutil.Popen(command, env=os.environ | {"CAPLIB_HOME": scratch}, stdout=subprocess.DEVNULL)
        began, own, both = time.monotonic(), 0, 0
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                memories = [each.memory_info().rss for each in (process, *process.children())]
                own, both = max(own, memories[0]), max(both, sum(memories))
            time.sleep(0.1)
    if process.returncode:
        sys.exit("caplib score failed.")
    found = {"seconds": time.monotonic() - began, "python_gb": own / 1e9, "with_java_gb": both / 1e9}
    return {"photos": photos} | {name: round(value, 2) for name, value in found.items()}


def watch(photos: int) -> dict[str, Any]:
    steps: dict[str, dict[str, float]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        options: dict[str, Any] = {"env": os.environ | {"CAPLIB_HOME": f"{scratch}/home"}, "text": True}
        command = [sys.executable, "-m", "benchmarks.size", f"{scratch}/data", str(photos)]
        subprocess.run([*command, "write"], check=True, **options)
        with (said := Path(scratch, "steps")).open("w") as log:
            process = psutil.Popen([*command, "measure"], stdout=log, **options)
        last = time.monotonic()
        while process.poll() is None:
            time.sleep(0.1)
            step = steps.setdefault(["start", *said.read_text().split()][-1], {"seconds": 0, "private_gb": 0})
            step["seconds"], last = step["seconds"] + time.monotonic() - last, time.monotonic()
            with suppress(psutil.NoSuchProcess):
                step["private_gb"] = max(step["private_gb"], private_gb(process))
        if process.returncode:
            sys.exit(f"The run of {photos:,} photos failed.")
    return {name: {k: round(v, 2) for k, v in steps[name].items()} for name in ("preparation", "epoch", "scoring")}


def private_gb(process: psutil.Process) -> float:
    """Resident memory that no file backs, of a process and its children. Linux only."""
    memories = (each.memory_info() for each in (process, *process.children(recursive=True)))
    return sum(memory.rss - memory.shared for memory in memories) / 1e9


if __name__ == "__main__":
    host.configure()
    if sys.argv[1:]:
        {"write": write_data, "measure": measure}[sys.argv[3]](Path(sys.argv[1]), int(sys.argv[2]))
    else:
        sizes = {}
        for size in SIZES:
            sizes[str(size)] = watch(size)
            print(size, json.dumps(sizes[str(size)]), flush=True)
        made_with = {"hardware": provenance.hardware(), "commit": provenance.commit()}
        store.write_json(Path(__file__).with_name("size.json"), {**made_with, "photos": sizes, "score": score_alone()})
