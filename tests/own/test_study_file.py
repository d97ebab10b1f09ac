"""Reading a study file. Nothing here trains."""

import json
import shutil
from collections import Counter

import pytest
from made_up_study import TOP, caption, lay_out, study_file

from caplib import store
from caplib.errors import CaplibError
from caplib.folders.study_file import Table
from caplib.studies import Study, read_study
from caplib.workspace import Workspace

ONE = "[systems.mine]\n"
TWO = ONE + '[systems.other]\ndecoder = "merge"\n'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return lay_out(tmp_path_factory.mktemp("study") / "مجلد with spaces")


def test_it_is_the_type_of_our_studies_and_raises_its_own_questions(folder):
    body = """
        [systems.scratch]
        settings = { "training.learning_rate" = [5e-4, 1.5e-3], search.beams = [1, 3], training.epochs = 4 }
        [systems.adapted]
        from = "en"
        [systems.roads]
        train_on = ["Road"]
        [systems.theirs]
        predictions = "right.json"
        [[questions]]
        a = "adapted"
        b = "scratch"
    """
    study, workspace = read_study(study_file(folder, body)), Workspace()
    assert type(study) is Study and list(study.seeds(workspace, "scratch")) == [0, 1, 2]
    assert list(study.select(workspace)) == ["scratch", "adapted", "roads", "roads-control"]
    assert list(study.untrained) == ["theirs", "adapted-untouched"]
    pairs = [("adapted", "scratch"), ("roads", "roads-control"), ("adapted", "adapted-untouched")]
    assert list(study.questions.values()) == pairs and list(study.asked_on.values()) == [("road",)]
    tried = study.tuning(workspace, "scratch").candidates.values()
    assert {(e.training.learning_rate, e.search.beams, e.training.epochs) for e in tried} == {
        (rate, beams, 4) for rate in (5e-4, 1.5e-3) for beams in (1, 3)
    }
    assert study.tuning(workspace, "adapted") is None
    assert study.untrained["theirs"].by_photo[0] == {e.id: caption(int(e.id[:-4])) for e in study.corpus().test}


def test_a_control_has_as_many_photos_from_every_group_and_the_same_test_set(folder):
    study = read_study(study_file(folder, '[systems.two]\ntrain_on = ["road", "beach"]'))
    special, control, groups = study.corpus("two"), study.corpus("two-control"), study.data.groups
    assert Counter(groups[e.id] for e in special.train) == {"road": 7, "beach": 7}
    assert {groups[e.id] for e in special.validation} == {"road", "beach"}
    assert sorted(Counter(groups[e.id] for e in set(control.train)).values()) == [4, 5, 5]
    assert len(control.validation) == len(special.validation) and control.test == special.test == study.corpus().test
    one, other = study.select(Workspace()).values()
    assert (one.training, one.text, one.search) == (other.training, other.text, other.search)


def test_without_questions_each_system_meets_the_first(folder):
    assert list(read_study(study_file(folder, TWO)).questions.values()) == [("other", "mine")]


