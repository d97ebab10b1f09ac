"""caplib replaces only what it wrote, and only once everything new is complete."""

import subprocess
import sys
from pathlib import Path

import pytest

from caplib.errors import CaplibError
from caplib.store.staging import LEDGER, Destination


def write(out, files, **options):
    with out.staged(**options) as stage:
        for name, text in files.items():
            (stage / name).parent.mkdir(parents=True, exist_ok=True)
            (stage / name).write_text(text)


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != LEDGER)
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


def test_its_own_files_are_replaced_or_removed_and_others_stay(tmp_path):
    out = Destination(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    write(out, {"a": "1", "tables/b": "1", "c": "1"})
    write(out, {"a": "2", "tables/b": "2"}, remove=["a", "c"])
    assert contents(tmp_path) == {"a": "2", "tables/b": "2", "notes.txt": "mine"}


def test_files_that_the_user_made_or_edited_are_named_and_nothing_changes(tmp_path):
    out = Destination(tmp_path)
    write(out, {"a": "1", "edited": "1"})
    (tmp_path / "edited").write_text("mine")
    (tmp_path / "made").write_text("mine")
    (tmp_path / "tables").write_text("a file where a folder is wanted")
    before, new = contents(tmp_path), dict.fromkeys(["a", "edited", "made", "tables/b"], "2")
    for attempt in (lambda: out.check(new), lambda: write(out, new), lambda: write(out, {}, remove=new)):
        with pytest.raises(CaplibError, match=r"lost: edited, made, tables\. Nothing"):
            attempt()
    assert contents(tmp_path) == before


def test_a_caller_vouches_only_for_files_that_the_ledger_does_not_list(tmp_path):
    out = Destination(tmp_path, vouch=lambda _: True)
    (tmp_path / "a").write_text("from the first release")
    write(out, {"a": "1"})
    assert contents(tmp_path) == {"a": "1"}
    (tmp_path / "a").write_text("edited")
    assert out.foreign(["a"]) == ["a"]


def test_a_file_that_already_has_the_new_content_is_no_obstacle(tmp_path):
    (tmp_path / "a").write_text("1")
    for text in "12":
        write(Destination(tmp_path), {"a": text})
    assert contents(tmp_path) == {"a": "2"}


def test_a_failure_while_staging_changes_nothing(tmp_path):
    out = Destination(tmp_path)
    write(out, {"a": "1"})
    with pytest.raises(OSError, match="full"), out.staged() as stage:
        (stage / "a").write_text("2")
        raise OSError("full")
    assert contents(tmp_path) == {"a": "1"}


def test_a_swap_that_is_stopped_passes_for_no_whole_and_can_be_done_again(tmp_path, monkeypatch):
    out, replace = Destination(tmp_path), Path.replace
    write(out, {"a": "1", "done": "same", "z": "1"}, last=["done"])

    def stopped(self, target):
        if target.name == "z":
            raise KeyboardInterrupt
        return replace(self, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", stopped)
        write(out, {"a": "2", "done": "same", "z": "2"}, last=["done"])
    assert contents(tmp_path) == {"a": "2", "z": "1"}
    write(out, {"a": "3", "done": "same", "z": "3"}, last=["done"])
    assert contents(tmp_path) == {"a": "3", "done": "same", "z": "3"}


KILLED = """
import os, sys
from pathlib import Path
from caplib.store.staging import Destination
with Destination(Path(sys.argv[1])).staged() as stage:
    (stage / "a").write_text("half")
    if sys.argv[2] == "writing":
        os._exit(1)
    replace = Path.replace
    Path.replace = lambda self, target: os._exit(1) if target.name == "a" else replace(self, target)
"""


@pytest.mark.parametrize("moment", ["writing", "swapping"])
def test_what_a_killed_run_left_goes_and_a_running_ones_stays(tmp_path, moment):
    subprocess.run([sys.executable, "-c", KILLED, tmp_path, moment], check=False)
    assert list(tmp_path.glob(".staging-*"))
    with Destination(tmp_path).staged() as stage:
        (stage / "b").write_text("1")
        write(Destination(tmp_path), {"a": "1"})
    assert not list(tmp_path.glob(".staging-*")) and contents(tmp_path) == {"a": "1", "b": "1"}
