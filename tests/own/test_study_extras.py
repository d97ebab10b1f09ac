"""What a study file may add: learning curves, several runs of an outside system, prompts, metrics and a gallery."""

import json
import re
from dataclasses import dataclass

import pytest
from made_up_study import TOP, caption, lay_out, study_file
from pypdf import PdfReader

from caplib import store
from caplib.cli import main
from caplib.errors import CaplibError, InputWarning
from caplib.evaluation.results import load_results
from caplib.folders.outputs import Outputs
from caplib.runs.outside import chosen
from caplib.studies import read_study
from caplib.systems.system import OutsideSystem

SMALL = 'encoder = "resnet18", decoder.width = 16, decoder.side = 2, vectors.width = 16, training.epochs = 2'
MINE = f"[systems.mine]\nsettings = {{ {SMALL}, decoder.layers = 1, search.beams = 1 }}\n"
RUNS = '[systems.theirs]\npredictions = ["right.json", "wrong.json", "mixed.json"]\n'
GALLERY = '[gallery]\nphotos = ["47.png", "31"]\nattention = true\n'

pytestmark = pytest.mark.usefixtures("without_meteor")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = lay_out(tmp_path_factory.mktemp("extras") / "data")
    mixed = [{"image_id": f"{n}.png", "caption": caption(n + n % 2)} for n in range(48)]
    store.write_text(folder / "mixed.json", json.dumps(mixed))
    store.write_text(folder / "copy.json", store.read_text(folder / "right.json"))
    return folder


@pytest.fixture(scope="module")
def out(folder):
    file = study_file(folder, MINE + "train_size = [5, 21]\n" + RUNS + GALLERY, TOP + "seeds = 1\n", "whole.toml")
    assert main(["study", str(file), "--out", str(folder / "out"), "--format", "latex"]) == 0
    return folder / "out"


def text_of(pdf):
    return re.sub(r"\s|\xad", "", "".join(page.extract_text() for page in PdfReader(pdf).pages))


def says(out, *sentences):
    text = text_of(out / "report" / "report.pdf")
    return [sentence for sentence in sentences if sentence.replace(" ", "") not in text] == []


def test_several_files_are_the_seeds_of_one_system(out):
    theirs = load_results(out / "results")["theirs"]
    right, wrong, mixed = (run.summary["CIDEr"] for run in theirs.runs)
    assert right > mixed > wrong and theirs.trained
    assert says(out, "its three runs, in the files right.json, wrong.json, mixed.json", "The seeds disagree")


def test_a_learning_curve_trains_on_nested_subsets_and_asks_no_question(folder, out):
    study = read_study(study_file(folder, MINE + "train_size = [10, 5]\n"))
    small, larger, whole = (study.corpus(name) for name in ("mine-size5", "mine-size10", "mine"))
    assert set(small.train) < set(larger.train) < set(whole.train) and len(small.train) == 5
    assert small.validation == whole.validation and not study.questions
    rows = store.read_text(out / "report" / "tables" / "learning_curves.md").splitlines()[2:4]
    assert [row.split("|")[1].strip() for row in rows] == ["Mine, 5 photos", "Mine"]
    assert "5 photos" not in store.read_text(out / "report" / "tables" / "scores_study.md")
    assert says(out, "with 5 photos to", "with 21.")


def test_the_gallery_has_the_chosen_photos_and_their_attention(out):
    examples = text_of(out / "figures" / "examples.pdf")
    assert [examples.count(caption(n).replace(" ", "")) > 0 for n in (47, 31, 30)] == [True, True, False]
    assert (out / "figures" / "attention_mine_1.pdf").exists()
    assert says(out, "We chose these photos ourselves", "shows attention maps")


def test_the_paper_says_once_what_is_pretrained_frozen_and_trained(out):
    assert text_of(out / "report" / "report.pdf").count("ResNet-18,pretrainedandfrozen") == 1
    assert says(out, "has a pretrained encoder, and a decoder that starts from random weights")
    assert "Encoder:ResNet-18" in text_of(out / "figures" / "architecture_systems.pdf")


def test_an_edited_latex_file_does_not_stop_the_study(folder, out):
    store.write_text(section := out / "report" / "latex" / "sections" / "introduction.tex", "My own words.")
    store.write_text(out / "text" / "introduction.txt", "A new opening.")
    assert main(["study", str(folder / "whole.toml"), "--out", str(out)]) == 0
    assert store.read_text(section) == "My own words."
    assert "A new opening." in store.read_text(out / "report/updated/latex/sections/introduction.tex")


@pytest.mark.filterwarnings("ignore", category=InputWarning)
@pytest.mark.parametrize(
    ("top", "body", "cause"),
    [
        ("", MINE + "train_size = [5, 22]", "train_size: It has 22, and this system can train on 2 to 21 photos"),
        ("", MINE + "train_size = [0.5]", "train_size: Give up to 10 whole numbers"),
        ("", RUNS.replace("mixed", "copy"), "copy.json has the same captions as right.json"),
        ("", RUNS + '[gallery]\nphotos = ["3.png"]', '"3.png" is in the train set'),
        ("", RUNS + '[gallery]\nphotos = ["99.png"]', 'No photo has the name "99.png"'),
        ("", RUNS + "[gallery]\nattention = true", "No system has attention maps"),
        ('metrics = ["SPICE"]\n', RUNS, 'Unknown metric "SPICE"'),
        ('metrics = ["SigLIPScore", "siglipscore"]\n', RUNS, "given twice"),
        ("", RUNS + 'metrics = ["SigLIPScore"]', "belongs at the top"),
    ],
)
def test_a_mistake_is_named(folder, top, body, cause):
    with pytest.raises(CaplibError, match=re.escape(cause)):
        read_study(study_file(folder, body, TOP + top))


@dataclass(frozen=True)
class Asked(OutsideSystem):
    """Its prompt is the number by which its captions are off. It notes every photo that it is shown."""

    prompts: tuple[str, ...]
    shown: list

    @classmethod
    def from_table(cls, title, table):
        raise NotImplementedError

    def candidates(self):
        return {each: Asked(self.title, (each,), self.shown) for each in self.prompts if len(self.prompts) > 1}

    def content(self):
        return self.prompts

    def source(self):
        return {"kind": "asked"}

    def captions(self, test):
        self.shown.extend(test.examples)
        return {each.id: caption(int(each.photo.stem) + int(self.prompts[0])) for each in test.examples}


def test_a_prompt_is_chosen_once_and_on_the_validation_set_alone(folder, tmp_path):
    corpus, outputs, shown = read_study(study_file(folder, RUNS)).corpus(), Outputs(tmp_path, "own"), []
    for _ in range(2):
        assert chosen("asked", Asked("Asked", ("1", "0", "2"), shown), corpus, outputs).prompts == ("0",)
    assert shown == 3 * list(corpus.validation)
    assert chosen("asked", Asked("Asked", ("1", "3"), shown), corpus, outputs).prompts == ("3",)
