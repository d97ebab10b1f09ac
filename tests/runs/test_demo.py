import json
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from caplib.captioner import Captioner
from caplib.config import override
from caplib.data.demo import scenes
from caplib.data.examples import references_of
from caplib.errors import CaplibError
from caplib.evaluation import score
from caplib.runs import Run
from caplib.studies import people
from caplib.systems import baselines
from caplib.text import clean


@pytest.fixture(scope="module")
def run(demo):
    return Run(demo, people.models(demo)["model3"])


def test_captions_of_unseen_scenes_name_what_is_in_them(run):
    things = {"man", "woman", "boy", "girl", *scenes.COLOURS, *scenes.PLACES, *scenes.ACTIONS}
    truth = {example.id: set(clean(" ".join(example.captions))) & things for example in run.corpus.test}

    def named(captions):
        return np.mean([len(truth[n] & set(caption.split())) / len(truth[n]) for n, caption in captions.items()])

    blind = named(baselines.shuffled(run.captions("test"), seed=0))
    assert named(run.captions("test")) > max(0.5, 2 * blind)


def test_the_drawn_world_has_rare_words_and_a_model_overfits_it_yet_beats_the_nearest_photo(run, demo):
    counts = Counter(word for example in run.corpus.train for text in example.captions for word in clean(text))
    kept = [sum(count >= least for count in counts.values()) for least in (1, 5, 50)]
    assert kept[0] > 1.3 * kept[1] > 2 * kept[2]
    last = run.history().iloc[-1]
    assert last["val_loss"] > 1.3 * last["loss"]
    nearest = baselines.nearest_captions(run.corpus, run.features("train"), run.features("test"))
    copying = score(nearest, references_of(run.corpus.test), cleaning="thesis", meteor=False)["CIDEr"]
    assert run.score()["CIDEr"] > 1.15 * copying


def test_a_saved_model_gives_the_same_captions_in_a_new_process(run, tmp_path):
    examples = run.corpus.test[:10]
    wanted = [run.captions("test")[example.id] for example in examples]
    program = (
        "import json, sys; from caplib import Captioner, decoders; "
        "print(json.dumps(Captioner.load(sys.argv[1]).caption(sys.argv[2:])))"
    )
    moved = shutil.copytree(run.folder, tmp_path / "moved")
    command = [sys.executable, "-c", program, moved, *(example.photo for example in examples)]
    assert json.loads(subprocess.run(command, capture_output=True, check=True).stdout) == wanted
    assert len(set(wanted)) > 5


def test_a_second_run_reuses_finished_work(run, demo, forbid_training):
    first = run.score()
    forbid_training()
    written = {file: file.stat().st_mtime_ns for file in run.folder.glob("captions/*.json")}
    assert Run(demo, run.experiment).score() == first
    assert written == {file: file.stat().st_mtime_ns for file in run.folder.glob("captions/*.json")}


def test_what_changes_training_changes_the_model_folder_and_nothing_else_does(run, demo):
    changes = [{"training.epochs": 2}, {"text.min_count": 2}, {"split.seed": 1}, {"precision": "float32"}]
    others = [Run(demo, override(run.experiment, change)) for change in changes] + [Run(demo, run.experiment, 1)]
    assert len({run.folder, *(other.folder for other in others)}) == 6
    assert Run(demo, replace(override(run.experiment, {"search.beams": 5}), name="mine")).folder == run.folder


def test_a_model_starts_from_anothers_weights_and_keeps_its_own_words(run, demo):
    still = {"training.epochs": 1, "training.learning_rate": 1e-9, "text.cleaning": "standard"}
    later = Run(demo, replace(override(run.experiment, still), after=run.experiment))
    assert later.folder != Run(demo, replace(later.experiment, after=None)).folder
    ours, theirs = later.train(), run.train()
    assert "a" in ours.vocabulary and "a" not in theirs.vocabulary
    np.testing.assert_allclose(ours.decoder.photo.kernel, theirs.decoder.photo.kernel, atol=1e-5)
    with pytest.raises(CaplibError, match="same encoder, decoder"):
        Run(demo, override(later.experiment, {"decoder.width": 8})).train()


def test_the_vocabulary_comes_from_training_text_alone(run, demo):
    odd = {
        split: tuple(replace(e, captions=("zebra",)) for e in run.corpus.splits[split])
        for split in ("validation", "test")
    }
    other = Run(demo, run.experiment, corpus=replace(run.corpus, **odd))
    assert other.vocabulary.words == run.vocabulary.words


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("vocabulary.json", None, "vocabulary.json is missing"),
        ("vocabulary.json", '["dog"]', "damaged"),
        ("manifest.json", '{"format": 99}', "Upgrade"),
    ],
)
def test_a_faulty_model_folder_is_refused(run, tmp_path, name, content, cause):
    run.train()
    file = shutil.copytree(run.folder, tmp_path / "model") / name
    file.write_text(content) if content else file.unlink()
    with pytest.raises(CaplibError, match=cause):
        Captioner.load(file.parent)
