"""Captioning as whole processes, as a user waits for them. Each side runs these with its own Python."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks import generated
from benchmarks.worker import Job

_PEER = Path(__file__).parent / "peers" / "smolvlm.py"


def one_caption(folder: Path, precision: str) -> Job:
    return _captions(folder, 1, "-m", "caplib", "caption")


def folder_captions(folder: Path, precision: str) -> Job:
    return _captions(folder, generated.FOLDER_PHOTOS, "-m", "caplib", "caption")


def one_by_transformers(folder: Path, precision: str) -> Job:
    return _captions(folder, 1, _PEER, folder / "merged", precision)


def folder_by_transformers(folder: Path, precision: str) -> Job:
    return _captions(folder, generated.FOLDER_PHOTOS, _PEER, folder / "merged", precision)


def small_caption(folder: Path, precision: str) -> Job:
    """The small English captioner by its folder, since the release knows it by no name."""
    package = Path(python(new_home(folder), "-c", "import caplib; print(caplib.__path__[0])").strip())
    return _captions(folder, 1, "-m", "caplib", "caption", "--model", package / "pretrained" / "en")


def _captions(folder: Path, count: int, *command: Any) -> Job:
    home, photos = new_home(folder), generated.folder_photos(folder)[:count]
    return lambda: (count, [line.split("\t")[-1] for line in python(home, *command, *photos).splitlines()])


def new_home(folder: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=folder))


def python(home: Path, *arguments: Any) -> str:
    """Outside the checkout, or its caplib would stand in for the release's."""
    command, variables = [sys.executable, *arguments], os.environ | {"CAPLIB_HOME": str(home)}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    return subprocess.check_output(command, env=variables, cwd=home.parent, text=True)
