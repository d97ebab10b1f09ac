"""A saved model's folder, read and checked without Keras, and the short model card in it."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path, PurePath
from typing import Any

from caplib import store
from caplib.config import CopyingConfig, CustomConfig, DecoderConfig, LanguageConfig, SearchConfig
from caplib.config.decoders import DECODERS
from caplib.config.language_models import note_if_near
from caplib.data.corpora import OWN, corpus_spec
from caplib.data.seen import SEEN
from caplib.encoders.specs import AnyEncoder, View, encoder_title, read_entry
from caplib.errors import CaplibError
from caplib.text.languages import language
from caplib.text.nouns import NOUNS, Nouns
from caplib.text.vocabulary import load_vocabulary
from caplib.util.escaping import for_markdown, one_line

WEIGHTS, WORDS = "decoder.weights.h5", "vocabulary.json"
LARGE = "en-large"
PRETRAINED = ("en", LARGE, "ar")
_PACKAGED = Path(__file__).parents[1] / "pretrained"
MODEL_FILES = (store.MANIFEST, WORDS, WEIGHTS)
SHARED_FILES = (*MODEL_FILES, NOUNS, SEEN, store.CARD)  # all that a model's folder may hold when a user is given it


def pretrained_folder(name: str) -> Path:
    """Where the package keeps one of its own captioners. The small ones are named after their language."""
    if name not in PRETRAINED:
        raise CaplibError(
            f"caplib comes with no captioner for the language {language(name).name}, only for en and ar. Train one "
            f"with `caplib train --lang {name}`, and pass its folder as --model or to Captioner.load."
        )
    return _PACKAGED / name


def named_model(name: str | Path, base: Path = Path()) -> "ModelFolder":
    """A model's folder. Where `base` has no model of that name, "en", "en-large" and "ar" are caplib's captioners."""
    if name in PRETRAINED:
        name = base / name if (base / name / store.MANIFEST).exists() else pretrained_folder(str(name))
    return ModelFolder(name)


def model_files(decoder: DecoderConfig) -> tuple[str, ...]:
    """All that a model with this decoder needs."""
    return (*MODEL_FILES, NOUNS) if isinstance(decoder, CopyingConfig) else MODEL_FILES


class ModelFolder:
    """What a model's folder holds. `decoder` and `encoder` are as in `Captioner.load`."""

    def __init__(self, path: str | Path, decoder: type | None = None, encoder: AnyEncoder | None = None) -> None:
        self.path = path = Path(path).expanduser()
        if not path.is_dir():
            raise CaplibError(f"There is no model folder at {path}. Check the path.")
        for name in MODEL_FILES:
            if not (path / name).is_file():
                raise CaplibError(f"{path} is not a complete model: {name} is missing. Copy it whole, or train again.")
        manifest = store.read_manifest(path / store.MANIFEST)
        try:
            if not store.is_whole(path / WEIGHTS, manifest):
                raise CaplibError(
                    f"The model in {path} is damaged: {WEIGHTS} is cut off or has changed since it was saved. "
                    "Copy the model again, or train again."
                )
            self.encoder, saved = read_entry(manifest["encoder"], encoder, path), manifest["decoder"]
            self.lang: str = manifest.get("lang", "en")
            self.fingerprint: str = manifest.get("fingerprint", "")
            self.untouched: str = manifest.get("untouched", "")  # the name of a pretrained model without an adapter
            self.vocabulary, self.search = load_vocabulary(path / WORDS, self.lang), SearchConfig(**manifest["search"])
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
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise self.damaged() from error
        if isinstance(self.decoder, LanguageConfig):
            note_if_near(self.decoder.model, self.decoder.version, path)
        self.nouns = Nouns.load(path / NOUNS) if NOUNS in model_files(self.decoder) else None

    @property
    def name(self) -> str:
        """For results, which name no place on this computer."""
        return self.untouched or self.path.resolve().name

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
        trained_on = f"{made_from['photos']:,} photos of {data_name(made_from)}" if made_from else ""
        if isinstance(self.decoder, LanguageConfig):
            parts |= {"language_model": self.decoder.model, "untouched": bool(self.untouched)}
        return {"name": self.title, "pretrained": ours, "trained_on": trained_on, **parts}

    def damaged(self) -> CaplibError:
        return CaplibError(f"The model in {self.path} is damaged: its files do not fit together. Copy it again.")


def data_name(facts: Mapping[str, Any]) -> str:
    """From a scores.json, or the part of a model's manifest that has the same keys."""
    corpus = facts["settings"]["corpus"]
    files = [PurePath(file["name"]).name for file in facts.get("captions_files", ())]
    return ", ".join(files) if corpus == OWN and files else corpus_spec(corpus).title


def model_card(made_from: Mapping[str, Any], training: Mapping[str, Any], scores: Mapping[str, Any] | None) -> str:
    """`made_from` and `training` are from the model's manifest, and `scores` is its scores.json if it has one."""
    settings, start = made_from["settings"], made_from["started_from"]
    rows = {
        "Language": language(made_from["lang"]).name,
        "Trained on": f"{made_from['photos']:,} photos of {data_name(made_from)}",
        "Started from": start["name"] if start else "Random weights",
        "Encoder": encoder_title(settings["encoder"]) + (", fine-tuned" if settings["fine_tuned"] else ", frozen"),
        "Decoder": made_from["decoder_kind"],
        "Training": f"Seed {made_from['seed']}, epoch {training['best_epoch']} of {settings['training']['epochs']}",
        "Date": training["finished"][:10],
        "Test scores, ×100": "Not scored",
    }
    if blocks := settings["training"].get("encoder_layers"):
        rows["Encoder"] = f"{encoder_title(settings['encoder'])}, with {blocks} of its blocks trained on the captions"
    if made_from["decoder_kind"] == LanguageConfig.kind:
        decoder = settings["decoder"]
        rows["Started from"] = start["name"] if start else decoder["model"]
        rows["Decoder"] = f"LoRA of rank {decoder['rank']} on {decoder['model']}, version {decoder['version']}"
        rows["Terms"] = "The folder holds only the adapter. The base model's licence applies too"
    if scores:
        from caplib.evaluation.scoring import caption_notes  # here, so that loading a model does not load the metrics

        rows["Test scores, ×100"] = (
            f"BLEU-4 {100 * scores['Bleu_4']:.1f} and CIDEr {100 * scores['CIDEr']:.1f}, on "
            f"{scores['protocol']['photos']:,} held-out photos"
        )
        if notes := caption_notes(scores):
            rows["Failed captions"] = " ".join(notes)
    return "\n".join(
        [
            f"# Model card: {for_markdown(one_line(settings['title'] or settings['name']))}",
            "",
            "An image captioner, trained with caplib. Use it with `caplib caption PHOTO --model THIS_FOLDER`.",
            "",
            *(f"- **{name}:** {for_markdown(one_line(value))}" for name, value in rows.items()),
            "",
            "It works best on the kinds of photo that it was trained on. On others it is fluent and often wrong.",
            "It can repeat its training captions and their biases, so check their terms before you share it.",
            "`manifest.json` has all its settings.",
            "",
        ]
    )
