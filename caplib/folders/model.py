"""A saved model's folder, read and checked without Keras. It may be on this computer or on the Hugging Face hub."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

from caplib import store
from caplib.config import CopyingConfig, CustomConfig, DecoderConfig, LanguageConfig, SearchConfig
from caplib.config.decoders import DECODERS
from caplib.config.language_models import note_if_near
from caplib.data.corpora import OWN, corpus_spec
from caplib.data.seen import SEEN
from caplib.encoders.specs import AnyEncoder, View, read_entry
from caplib.errors import CaplibError
from caplib.folders import hub
from caplib.store.model_files import HubFiles, is_hub_name
from caplib.text.languages import language
from caplib.text.nouns import NOUNS, Nouns
from caplib.text.vocabulary import Vocabulary, load_vocabulary

WEIGHTS, WORDS = "decoder.weights.h5", "vocabulary.json"
LARGE = "en-large"
PRETRAINED = ("en", LARGE, "ar")
_PACKAGED = Path(__file__).parents[1] / "pretrained"
MODEL_FILES = (store.MANIFEST, WORDS, WEIGHTS)
SHARED_FILES = (*MODEL_FILES, NOUNS, SEEN, store.CARD, store.README)  # all that a user is given of a model


def pretrained_folder(name: str) -> Path:
    """Where the package keeps one of its own captioners. The small ones are named after their language."""
    if name not in PRETRAINED:
        raise CaplibError(
            f"caplib comes with no captioner for the language {language(name).name}, only for en and ar. Train one "
            f"with `caplib train --lang {name}`, and pass its folder as --model or to Captioner.load."
        )
    return _PACKAGED / name


def named_model(name: str | Path, base: Path = Path()) -> "ModelFolder":
    """A model by its folder or its name on the hub.

    Where `base` has no model of that name, "en", "en-large" and "ar" are caplib's captioners.
    """
    if name in PRETRAINED:
        name = base / name if (base / name / store.MANIFEST).exists() else pretrained_folder(str(name))
    return ModelFolder(name)


def model_files(decoder: DecoderConfig) -> tuple[str, ...]:
    """All that a model with this decoder needs."""
    return (*MODEL_FILES, NOUNS) if isinstance(decoder, CopyingConfig) else MODEL_FILES


class ModelFolder:
    """What a model's folder holds. `decoder` and `encoder` are as in `Captioner.load`.

    `location` is the folder, or OWNER/NAME or OWNER/NAME@REVISION on the Hugging Face hub. Then `path` is the
    downloaded copy, and `commit` is the one that the name stood for at its first use.
    """

    def __init__(self, location: str | Path, decoder: type | None = None, encoder: AnyEncoder | None = None) -> None:
        self.location, self.commit = location, ""
        if is_hub_name(location):
            files = HubFiles.pinned(str(location), self._read_from_hub, store.MANIFEST)
            if files.commit != self.commit:  # its first use has read it already
                self._read_from_hub(files)
        else:
            self.location = self.path = Path(location).expanduser()
            self._read(decoder, encoder)

    def _read_from_hub(self, files: HubFiles) -> None:
        """Download the model's files by their fixed names. Whatever else its repository holds is never fetched."""
        name, self.commit = str(self.location), files.commit
        if (file := files.find(store.MANIFEST)) is None:
            raise CaplibError(f"{name} is not a caplib model: it has no {store.MANIFEST}. Check the name.")
        self.path = file.parent
        with self._blaming_files():
            manifest = store.read_manifest(file)
            hub.check_stands_alone(name, manifest)
            for needed in (WORDS, WEIGHTS, SEEN):
                files.find(needed)
            if manifest["decoder"]["kind"] == CopyingConfig.kind:
                if (nouns := files.find(NOUNS)) is None:
                    raise self._incomplete(NOUNS)
                hub.check_arrays(nouns)
            self._read(None, None)
        word_widths = (self.word_width, getattr(self.decoder, "width", 1))
        hub.check_sizes(name, len(self.vocabulary), max(word_widths), self.feature_width)

    def _read(self, decoder: type | None, encoder: AnyEncoder | None) -> None:
        path = self.path
        if not path.is_dir():
            raise CaplibError(f"There is no model folder at {path}. Check the path.")
        for name in MODEL_FILES:
            if not (path / name).is_file():
                raise self._incomplete(name)
        manifest = store.read_manifest(path / store.MANIFEST)
        with self._blaming_files():
            if not store.is_whole(path / WEIGHTS, manifest):
                raise CaplibError(
                    f"The model in {self.location} is damaged: {WEIGHTS} is cut off or has changed since it was "
                    f"saved. {self._repair('Copy the model again, or train again.')}"
                )
            self.encoder, saved = read_entry(manifest["encoder"], encoder, path), manifest["decoder"]
            self.lang: str = manifest.get("lang", "en")
            self.fingerprint: str = manifest.get("fingerprint", "")
            self.untouched: str = manifest.get("untouched", "")  # the name of a pretrained model without an adapter
            self.search = SearchConfig(**manifest["search"])
            kind, settings = saved["kind"], saved["settings"]
            if kind == "custom" and decoder is None:
                raise CaplibError(
                    f"The model in {path} has a decoder that is not caplib's. In Python, define its class and call "
                    f"Captioner.load(folder, decoder={settings['name']})."
                )
            self.decoder: DecoderConfig = (
                CustomConfig(decoder, settings["side"]) if kind == "custom" else DECODERS[kind](**settings)
            )
            self.word_width, self.feature_width = int(saved["word_width"]), int(saved["feature_width"])
        if not self.is_pretrained:  # so that a damaged one is refused at once. A tokenizer is slow to load
            _ = self.vocabulary
        if isinstance(self.decoder, LanguageConfig):
            note_if_near(self.decoder.model, self.decoder.version, path)
        self.nouns = Nouns.load(path / NOUNS) if NOUNS in model_files(self.decoder) else None
        self.digests = self._digests_now()  # of the files that it needs

    @cached_property
    def vocabulary(self) -> Vocabulary:
        with self._blaming_files():
            return load_vocabulary(self.path / WORDS, self.lang)

    @property
    def name(self) -> str:
        """For results, which name no place on this computer."""
        return str(self.location) if self.commit else self.untouched or self.path.resolve().name

    @property
    def version(self) -> dict[str, str]:
        """What results record beside the name of a model from the hub. For a local one it is empty."""
        return {"version": self.commit} if self.commit else {}

    @property
    def trained_blocks(self) -> int:
        """How many of the encoder's last blocks it holds, as they were trained."""
        view = View.named(*self.encoder)
        return view.trained_blocks if view else 0

    @property
    def is_pretrained(self) -> bool:
        """Whether it is one of caplib's own captioners."""
        return self.path.parent == _PACKAGED

    @property
    def title(self) -> str:
        """For print, without the path."""
        size = "large " if self.name == LARGE else ""
        return f"caplib's {size}{language(self.lang).name} captioner" if self.is_pretrained else self.name

    @property
    def described(self) -> dict[str, Any]:
        """What a paper says of it. `pretrained` is the name of one of caplib's own captioners, or else empty."""
        ours = self.name if self.is_pretrained else ""
        made_from = store.read_manifest(self.path / store.MANIFEST).get("made_from")
        parts: dict[str, Any] = {
            "encoder": self.encoder[0].name,
            "decoder": self.decoder.kind,
            "search": asdict(self.search),
        }
        with self._blaming_files():
            trained_on = f"{made_from['photos']:,} photos of {data_name(made_from)}" if made_from else ""
        if isinstance(self.decoder, LanguageConfig):
            parts |= {"language_model": self.decoder.model, "untouched": bool(self.untouched)}
        return {"name": self.title, "pretrained": ours, "trained_on": trained_on, **parts, **self.version}

    def has_changed(self) -> bool:
        """Whether its files have been replaced or deleted since they were read."""
        return self._digests_now() != self.digests

    def _digests_now(self) -> list[str]:
        return [store.digest(file) for name in model_files(self.decoder) if (file := self.path / name).is_file()]

    def damaged(self) -> CaplibError:
        advice = self._repair("Copy it again.")
        return CaplibError(f"The model in {self.location} is damaged: its files do not fit together. {advice}")

    def _incomplete(self, name: str) -> CaplibError:
        advice = "Ask its author to upload it whole." if self.commit else "Copy it whole, or train again."
        return CaplibError(f"{self.location} is not a complete model: {name} is missing. {advice}")

    def _repair(self, if_local: str) -> str:
        if not self.commit:
            return if_local
        downloads = self.path.parents[1]
        return f"Delete {downloads} to download it again. If that does not help, ask its author to upload it again."

    @contextmanager
    def _blaming_files(self) -> Iterator[None]:
        """Within the block, a value that is missing or of the wrong type means that the model is damaged."""
        try:
            yield
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise self.damaged() from error


def data_name(facts: Mapping[str, Any]) -> str:
    """From a scores.json, or the part of a model's manifest that has the same keys."""
    corpus = facts["settings"]["corpus"]
    files = [PurePath(file["name"]).name for file in facts.get("captions_files", ())]
    return ", ".join(files) if corpus == OWN and files else corpus_spec(corpus).title
