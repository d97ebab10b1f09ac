"""Checks of a machine, each with its cure. None needs the network."""

import os
import platform
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel
from packaging.requirements import Requirement

from caplib import __version__, store
from caplib.course.lessons import CORE
from caplib.course.needs import holds
from caplib.data.fetch.sources import DATASETS
from caplib.encoders.specs import SHORT_NAMES
from caplib.errors import Option
from caplib.evaluation import meteor
from caplib.folders.model import LARGE, pretrained_folder
from caplib.store.model_files import CONFIG, PROCESSORS, TOKENIZER, TOKENIZER_SETTINGS, WEIGHTS, HubFiles
from caplib.util import backends, hardware

_DEMO_BYTES = 1e9
_PROBE = "from caplib.training import devices; import keras; print(keras.backend.backend(), 'on', devices.device())"
_TORCH_PROBE = "import caplib.training.devices, torch; print(torch.__version__, 'loads beside Keras')"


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
        return Finding("problem", "Disk", f"{nearest} is not a folder that you can write to. Fix that, or {cure}.")
    text = f"{(free := shutil.disk_usage(nearest).free) / 1e9:.1f} GB free for {home}"
    if free < _DEMO_BYTES:
        return Finding("problem", "Disk", f"{text}. Free {_DEMO_BYTES / 1e9:g} GB or more, or {cure}.")
    return Finding("ok", "Disk", text)


def _data(data: Path | None) -> Iterator[Finding]:
    if data and not data.is_dir():
        yield Finding("problem", "Data", f"{data} is not a folder. Check {Option('data')}.")
        return
    data = data or store.data_home()
    wanted = [name for name in DATASETS if name not in ("coco2014", "coco2017", "flickr30k", "aravec")]
    if there := [name for name in wanted if holds(data, name)]:
        yield Finding("ok", "Data", f"{data} has {', '.join(there)}, or data that can replace them")
    if absent := [name for name in wanted if name not in there]:
        advice = f"`caplib fetch {CORE}` gets what the core lessons need, and `caplib fetch {' '.join(absent)}`"
        yield Finding("note", "Data", f"The demo needs no data. {advice} gets the data sets that are missing.")


def _weights() -> Iterator[Finding]:
    for name, spec in SHORT_NAMES.items():
        if isinstance(spec.source, HubFiles):
            yield _download(name, spec.source, spec.text_files)
    base = store.read_manifest(pretrained_folder(LARGE) / store.MANIFEST)["encoder"]  # loading it would need the hub
    yield _download(LARGE, HubFiles(base["name"], base["commit"]), (PROCESSORS[0], TOKENIZER, TOKENIZER_SETTINGS))


def _download(name: str, files: HubFiles, others: tuple[str, ...]) -> Finding:
    if files.is_cached(*others):
        return Finding("ok", "Weights", f"{name} is cached, and works offline")
    cure = f"hf download {files.repository} {' '.join([CONFIG, WEIGHTS, *others])} --revision {files.commit}"
    return Finding("note", "Weights", f"{name} is downloaded at first use. To get it now: {cure}")


def _keras() -> Iterator[Finding]:
    keras = _probe("Keras", _PROBE)
    yield keras
    if keras.state != "ok":
        return
    if "GPU" not in keras.text:
        yield Finding("note", "GPU", unused_gpu(backend=keras.text.split()[0]))
    if find_spec("torch") and not keras.text.startswith("torch"):
        yield _probe("PyTorch", _TORCH_PROBE)


def unused_gpu(backend: str) -> str:
    """What to do when Keras runs on the CPU."""
    card = "Apple's GPU" if hardware.is_apple_silicon() else hardware.nvidia_card()
    if not card:
        return "None was found, and only `full` needs one. For an NVIDIA card, install NVIDIA's driver."
    return f"{card} is not being used. {_gpu_cure(backend)}"


def _gpu_cure(backend: str) -> str:
    on_linux, has_torch = platform.system() == "Linux", bool(find_spec("torch"))
    install = "install --constraint requirements.txt --editable"
    if clashing := _clashing_cuda_packages():
        return (
            f"Packages for two CUDA versions overwrite each other's files: {', '.join(clashing)}. Make a new "
            "environment with only one of the gpu and torch extras."
        )
    if backend == "jax" and on_linux:
        return f'In caplib\'s folder, run: pip {install} ".[jax-cuda]"'
    if backend == "tensorflow" and backends.tensorflow_has_cuda():
        return "Update NVIDIA's driver. To see what TensorFlow lacks, run a command with TF_CPP_MIN_LOG_LEVEL=0."
    if backend != "torch" and backends.chosen_by_user() and (has_torch or not on_linux):
        return f"Remove the setting {backends.VARIABLE}={backend}, so that caplib can choose PyTorch."
    if on_linux and not has_torch:
        return f'In caplib\'s folder, run: pip {install} ".[gpu]"'
    if hardware.is_apple_silicon():
        return f'In caplib\'s folder, run: pip {install} ".[torch]"'
    # uv finds the build of PyTorch that suits the driver. On Windows, pip takes the one for the CPU.
    command = f'uv pip {install} ".[torch]" --torch-backend auto --reinstall-package torch'
    return f"In caplib's folder, run: {'' if shutil.which('uv') else 'pip install uv && '}{command}"


def _clashing_cuda_packages() -> list[str]:
    """NVIDIA's packages of one library for two CUDA versions write the same files, so one of their users may break."""
    builds = defaultdict(set)
    for package in metadata.distributions():
        if found := re.fullmatch(r"nvidia-(.+)-cu\d+", (package.name or "").replace("_", "-")):
            builds[found[1]].add(found[0])
    return sorted(name for names in builds.values() if len(names) > 1 for name in names)


def _probe(subject: str, program: str) -> Finding:
    """In a process of its own and with every notice shown, since a broken library can crash as it loads."""
    loud = os.environ | {"TF_CPP_MIN_LOG_LEVEL": "0"}
    done = subprocess.run(
        [sys.executable, "-c", program], env=loud, capture_output=True, encoding="utf-8", errors="replace"
    )
    if not done.returncode:
        return Finding("ok", subject, done.stdout.strip())
    cause = ": ".join([f"exit {done.returncode}", *done.stderr.strip().splitlines()[-1:]])
    cure = "Install caplib in a new environment, as docs/install.md shows"
    return Finding("problem", subject, f"It does not load ({cause}). {cure}.")
