"""Scoring and publishing lose no result."""

import errno
import shutil

import made_up
import matplotlib.pyplot as plt
import pytest

from caplib import store
from caplib.course.publish import publish
from caplib.errors import CaplibError, InputWarning
from caplib.evaluation.results import kept_result, load_results
from caplib.plots import style
from caplib.store.staging import LEDGER
from caplib.workspace import Workspace


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name not in (".lock", LEDGER))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def draw(stem, title):
    figure, axes = style.subplots(height=0.8)
    axes.set_title(title)
    style.save(figure, stem)
    plt.close(figure)


def change(scores, **changes):
    store.write_json(scores, store.read_json(scores) | changes)


@pytest.fixture
def fill_disk(monkeypatch):
    """Once called, there is no room for a scores.json."""
    write = store.write_bytes

    def limited(path, content):
        if path.name == "scores.json":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    return lambda: monkeypatch.setattr(store, "write_bytes", limited)


def test_a_changed_experiment_moves_the_earlier_seeds_aside_each_time(tmp_path):
    folder = made_up.experiment(tmp_path / "mine", 0.2, fingerprint="aaa")
    (folder / "seed1" / "notes.txt").write_text("mine")
    before = files_in(folder)
    with pytest.warns(InputWarning, match="mine-aaa: seed0, seed1, seed2"):
        made_up.experiment(folder, 0.8, seeds=1, fingerprint="bbb")
    assert [(name, len(system.runs)) for name, system in load_results(tmp_path).items()] == [("mine", 1)]
    for fingerprint in ("aaa", "bbb"):
        with pytest.warns(InputWarning):
            made_up.experiment(folder, 0.5, seeds=1, fingerprint=fingerprint)
    assert files_in(tmp_path / "earlier" / "mine-aaa") == before
    assert list(load_results(tmp_path / "earlier")) == ["mine-aaa", "mine-aaa-2", "mine-bbb"]


@pytest.mark.filterwarnings("error::caplib.errors.InputWarning")
def test_scoring_again_moves_only_a_seed_whose_scores_differ(tmp_path):
    folder = made_up.experiment(tmp_path / "mine", 0.2, seeds=2, fingerprint="aaa")
    before = files_in(folder)
    made_up.experiment(folder, 0.2, seeds=1, fingerprint="aaa")
    assert files_in(tmp_path) == {f"mine/{name}": content for name, content in before.items()}
    with pytest.warns(InputWarning, match=r"mine-aaa: seed0\.$"):
        made_up.experiment(folder, 0.9, seeds=1, fingerprint="aaa")
    assert len(load_results(tmp_path)["mine"].runs) == 2


@pytest.mark.filterwarnings("ignore::caplib.errors.InputWarning")
@pytest.mark.parametrize("name", ["scores.json", "per_photo.csv", "predictions.json", "history.csv"])
def test_a_damaged_result_is_found_and_scored_again(tmp_path, name):
    folder = made_up.experiment(tmp_path / "mine", 0.2, seeds=1)
    whole = files_in(folder)
    (folder / "seed0" / name).write_bytes(whole[f"seed0/{name}"][:50])
    assert not kept_result(folder / "seed0")
    made_up.experiment(folder, 0.2, seeds=1)
    assert files_in(folder) == whole and kept_result(folder / "seed0")["title"] == "mine"


def test_a_full_disk_leaves_results_and_published_results_as_they_were(tmp_path, fill_disk):
    made_up.experiment(tmp_path / "run" / "mine", 0.8, seeds=1, fingerprint="bbb")
    made_up.experiment(tmp_path / "published" / "mine", 0.2, fingerprint="aaa")
    before = files_in(tmp_path)
    fill_disk()
    with pytest.raises(OSError, match="No space"):
        publish(tmp_path / "run", tmp_path / "published", replace=True)
    with pytest.raises(OSError, match="No space"):
        made_up.experiment(tmp_path / "run" / "mine", 0.5, fingerprint="ccc")
    assert files_in(tmp_path) == before


def test_publishing_adds_seeds_keeps_the_others_and_leaves_test_photos_behind(tmp_path):
    source, target = tmp_path / "run", tmp_path / "published"
    made_up.experiment(source / "model1", 0.8)
    made_up.experiment(target / "model1", 0.8, seeds=2)
    made_up.experiment(target / "other", 0.2, seeds=1)
    shutil.rmtree(source / "model1" / "seed1")
    change(target / "model1" / "seed0" / "scores.json", METEOR=0.3)  # which the run skipped
    for name in ("gallery_test.png", "gallery_samples.png", "attention_pretrained.png"):
        store.write_bytes(source / "figures" / name, b"picture")
    wanted = files_in(source) | files_in(target)
    del wanted["figures/gallery_test.png"]
    for _ in range(2):
        assert publish(source, target) == (["model1"], [])
        assert files_in(target) == wanted


def test_publishing_discards_only_when_told_to_and_names_what_goes(home, tmp_path, caplib, refused):
    source, target = home / "runs" / "demo" / "results", tmp_path / "published"
    for folder, quality, seeds in ((target, 0.2, 2), (source, 0.8, 1)):
        made_up.experiment(folder / "resettled", quality, seeds=seeds, fingerprint=folder.name)
        made_up.experiment(folder / "rescored", quality, seeds=seeds)
        store.write_manifest(folder / "data" / "coco.json", profile="mini", photos=seeds)
        draw(folder / "figures" / "classic_canny", folder.name)
    before, command = files_in(target), ("publish", "--profile", "demo", "--results", target)
    named = (
        "data/coco.json, figures/classic_canny.pdf, figures/classic_canny.png, "
        "rescored/seed0, resettled/seed0, resettled/seed1."
    )
    assert named in refused(*command)
    assert files_in(target) == before
    code, out, _ = caplib(*command, "--replace")
    assert code == 0 and f"Discarded the earlier {named}" in out
    assert files_in(target) == files_in(source) | {k: v for k, v in before.items() if k.startswith("rescored/seed1")}
    assert not (target / "resettled" / "seed1").exists()


@pytest.mark.parametrize("name", ["data/coco.json", "figures/classic_canny.png", "mine/seed0/predictions.json"])
def test_publishing_never_replaces_a_users_own_file(tmp_path, name):
    source, target = tmp_path / "run", tmp_path / "published"
    made_up.experiment(source / "mine", 0.8, seeds=1)
    store.write_manifest(source / "data" / "coco.json", profile="mini")
    store.write_bytes(source / "figures" / "classic_canny.png", b"picture")
    store.write_text(target / name, '{"mine": 1}')
    with pytest.raises(CaplibError, match=f"lost: {name}"):
        publish(source, target, replace=True)
    assert files_in(target) == {name: b'{"mine": 1}'}


def test_publishing_takes_the_run_of_the_data_folder_that_is_named(home, tmp_path, caplib, refused):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        made_up.experiment(Workspace("mini", tmp_path / name).results / name, 0.5, seeds=1)
    command = ("publish", "--results", tmp_path / "published")
    assert "--data" in refused(*command)
    assert caplib(*command, "--data", tmp_path / "second")[0] == 0
    assert list(load_results(tmp_path / "published")) == ["second"]


def test_a_damaged_result_is_not_published(tmp_path):
    made_up.experiment(tmp_path / "run" / "mine", 0.8, seeds=1)
    (tmp_path / "run" / "mine" / "seed0" / "predictions.json").write_text('[{"image_id": 0, "cap')
    with pytest.raises(CaplibError, match=r"predictions\.json is damaged"):
        publish(tmp_path / "run", tmp_path / "published")
    assert not (tmp_path / "published").exists()
