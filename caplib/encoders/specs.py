"""One record for each encoder, and the names of its features. None of it needs Keras."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path, PureWindowsPath
from typing import Any

from caplib import store
from caplib.config import CopyingConfig, DecoderConfig, Experiment, LanguageConfig
from caplib.config.user_code import Function, FunctionEncoder
from caplib.encoders import families
from caplib.encoders.custom import UserFunction
from caplib.encoders.families import Architecture
from caplib.encoders.preprocessing import Preprocessing
from caplib.errors import CaplibError
from caplib.store.model_files import CONFIG, HUB_NAME, TOKENIZER, FolderFiles, HubFiles, note_of_folder

__all__ = ["encoder_spec"]

SIGLIP = "siglip"
MIRRORED = "-mirrored"  # ends the key of features of photos that were flipped from left to right


@dataclass(frozen=True)
class EncoderSpec:
    """All that is known of an encoder before its network is built.

    `name` is as the user gave it, and `title` is for print. Its features are cached under names that start with
    `prefix`, and `version` changes whenever they would.
    """

    name: str
    title: str
    prefix: str
    version: str
    source: HubFiles | FolderFiles | UserFunction | None  # None: Keras downloads the weights itself
    architecture: Architecture

    @property
    def key(self) -> str:
        """The name under which its vectors are cached."""
        return f"{self.prefix}-{self.version}"

    @property
    def exact_name(self) -> str:
        """A name that finds these very weights, whatever the hub has since published and wherever it is typed."""
        if self.name not in SHORT_NAMES and isinstance(self.source, HubFiles):
            return f"{self.source.repository}@{self.source.commit}"
        return str(self.source) if isinstance(self.source, FolderFiles) else self.name

    def download(self) -> None:
        """Get the weights unless they are cached, and make sure that the packages which run them are installed."""
        if absent := [name for name in self.architecture.packages if not find_spec(name)]:
            extra = "timm" if "timm" in absent else "transformers"
            raise CaplibError(
                f"The encoder {self.name} runs through transformers, and {absent[0]} is not installed. In caplib's "
                f'folder, run: pip install --constraint requirements.txt --editable ".[{extra}]"'
            )
        if self.source:
            self.source.download()
        for name in self.text_files:
            self.files.find(name)

    @property
    def text_files(self) -> tuple[str, ...]:
        """What comes with SigLIP's weights, so that scores and new words work offline too."""
        return (TOKENIZER,) if self.name == SIGLIP else ()

    @property
    def files(self) -> HubFiles | FolderFiles:
        assert isinstance(self.source, HubFiles | FolderFiles)
        return self.source


AnyEncoder = str | os.PathLike[str] | Function | FunctionEncoder | EncoderSpec


def _short(name: str, title: str, repository: str, commit: str, architecture: Architecture) -> EncoderSpec:
    version = store.fingerprint((repository, commit))
    return EncoderSpec(name, title, name, version, HubFiles(repository, commit), architecture)


# These see the whole photo, squashed to 224 by 224 pixels, whatever their own configuration says.
SHORT_NAMES = {
    spec.name: spec
    for spec in (
        _short(
            "resnet18",
            "ResNet-18",
            "timm/resnet18.a1_in1k",
            "491b427b45c94c7fb0e78b5474cc919aff584bbf",
            families.resnet("resnet18", Preprocessing()),
        ),
        _short(
            "resnet50",
            "ResNet-50",
            "timm/resnet50.a1_in1k",
            "767268603ca0cb0bfe326fa87277f19c419566ef",
            families.resnet("resnet50", Preprocessing()),
        ),
        EncoderSpec(
            "vgg16",
            "VGG16",
            "vgg16",
            store.fingerprint("keras.applications"),
            None,
            families.vgg("vgg16", Preprocessing(), family="keras_vgg"),
        ),
        _short(
            "vgg16-torchvision",
            "VGG16 (torchvision)",
            "timm/vgg16.tv_in1k",
            "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
            families.vgg("vgg16", Preprocessing()),
        ),
        _short(
            "dinov2-small",
            "DINOv2-small",
            "facebook/dinov2-small",
            "ed25f3a31f01632728cabb09d1542f84ab7b0056",
            # Stored features and models of this name rest on keras-hub's positions.
            replace(families.transformer("dinov2", Preprocessing(), 384, grid=16, blocks=12), exact_positions=False),
        ),
        replace(
            _short(
                SIGLIP,
                "SigLIP",
                "google/siglip-base-patch16-224",
                "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
                families.transformer("siglip", Preprocessing(mean=(0.5,) * 3, deviation=(0.5,) * 3), 768, 14, 12),
            ),
            prefix="google--siglip-base-patch16-224",  # it gives the same features as under its full name
        ),
    )
}


