"""A setting's type comes from its declaration, however the value is given."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

from caplib import config, store
from caplib.config import AttentionConfig, Experiment, MergeConfig, SearchConfig, TrainingConfig, override
from caplib.errors import CaplibError
from caplib.workspace import Workspace

CONFIGS = [getattr(config, name) for name in config.__all__ if name not in ("CustomConfig", "LossTerm", "override")]
WRONG = {
    int: [2.5, "2.5", np.float32(2.5), True, np.True_, float("nan"), float("inf"), None, [3], "many", ""],
    float: [True, np.False_, float("nan"), "nan", float("inf"), None, [0.5], "0,5", 1j],
    bool: ["maybe", "", 2, 0.5, None, float("nan"), []],
    str: [None, 3, True, ["a"], b"a"],
}


@pytest.mark.parametrize("kind", CONFIGS)
def test_every_field_refuses_a_value_of_another_type(kind):
    for spec in dataclasses.fields(kind):
        for value in WRONG.get(spec.type, [3, {3: 3}]):
            with pytest.raises(CaplibError, match=f"{spec.name} is .*, but it must be"):
                kind(**{spec.name: value})


@pytest.mark.parametrize("kind", CONFIGS)
def test_every_spelling_of_a_value_gives_the_same_config_and_fingerprint(kind):
    spellings = {
        int: [str, float, np.int64],
        float: [str, np.float32, np.float64],
        bool: [str, np.bool_],
        str: [np.str_],
    }
    for spec in dataclasses.fields(kind):
        for spell in spellings.get(spec.type, []):
            made = kind(**{spec.name: spell(spec.default)})
            assert type(getattr(made, spec.name)) is spec.type
            assert store.fingerprint(made) == store.fingerprint(kind())


def test_a_whole_number_does_not_make_a_setting_whole():
    experiment = Experiment(search=SearchConfig(length_penalty=1))
    assert override(experiment, {"search.length_penalty": 0.5}).search.length_penalty == 0.5
    assert store.fingerprint(experiment.search) == store.fingerprint(SearchConfig(length_penalty=1.0))
    assert SearchConfig(seed=2**62 + 1).seed == 2**62 + 1


def test_a_lessons_settings_follow_the_same_rules():
    given = {
        "training.anneal": "false",
        "training.epochs": np.float64(3),
        "split.train": "1e3",
        "vectors.elmo": Path("e"),
    }
    wanted = {"split.train": 1000, "vectors.elmo": "e", "training.epochs": 3, "training.anneal": False}
    assert repr(Workspace(settings=given).settings) == repr(wanted)
    assert TrainingConfig(anneal="false").anneal is False
    for key, value in {"training.epochs": 2.5, "search.beams": True, "decoder.l2": "nan", "encoder": None}.items():
        with pytest.raises(CaplibError, match=f"Setting {key} is"):
            Workspace(settings={key: value})


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("epochs", '"training.epochs" or "finetune.epochs"'),
        ("learning_rate", '"training.learning_rate" or'),
        ("batchsize", '"training.batch_size" or'),
        ("beam", '"search.beams"?'),
        ("encodr", '"encoder"?'),
        ("train.epochs", '"training.epochs"?'),
    ],
)
def test_a_setting_without_its_group_is_told_the_likeliest_first(key, meant):
    with pytest.raises(CaplibError) as error:
        Workspace(settings={key: 5})
    assert f"Did you mean {meant}" in str(error.value)


def test_an_experiment_takes_configs_and_one_side_task_or_a_list():
    for tasks in ("actions", ["actions"]):
        assert Experiment(decoder=AttentionConfig(), side_tasks=tasks).side_tasks == ("actions",)
    with pytest.raises(CaplibError, match=r"the class MergeConfig, without \(\)"):
        Experiment(decoder=MergeConfig)
    with pytest.raises(CaplibError, match="must be of the type TrainingConfig"):
        Experiment(training=SearchConfig())
