"""A model's folder goes to the hub as it is, and comes back by its name. The hub is a server on this computer."""

import io
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import ModelCard, constants

from caplib import store
from caplib.captioner import Captioner
from caplib.cli import main
from caplib.data import flickr8k
from caplib.data.examples import Corpus, Example
from caplib.encoders.specs import encoder_spec
from caplib.errors import CaplibError, InputWarning
from caplib.folders.card import ignore_list, model_card, write_card
from caplib.folders.model import named_model, pretrained_folder
from caplib.folders.study import SavedStudy
from caplib.folders.study_file import Table
from caplib.folders.untouched import starting_model
from caplib.own.training import _inputs_in
from caplib.store import model_files
from caplib.store.model_files import is_for_transformers, pinning
from caplib.store.staging import Destination
from caplib.systems.prompted_model import PromptedModel
from caplib.systems.saved_model import SavedModel

STORED = Path(__file__).parent / "stored" / "format1"
NAME, FIRST, SECOND = "someone/captioner", "a" * 40, "b" * 40
WEIGHTS = "decoder.weights.h5"
SMALL = ["encoder=resnet18", "decoder.width=16", "vectors.width=16", "training.epochs=1", "search.beams=1"]
SCORES = {"Bleu_4": 0.2512, "CIDEr": 0.8, "protocol": {"photos": 1000}}


def publish(hub, source=STORED / "merge", commit=FIRST, **changes):
    """Put a model on the hub. Each change is merged into that part of its manifest."""
    folder = shutil.copytree(source, hub.folder / NAME / commit)
    manifest = store.read_json(folder / store.MANIFEST)
    store.write_json(folder / store.MANIFEST, manifest | {k: manifest.get(k, {}) | v for k, v in changes.items()})
    return folder


def asked_for(hub):
    return {path.split("/", 5)[5] for path in hub.asked}


def test_only_the_models_own_files_are_fetched_and_only_once(hub, tmp_path):
    folder = publish(hub, digests={"../../outside.json": "0", "modeling.py": "0"})
    for name in ("modeling.py", "pytorch_model.bin", "config.json"):
        (folder / name).write_text("raise SystemExit")
    assert not is_for_transformers(NAME)
    loaded = Captioner.load(NAME)
    assert asked_for(hub) == {"manifest.json", "vocabulary.json", WEIGHTS, "training_photos.json"}
    for ours, theirs in zip(Captioner.load(folder).decoder.get_weights(), loaded.decoder.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)
    hub.asked.clear()
    assert not is_for_transformers(NAME) and named_model(NAME).commit == starting_model(NAME).commit == FIRST
    assert hub.asked == []


def test_a_copied_cache_works_offline_in_a_new_home(hub, home, monkeypatch):
    publish(hub)
    named_model(NAME)
    shutil.rmtree(home)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert not is_for_transformers(NAME) and named_model(NAME).commit == FIRST
    with pytest.raises(CaplibError, match="Check the network"):
        named_model("someone/other")


def test_a_name_keeps_its_first_commit_and_a_revision_chooses_another(hub):
    publish(hub)
    assert named_model(NAME).decoder.kind == "merge"
    publish(hub, STORED / "attention", SECOND)
    assert named_model(NAME).decoder.kind == "merge"
    assert named_model(f"{NAME}@{SECOND}").decoder.kind == "attention"
    with pytest.raises(CaplibError, match="Check the spelling"):
        named_model(f"{NAME}@v9")


def test_a_studys_results_record_the_name_and_the_commit_and_go_on_with_that_commit(hub, home, tmp_path):
    publish(hub)
    table = Table(tmp_path / "study.toml", "systems.theirs", {"model": NAME})
    assert not PromptedModel.reads(table)
    source = SavedModel.from_table("Theirs", table).source()
    assert (source["name"], source["version"]) == (NAME, FIRST) and str(tmp_path) not in store.as_json(source)
    store.write_manifest(tmp_path / "out/results/theirs/seed0/scores.json", source=source)
    publish(hub, STORED / "attention", SECOND)
    shutil.rmtree(home)
    with pinning(SavedStudy(tmp_path / "out").hub_commits()):
        assert named_model(NAME).commit == FIRST
    assert named_model(NAME).commit == SECOND