def check_name(name: str) -> None:
    """Refuse what can be neither a short name, a folder nor a model of the hub. It needs no network."""
    if name in SHORT_NAMES or _is_folder(name) or HUB_NAME.fullmatch(name):
        return
    near = get_close_matches(name, SHORT_NAMES, n=1)
    reason = f'Did you mean "{near[0]}"?' if near else "It is not an image model's full name, nor a folder."
    raise CaplibError(
        f'Unknown encoder "{name}". {reason} Choose from: {", ".join(SHORT_NAMES)}, an image model of the Hugging Face '
        "hub as OWNER/NAME, or a folder that holds one."
    )


def encoder_spec(encoder: AnyEncoder) -> EncoderSpec:
    """The record of a short name, OWNER/NAME, OWNER/NAME@REVISION, a folder or a function.

    The first use of a hub name downloads its configuration, and fixes its commit for this `$CAPLIB_HOME`.

    >>> spec = encoder_spec("resnet50")
    >>> spec.title, spec.architecture.width
    ('ResNet-50', 2048)
    """
    if isinstance(encoder, EncoderSpec):
        return encoder
    if isinstance(encoder, FunctionEncoder):
        return _of_function(encoder)
    if callable(encoder):
        return _of_function(FunctionEncoder(encoder))
    check_name(name := os.fspath(encoder))
    if name in SHORT_NAMES:
        return SHORT_NAMES[name]
    if _is_folder(name):
        return _of_folder(name, Path(name))
    return _of_commit(name, HubFiles.pinned(name, families.describe).commit)


def own_encoder(experiment: Experiment) -> EncoderSpec | None:
    """An experiment's encoder if it is a function or a folder, which a saved model cannot find by its name alone."""
    spec = encoder_spec(experiment.encoder)
    return spec if isinstance(spec.source, UserFunction | FolderFiles) else None


def check_encoder(experiment: Experiment) -> None:
    """Refuse a name that is no image model, and an encoder that the decoder cannot work with."""
    spec = encoder_spec(experiment.encoder)
    if experiment.training.encoder_layers:
        _check_trained_blocks(experiment, spec)
    if isinstance(experiment.decoder, CopyingConfig) and spec.key != SHORT_NAMES[SIGLIP].key:
        raise CaplibError(
            f"The copying decoder finds its nouns by SigLIP, so it cannot use {spec.title}. Set encoder={SIGLIP}, or "
            "choose the transformer decoder."
        )
    if isinstance(experiment.decoder, LanguageConfig):
        model = experiment.decoder.language_model
        same = (
            model.files.digest() == spec.version if isinstance(model.files, FolderFiles) else model.files == spec.source
        )
        is_its_own = same and model.sees_photos and model.side == experiment.decoder.side
        if not (experiment.decoder.connector or is_its_own):
            raise CaplibError(
                f"Without a new connector, {experiment.decoder.model} reads only the regions of its own encoder. Keep "
                "the encoder and decoder.side as they were. For another encoder, use the language decoder without a "
                "starting model, and name this one as its decoder.model."
            )


