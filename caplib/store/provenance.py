"""What a result was made with."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import psutil


def commit() -> str | None:
    """The commit of the checkout that caplib runs from, marked if the library has uncommitted changes."""
    root = Path(__file__).parents[2]
    if not (root / ".git").exists() or not shutil.which("git"):
        return None

    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True, check=False).stdout.strip()

    return (
        git("rev-parse", "--short=12", "HEAD") + ("+changes" if git("status", "--porcelain", "caplib") else "") or None
    )


def processor(field: str) -> str:
    """A line of Linux's description of the processor. Empty on other systems."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text(encoding="utf-8").splitlines() if info.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(field)), "")


def has_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 natively."""
    return "avx512_bf16" in processor("flags").split()


def hardware() -> str:
    name = processor("model name") or platform.machine()
    return f"{name}, {os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}"
