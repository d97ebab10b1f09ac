"""What the language decoder must know of a pretrained model: its files, its sizes, its prompt and its tokens.

It reads Llama-style language models, such as SmolLM2, and the SmolVLM models, which hold one. None of it needs Keras.
"""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, normalizers

from caplib import store
from caplib.errors import CaplibError
from caplib.store.model_files import (
    CONFIG,
    HUB_NAME,
    TOKENIZER,
    TOKENIZER_SETTINGS,
    Files,
    FolderFiles,
    HubFiles,
    note_of_folder,
)
from caplib.text.vocabulary import TokenizerVocabulary

PROMPT = "Write a one-sentence caption for this photo."
SMOLVLM_TYPES = ("idefics3", "smolvlm")
_MOST_WEIGHTS = 3.5e9  # 14 GB in float32
# Any other value of these is a network that decoders/language.py does not build.
_PLAIN_LLAMA = {"model_type": "llama", "hidden_act": "silu", "attention_bias": False, "mlp_bias": False}
_PLAIN_LLAMA |= {"rope_type": "default", "quantization_config": None}
_SUGGESTION = "Name a model such as HuggingFaceTB/SmolLM2-135M-Instruct or HuggingFaceTB/SmolVLM-256M-Instruct."


@dataclass(frozen=True)
class Sizes:
    tokens: int
    layers: int
    width: int
    inner_width: int
    heads: int
    key_heads: int
    head_width: int
    epsilon: float  # of RMS normalisation
    rotary_base: float
    is_tied: bool  # whether the word embeddings also score the words

    @property
    def weights(self) -> int:
        """Those that a token passes through."""
        attention = 2 * (self.heads + self.key_heads) * self.head_width
        return self.width * (self.layers * (attention + 3 * self.inner_width) + self.tokens)


@dataclass(frozen=True)
class LanguageModel:
    """One version of a model. Making one reads its config.json, and refuses a model that caplib cannot build."""

    files: HubFiles | FolderFiles

    def __post_init__(self) -> None:
        _ = self.sizes

    @property
    def sees_photos(self) -> bool:
        """Whether it is a vision-language model, with an encoder and a connector of its own."""
        return self.files.settings(CONFIG).get("model_type") in SMOLVLM_TYPES

    @property
    def side(self) -> int:
        """A vision-language model reads a photo as this many by this many tokens."""
        config = self.files.settings(CONFIG)
        vision = config["vision_config"]
        return vision["image_size"] // vision["patch_size"] // config.get("scale_factor", 2)

    @functools.cached_property
    def sizes(self) -> Sizes:
        config = self.files.settings(CONFIG)
        try:
            sizes = _sizes(self.files, {**config, **config["text_config"]} if self.sees_photos else config)
        except (KeyError, TypeError, ZeroDivisionError) as error:
            raise CaplibError(f"The {CONFIG} of {self.files} is incomplete ({error}). Download it again.") from error
        if sizes.weights > _MOST_WEIGHTS:
            raise CaplibError(
                f"{self.files} has {sizes.weights / 1e9:.1f} billion weights, and the limit is "
                f"{_MOST_WEIGHTS / 1e9:g} billion. {_SUGGESTION}"
            )
        return sizes

    def prompt(self) -> tuple[list[int], list[int]]:
        """The tokens that it reads before the photo, and those between the photo and the caption."""
        before, after = self._special("bos_token") or self._special("eos_token"), "\nCaption:"
        if self.sees_photos:  # the form of a chat, as it was trained
            before += "User:<fake_token_around_image><global-img>"
            after = f"<fake_token_around_image>{PROMPT}<end_of_utterance>\nAssistant:"
        first, second = self._tokenizer().encode_batch([before, after], add_special_tokens=False)
        return first.ids, second.ids

    @functools.cache  # noqa: B019 (a study asks for it many times, and there are few models)
    def vocabulary(self, lang: str) -> TokenizerVocabulary:
        tokenizer, end = self._tokenizer(), self._special("eos_token")
        if tokenizer.normalizer is None:  # a caption follows the prompt's colon after a space
            tokenizer.normalizer = normalizers.Prepend(" ")
        return TokenizerVocabulary(tokenizer, start=self._special("bos_token") or end, end=end, lang=lang)

    def _tokenizer(self) -> Tokenizer:
        if (file := self.files.find(TOKENIZER)) is None or not self._special("eos_token"):
            raise CaplibError(
                f"{self.files} needs a {TOKENIZER}, and a {TOKENIZER_SETTINGS} that names its eos_token. Save its "
                "tokenizer beside it, or choose another model."
            )
        try:
            return Tokenizer.from_file(str(file))
        except Exception as error:  # the library has no class of its own for errors
            raise CaplibError(f"{file} holds no valid tokenizer. Download or save the model again.") from error

    def _special(self, role: str) -> str:
        token = self.files.settings(TOKENIZER_SETTINGS).get(role) or ""
        return token["content"] if isinstance(token, dict) else token