def _check_trained_blocks(experiment: Experiment, spec: EncoderSpec) -> None:
    wanted, blocks = experiment.training.encoder_layers, len(spec.architecture.block_inputs)
    if not blocks:
        raise CaplibError(
            f"training.encoder_layers cannot train {spec.title}. Choose one of timm's ResNets, DINOv2, SigLIP or "
            "SmolVLM as the encoder, or leave the setting out."
        )
    if wanted > blocks:
        raise CaplibError(f"training.encoder_layers is {wanted}, but {spec.title} has only {blocks} blocks.")
    conflicts = {
        "the copying decoder, which finds its nouns by the frozen one": isinstance(experiment.decoder, CopyingConfig),
        "an encoder that is fine-tuned on classes": experiment.fine_tuned,
        "side tasks": bool(experiment.side_tasks),
    }
    if found := [name for name, is_there in conflicts.items() if is_there]:
        raise CaplibError(f"training.encoder_layers changes the encoder, so it cannot go with {found[0]}. Drop one.")


def encoder_title(stored: str) -> str:
    """How tables print the encoder that a results file names. A folder's path is the user's own affair."""
    if stored in SHORT_NAMES:
        return SHORT_NAMES[stored].title
    return stored if HUB_NAME.fullmatch(stored) else PureWindowsPath(stored).name or stored


def _is_folder(name: str) -> bool:
    return bool(name) and os.path.isdir(os.path.expanduser(name))  # noqa: PTH111, PTH112 (Path's raise on odd text)


def _of_commit(name: str, commit: str) -> EncoderSpec:
    files = HubFiles(name.partition("@")[0], commit)
    if files.find(CONFIG) is None:
        raise CaplibError(
            f"The Hugging Face hub no longer has commit {commit} of {files}. Copy the model from "
            f"~/.cache/huggingface/hub on a machine that has it, or train again with encoder={files}@main."
        )
    prefix, version = files.repository.replace("/", "--"), store.fingerprint((files.repository, commit))
    return EncoderSpec(name, name, prefix, version, files, families.describe(files))


def _of_folder(name: str, folder: Path) -> EncoderSpec:
    files = FolderFiles(folder.expanduser().resolve())
    if files.find(CONFIG) is None:
        raise CaplibError(
            f"The encoder's folder {name} has no {CONFIG}. Name a folder in which transformers or timm saved a model."
        )
    architecture = families.describe(files)
    return EncoderSpec(name, name, "folder", files.digest(), files, architecture)


def _of_function(encoder: FunctionEncoder) -> EncoderSpec:
    known, name = UserFunction.of(encoder), encoder.name
    architecture = families.untunable("function", Preprocessing(), width=known.shape[-1], grid=known.shape[0])
    return EncoderSpec(name, name, "function", known.version, known, architecture)


@dataclass(frozen=True)
class View:
    """What a decoder gets of an encoder.

    The `layout` is "vector" (1, 1, D), "maps" (side, side, D), or "tokens" (1, 1 + side², D): a summary, then the maps.
    With `trained_blocks`, the cache holds what enters those last blocks, which is the same for every layout.
    """

    spec: EncoderSpec
    layout: str = "vector"
    side: int = 0
    trained_blocks: int = 0

    @classmethod
    def of(cls, experiment: Experiment) -> "View":
        return cls.for_decoder(encoder_spec(experiment.encoder), experiment.decoder, experiment.training.encoder_layers)

    @classmethod
    def for_decoder(cls, spec: EncoderSpec, decoder: DecoderConfig, trained_blocks: int = 0) -> "View":
        return cls(spec, decoder.layout if decoder.side else "vector", decoder.side, trained_blocks)

    @classmethod
    def named(cls, spec: EncoderSpec, key: str) -> "View | None":
        found = re.fullmatch(rf"{re.escape(spec.key)}(?:-(maps|tokens)([1-9]\d?)|-below([1-9]\d?))?", key)
        if not found or int(found[3] or 0) > len(spec.architecture.block_inputs):
            return None
        return cls(spec, found[1] or "vector", int(found[2] or 0), int(found[3] or 0))

    @property
    def values(self) -> int:
        """In one photo's cached features."""
        network = self.spec.architecture
        if self.trained_blocks:
            return network.block_inputs[-self.trained_blocks]
        return (self.side**2 + (self.layout == "tokens")) * network.map_width if self.side else network.width

    @property
    def key(self) -> str:
        if self.trained_blocks:
            return f"{self.spec.key}-below{self.trained_blocks}"
        return self.spec.key + (f"-{self.layout}{self.side}" if self.side else "")


