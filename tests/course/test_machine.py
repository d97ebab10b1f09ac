"""`caplib init` and `caplib doctor`."""

import json
import os
import platform
import re
import shutil
from functools import partial
from importlib import metadata
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

from caplib import store
from caplib.course import doctor, lessons
from caplib.course.lessons import find_lessons
from caplib.encoders.specs import SHORT_NAMES
from caplib.util import backends, hardware


def test_init_never_overwrites_a_students_edits(caplib, tmp_path):
    first, second, *_ = (tmp_path / "my course" / lesson.path.name for lesson in find_lessons())
    assert caplib("init", first.parent)[0] == 0
    first.write_text("edited")
    second.unlink()
    assert first.name in caplib("init", first.parent)[1]
    assert first.read_text() == "edited" and code_cells(second) == code_cells(find_lessons()[1].path)


def code_cells(notebook):
    return [cell for cell in store.read_json(notebook)["cells"] if cell["cell_type"] == "code"]


def markdown_of(file):
    if file.suffix == ".md":
        return file.read_text("utf-8")
    return "\n".join("".join(cell["source"]) for cell in store.read_json(file)["cells"] if cell["cell_type"] != "code")


def test_every_link_in_the_copies_leads_to_a_file_among_them(caplib, tmp_path):
    folder = tmp_path / "course"
    assert caplib("init", folder)[0] == 0
    followed = set()
    for file in (*folder.glob("*.ipynb"), *folder.glob("docs/*.md")):
        for link in re.findall(r"\]\(([\w./-]+)[#)]", markdown_of(file)):
            target = (file.parent / link).resolve()
            assert target.is_file() and target.is_relative_to(folder.resolve()), f"{file.name}: {link}"
            followed.add((file.suffix, target.suffix))
    assert {(".ipynb", ".md"), (".md", ".md")} <= followed


def test_a_link_keeps_its_heading_and_a_file_that_is_not_copied_is_named(caplib, tmp_path, monkeypatch):
    text = "[Data](../docs/data.md#layout), [a lesson](../notebooks/20_data.ipynb), [the paper](../report/report.pdf)"
    project = tmp_path / "project"
    store.write_bytes(project / "docs" / "data.md", text.encode())
    notebook = {"cells": [{"cell_type": "markdown", "source": [text]}]}
    store.write_bytes(project / "notebooks" / "20_data.ipynb", json.dumps(notebook).encode())
    monkeypatch.setattr(lessons, "_project_folder", lambda name: project / name)
    caplib("init", tmp_path)
    paper = "the paper (`report/report.pdf` in caplib's repository)"
    assert markdown_of(tmp_path / "20_data.ipynb") == f"[Data](docs/data.md#layout), [a lesson](20_data.ipynb), {paper}"
    assert "[a lesson](../20_data.ipynb)" in markdown_of(tmp_path / "docs" / "data.md")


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
    assert "Install a Java" in out and "caplib fetch core" in out
    assert not home.exists()


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Makes up a machine: its system, its NVIDIA card, its packages and the user's choice of backend."""

    def make(system, card="RTX 3060", packages=(), chosen=None):
        for name in packages:
            (folder := tmp_path / f"{name.replace('-', '_')}-2.0.dist-info").mkdir()
            (folder / "METADATA").write_text(f"Name: {name}\nVersion: 2.0\n")
        monkeypatch.setattr(metadata, "distributions", partial(metadata.distributions, path=[str(tmp_path)]))
        monkeypatch.setattr(doctor, "find_spec", lambda name: name in packages)
        monkeypatch.setattr(platform, "system", lambda: system)
        monkeypatch.setattr(platform, "machine", lambda: "arm64" if system == "Darwin" else "x86_64")
        monkeypatch.setattr(hardware, "nvidia_card", lambda: card)
        monkeypatch.setattr(backends, "chosen_by_user", lambda: chosen)

    return make


@pytest.mark.parametrize(
    ("system", "packages", "chosen", "cure"),
    [
        ("Linux", [], None, 'pip install --constraint requirements.txt --editable ".[gpu]"'),
        ("Linux", ["torch"], None, '".[torch]" --torch-backend auto'),
        ("Linux", ["nvidia-cuda-nvcc-cu12"], None, "Update NVIDIA's driver"),
        ("Linux", [], "jax", '".[jax-cuda]"'),
        ("Linux", ["nvidia-nccl-cu12", "nvidia_nccl_cu13"], None, "nvidia-nccl-cu12, nvidia-nccl-cu13"),
        ("Windows", [], None, '".[torch]" --torch-backend auto'),
        ("Windows", ["torch"], "torch", "--reinstall-package torch"),
        ("Darwin", [], None, 'run: pip install --constraint requirements.txt --editable ".[torch]"'),
        ("Darwin", ["torch"], "tensorflow", "Remove the setting KERAS_BACKEND=tensorflow"),
    ],
)
def test_doctor_gives_the_cure_for_a_gpu_that_is_not_used(machine, system, packages, chosen, cure):
    machine(system, packages=packages, chosen=chosen)
    said = doctor.unused_gpu(chosen or "tensorflow")
    assert cure in said and ("Apple's GPU" if system == "Darwin" else "RTX 3060") in said


def test_without_a_card_packages_for_two_cuda_versions_are_no_fault(machine):
    machine("Linux", card=None, packages=["nvidia-nccl-cu12", "nvidia-nccl-cu13"])
    assert doctor.unused_gpu("tensorflow").startswith("None was found")


def test_siglip_is_not_cached_without_its_tokenizer(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    spec = SHORT_NAMES["siglip"]
    folder = tmp_path / f"models--{spec.prefix}" / "snapshots" / spec.source.commit
    folder.mkdir(parents=True)
    found = []
    for name in ("config.json", "model.safetensors", "tokenizer.json"):
        (folder / name).touch()
        found.append(spec.source.is_cached(*spec.text_files))
    assert found == [False, False, True]
