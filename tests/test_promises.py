"""Programs that were written against a release keep working, and what it stored keeps opening."""

import numpy as np
import pytest
from stored import record

from caplib import store
from caplib.captioner import Captioner
from caplib.encoders.cache import Features
from caplib.encoders.specs import encoder_spec
from caplib.report import build_report

FORMATS = [record.HERE / f"format{number}" for number in range(1, store.FORMAT + 1)]


def accepts(now, then):
    """Whether every call that fitted the parameters `then` fits those of `now`."""
    old, new = ([each.rstrip("=") for each in some] for some in (then, now))
    by_place = [name for name in old if not name.startswith("*")]
    needed = {each for each in now if not each.endswith("=")}
    return new[: len(by_place)] == by_place and set(old) <= set(new) and needed <= set(then)


@pytest.mark.parametrize(
    ("now", "fits"),
    [("a b= c= *k= *m=", True), ("a= b= *k=", True), ("b= a= *k=", False), ("a b *k=", False), ("a b=", False)],
)
def test_which_changes_keep_a_call_working(now, fits):
    assert accepts(now.split(), ["a", "b=", "*k="]) == fits


def test_the_public_interface_still_takes_every_recorded_call():
    lines = (line.partition(":") for line in (record.HERE / "interface.txt").read_text().splitlines())
    then, now = {name: parameters.split() for name, _, parameters in lines}, record.interface()
    assert [name for name in then if name not in now or not accepts(now[name], then[name])] == []
    assert now == then, "The interface has grown. If that is meant, run tests/stored/record.py."


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_what_each_format_stored_opens_whole(folder, monkeypatch, tmp_path):
    wanted = store.read_json(folder / "wanted.json")
    for kind in ("merge", "attention", "transformer"):
        model = Captioner.load(folder / kind)
        np.testing.assert_allclose(model.decoder((record.features_for(kind), record.TOKENS)), wanted[kind], atol=1e-3)
        assert model.vocabulary.decode([4, 6]) == "dog على"
    monkeypatch.setenv("CAPLIB_HOME", str(folder))
    assert Features(encoder_spec("resnet18").key, [folder / "teal.png"])[:].sum() == pytest.approx(wanted["features"])
    cider = store.read_json(folder / "results" / "stored" / "seed0" / "scores.json")["CIDEr"]
    tables = build_report(folder / "results", tmp_path).parent / "tables"
    assert f"{100 * cider:.1f}" in (tables / "scores_others.md").read_text(encoding="utf-8")
