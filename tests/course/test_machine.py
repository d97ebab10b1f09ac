"""`caplib init` and `caplib doctor`."""

import os
import shutil
from functools import partial
from importlib import metadata
from itertools import takewhile
from types import SimpleNamespace

import pytest

from caplib.course import doctor
from caplib.course.lessons import find_lessons


def test_init_never_overwrites_a_students_edits(caplib, tmp_path):
    first, second, *_ = (tmp_path / "my course" / lesson.path.name for lesson in find_lessons())
    assert caplib("init", first.parent)[0] == 0
    first.write_text("edited")
    second.unlink()
    assert first.name in caplib("init", first.parent)[1]
    assert (first.read_text(), second.read_bytes()) == ("edited", find_lessons()[1].path.read_bytes())


def test_doctor_gives_each_problem_its_cure(caplib, home, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1e8))
    monkeypatch.setattr(doctor.metadata, "requires", lambda _: ["keras<1", "absent-package", "jax; extra == 'jax'"])
    for name in ("keras", "tensorflow"):
        (tmp_path / f"{name}.py").write_text("import absent_package")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    code, out, _ = caplib("doctor")
    problems = [line for line in out.splitlines() if line.startswith("problem") and "Kernel" not in line]
    cures = ('pip install "keras<1"', "absent-package is missing", "CAPLIB_HOME", "new environment")
    assert code == 1 and all(cure in line for cure, line in zip(cures, problems, strict=True))
    assert "Install a Java" in out and "caplib fetch" in out
    assert not home.exists()


@pytest.mark.parametrize(("second", "clash"), [("nvidia_nccl_cu13", True), ("nvidia-cudnn-cu12", False)])
def test_doctor_notices_packages_for_two_cuda_versions(tmp_path, monkeypatch, second, clash):
    for name in ("nvidia-nccl-cu12", second):
        (folder := tmp_path / f"{name.replace('-', '_')}-2.0.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: 2.0\n")
    monkeypatch.setattr(metadata, "distributions", partial(metadata.distributions, path=[str(tmp_path)]))
    about_packages = takewhile(lambda each: each.subject != "Kernel", doctor.examine(None))
    found = [each.text for each in about_packages if (each.state, each.subject) == ("problem", "CUDA")]
    assert len(found) == clash and all("nvidia-nccl-cu12, nvidia-nccl-cu13" in text for text in found)
