"""The cores, memory and GPU that this job may use. On a shared server or in a container, that is not all there are."""

import os
import platform
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

# For each version of Linux's control groups: its folder, the file with the limit, and the statistic of memory in use.
_CONTROL_GROUPS = {"": ("", "memory.max", "anon"), "memory": ("memory", "memory.limit_in_bytes", "total_rss")}


def cores() -> int:
    """The cores that the job is bound to, or fewer if it has a quota of processor time."""
    import loky

    return loky.cpu_count()


def physical_cores() -> int:
    """The machine's cores, without counting each one's second thread."""
    return psutil.cpu_count(logical=False) or cores()


def available_memory(root: Path = Path("/")) -> int:
    """The bytes that the machine has free, or fewer if Slurm or a container sets a limit. `root` holds proc and sys."""
    amounts, groups = [psutil.virtual_memory().available], root / "proc/self/cgroup"
    for line in groups.read_text(encoding="utf-8").splitlines() if groups.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller in _CONTROL_GROUPS:
            mount, limit_file, statistic = _CONTROL_GROUPS[controller]
            own = Path(group.lstrip("/"))
            for level in (own, *own.parents):  # Slurm limits the job, of which this group is a part
                folder = root / "sys/fs/cgroup" / mount / level
                with suppress(OSError, ValueError):  # this level has no limit
                    limit = int((folder / limit_file).read_text(encoding="utf-8"))
                    in_use = dict(map(str.split, (folder / "memory.stat").read_text(encoding="utf-8").splitlines()))
                    amounts.append(limit - int(in_use[statistic]))
    return min(amounts)


def nvidia_card() -> str | None:
    """The name of the first NVIDIA GPU that the driver reports, unless CUDA_VISIBLE_DEVICES hides them all."""
    program = shutil.which("nvidia-smi")
    if not program or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    done = subprocess.run([program, "--query-gpu=name", "--format=csv,noheader"], capture_output=True, text=True)
    names = [] if done.returncode else done.stdout.splitlines()
    return names[0].strip() if names else None


def is_apple_silicon() -> bool:
    return (platform.system(), platform.machine()) == ("Darwin", "arm64")
