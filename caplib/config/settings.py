"""Settings by their dotted names, as `--set` and a lesson's `settings` give them."""

import dataclasses
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from caplib.config.decoders import DECODERS
from caplib.config.encoders import FunctionEncoder
from caplib.config.experiment import Experiment
from caplib.data.corpora import corpus_spec
from caplib.errors import CaplibError, unknown
from caplib.text.settings import TextConfig

_GROUPS = [spec.name for spec in dataclasses.fields(Experiment) if dataclasses.is_dataclass(spec.default)]


def settings_of(experiment: Experiment) -> dict[str, Any]:
    """The settings that `--set` can change, by their dotted names."""
    nested = {group: dataclasses.asdict(getattr(experiment, group)) for group in _GROUPS}
    grouped = {f"{group}.{key}": value for group, values in nested.items() for key, value in values.items()}
    grouped = {key: value for key, value in grouped.items() if key not in ("decoder.name", "decoder.source")}
    return {"encoder": experiment.encoder, "precision": experiment.precision, **grouped}


def settings_in_use(experiment: Experiment) -> dict[str, Any]:
    """Those of its settings that bear on its model or its captions."""
    decoder, search, vectors = experiment.decoder, experiment.search, experiment.text.vectors
    only_if = {
        "split": False,
        **{f"split.{name}": True for name in corpus_spec(experiment.corpus).split_settings},
        "finetune": experiment.fine_tuned,
        "vectors.width": vectors in ("learned", "word2vec", "aravec"),
        **{f"vectors.{kind}": vectors == kind for kind in ("aravec", "bert", "elmo")},
        "decoder.shortcuts": getattr(decoder, "convolutions", 0) > 1,
        "tasks": bool(experiment.side_tasks),
        "tasks.epochs": bool(experiment.side_tasks) and not experiment.alternate,
        "training.warmup": experiment.training.anneal,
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
        "vectors": "It goes with the kind of vector that text.vectors names",
        "decoder": "It is for another kind of decoder, or the study fixes it",
        "tasks": "It is for the Arabic study's side tasks",
        "training.warmup": "It needs training.anneal=true",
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
    current = settings_of(experiment)
    if changes.get("text.vectors") == "learned" and "decoder.train_words" in current:
        changes = {"decoder.train_words": True, **changes}
    for key, value in typed(changes, current).items():
        group, _, name = key.rpartition(".")
        groups.setdefault(group, {})[name] = value
    for group, values in groups.items():  # together, since one value may only be right beside another
        try:
            change = {group: replace(getattr(experiment, group), **values)} if group else values
            experiment = replace(experiment, **change)
        except CaplibError as error:
            keys = ", ".join(f"{group}.{name}".lstrip(".") for name in values)
            raise CaplibError(f"Setting {keys}: {error}") from error
    return experiment


def checked_settings(changes: Mapping[str, Any]) -> dict[str, Any]:
    """Changes that may be meant for any decoder, checked, with "3" read as 3."""
    bases = [Experiment(decoder=config(), text=TextConfig(vectors="learned")) for config in DECODERS.values()]
    found = typed(changes, {key: value for base in bases for key, value in settings_of(base).items()})
    for key in found:  # the first decoder that has a setting checks its value
        owner = next(base for base in bases if key in settings_of(base))
        override(owner, {name: value for name, value in found.items() if name in settings_of(owner)})
    return found


def typed(changes: Mapping[str, Any], current: Mapping[str, Any]) -> dict[str, Any]:
    """Each changed value in the type of the current one, so that "3" is 3, and in the order of `current`."""
    for key in changes:
        if key not in current:
            raise unknown("setting", key, current)
    return {key: _parsed(key, changes[key], value) for key, value in current.items() if key in changes}


def _parsed(key: str, given: Any, current: Any) -> Any:
    text = str(given).strip()
    if key == "encoder":
        return given if isinstance(given, FunctionEncoder) or callable(given) else text
    try:
        return {"true": True, "false": False}[text.lower()] if isinstance(current, bool) else type(current)(text)
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "a whole number", float: "a number"}[type(current)]
        raise CaplibError(f'Setting {key} is "{given}", but it must be {wanted}, as in {key}={current}.') from None
