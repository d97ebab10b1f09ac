"""Holds training on a GPU to training on the CPU: `make check-gpu`. It needs no download and no data set.

Each device, in a process of its own, trains the same networks from the same weights on the same generated features.
If their losses agree, benchmarks/gpu-BACKEND.json gets the device and its rates. Without a GPU nothing is written.
"""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from caplib import store
from caplib.store import provenance

# How far a loss may be from the CPU's, as a share of it. "auto" is 16 bits on most GPUs.
TOLERANCES = {"float32": 0.005, "auto": 0.03}
_CPU_ONLY = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu"}

Trained = Mapping[str, Mapping[str, Any]]  # each network's "losses" and "per_second"


def disagreements(cpu: Trained, gpu: Trained, tolerance: float) -> list[str]:
    """A line for each network whose loss on the GPU strays from the CPU's, or does not fall."""
    found = []
    for name, reference in cpu.items():
        wanted, losses = reference["losses"], gpu[name]["losses"]
        if not all(abs(loss - other) <= tolerance * other for loss, other in zip(losses, wanted, strict=True)):
            found.append(f"{name}: the losses are {losses} on the GPU, and {wanted} on the CPU.")
        elif not losses[-1] < losses[0]:
            found.append(f"{name}: the loss does not fall: {losses}.")
    return found


def in_a_process(precision: str, environment: Mapping[str, str]) -> dict[str, Any]:
    command = [sys.executable, "-m", "benchmarks.gpu_training", precision]
    done = subprocess.run(command, env={**os.environ, **environment}, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def main(folder: Path = Path(__file__).parent) -> int:
    """Exit 0 if the GPU agrees with the CPU, 1 if it does not, and 2 if there is none."""
    if not in_a_process("find", {})["gpu"]:
        print("Keras finds no GPU, so nothing was checked. `caplib doctor` may say why.")
        return 2
    cpu = in_a_process("float32", _CPU_ONLY)
    if cpu["gpu"]:
        print("The GPU cannot be hidden from Keras here, so there is nothing to compare it with.")
        return 2
    gpu = {precision: in_a_process(precision, {}) for precision in TOLERANCES}
    faults = [
        f"precision={precision}, {line}"
        for precision, tolerance in TOLERANCES.items()
        for line in disagreements(cpu["networks"], gpu[precision]["networks"], tolerance)
    ]
    if faults:
        print(*faults, sep="\n")
        return 1
    path = folder / f"gpu-{cpu['backend']}.json"
    found = {"device": gpu["auto"]["device"], "hardware": provenance.hardware(), "commit": provenance.commit()}
    store.write_json(path, found | {"tolerances": TOLERANCES, "cpu": cpu, "gpu": gpu})
    print(f"{found['device']} trains as the CPU does. The losses and the rates are in {path}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