@pytest.mark.parametrize(
    ("top", "body", "key", "words"),
    [
        (TOP + "seed = 3\n", ONE, "seed", 'Did you mean "seeds"'),
        (TOP + 'seeds = "three"\n', ONE, "seeds", "a whole number"),
        (TOP + "seeds = 2.5\n", ONE, "seeds", "a whole number"),
        (TOP + "author = 7\n", ONE, "author", "text in quotes"),
        (TOP + "lang = true\n", ONE, "lang", "text in quotes"),
        (TOP + "skip_missing = 2\n", ONE, "skip_missing", "true or false"),
        (TOP + "split = 3\n", ONE, "split", "a table"),
        (TOP + "seeds = true\n", ONE, "seeds", "a whole number"),
        (TOP + "seeds = 0\n", ONE, "seeds", "from 1 to 100"),
        (TOP, ONE + "seeds = 5", "systems.mine.seeds", "belongs at the top"),
        (TOP, "", "systems", "[systems.mine]"),
        (TOP.replace('title = "Does it help?"', ""), ONE, "title", "missing"),
        (TOP.replace("captions.csv", "lost.csv"), ONE, "captions", "There is nothing at"),
        (TOP.replace('"images"', '"images\\new"'), ONE, "images", "Write /"),
        (TOP.replace("place", "category"), ONE, "group", 'no column or key "category"'),
        (TOP + 'lang = "german"\n', ONE, "lang", '"de"'),
        (TOP + 'caption_field = "text"\n', ONE, "captions", "the key caption_field"),
        (TOP + "split = { tests = 5 }\n", ONE, "split.tests", 'Did you mean "test"'),
        (TOP + 'ratings = "nowhere"\n', ONE, "ratings", "There is nothing at"),
        (TOP, '[systems."../up"]', "systems.../up", "cannot name"),
        (TOP, "[systems.Aux]", "systems.Aux", "Windows"),
        (TOP, "[systems.mine-control]", "systems.mine-control", "cannot name"),
        (TOP, ONE + '[systems.Mine]\ndecoder = "merge"', "systems.Mine", "only in case"),
        (TOP, ONE + "[systems.twin]", "systems.twin", "the same system as mine"),
        (TOP, TWO + 'title = "Mine"', "systems.mine.title", "also the title"),
        (TOP, ONE + 'decoder = "lstm"', "systems.mine.decoder", "Choose from"),
        (TOP, ONE + "settings = { training.epoch = 3 }", "systems.mine.settings", '"training.epochs"'),
        (TOP, ONE + "settings = { training.epochs = [3, -1] }", "systems.mine.settings", "training.epochs"),
        (TOP, ONE + "settings = { training.epochs = [] }", "systems.mine.settings.training.epochs", "a list"),
        (TOP, ONE + "settings = { tasks.width = 3 }", "systems.mine.settings", "would change nothing"),
        (TOP, ONE + "settings = { split.test = 3 }", "systems.mine.settings.split.test", "one split"),
        (TOP, ONE + f"settings.training.epochs = {list(range(1, 99))}", "systems.mine.settings", "the limit is 64"),
        (TOP, ONE + 'from = "./models/lost"', "systems.mine.from", "no model folder"),
        (TOP, ONE + 'from = "en"\ndecoder = "merge"', "systems.mine.from", "must stay"),
        (TOP, ONE + 'train_on = ["raod"]', "systems.mine.train_on", 'Did you mean "road"'),
        (TOP, ONE + 'train_on = ["road", "beach", "forest"]', "systems.mine.train_on", "no control could differ"),
        (TOP.replace('group = "place"', ""), ONE + 'train_on = "road"', "systems.mine.train_on", 'group = "'),
        (TOP, ONE + 'model = "en"\nfrom = "en"', "systems.mine.from", "not trained here"),
        (TOP, ONE + 'model = "en"\nprompt = "Hello"', "systems.mine.prompt", "Only a vision-language"),
        (TOP, ONE + 'model = "ar"', "systems.mine.model", "writes Arabic"),
        (TOP, ONE + 'model = "images/lost"', "systems.mine.model", "no model folder"),
        (TOP, ONE + 'predictions = "captions.csv"', "systems.mine.predictions", "duplicate"),
        (TOP, TWO + '[[questions]]\na = "mine"\nb = "othr"', "questions[1].b", 'Did you mean "other"'),
        (TOP, TWO + '[[questions]]\na = "mine"\nb = "mine"', "questions[1].b", "two different"),
        (TOP, TWO + '[questions]\na = "mine"', "questions[1].b", "missing"),
    ],
)
def test_a_mistake_names_its_key(folder, top, body, key, words):
    with pytest.raises(CaplibError) as caught:
        read_study(study_file(folder, body, top))
    message = str(caught.value)
    assert f"study.toml, {key}: " in message and words in message and " --" not in message


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("author = “Me”", "curly"),
        ('data = "C:\\Users"', "backslash"),
        ("lang = en", "quotes"),
        ("a = True", "lower"),
        ('author =\xa0"Me"', "invisible"),
    ],
)
def test_what_is_not_toml_says_where_and_why(folder, line, advice):
    with pytest.raises(CaplibError, match=f"line 5.*{advice}"):
        read_study(study_file(folder, f"{line}\n{ONE}"))