@pytest.mark.parametrize("others", [[], ["manifest.json"]])
def test_a_model_of_transformers_is_told_from_one_of_caplibs(hub, others):
    for name in ("config.json", *others):
        store.write_json(hub.folder / NAME / FIRST / name, {"model_type": "blip"})
    assert is_for_transformers(NAME)
    hub.asked.clear()
    assert is_for_transformers(NAME) and hub.asked == []
    with pytest.raises(CaplibError, match=r"manifest\.json"):
        named_model(NAME)


def test_a_local_folder_wins_and_a_slip_in_a_path_stays_on_this_computer(hub, tmp_path, monkeypatch):
    publish(hub)
    monkeypatch.chdir(tmp_path)
    for slip in (Path(NAME), f"./{NAME}", f"{NAME}/"):
        with pytest.raises(CaplibError, match="no model folder"):
            starting_model(slip)
    shutil.copytree(STORED / "attention", tmp_path / NAME)
    assert named_model(NAME).decoder.kind == "attention"
    with pytest.raises(CaplibError, match="no model folder"):
        starting_model("someone/captionr")
    assert hub.asked == []


@pytest.mark.parametrize("name", ["someone/nothing", "someone/a..b"])
def test_an_unknown_name_is_refused(hub, refused, name):
    assert "Check the spelling" in refused("caption", STORED / "teal.png", "--model", name)


@pytest.mark.parametrize("name", ["vocabulary.json", WEIGHTS])
@pytest.mark.parametrize("is_missing", [True, False])
def test_a_broken_upload_is_refused_and_its_repair_is_found(hub, name, is_missing):
    file = publish(hub) / name
    if is_missing:
        file.unlink()
    else:
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(CaplibError, match=f"{name} is missing" if is_missing else f"{name}.*cut off"):
        named_model(NAME)
    publish(hub, commit=SECOND)
    assert named_model(NAME).commit == SECOND


def test_a_file_over_the_limit_is_not_downloaded(hub, tmp_path, monkeypatch):
    publish(hub)
    monkeypatch.setitem(model_files._MOST_BYTES, ".h5", 100)
    with pytest.raises(CaplibError, match=f"{WEIGHTS} of {NAME} has .* the limit"):
        named_model(NAME)
    assert not list((tmp_path / "cache").rglob(WEIGHTS))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"decoder": {"kind": "custom", "settings": {"name": "Mine", "side": 0}}}, "decoder is a Python class"),
        ({"encoder": {"sample": [1.0], "version": "1"}}, "encoder is a Python function"),
        ({"encoder": {"name": "./mine", "folder": "mine", "version": "1"}}, "encoder is in a separate folder"),
        ({"encoder": {"key": "resnet18-people-0123"}}, "fine-tuned encoder"),
        ({"decoder": {"kind": "language", "settings": {"model": "./lm", "version": "1", "rank": 4}}}, "base model is"),
    ],
)
def test_a_model_that_needs_more_than_its_files_says_so_in_the_error_and_the_card(hub, changes, words):
    folder = publish(hub, **changes)
    with pytest.raises(CaplibError, match=words):
        named_model(NAME)
    assert asked_for(hub) == {"manifest.json"}
    card = model_card(store.read_json(folder / store.MANIFEST), None)
    assert words in card and "--model OWNER/NAME" not in card


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"decoder": {"word_width": 10**10}}, "widths up to"),
        ({"decoder": {"feature_width": 10**10}}, "widths up to"),
        ({"decoder": {"settings": {"width": 10**10}}}, "width"),
        ({"decoder": {"kind": "os.system"}}, "damaged"),
        ({"decoder": {"word_width": None}}, "damaged"),
        ({"encoder": {"key": "resnet18-people-../../outside"}}, "another encoder"),
        ({"encoder": {"name": "../outside", "commit": FIRST}}, "another encoder"),
        ({"made_from": {"photos": "many"}}, "damaged"),
    ],
)
def test_a_manifest_with_impossible_values_is_refused(hub, changes, words):
    publish(hub, **changes)
    with pytest.raises(CaplibError, match=words):
        _ = named_model(NAME).described


