"""Readers for what earlier releases stored. Each works out, from files and manifests, what a release did not record.

Nothing here writes a file or imports the rest of caplib, so every layer can use it.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

#: The length and the fingerprint of the word list of each captioner that came with the first release, by language.
#: Today's captioners have trained on all their photos too.
FIRST_VOCABULARIES = {"en": (3486, "e19348bb0352d09c"), "ar": (3300, "bb819c8928c7850d")}
_DECODER_KIND_BY_SETTING = {"source": "custom", "heads": "transformer", "convolutions": "attention"}


def artefact_names(folder: Path, manifest: Mapping[str, Any], present: Sequence[Path]) -> list[str]:
    """The files that an artefact needs, if its manifest has no digests. `present` are the files that it has."""
    if "decoder" in manifest:
        history = ["history.csv"] if "training" in manifest else []
        return ["decoder.weights.h5", "vocabulary.json", *history]
    if "confusion" in manifest:
        return ["top.weights.h5"]
    if folder.parent.name == "vectors":
        return ["matrix.npy"]
    return [file.name for file in present]


def decoder_kind(settings: Mapping[str, Any]) -> str:
    """The first release did not record a decoder's kind. Its four kinds differ in the settings that they have."""
    for setting, kind in _DECODER_KIND_BY_SETTING.items():
        if setting in settings.get("decoder", ()):
            return kind
    return "merge"


def data_folder(run: Path) -> str | None:
    """A run without a note of its data folder has it among the parameters of its executed notebooks."""
    for notebook in sorted(run.glob("notebooks/*.ipynb"), key=lambda path: -path.stat().st_mtime):
        with suppress(OSError, ValueError, KeyError):
            return json.loads(notebook.read_bytes())["metadata"]["papermill"]["parameters"]["data"]
    return None


def split_file(model: Path) -> Path | None:
    """The file with the ids in each set, for a model that does not list the photos that it has seen.

    `caplib train` leaves it in the model's folder, and a study above it.
    """
    folder = model.resolve()
    places = [folder]
    if folder.parent.name == "models":
        places.append(folder.parents[1])
    elif folder.name == "model":  # within a study's earlier/
        places.append(folder.parent)
    return next((place / "split.json" for place in places if (place / "split.json").exists()), None)


def holds_trained_model(out: Path, manifest: Mapping[str, Any]) -> bool:
    """Whether `caplib train` wrote this folder. The first release kept no ledger, but always wrote the same files."""
    return "training" in manifest and (out / "split.json").exists()


def is_unedited_since_report(file: Path, pdf: Path) -> bool:
    """The first release kept no ledger, but wrote its PDF last. So a file that is newer than the PDF was edited."""
    return pdf.is_file() and file.stat().st_mtime_ns <= pdf.stat().st_mtime_ns


def captioner_fingerprint(summary: Mapping[str, Any]) -> str | None:
    """The system whose captions a result holds, if it has no key for them. A baseline's fingerprint is its model's."""
    return None if "baseline" in summary else summary.get("fingerprint")
