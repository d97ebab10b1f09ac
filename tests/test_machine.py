"""`caplib init` and `caplib doctor`."""

import shutil
from types import SimpleNamespace

from caplib.pipeline import doctor
from caplib.pipeline.lessons import find_lessons


def test_init_never_overwrites_a_students_edits(caplib, tmp_path):
    first, second, *_ = (tmp_path / "my course" / lesson.path.name for lesson in find_lessons())
    assert caplib("init", first.parent)[0] == 0
    first.write_text("edited")
    second.unlink()
    assert first.name in caplib("init", first.parent)[1]
    assert (first.read_text(), second.read_bytes()) == ("edited", find_lessons()[1].path.read_bytes())


def test_doctor_gives_each_problem_its_cure(caplib, home, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1e8))
    monkeypatch.setattr(doctor.metadata, "requires", lambda _: ["keras<1", "absent-package", "jax; extra == 'jax'"])
    monkeypatch.setattr(doctor, "_PROBE", "import absent_package")
    code, out, _ = caplib("doctor")
    problems = [line for line in out.splitlines() if line.startswith("problem") and "Kernel" not in line]
    cures = ('pip install "keras<1"', "absent-package is missing", "CAPLIB_HOME", "new environment")
    assert code == 1 and all(cure in line for cure, line in zip(cures, problems, strict=True))
    assert "Install a Java" in out and "caplib fetch" in out
    assert not home.exists()