def test_nouns_are_fetched_and_their_size_is_checked_before_they_are_unpacked(hub):
    publish(hub, pretrained_folder("en"))
    assert "rocket" in named_model(NAME).nouns.words
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<U8", "fortran_order": False, "shape": (10**13,)})
    with zipfile.ZipFile(publish(hub, pretrained_folder("en"), SECOND) / "nouns.npz", "w") as archive:
        archive.writestr("words.npy", header.getvalue())
    with pytest.raises(CaplibError, match="do not fit together"):
        named_model(f"{NAME}@{SECOND}")


@pytest.mark.parametrize(
    ("name", "lang", "base"), [("en", "en", "google/siglip"), ("en-large", "en", "HuggingFaceTB/"), ("ar", "ar", "")]
)
def test_the_hubs_parser_reads_the_card(name, lang, base):
    data = ModelCard(model_card(store.read_json(pretrained_folder(name) / store.MANIFEST), SCORES)).data
    assert (data.language, data.library_name, data.pipeline_tag, data.license) == (
        lang,
        "caplib",
        "image-to-text",
        None,
    )
    assert data.base_model.startswith(base) and "image-captioning" in data.tags
    assert {each.metric_type: each.metric_value for each in data.eval_results} == {"bleu": 25.1, "cider": 80.0}


def test_a_users_text_stays_text_in_the_card():
    manifest = store.read_json(pretrained_folder("en") / store.MANIFEST) | {"lang": "no"}  # in YAML, a bare no is false
    text = "a: b\n---\nlicense: mit\n<script> [x](y) كلب"
    manifest["made_from"]["settings"] |= {"title": text, "corpus": "own"}
    manifest["made_from"]["captions_files"] = [{"name": text}]
    card = ModelCard(model_card(manifest, SCORES))
    assert (card.data.language, card.data.license) == ("no", None)
    assert card.data.model_name == card.data.eval_results[0].dataset_name == text.replace("\n", " ")
    assert card.text.count(r"\<script\> \[x\](y)") == 2 and "\n---" not in card.text


def test_a_lessons_readme_follows_its_card_until_the_user_edits_it(tmp_path):
    folder = shutil.copytree(pretrained_folder("ar"), tmp_path / "model")
    write_card(folder)
    write_card(folder, scores=SCORES)
    assert "CIDEr 80.0" in store.read_text(folder / "README.md")
    (folder / "README.md").write_text("Mine")
    write_card(folder, scores=SCORES | {"CIDEr": 0.9})
    assert store.read_text(folder / "README.md") == "Mine" and "CIDEr 90.0" in store.read_text(folder / store.CARD)


def test_an_optional_file_that_the_user_edited_is_neither_replaced_nor_removed(tmp_path):
    out, name = Destination(tmp_path, exempt=lambda _: True, optional=["README.md"]), "models/mine/README.md"
    for text in ("First", "Second"):
        with out.staged() as stage:
            store.write_text(stage / name, text)
    assert store.read_text(tmp_path / name) == "Second"
    store.write_text(tmp_path / name, "Mine")
    out.check([name])
    with pytest.warns(InputWarning, match="made or edited"), out.staged() as stage:
        store.write_text(stage / name, "Third")
    with out.staged(remove=[name]):
        pass
    assert store.read_text(tmp_path / name) == "Mine"


def test_save_writes_a_card_and_keeps_an_edited_one(tmp_path):
    captioner = Captioner.load(STORED / "merge")
    captioner.save(tmp_path)
    assert ModelCard.load(tmp_path / "README.md").data.base_model == "timm/resnet18.a1_in1k"
    (tmp_path / "README.md").write_text("Mine")
    with pytest.warns(InputWarning, match="README"):
        captioner.save(tmp_path)
    assert store.read_text(tmp_path / "README.md") == "Mine"


