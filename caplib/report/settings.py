"""The settings of trained systems, and how those of two systems differ."""

from caplib.config import TrainingConfig
from caplib.encoders.specs import encoder_title
from caplib.evaluation.results import System

_FEW_CHANGES = 6  # settings
_GROUPS = {
    "corpus": "training data",
    "split": "training data",
    "encoder": "encoder",
    "fine_tuned": "encoder",
    "finetune": "encoder",
    "text": "words",
    "vectors": "words",
    "decoder": "decoder",
    "side_tasks": "side tasks",
    "alternate": "side tasks",
    "tasks": "side tasks",
    "after": "starting weights",
    "training": "training",
    "self_critical": "training",
    "losses": "loss",
    "precision": "training",
    "search": "search",
}


def flat_settings(system: System) -> dict[str, str]:
    """The settings of a system on a user's own data, by their dotted names."""
    settings = system.facts["settings"]
    flat = {
        "encoder": encoder_title(settings["encoder"]),
        "decoder": system.facts["decoder_kind"],
        "precision": settings["precision"],
        "vectors.width": str(settings["vectors"]["width"]),
    }
    groups = ["text", "decoder", "training", "search"]
    if settings["self_critical"]["epochs"]:
        groups.append("self_critical")
    for group in groups:
        flat |= {f"{group}.{key}": str(value).lower() for key, value in settings[group].items()}
    if "training.encoder_layers" in flat:
        flat.setdefault("training.encoder_rate", str(TrainingConfig.encoder_rate))
    flat.pop("decoder.version", None)  # it follows from decoder.model
    return flat


def few_changes(system: System, other: System) -> dict[str, str] | None:
    """The settings in which a system differs from another, or None if the two have little in common."""
    ours, theirs = flat_settings(system), flat_settings(other)
    if ours.keys() != theirs.keys() or ours.get("decoder.connector") != theirs.get("decoder.connector"):
        return None
    changed = {key: value for key, value in ours.items() if theirs[key] != value}
    return changed if len(changed) <= _FEW_CHANGES else None


def changed_groups(system: System, other: System) -> list[str]:
    """The groups of settings in which two experiments differ, such as "decoder". Empty if either is not recorded."""
    if "settings" not in system.facts or "settings" not in other.facts:
        return []
    ours, theirs = _with_starting_model(system), _with_starting_model(other)
    return list(dict.fromkeys(group for key, group in _GROUPS.items() if ours.get(key) != theirs.get(key)))


def _with_starting_model(system: System) -> dict[str, object]:
    settings = system.facts["settings"]
    return settings | {"after": settings.get("after") or system.facts.get("started_from")}
