"""Settings as results and models record them. Those files are shared, so they name no folder of this computer."""

import json
import os
from pathlib import Path
from typing import Any

from caplib import store
from caplib.config.experiment import Experiment


def shareable(experiment: Experiment) -> dict[str, Any]:
    """Its settings as JSON values. The files that they name are known by their content, wherever they lie."""
    settings = json.loads(store.as_json(experiment))
    settings["encoder"] = without_path(settings["encoder"])
    settings["vectors"] = {name: without_path(value) for name, value in settings["vectors"].items()}
    settings["after"] = experiment.after and shareable(experiment.after)
    return settings


def without_path(setting: Any) -> Any:
    """A setting that is the path of a file or a folder becomes ./NAME. Any other stays as it is."""
    if not isinstance(setting, str) or Path(setting).name == setting:
        return setting
    path = os.path.expanduser(setting)  # noqa: PTH111 (Path's raises on odd text)
    if Path(path).is_absolute() or os.path.exists(path):  # noqa: PTH110
        return f"./{Path(path).resolve().name}"
    return setting
