"""Every setting, taken from the list of settings, applies or is refused, in every lesson and in `caplib train`."""

import re
from dataclasses import replace

import pytest

from caplib import store
from caplib.config import Experiment, override
from caplib.config.settings import settings_in_use, settings_of
from caplib.course.lessons import find_lessons
from caplib.course.settings import lessons_by_setting
from caplib.errors import CaplibError
from caplib.runs import Run
from caplib.studies import STUDIES, arabic, modern, own, people
from caplib.workspace import Workspace

LESSONS = {lesson.number: lesson for lesson in find_lessons()}
PLANNED = [each for study in STUDIES.values() for each in study.plan(Workspace())]
OF_THE_STUDIES = [each for each in PLANNED if each.decoder.kind != "language"]  # another model would be downloaded
SETTINGS = {key: value for each in OF_THE_STUDIES for key, value in settings_of(each).items()}
# A value that no study has. Other numbers are found by rule, and a new setting of another type must be added here.
OTHER = {
    "encoder": "resnet50",
    "precision": "float32",
    "text.cleaning": "standard",
    "text.vectors": "learned",
    "decoder.heads": 2,
    "text.subwords": 300,
    "decoder.side": 3,
    **dict.fromkeys(("vectors.aravec", "vectors.bert", "vectors.elmo"), __file__),
    **dict.fromkeys(("split.train", "split.validation", "split.test"), 20),
    "split.seed": 1,
    "search.nucleus": 1.0,
}


def other(key, value):
    if key in OTHER:
        return OTHER[key]
    return not value if isinstance(value, bool) else value + 4 if isinstance(value, int) else value / 2 + 0.013


def code_of(lesson, tag=None):
    cells = (cell for cell in store.read_json(lesson.path)["cells"] if cell["cell_type"] == "code")
    return ["".join(cell["source"]) for cell in cells if tag is None or tag in cell["metadata"].get("tags", ())]


@pytest.mark.parametrize("name", STUDIES)
def test_each_setting_reaches_a_study_or_is_refused_there(name):
    study, applied = STUDIES[name], 0
    for key, value in SETTINGS.items():
        workspace = Workspace(settings={key: (wanted := other(key, value))})
        try:
            study.check(workspace)
        except CaplibError as error:
            assert key in str(error)
        else:
            assert any(settings_in_use(each).get(key) == wanted for each in study.plan(workspace)), key
            applied += 1
    assert 20 < applied < len(SETTINGS) - 10


@pytest.mark.parametrize("lesson", LESSONS.values(), ids=LESSONS)
def test_each_lesson_checks_its_settings_and_has_all_its_inputs_among_its_parameters(lesson):
    code, (parameters,) = "\n".join(code_of(lesson)), code_of(lesson, "parameters")
    assert re.search(r"Workspace\(profile, data, .*seeds.*, settings", code)
    if lesson.experiments:
        (module,) = re.findall(r"^(\w+)\.STUDY\.check\(workspace\)", code, re.MULTILINE)
        assert getattr(__import__("caplib.studies").studies, module).STUDY is STUDIES[lesson.experiments]
    else:
        assert lesson.study is None or not re.search(r"Run\(|train_captioner|run_study", code)
    assert not re.findall(r"^\w+ = None\b", code.replace(parameters, ""), re.MULTILINE)
    for name in re.findall(r"^(\w+) =", parameters, re.MULTILINE):
        assert re.search(rf"\b{name}\b", code.replace(parameters, "")), f"{name} is never read"


def test_a_run_says_where_a_setting_applies_and_refuses_one_that_applies_nowhere():
    workspace = Workspace(settings={"decoder.layers": 3})
    assert lessons_by_setting(workspace, list(LESSONS.values())) == {
        "decoder.layers": ["72", "84", "86", "87", "88", "92"]
    }
    for numbers in (["10"], ["40", "90"]):
        with pytest.raises(CaplibError, match=r"decoder\.layers would change nothing"):
            lessons_by_setting(workspace, [LESSONS[number] for number in numbers])
    assert lessons_by_setting(workspace, [LESSONS["90"]]) == {}