def test_a_file_from_notepad_reads_like_a_clean_one(folder):
    (file := folder / "notepad.toml").write_bytes(("\ufeff" + TOP + TWO).replace("\n", "\r\n").encode())
    assert read_study(file).select(Workspace()) == read_study(study_file(folder, TWO)).select(Workspace())


def test_predictions_must_cover_the_test_set_and_may_cover_more(folder):
    more = [*store.read_json(folder / "right.json"), {"image_id": "other.png", "caption": "a cat"}]
    store.write_json(folder / "more.json", more)
    assert len(read_study(study_file(folder, ONE + 'predictions = "more.json"')).untrained["mine"].by_photo[0]) == 18
    store.write_json(folder / "some.json", store.read_json(folder / "right.json")[:-1])
    with pytest.raises(CaplibError, match=r'no caption of the test photo "47.png"'):
        read_study(study_file(folder, ONE + 'predictions = "some.json"'))


def test_groups_read_alike_from_json_and_from_a_sheet_that_names_each_once(folder):
    clean = read_study(study_file(folder, ONE)).data.groups
    rows = [line.split(",") for line in store.read_text(folder / "captions.csv").splitlines()[1:]]
    untidy = [f"{r[0]};{r[1]};{'' if n % 2 else f' {r[3].upper()}' if n == 4 else r[3]}" for n, r in enumerate(rows)]
    store.write_text(folder / "untidy.csv", "\n".join(["Image;Caption;Place", *untidy]))
    coco = {
        "images": [{"id": int(r[0][:-4]), "file_name": r[0], "place": r[3]} for r in rows[::2]],
        "annotations": [{"id": n, "image_id": int(r[0][:-4]), "caption": r[1]} for n, r in enumerate(rows)],
    }
    store.write_text(folder / "coco.json", json.dumps(coco))
    assert read_study(study_file(folder, ONE, TOP.replace("captions.csv", "untidy.csv"))).data.groups == clean
    by_id = read_study(study_file(folder, ONE, TOP.replace("captions.csv", "coco.json"))).data.groups
    assert {f"{number}.png": group for number, group in by_id.items()} == clean


def test_a_photo_in_two_groups_is_refused(folder):
    store.write_text(folder / "twice.csv", store.read_text(folder / "captions.csv") + "\n0.png,a third one,train,beach")
    with pytest.raises(CaplibError, match=r'group: .*line 98: "0.png" is in the group "beach", and in "road"'):
        read_study(study_file(folder, ONE, TOP.replace("captions.csv", "twice.csv")))


def test_the_example_that_init_lays_out_is_a_study_and_is_never_replaced(caplib, folder, tmp_path):
    shutil.copytree(folder / "images", tmp_path / "images")
    shutil.copy(folder / "captions.csv", tmp_path)
    assert "study.toml" in caplib("init", tmp_path)[1]
    assert list(read_study(tmp_path / "study.toml").select(Workspace())) == ["scratch", "adapted"]
    (tmp_path / "study.toml").write_text("mine")
    assert caplib("init", tmp_path)[0] == 0 and (tmp_path / "study.toml").read_text() == "mine"


@pytest.mark.parametrize("name", ["ucm--images", "old --from/x", "a --images.d"])
def test_a_message_leaves_a_path_as_it_is(tmp_path, name):
    folder = lay_out(tmp_path / name, photos=30)
    (folder / "images" / "3.png").unlink()
    with pytest.raises(CaplibError) as caught:
        read_study(study_file(folder, "[systems.mine]"))
    assert str(folder / "captions.csv") in str(caught.value) and "Check the key images" in str(caught.value)


def test_values_are_converted_as_settings_are(tmp_path):
    (tmp_path / "study.toml").write_text('quoted = "3"\nreal = 3.0\nswitch = "false"\n')
    table = Table.read(tmp_path / "study.toml")
    assert [repr(table.get(key, int)) for key in ("quoted", "real")] == ["3", "3"]
    assert table.get("switch", bool) is False
