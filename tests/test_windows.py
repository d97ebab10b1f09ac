"""What Windows does differently. On other systems, the tests imitate it where they can."""

import errno
import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import made_up
import pytest

from caplib import store
from caplib.captioner import Captioner, ScoredCaption
from caplib.config import Experiment
from caplib.data.samples import sample_photos
from caplib.errors import CaplibError
from caplib.store.staging import Destination, scratch_folder

PROJECT = Path(__file__).parents[1]


@pytest.fixture
def held_open(monkeypatch):
    """Within `held_open(file)` the file is open, and so it can be neither renamed nor replaced."""
    held = set()

    def as_on_windows(rename):
        def guarded(source, target):
            if held & {Path(source), Path(target)}:
                raise PermissionError(errno.EACCES, "Access is denied", str(target))
            return rename(source, target)

        return guarded

    if sys.platform != "win32":
        monkeypatch.setattr(os, "rename", as_on_windows(os.rename))
        monkeypatch.setattr(os, "replace", as_on_windows(os.replace))

    @contextmanager
    def hold(file):
        with file.open("rb"):
            held.add(file)
            yield
            held.remove(file)

    return hold


def test_a_file_that_is_open_for_a_moment_is_replaced_afterwards(tmp_path, held_open):
    store.write_text(file := tmp_path / "scores.json", "old")
    writer = threading.Thread(target=store.write_text, args=(file, "new"))
    with held_open(file):
        writer.start()
        writer.join(timeout=0.3)
        assert file.read_text() == "old"
    writer.join()
    assert file.read_text() == "new"


def test_a_file_that_stays_open_is_named_and_the_folder_is_left_whole(tmp_path, held_open):
    names = ["history.csv", "manifest.json", "report.pdf"]

    def write(text):
        with Destination(tmp_path).staged(last=["manifest.json"]) as stage:
            for name in names:
                store.write_text(stage / name, text)

    write("old")
    with held_open(tmp_path / "report.pdf"), pytest.raises(CaplibError, match=r"report\.pdf, which is open"):
        write("new")
    assert [(tmp_path / name).read_text() for name in names] == ["old"] * 3
    write("new")
    assert [(tmp_path / name).read_text() for name in names] == ["new"] * 3


@pytest.mark.skipif(sys.platform == "win32", reason="a mode there does not show who may read a folder")
def test_a_scratch_folder_is_no_more_private_than_its_neighbours(tmp_path):
    """On Windows, a file keeps the permissions of the folder in which it was made."""
    (tmp_path / "plain").mkdir()
    with scratch_folder(tmp_path):
        assert len({folder.stat().st_mode for folder in tmp_path.iterdir()}) == 1


@pytest.fixture
def captioned(caplib, monkeypatch, tmp_path):
    """Gives the photos that `caplib caption` finds for these arguments, which no shell has expanded."""

    class Constant:
        def iter_captions(self, photos, n):
            return [[ScoredCaption("a cat", -1.0)] for _ in photos]

    monkeypatch.setattr(Captioner, "load", lambda folder, precision: Constant())
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Holiday [2024]").mkdir()
    for name in ("b.jpg", "a.jpg", "c.png", ".hidden.jpg", "Holiday [2024]/قطة.jpg"):
        shutil.copy(sample_photos()["cat"], tmp_path / name)

    def run(*arguments):
        code, out, error = caplib("caption", *arguments, "--json")
        assert code == 0, error
        return [Path(entry["image_id"]).as_posix() for entry in json.loads(out)]

    return run


@pytest.mark.parametrize(
    ("arguments", "photos"),
    [
        (["*.jpg"], ["a.jpg", "b.jpg"]),
        (["?.png", "a.jpg", "*.jpg"], ["c.png", "a.jpg", "b.jpg"]),
        (["Holiday [2024]/*.jpg"], ["Holiday [2024]/قطة.jpg"]),
    ],
)
def test_caption_expands_wildcards(captioned, arguments, photos):
    assert captioned(*arguments) == photos


@pytest.mark.skipif(sys.platform == "win32", reason="no name there has a question mark")
def test_a_name_that_exists_is_no_pattern(captioned):
    shutil.copy("a.jpg", "?.jpg")
    assert captioned("?.jpg") == ["?.jpg"]


def test_a_folder_has_the_same_order_on_every_system(captioned):
    shutil.copy("a.jpg", "Z.jpg")
    assert captioned(".")[:3] == ["Holiday [2024]/قطة.jpg", "Z.jpg", "a.jpg"]


def test_a_pattern_that_matches_nothing_is_named(refused, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert "no photo or folder at *.jpg" in refused("caption", "*.jpg")


@pytest.mark.parametrize("name", ["aux", "NUL", "com1", "con.v2", "model."])
def test_an_experiment_has_a_name_that_windows_allows_for_a_folder(name):
    with pytest.raises(CaplibError, match="Windows"):
        Experiment(name=name)
    assert Experiment(name=f"my-{name}2")


def test_a_tilde_is_the_home_folder(caplib, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "me"))
    assert caplib("init", "~/course")[0] == 0
    assert (tmp_path / "me" / "course" / "study.toml").exists()


def test_arabic_survives_a_redirect_whatever_the_code_page(tmp_path):
    store.write_text(tmp_path / "وصف.csv", "image,caption\na.jpg,قطة تجلس على كرسي\nb.jpg,كلب يجري على العشب\n")
    program = [sys.executable, "-m", "caplib", "inspect", "وصف.csv", "--lang", "ar"]
    with (tmp_path / "out").open("wb") as out, (tmp_path / "notes").open("wb") as notes:
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        subprocess.run(program, cwd=tmp_path, env=environment, stdout=out, stderr=notes, check=True)
    assert "كلب" in store.read_text(tmp_path / "out")
    assert "وصف.csv" in store.read_text(tmp_path / "notes")


def test_json_that_powershell_redirected_can_be_scored(caplib, json_file, tmp_path):
    entries = made_up.entries({1: "قطة تجلس على كرسي", 2: "كلب يجري على العشب"})
    (tmp_path / "results.json").write_text(json.dumps(entries, indent=1), encoding="utf-16", newline="\r\n")
    references = json_file("references.json", entries)
    code, out, error = caplib("score", tmp_path / "results.json", references, "--lang", "ar", "--no-meteor", "--json")
    assert code == 0, error
    assert json.loads(out)["Bleu_1"] == pytest.approx(1)


@pytest.mark.skipif(not ((PROJECT / ".git").exists() and shutil.which("git")), reason="needs a git checkout")
def test_git_for_windows_checks_every_file_out_unchanged(tmp_path):
    subprocess.run(["git", "clone", "--quiet", "--config", "core.autocrlf=true", PROJECT, tmp_path], check=True)
    listing = subprocess.run(["git", "ls-files", "--eol"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert [line for line in listing.stdout.splitlines() if line.split()[1] in ("w/crlf", "w/mixed")] == []
