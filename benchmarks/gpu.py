"""Compares a GPU with two CPU cores: `make check-gpu`, or `python -m benchmarks.gpu [PART...]`.

Each device, in a process of its own, does the work in gpu_parts.py, which needs no download and no data set. If their
values agree, benchmarks/gpu-BACKEND.json gets the device and its rates. Without a GPU nothing is written.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from caplib import store
from caplib.store import provenance

# How far a part's values may be from the CPU's in float32, as a share of their size. "auto" is 16 bits on most GPUs.
TOLERANCES = {"float32": 0.005, "auto": 0.03}
_RANDOM = {"dropout": 0.03, "self-critical": 0.05}  # the devices draw other masks, or may draw other captions
_CPU_ONLY = {"CUDA_VISIBLE_DEVICES": "", "JAX_PLATFORMS": "cpu", "KERAS_TORCH_DEVICE": "cpu"}

Parts = Mapping[str, Mapping[str, Any]]


def difference(reference: Mapping[str, Any], other: Mapping[str, Any]) -> float:
    """Of two devices' values, as a share of their size. For a few values, such as losses, it is the largest share."""
    wanted, found = np.array(reference["values"], float), np.array(other["values"], float)
    if len(wanted) < 10:
        return float(np.max(np.abs(found / wanted - 1)))
    return float(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))


def disagreements(cpu: Parts, gpu: Parts, tolerance: float) -> list[str]:
    """A line for each part that failed on either device, or whose values on the GPU stray from the CPU's."""
    found = []
    for name, reference in cpu.items():
        if failure := reference.get("failed") or gpu[name].get("failed"):
            found.append(f"{name} failed on the {'CPU' if 'failed' in reference else 'GPU'}: {failure}")
        elif "values" in reference:
            share, allowed = difference(reference, gpu[name]), max(tolerance, _RANDOM.get(name, 0))
            if not share <= allowed:
                found.append(f"{name} differs from the CPU by {share:.2%}, and {allowed:.1%} is allowed.")
    return found


def in_a_process(precision: str, environment: Mapping[str, str], arguments: Sequence[str] = ()) -> dict[str, Any]:
    """Where the GPU is hidden, the process gets two cores."""
    pinned = environment == _CPU_ONLY and hasattr(os, "sched_setaffinity")
    start = "import os; os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2]); " if pinned else ""
    program = f"{start}from caplib import host; host.configure(); from benchmarks.gpu_parts import main; main()"
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-c", program, precision, str(out := Path(scratch, "out.json")), *arguments]
        subprocess.run(command, env={**os.environ, **environment}, cwd=Path(__file__).parents[1], check=True)
        return store.read_json(out)


def summary(cpu: Parts, gpu: Mapping[str, Parts]) -> dict[str, dict[str, Any]]:
    """For each part, its difference from the CPU in each precision, and its rates under the default one."""
    rows: dict[str, dict[str, Any]] = {}
    for name, reference in cpu.items():
        if "skipped" in reference:
            rows[name] = dict(reference)
            continue
        rows[name] = {"difference": {key: round(difference(reference, parts[name]), 6) for key, parts in gpu.items()}}
        if slow := reference.get("per_second"):
            fast = gpu["auto"][name]["per_second"]
            rows[name] |= {"unit": reference["unit"], "cpu": slow, "gpu": fast, "speedup": round(fast / slow, 1)}
    return rows


def main(folder: Path = Path(__file__).parent, parts: Sequence[str] = ()) -> int:
    """Exit 0 if the GPU agrees with the CPU, 1 if it does not, and 2 if there is none."""
    found = in_a_process("find", {})
    if not found["gpu"]:
        print("Keras finds no GPU, so nothing was checked. `caplib doctor` may say why.")
        return 2
    os.environ["KERAS_BACKEND"] = found["backend"]  # caplib would choose another one where the GPU is hidden
    cpu = in_a_process("float32", _CPU_ONLY, parts)
    if cpu["gpu"]:
        print("The GPU cannot be hidden from Keras here, so there is nothing to compare it with.")
        return 2
    gpu = {precision: in_a_process(precision, {}, parts) for precision in TOLERANCES}
    faults = [
        f"precision={precision}: {line}"
        for precision, tolerance in TOLERANCES.items()
        for line in disagreements(cpu["parts"], gpu[precision]["parts"], tolerance)
    ]
    if faults:
        print(*faults, sep="\n")
        return 1
    rows = summary(cpu["parts"], {precision: run["parts"] for precision, run in gpu.items()})
    for name, row in rows.items():
        rate = f": {row['gpu']:,} {row['unit']} a second, {row['speedup']} times the CPU's" if "gpu" in row else ""
        print(f"{name} was not checked, since {row['skipped']}" if "skipped" in row else f"{name} agrees{rate}")
    if not parts:
        path = folder / f"gpu-{found['backend']}.json"
        where = {"device": found["device"], "hardware": provenance.hardware(), "commit": provenance.commit()}
        store.write_json(path, where | {"auto": gpu["auto"]["precision"], "tolerances": TOLERANCES, "parts": rows})
        print(f"The results for the {found['device']} are in {path}.")
    return 0


if __name__ == "__main__":
    sys.exit(main(parts=sys.argv[1:]))
