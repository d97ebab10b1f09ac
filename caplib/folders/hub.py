"""A caplib model on the Hugging Face hub. A stranger wrote its files, so they are checked before any is used."""

import math
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from numpy.lib import format as npy

from caplib.config import CustomConfig, LanguageConfig
from caplib.encoders.specs import is_tuned, read_entry
from caplib.errors import CaplibError
from caplib.store.model_files import COMMIT, HUB_NAME

_MOST_WIDTH = 16_384
_MOST_WORD_WEIGHTS = 500_000_000
_MOST_ARRAY_BYTES = 250_000_000


def missing_part(manifest: Mapping[str, Any]) -> str | None:
    """What a model needs that is neither in its folder nor on the hub, as a sentence. Most need nothing more."""
    encoder, kind, settings = manifest["encoder"], manifest["decoder"]["kind"], manifest["decoder"]["settings"]
    if kind == CustomConfig.kind:
        return "Its decoder is a Python class, which you must pass to Captioner.load as decoder=."
    if "sample" in encoder:
        return "Its encoder is a Python function, which you must pass to Captioner.load as encoder=."
    if "folder" in encoder:
        return "Its encoder is in a separate folder, which you must put beside the model's folder."
    if kind == LanguageConfig.kind and not is_on_hub(settings["model"], settings["version"]):
        return "Its base model is in a separate folder, which you must put beside the model's folder."
    with suppress(CaplibError):  # an unknown encoder is reported when the model is opened
        if is_tuned(*read_entry(encoder)):
            return "Its fine-tuned encoder is in its author's CAPLIB_HOME, and you must copy it to yours."
    return None


def is_on_hub(name: str, version: str) -> bool:
    """Whether a manifest's name and version of a pretrained model are those of the hub, and not of a folder."""
    return bool(HUB_NAME.fullmatch(name) and COMMIT.fullmatch(version))


def check_stands_alone(name: str, manifest: Mapping[str, Any]) -> None:
    """Refuse a model that would have caplib run its author's code, or look in folders that its manifest names."""
    if missing := missing_part(manifest):
        raise CaplibError(
            f"The model {name} cannot be loaded from the hub, because it needs more than its own files. {missing} "
            f"Ask its author for that part, download the model with `hf download {name.partition('@')[0]} --local-dir "
            "FOLDER`, and load that folder."
        )


def check_sizes(name: str, tokens: int, word_width: int, feature_width: int) -> None:
    """Refuse sizes that would fill the memory. A decoder's own settings have their limits already."""
    if max(word_width, feature_width) > _MOST_WIDTH or tokens * word_width > _MOST_WORD_WEIGHTS:
        raise CaplibError(
            f"The model {name} has {tokens:,} tokens of width {word_width:,}, and features of width {feature_width:,}. "
            f"From the hub, caplib loads widths up to {_MOST_WIDTH:,}, and up to {_MOST_WORD_WEIGHTS // 10**6} million "
            "weights for the tokens. If you trust its author, download it with `hf download`, and load that folder."
        )


def check_arrays(file: Path) -> None:
    """Raise ValueError unless an .npz file's arrays are small. A short file can unpack to any size."""
    try:
        with zipfile.ZipFile(file) as archive:
            for member in archive.namelist():
                with archive.open(member) as array:
                    if npy.read_magic(array) != (1, 0):
                        raise ValueError(f"{member} is not an array that caplib wrote.")
                    shape, _, dtype = npy.read_array_header_1_0(array)
                if math.prod(max(side, 1) for side in shape) * max(dtype.itemsize, 4) > _MOST_ARRAY_BYTES:
                    raise ValueError(f"{member} is too large.")
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise ValueError(f"{file.name} is not an archive that caplib wrote.") from error
