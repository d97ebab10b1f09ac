"""The models and runs under `$CAPLIB_HOME`."""

import functools
import textwrap
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from caplib import store
from caplib.config import Experiment
from caplib.config.decoders import DECODERS
from caplib.config.settings import settings_in_use
from caplib.data.corpora import OWN
from caplib.errors import CaplibError
from caplib.evaluation.faults import FAULTS
from caplib.evaluation.metrics import HEADLINE
from caplib.evaluation.results import SCORES
from caplib.folders.model import data_name
from caplib.folders.outputs import OUT
from caplib.studies import STUDIES, own
from caplib.util.escaping import one_line
from caplib.workspace import PROFILES, Workspace

__all__ = ["list_runs"]

_UNREADABLE = (CaplibError, OSError, KeyError, TypeError, AttributeError)  # one damaged file must not hide the rest


def list_runs() -> dict[str, list[dict[str, Any]]]:
    """What `caplib runs --json` prints: the "runs", which hold results, and the trained "models". The newest is last.

    A model's scores are its latest. Its `changed` settings are those in which it differs from the nearest of caplib's
    own experiments.

    >>> list(list_runs())
    ['runs', 'models']
    """
    runs, trained = [], list[dict[str, Any]]()
    for folder in store.home().glob("runs/[!.]*/"):
        results = {
            file: metadata
            for file in sorted(folder.glob(f"**/results/**/{SCORES}"))
            if (metadata := _read_metadata(file))
        }
        trained += [metadata for metadata in results.values() if "training" in metadata]
        current = [file for file, metadata in results.items() if "baseline" not in metadata]
        experiments = sorted({file.parts[-3] for file in current if file.parents[2].name == "results"})
        out = _read_metadata(folder / OUT).get("out")
        runs.append({"folder": str(folder), "out": out, "experiments": experiments, **_on_disk(folder)})
    scored = {_link(metadata): metadata for metadata in sorted(trained, key=lambda metadata: str(metadata.get("time")))}
    models = [_model(folder, scored) for folder in store.home().glob("models/[!.]*/")]
    return {name: sorted(rows, key=lambda row: row["date"]) for name, rows in (("runs", runs), ("models", models))}


def runs_text(found: Mapping[str, list[dict[str, Any]]]) -> str:
    def common(row: Mapping[str, Any]) -> dict[str, str]:
        return {"Date": row["date"][:10], "MB": f"{row['bytes'] / 1e6:.1f}", "Folder": Path(row["folder"]).name}

    runs = [
        common(run) | {"Copied to": run["out"], "Experiments": textwrap.shorten(" ".join(run["experiments"]), 70)}
        for run in found["runs"]
    ]
    models = [
        common(model)
        | {"Name": model["name"], "Data": model["data"], "From": model["started_from"]}
        | {"CIDEr": model["CIDEr"] is not None and f"{100 * model['CIDEr']:.1f}"}
        | {"Failed captions": ", ".join(model["faults"])}
        | {"Changed": " ".join(f"{key}={value}" for key, value in model["changed"].items())}
        for model in found["models"]
    ]
    parts = [
        f"{name.capitalize()}, in {store.home() / name}:\n{_aligned(rows)}"
        for name, rows in (("runs", runs), ("models", models))
        if rows
    ]
    return "\n\n".join(parts) or f"There are no runs or models in {store.home()} yet."


def _aligned(rows: list[dict[str, Any]]) -> str:
    table = pd.DataFrame([list(rows[0]), *([one_line(cell or "-") for cell in row.values()] for row in rows)])
    padded = table.apply(lambda column: column.str.ljust(column.str.len().max()))
    return "\n".join("  ".join(row).rstrip() for row in padded.to_numpy())


def _read_metadata(file: Path) -> dict[str, Any]:
    with suppress(*_UNREADABLE):
        return store.cached_manifest(file)
    return {}


def _link(metadata: Mapping[str, Any]) -> str:
    """A model's manifest and its scores.json hold the same record of its training."""
    return store.fingerprint(metadata.get("training"))


def _on_disk(folder: Path) -> dict[str, Any]:
    files = []
    for path in folder.rglob("*"):
        with suppress(OSError):  # a running job's scratch file may have gone
            files += [path.stat()] if path.is_file() else []
    changed = max((file.st_mtime for file in files), default=folder.stat().st_mtime)
    return {"date": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(changed)), "bytes": sum(f.st_size for f in files)}


def _model(folder: Path, scored: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    manifest = _read_metadata(folder / store.MANIFEST)
    scores = scored.get(_link(manifest), {})
    row: dict[str, Any] = {"folder": str(folder), "name": None if manifest else "(unfinished)", "seed": None}
    row |= {"data": None, "started_from": None, "changed": {}} | {key: scores.get(key) for key in HEADLINE}
    row |= {"faults": []} | _on_disk(folder)
    with suppress(*_UNREADABLE):
        counts = scores.get("faults", {})
        row["faults"] = [
            f"{counts[key] / counts['captions']:.1%} {name}" for key, name in FAULTS.items() if counts.get(key)
        ]
        row["date"] = manifest["training"]["finished"]
        metadata = scores or manifest["made_from"]
        row |= {"name": metadata["settings"]["name"], "seed": metadata["seed"], "data": data_name(metadata)}
        row["started_from"] = (metadata.get("started_from") or {}).get("name")
        row["changed"] = _changed(metadata["settings"])
    return row


def _changed(settings: Mapping[str, Any]) -> dict[str, Any]:
    flat = pd.json_normalize(dict(settings), max_level=1).to_dict("records")[0]
    usual = _usual(settings["corpus"] == OWN)
    same_decoder = [each for each in usual if settings["decoder"].keys() <= vars(each.decoder).keys()] or usual
    differences = (
        {key: flat[key] for key, value in settings_in_use(each).items() if flat.get(key, value) != value}
        for each in same_decoder
    )
    return min(differences, key=len) | {key: flat[key] for key in flat.keys() & {"training.encoder_rate"}}


@functools.cache
def _usual(on_own_data: bool) -> list[Experiment]:
    """caplib's own experiments."""
    if on_own_data:
        return [own.experiment(decoder) for decoder in DECODERS]
    workspaces = [Workspace(profile, None if profile == "demo" else store.home()) for profile in PROFILES]
    return [each for study in STUDIES.values() for w in workspaces for each in study.experiments(w).values()]