def cache_key(key: str, precision: str) -> str:
    """Asking for a precision by name gets features of its own. Under "auto", any machine's will do."""
    return key if precision == "auto" else f"{key}-{precision}"


def is_tuned(spec: EncoderSpec, key: str) -> bool:
    """Whether the key is that of a fine-tuned copy of this encoder."""
    return bool(re.fullmatch(rf"{re.escape(spec.prefix)}-people-\w+", key))


def manifest_entry(encoder: AnyEncoder, key: str) -> dict[str, Any]:
    """What a saved model records in order to find the very same encoder again."""
    spec = encoder_spec(encoder)
    entry = {"name": spec.name, "key": key}
    match spec.source:
        case HubFiles(commit=commit):
            return entry | {"commit": commit}
        case FolderFiles(folder=folder):
            store.write_manifest(note_of_folder(spec.version), folder=str(folder))
            return entry | {"name": f"./{folder.name}", "folder": folder.name, "version": spec.version}
        case UserFunction(sample=sample):
            return {**entry, "sample": list(sample), "version": spec.version}
    return entry


def read_entry(
    entry: Mapping[str, Any], function: AnyEncoder | None = None, model: Path = Path()
) -> tuple[EncoderSpec, str]:
    """The encoder and the key that `manifest_entry` recorded for the model in the folder `model`.

    A folder holds no code, so a model that was trained on a function needs that `function`. For an encoder's folder
    that has moved, pass its new place instead.
    """
    name, key = entry["name"], entry["key"]
    spec: EncoderSpec | None
    if "sample" in entry:
        spec = _saved_function(entry, function)
    elif "folder" in entry:
        spec = _saved_folder(entry, function, model)
    elif function is not None:
        raise CaplibError(f"This model was trained on the encoder {name}, and works with no other. Leave out encoder=.")
    elif "commit" in entry and HUB_NAME.fullmatch(name) and re.fullmatch("[0-9a-f]{40}", entry["commit"]):
        spec = _of_commit(name, entry["commit"])
    else:
        spec = SHORT_NAMES.get(name)
    if spec is None or not (View.named(spec, key) or is_tuned(spec, key)):
        raise CaplibError(
            f"This model was made for another encoder, {name} with the weights {key}, which this caplib lacks. "
            "Use the caplib that trained it, or train again."
        )
    return spec, key


def _saved_function(entry: Mapping[str, Any], function: AnyEncoder | None) -> EncoderSpec:
    name = entry["name"]
    if function is None or not isinstance(source := (spec := encoder_spec(function)).source, UserFunction):
        raise CaplibError(
            f"This model's encoder is a function, {name}, and a model's folder holds no code. In Python, define the "
            f"function and call Captioner.load(folder, encoder={name})."
        )
    if not source.gives(entry["sample"]):
        raise CaplibError(
            f"The function {spec.name} gives different features than {name} did when this model was trained. Pass the "
            "function as it was then, or train again."
        )
    return replace(spec, version=entry["version"])


def _saved_folder(entry: Mapping[str, Any], moved: AnyEncoder | None, model: Path) -> EncoderSpec:
    if isinstance(moved, EncoderSpec):
        moved = str(moved.source)
    places = [str(moved)]
    if moved is None:  # where it was on this computer, in the working directory, or beside or above the model
        noted = store.cached_manifest(note_of_folder(entry["version"])).get("folder", entry["folder"])
        nearby = [str(parent / PureWindowsPath(entry["folder"]).name) for parent in (model / "_").resolve().parents]
        places = [noted, entry["name"], *nearby]
    folders = [Path(place) for place in places if _is_folder(place)]
    for folder in folders:
        if (spec := _of_folder(entry["name"], folder)).version == entry["version"]:
            return spec
    found = f"the files in {folders[0]} are not the ones that it had" if folders else f"there is no folder {places[0]}"
    raise CaplibError(
        f"This model was trained on the encoder in {entry['name']}, but {found}. Put the encoder's folder beside the "
        "model's or, in Python, call Captioner.load(folder, encoder=ITS_FOLDER)."
    )