def _sizes(files: Files, config: Mapping[str, Any]) -> Sizes:
    rotary = config.get("rope_parameters") or config.get("rope_scaling") or {}
    found = {"model_type": None, **config, "rope_type": rotary.get("rope_type", rotary.get("type", "default"))}
    for key, value in _PLAIN_LLAMA.items():
        if found.get(key, value) != value:
            raise CaplibError(f"{files} is not a plain Llama-style model: its {key} is {found[key]}. {_SUGGESTION}")
    heads = config.get("num_attention_heads", 32)
    return Sizes(
        tokens=config["vocab_size"],
        layers=config["num_hidden_layers"],
        width=config["hidden_size"],
        inner_width=config["intermediate_size"],
        heads=heads,
        key_heads=config.get("num_key_value_heads") or heads,
        head_width=config.get("head_dim") or config["hidden_size"] // heads,
        epsilon=config.get("rms_norm_eps", 1e-6),
        rotary_base=rotary.get("rope_theta") or config.get("rope_theta", 1e4),
        is_tied=files.settings(CONFIG).get("tie_word_embeddings", False),
    )


def pinned(name: str) -> tuple[str, str]:
    """A model's name as it may be shared, and its version: the hub's commit, or a digest of its folder's files."""
    if (folder := Path(name).expanduser()).is_dir() and name:
        files = LanguageModel(FolderFiles(folder.resolve())).files
        assert isinstance(files, FolderFiles)
        store.write_manifest(note_of_folder(version := _version_of(files)), folder=str(files.folder))
        return f"./{files.folder.name}", version
    if not HUB_NAME.fullmatch(name):
        raise CaplibError(f'The language model "{name}" is neither a folder nor OWNER/NAME on the hub. {_SUGGESTION}')
    on_hub = HubFiles.pinned(name, LanguageModel)
    return on_hub.repository, on_hub.commit


def language_model(name: str, version: str) -> LanguageModel:
    """The very model that `pinned` gave. A folder is sought where it last was, and in the working directory."""
    if HUB_NAME.fullmatch(name) and re.fullmatch("[0-9a-f]{40}", version):
        return LanguageModel(HubFiles(name, version))
    for place in filter(None, (store.cached_manifest(note_of_folder(version)).get("folder"), name)):
        if (files := FolderFiles(Path(place).resolve())).find(CONFIG) and _version_of(files) == version:
            return LanguageModel(files)
    raise CaplibError(
        f"This model is an adapter for the language model in {name}, and that folder has moved or changed. Put it "
        "beside the model's folder, as it was when the model was trained."
    )


def note_if_near(name: str, version: str, folder: Path) -> None:
    """A saved model may have come to this computer with its base model's folder, beside it or above it."""
    for parent in (folder / "_").resolve().parents if name.startswith("./") else ():
        if (files := FolderFiles(parent / Path(name).name)).find(CONFIG) and _version_of(files) == version:
            store.write_manifest(note_of_folder(version), folder=str(files.folder))
            return


def _version_of(files: FolderFiles) -> str:
    others = filter(None, map(files.find, (TOKENIZER, TOKENIZER_SETTINGS)))
    return store.fingerprint(files.digest(), [store.digest(file) for file in others])