def test_a_local_model_does_not_import_the_hubs_client():
    code = "import sys, caplib.folders.model as m; m.named_model('en'); sys.exit('huggingface_hub' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.fixture(scope="module")
def trained(demo, tmp_path_factory, without_meteor):
    """The command without its --out, the folder that it left, and the encoder's folder in the hub's cache."""
    folder, photos = tmp_path_factory.mktemp("shared"), demo.data / flickr8k.PHOTOS
    rows = (f"{each.id};{each.captions[0]}" for each in flickr8k.corpus(demo.data).train[:30])
    store.write_text(folder / "captions.csv", "\n".join(["Photo;Caption", *rows]))
    command = ["train", str(folder / "captions.csv"), "--images", str(photos), "--decoder", "merge", "--set", *SMALL]
    assert main([*command, "--out", str(folder / "model")]) == 0
    return command, folder / "model", encoder_spec("resnet18").files.download().parents[1]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("git"), reason="needs git, which reads a .gitignore as the hub does")
def test_a_trained_folder_is_uploaded_without_its_photos_and_used_by_its_name(trained, hub, caplib, tmp_path):
    command, model, encoder = trained
    shutil.copytree(encoder, tmp_path / "cache" / encoder.name)
    git = ["git", f"--git-dir={tmp_path / 'git'}", f"--work-tree={model}"]
    subprocess.run([*git, "init", "--quiet"], check=True)
    uploaded = subprocess.check_output([*git, "ls-files", "--others", "--exclude-standard"], text=True).split()
    files = {"manifest.json", "vocabulary.json", WEIGHTS, "training_photos.json", "README.md", store.CARD, ".gitignore"}
    assert set(uploaded) == files
    private = [str(model.parent), command[3], *store.read_text(Path(command[1])).splitlines()[1].split(";")]
    for name in uploaded:
        store.write_bytes(hub.folder / NAME / FIRST / name, content := (model / name).read_bytes())
        assert [text for text in private if text.encode() in content] == []

    photo = STORED / "teal.png"
    code, printed, _ = caplib("caption", photo, "--model", NAME)
    assert (code, printed) == (0, caplib("caption", photo, "--model", model)[1])
    hub.asked.clear()
    assert caplib("caption", photo, "--model", NAME)[:2] == (0, printed) and hub.asked == []

    out = tmp_path / "further"
    store.write_text(out / ".gitignore", "Mine")
    code, _, error = caplib(*command, "--from", NAME, "--out", out)
    assert code == 0 and "your .gitignore lists them" in error and store.read_text(out / ".gitignore") == "Mine"
    start = store.read_json(out / "scores.json")["started_from"]
    assert (start["name"], start["version"]) == (NAME, FIRST)
    assert ModelCard.load(out / "README.md").data.base_model == NAME
    assert not [file for file in out.glob("*.*") if str(tmp_path).encode() in file.read_bytes()]

    store.write_text(out / "README.md", "Mine")
    assert caplib(*command, "--from", NAME, "--out", out, "--overwrite")[0] == 0
    assert store.read_text(out / "README.md") == "Mine"


@pytest.mark.skipif(not shutil.which("git"), reason="needs git, which reads a .gitignore as the hub does")
@pytest.mark.parametrize("photos", ["my photos [2024]/all", "."])
def test_captions_and_photos_in_the_models_folder_are_not_uploaded(tmp_path, photos):
    for name in (*(f"{photos}/{n}.JPG" for n in range(3)), "captions [1].json", store.MANIFEST):
        store.write_text(tmp_path / name, name)
    splits = [[Example(n, tmp_path / photos / f"{n}.JPG", ("a dog",))] for n in range(3)]
    patterns = _inputs_in(tmp_path, Corpus(*splits, (tmp_path / "captions [1].json",)))
    store.write_text(tmp_path / ".gitignore", ignore_list(patterns))
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    uploaded = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], cwd=tmp_path, text=True)
    assert uploaded.split() == [".gitignore", store.MANIFEST]