def test_each_setting_of_a_model_changes_its_folder_and_no_search_setting_does(demo):
    both = arabic.rows(demo)["arabic-both"]
    experiments = [people.models(demo)["model4"], both, modern.ladder(demo)[modern.BEST]]
    experiments += [
        override(both, {"text.vectors": k, f"vectors.{k}": re.__file__}) for k in ("aravec", "bert", "elmo")
    ]
    experiments.append(override(experiments[0], {"search.temperature": 1}))
    experiments.append(override(modern.ladder(demo)["ladder-transformer"], {"training.encoder_layers": 1}))
    checked = set()
    for experiment in experiments:
        folder = Run(demo, experiment).folder
        for key, value in settings_in_use(experiment).items():
            if (key, type(experiment.decoder)) in checked or other(key, value) == value or key == "split.test":
                continue
            if key == "text.subwords" and experiment.text.vectors != "learned":
                continue
            if key == "training.encoder_layers" and (experiment.fine_tuned or experiment.side_tasks):
                continue
            changed = Run(demo, override(experiment, {key: other(key, value)}))
            assert (changed.folder == folder) == key.startswith("search."), key
            checked.add((key, type(experiment.decoder)))
    assert {key for key, _ in checked} == SETTINGS.keys() - {"split.test", "search.nucleus"}


@pytest.mark.parametrize("decoder", ["merge", "attention", "transformer"])
def test_each_setting_reaches_a_users_own_model_or_is_refused(decoder):
    refused = set()
    for key, value in SETTINGS.items():
        try:
            experiment = own.with_settings(decoder, None, {key: other(key, value)})
        except CaplibError as error:
            assert key in str(error)
            refused.add(key)
        else:
            assert settings_in_use(experiment)[key] == other(key, value)
    assert {"finetune.epochs", "tasks.width", "self_critical.samples", "search.seed"} <= refused
    assert refused.isdisjoint(settings_in_use(own.experiment(decoder)))


@pytest.mark.parametrize(
    ("key", "value", "steps"),
    [
        ("self_critical.epochs", 5, [0, 0, 0, 0, 0, 0, 5]),
        ("decoder.side", 8, [None, None, 4, 4, 4, 8, 8]),
        ("decoder.side", 6, [None, None, 4, 4, 4, 6, 6]),
        ("training.mirror", True, [False] * 5 + [True] * 2),
        ("training.epochs", 3, [3] * 7),
        ("encoder", "resnet50", ["resnet18"] + ["resnet50"] * 6),
    ],
)
def test_a_setting_that_a_step_of_the_ladder_is_about_applies_from_that_step(key, value, steps):
    modern.STUDY.check(workspace := Workspace(settings={key: value}))
    assert [settings_of(step).get(key) for step in modern.ladder(workspace).values()] == steps


@pytest.mark.parametrize(
    ("study", "settings"),
    [(modern, {"self_critical.epochs": 0}), (modern, {"encoder": "resnet18"}), (arabic, {"decoder.convolutions": 0})],
)
def test_a_setting_that_erases_a_comparison_is_refused(study, settings):
    with pytest.raises(CaplibError, match="are the same experiment"):
        study.STUDY.check(Workspace(settings=settings))


@pytest.mark.parametrize("key", [key for key in SETTINGS if re.search("width|filters|batch_size|layers", key)])
def test_a_size_that_no_machine_holds_is_refused_at_once(key):
    for experiment in (each for each in OF_THE_STUDIES if key in settings_of(each)):
        with pytest.raises(CaplibError, match="at most"):
            override(experiment, {key: 1_000_000})


def test_learned_word_vectors_train_or_are_refused(demo):
    learned = override(people.models(demo)["model3"], {"text.vectors": "learned"})
    assert learned.decoder.train_words
    with pytest.raises(CaplibError, match="they must train"):
        Run(demo, override(learned, {"decoder.train_words": False}))


def test_so_are_sizes_that_are_too_much_together():
    transformer = replace(Experiment(), decoder=own.experiment().decoder)
    with pytest.raises(CaplibError, match="million weights"):
        override(transformer, {"decoder.width": 4096, "decoder.layers": 50})
