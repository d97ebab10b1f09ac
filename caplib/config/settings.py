"""Settings by their dotted names, as `--set` and a lesson's `settings` give them."""

import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from caplib.config.decoders import DECODERS, LanguageConfig
from caplib.config.experiment import Experiment
from caplib.data.corpora import corpus_spec
from caplib.errors import CaplibError, unknown
from caplib.text.cleaning import TextConfig
from caplib.util.fields import converted, declared_types

_GROUPS = [spec.name for spec in dataclasses.fields(Experiment) if dataclasses.is_dataclass(spec.default)]
_FILLED_IN = ("decoder.name", "decoder.source", "decoder.version")  # by caplib, from the other settings
_COMMON_GROUPS = ("training", "decoder", "search")  # those that apply to every model


def settings_of(experiment: Experiment) -> dict[str, Any]:
    """The settings that `--set` can change, by their dotted names."""
    nested = {group: dataclasses.asdict(getattr(experiment, group)) for group in _GROUPS}
    grouped = {f"{group}.{key}": value for group, values in nested.items() for key, value in values.items()}
    grouped = {key: value for key, value in grouped.items() if key not in _FILLED_IN}
    return {"encoder": experiment.encoder, "precision": experiment.precision, **grouped}


def settings_in_use(experiment: Experiment) -> dict[str, Any]:
    """Those of its settings that bear on its model or its captions."""
    decoder, search, vectors = experiment.decoder, experiment.search, experiment.text.vectors
    has_own_tokens = isinstance(decoder, LanguageConfig)
    only_if = {
        "split": False,
        **{f"split.{name}": True for name in corpus_spec(experiment.corpus).split_settings},
        "finetune": experiment.fine_tuned,
        "text": not has_own_tokens,
        "text.cleaning": True,
        "vectors.width": vectors in ("learned", "word2vec", "aravec") and not has_own_tokens,
        **{f"vectors.{kind}": vectors == kind for kind in ("aravec", "bert", "elmo")},
        "decoder.shortcuts": getattr(decoder, "convolutions", 0) > 1,
        "tasks": bool(experiment.side_tasks),
        "tasks.epochs": bool(experiment.side_tasks) and not experiment.alternate,
        "training.warmup": experiment.training.anneal,
        "training.encoder_rate": experiment.training.encoder_layers > 0,
        "self_critical": experiment.self_critical.epochs > 0,
        "self_critical.epochs": True,
        **dict.fromkeys(("search.beams", "search.length_penalty"), not search.temperature),
        **dict.fromkeys(("search.nucleus", "search.seed"), search.temperature > 0),
    }
    settings = settings_of(experiment).items()
    return {key: value for key, value in settings if only_if.get(key, only_if.get(key.partition(".")[0], True))}


def no_effect(key: str, where: str) -> CaplibError:
    """The error for a setting that would change nothing."""
    needs = {
        "split": "Flickr8k's official split is fixed",
        "finetune": "It is for Models 2 and 4",
        **dict.fromkeys(("text.min_count", "text.subwords"), "A pretrained language model has its own tokens"),
        "vectors": "It goes with the kind of vector that text.vectors names",
        "decoder": "It is for another kind of decoder, or the study fixes it",
        "tasks": "It is for the Arabic study's side tasks",
        "training.warmup": "It needs training.anneal=true",
        "training.encoder_rate": "It needs training.encoder_layers above 0",
        "self_critical": "It needs self_critical.epochs above 0",
        "search": "Beams and their length penalty need a search.temperature of 0, and sampling one above 0",
    }
    reason = needs.get(key, needs.get(key.partition(".")[0], "The study fixes it"))
    return CaplibError(f"The setting {key} would change nothing in {where}. {reason}. Leave it out.")


def override(experiment: Experiment, changes: Mapping[str, Any]) -> Experiment:
    """Apply `{"training.epochs": 3}` and the like. Values may be text, as on a command line.

    >>> override(Experiment(), {"search.beams": "5"}).search.beams
    5
    """
    groups: dict[str, dict[str, Any]] = {}
    kinds = _setting_types(experiment)
    if changes.get("text.vectors") == "learned" and "decoder.train_words" in kinds:
        changes = {"decoder.train_words": True, **changes}
    if "decoder.model" in changes:  # the old model's version is not the new one's
        groups["decoder"] = {"version": ""}
    for key, value in _typed(changes, kinds).items():
        group, _, name = key.rpartition(".")
        groups.setdefault(group, {})[name] = value
    for group, values in groups.items():  # together, since one value may only be right beside another
        try:
            change = {group: replace(getattr(experiment, group), **values)} if group else values
            experiment = replace(experiment, **change)
        except CaplibError as error:
            keys = ", ".join(f"{group}.{name}".lstrip(".") for name in values)
            raise CaplibError(f"Setting {keys}: ", *error.args) from error
    return experiment


def checked_settings(changes: Mapping[str, Any]) -> dict[str, Any]:
    """Changes that may be meant for any decoder, checked, with "3" read as 3."""
    bases = [Experiment(decoder=config(), text=TextConfig(vectors="learned")) for config in DECODERS.values()]
    found = _typed(changes, {key: kind for base in bases for key, kind in _setting_types(base).items()})
    for key in found:  # the first decoder that has a setting checks its value
        owner = next(base for base in bases if key in settings_of(base))
        override(owner, {name: value for name, value in found.items() if name in settings_of(owner)})
    return found


def _setting_types(experiment: Experiment) -> dict[str, Any]:
    """The declared type of each of its settings."""
    kinds = {}
    for key in settings_of(experiment):
        group, _, name = key.rpartition(".")
        config = getattr(experiment, group) if group else experiment
        kinds[key] = declared_types(type(config))[name]
    return kinds


def _typed(changes: Mapping[str, Any], kinds: Mapping[str, Any]) -> dict[str, Any]:
    """Each changed value in its setting's declared type, so that "3" is 3, and in the order of `kinds`."""
    for key in changes:
        if key not in kinds:
            raise unknown("setting", key, kinds, _with_group(str(key), kinds))
    given = {key: str(value).strip() if isinstance(value, str | Path) else value for key, value in changes.items()}
    return {key: converted(f"Setting {key}", given[key], kind) for key, kind in kinds.items() if key in given}


def _with_group(key: str, settings: Collection[str]) -> list[str]:
    """The settings that a key without a group, such as "epochs", may mean. Those of the common groups come first."""
    if "." in key:
        return []
    names = {setting: setting.rpartition(".")[2] for setting in settings}
    nearest = get_close_matches(key, list(names.values()), n=1)
    found = [setting for setting, name in names.items() if name in nearest]
    return sorted(found, key=lambda setting: setting.partition(".")[0] not in _COMMON_GROUPS)
