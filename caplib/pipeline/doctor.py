"""Checks of a machine, each with its cure. None needs the network."""

import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from huggingface_hub import try_to_load_from_cache
from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel
from packaging.requirements import Requirement

from caplib import __version__, store
from caplib.encoders.weights import HUB, HUB_FILES
from caplib.evaluation import meteor
from caplib.fetch.sources import DATASETS
from caplib.pipeline.available import holds

__all__: list[str] = []

_DEMO_BYTES = 1e9
_PROBE = "from caplib.compute import devices; import keras; print(keras.backend.backend(), 'on', devices.device())"


@dataclass(frozen=True)
class Finding:
    """`state` is "ok", "note" for what only some work needs, or "problem"."""

    state: str
    subject: str
    text: str

    def __str__(self) -> str:
        return f"{self.state:9}{self.subject:10}{self.text}"


def examine(data: Path | None) -> Iterator[Finding]:
    yield Finding("ok", "caplib", f"{__version__}, Python {platform.python_version()}, {platform.system()}")
    yield from _packages()
    yield _kernel()
    yield Finding("ok", "Java", "found") if meteor.available() else Finding("note", "Java", meteor.HINT)
    yield _disk()
    yield from _data(data)
    yield from _weights()
    yield from _keras()


def _packages() -> Iterator[Finding]:
    versions = {}
    for wanted in map(Requirement, metadata.requires("caplib") or ()):
        if wanted.marker is None:
            versions[wanted.name] = found = next(
                (each.version for each in metadata.distributions(name=wanted.name)), ""
            )
            if not found or not wanted.specifier.contains(found, prereleases=True):
                yield Finding(
                    "problem", "Packages", f'{wanted.name} is {found or "missing"}. Run: pip install "{wanted}"'
                )
    shown = ("keras", "keras-hub", "tensorflow", "numpy", "jupyterlab")
    yield Finding("ok", "Packages", ", ".join(f"{name} {versions[name]}" for name in shown if versions.get(name)))


def _kernel() -> Finding:
    try:
        python = Path(KernelSpecManager().get_kernel_spec("python3").argv[0])
    except NoSuchKernel:
        python = Path("none")
    # Jupyter reads a bare "python" as its own.
    if python.parent == Path(sys.executable).parent or (python.parent == Path() and python.name.startswith("python")):
        return Finding("ok", "Kernel", "python3 is this environment's")
    cure = "Run `python -m ipykernel install --sys-prefix`, and set JUPYTER_PREFER_ENV_PATH=1"
    return Finding("problem", "Kernel", f"Jupyter's python3 is {python}, which may lack caplib. {cure}.")


def _disk() -> Finding:
    home, cure = store.home(), "set CAPLIB_HOME to another folder"
    nearest = next(folder for folder in (home, *home.parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        return Finding("problem", "Disk", f"{nearest} is not a folder that you can write to. Mend that, or {cure}.")
    text = f"{(free := shutil.disk_usage(nearest).free) / 1e9:.1f} GB free for {home}"
    if free < _DEMO_BYTES:
        return Finding("problem", "Disk", f"{text}. Free {_DEMO_BYTES / 1e9:g} GB or more, or {cure}.")
    return Finding("ok", "Disk", text)


def _data(data: Path | None) -> Iterator[Finding]:
    if data and not data.is_dir():
        yield Finding("problem", "Data", f"{data} is not a folder. Check --data.")
        return
    data = data or store.data_home()
    wanted = [name for name in DATASETS if name not in ("coco2014", "coco2017", "flickr30k")]
    if there := [name for name in wanted if holds(data, name)]:
        yield Finding("ok", "Data", f"{data} has {', '.join(there)}, or data that serves in their place")
    if absent := [name for name in wanted if name not in there]:
        yield Finding("note", "Data", f"The demo needs none. For `mini`, run: caplib fetch {' '.join(absent)}")


def _weights() -> Iterator[Finding]:
    for name, (repository, commit) in HUB.items():
        if all(isinstance(try_to_load_from_cache(repository, file, revision=commit), str) for file in HUB_FILES):
            yield Finding("ok", "Weights", f"{name} is cached, and works offline")
        else:
            cure = f"hf download {repository} {' '.join(HUB_FILES)} --revision {commit}"
            yield Finding("note", "Weights", f"{name} is downloaded at first use. To get it now: {cure}")


def _keras() -> Iterator[Finding]:
    """In a process of its own, since a broken TensorFlow can crash as it loads."""
    done = subprocess.run([sys.executable, "-c", _PROBE], capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        cause = (done.stderr.strip().splitlines() or [f"exit {done.returncode}"])[-1]
        yield Finding("problem", "Keras", f"It does not load ({cause}). Install caplib in a new environment.")
        return
    yield Finding("ok", "Keras", done.stdout.strip())
    if "GPU" not in done.stdout:
        cure = "For an NVIDIA card on Linux, install caplib with its gpu extra"
        yield Finding("note", "GPU", f"None is in use, and only `full` needs one. {cure}.")
