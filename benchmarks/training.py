"""Compare two checkouts of caplib on whole training runs, in float32 and bfloat16. Writes training.json.

    python -m benchmarks.training OTHER_CHECKOUT

Each run is a process of its own. It builds a decoder, compiles its step as a long run would, and trains for a few
epochs with validation and checkpoints, on generated features and captions. Compiling takes a larger share of these
runs than of a real one, so the rate of the epochs after the first is given too. Run it on an idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
PHOTOS = {"merge": 1280, "transformer": 320}  # with five captions each
EPOCHS = 4
_MOST_WORDS = 11  # so that there are two lengths of batch to compile


def train(model: str, precision: str, scale: float) -> dict[str, float]:
    """One run, with whichever caplib is first on the path."""
    from caplib import host

    host.configure()
    import keras

    from benchmarks import generated
    from caplib.config import MergeConfig, TrainingConfig, TransformerConfig
    from caplib.decoders import new_decoder
    from caplib.training.batches import CaptionBatches
    from caplib.training.loop import fit
    from caplib.training.objectives import STEPS_TO_REPAY_XLA, caption_objective

    photos = round(scale * PHOTOS[model])
    decoder_config: Any
    if model == "merge":
        decoder_config, config, vectors = MergeConfig(), TrainingConfig(), generated.word_vectors()
        features, captions = generated.training_set(photos)
        features = features[:, None, None].astype("float16")
    else:
        decoder_config, config = TransformerConfig(side=7), TrainingConfig(batch_size=64, label_smoothing=0.1)
        vectors = np.random.default_rng(0).standard_normal((3500, decoder_config.width), "float32")
        features, captions = generated.region_training_set(len(vectors), photos)
    captions = [[[*tokens[:-1][: 1 + _MOST_WORDS], generated.END] for tokens in some] for some in captions]
    epoch_starts = []

    class TimedBatches(CaptionBatches):
        def epoch(self, rng: np.random.Generator) -> Iterator[Any]:
            epoch_starts.append(clocks())
            return super().epoch(rng)

    batches = TimedBatches(features, captions, config.batch_size)
    validation = CaptionBatches(features, captions[: photos // 10], 128)
    keras.utils.set_random_seed(0)
    start = clocks()
    decoder = new_decoder(decoder_config, vectors, features.shape[-1], precision)
    objective = caption_objective(decoder, config, STEPS_TO_REPAY_XLA, precision)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        history = fit(objective, batches, validation, folder, label=model, logs=folder, epochs=EPOCHS, seed=0)
    end = clocks()
    seconds, cpu_seconds = end - start
    per_second, per_cpu_second = (EPOCHS - 1) * len(batches.captions) / (end - epoch_starts[1])
    return {
        "seconds": round(seconds, 1),
        "cpu_seconds": round(cpu_seconds, 1),
        "captions_per_second": round(per_second),
        "captions_per_cpu_second": round(per_cpu_second),
        "val_loss": round(history["val_loss"].iloc[-1], 3),
    }


def clocks() -> Any:
    return np.array([time.perf_counter(), time.process_time()])


def run_in(checkout: Path, model: str, precision: str, scale: float) -> dict[str, float]:
    """Python's option -P keeps the current folder off the path, so that the process imports the checkout's caplib."""
    command = [sys.executable, "-P", __file__, str(checkout), "--scale", str(scale), "--one", model, precision]
    variables = os.environ | {"PYTHONPATH": str(checkout)}
    return json.loads(subprocess.check_output(command, env=variables))


def commit_of(checkout: Path) -> str:
    return subprocess.check_output(["git", "-C", checkout, "rev-parse", "--short", "HEAD"], text=True).strip()


def compare(other: Path, scale: float, out: Path) -> None:
    from caplib import store
    from caplib.store import provenance

    checkouts = {"this": HERE.parent, "other": other.resolve()}
    results: dict[str, Any] = {"hardware": provenance.hardware(), "epochs": EPOCHS, "scale": scale}
    results["commits"] = {side: commit_of(checkout) for side, checkout in checkouts.items()}
    for model in PHOTOS:
        for precision in ("float32", "bfloat16"):
            pair = {side: run_in(checkout, model, precision, scale) for side, checkout in checkouts.items()}
            results[f"{model}_{precision}"] = pair
            print(model, precision, pair, flush=True)
            store.write_json(out, results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other", type=Path, help="the folder of the checkout to compare this one with")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of photos")
    parser.add_argument("--out", type=Path, default=HERE / "training.json")
    parser.add_argument("--one", nargs=2, metavar=("MODEL", "PRECISION"), help="do one run here, and print its times")
    arguments = parser.parse_args()
    if arguments.one:
        print(json.dumps(train(arguments.one[0], arguments.one[1], arguments.scale)))
    else:
        compare(arguments.other, arguments.scale, arguments.out)
