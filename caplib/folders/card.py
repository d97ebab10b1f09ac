"""A model's card, in the format of the Hugging Face hub: YAML metadata, and then Markdown."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from caplib import store
from caplib.config import LanguageConfig
from caplib.data.corpora import OWN
from caplib.data.seen import SEEN
from caplib.encoders.specs import SHORT_NAMES, encoder_title
from caplib.folders.hub import is_on_hub, missing_part
from caplib.folders.model import data_name
from caplib.store.model_files import HubFiles
from caplib.text.languages import language
from caplib.util.escaping import for_markdown, one_line

IGNORE = ".gitignore"
_TASK = "image-to-text"
_METRICS = {"Bleu_4": ("bleu", "BLEU-4"), "CIDEr": ("cider", "CIDEr")}  # the hub's name for each, and its title

_USE = """\
Install caplib, and give it this model's name on the Hugging Face hub, or the path of its folder:

```sh
caplib caption photo.jpg --model OWNER/NAME
```

```python
from caplib import Captioner

Captioner.load("OWNER/NAME").caption(["photo.jpg"])
```"""
_LIMITS = """\
It works best on the kinds of photo that it was trained on. On others it is fluent and often wrong.
It can repeat its training captions and their biases, so check their terms before you share it."""
_FILES = f"""\
`{store.MANIFEST}` has all its settings. `{SEEN}` has hashes of the photos that it has seen, from which no
photo can be rebuilt.

To upload the folder, run `hf upload OWNER/NAME THIS_FOLDER .`, which leaves out the files that a `{IGNORE}` lists.
If you upload in a browser, leave those files out yourself, because they may show your photos and captions."""


def write_card(
    folder: Path, made_from: Mapping[str, Any] | None = None, scores: Mapping[str, Any] | None = None
) -> None:
    """Write the card of the model in `folder`. `made_from` replaces its manifest's, and `scores` is its scores.json.

    The hub shows README.md, which is a copy of the card until the user edits it. After that it is left alone.
    """
    manifest = store.read_manifest(folder / store.MANIFEST) | ({"made_from": made_from} if made_from else {})
    text, card, readme = model_card(manifest, scores), folder / store.CARD, folder / store.README
    if not readme.exists() or (card.exists() and readme.read_bytes() == card.read_bytes()):
        store.write_text(readme, text)
    store.write_text(card, text)


def ignore_list(names: Iterable[str]) -> str:
    """The text of a .gitignore, which the hub obeys as git does, for these files and folders beside a model."""
    heading = "# These are not part of the model, and may show your photos and captions. Uploads leave them out."
    return "\n".join([heading, *(f"/{name}" for name in names), ""])


def model_card(manifest: Mapping[str, Any], scores: Mapping[str, Any] | None) -> str:
    """A model that `Captioner.save` wrote has no record of its training, and so a shorter card."""
    title, rows = "Image captioner", _parts(manifest)
    if made_from := manifest.get("made_from"):
        title = one_line(made_from["settings"]["title"] or made_from["settings"]["name"])
        rows |= _training(made_from, manifest["training"]) | _results(scores)
    use = _USE
    if missing := missing_part(manifest):
        use = (
            f"This folder is not enough to use the model, so caplib cannot load it by its name on the hub. {missing} "
            "Get that part from the model's author, download this folder, and give its path to `Captioner.load`."
        )
    paragraphs = [
        f"---\n{_metadata(title, manifest, scores)}\n---",
        f"# Model card: {for_markdown(title)}",
        "An image captioner, trained with caplib.",
        "\n".join(f"- **{name}:** {for_markdown(one_line(value))}" for name, value in rows.items()),
        *("## How to use it", use),
        *("## Limitations", _LIMITS),
        *("## Files", _FILES),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _parts(manifest: Mapping[str, Any]) -> dict[str, str]:
    kind, settings = manifest["decoder"]["kind"], manifest["decoder"]["settings"]
    rows = {
        "Language": language(manifest.get("lang", "en")).name,
        "Encoder": encoder_title(manifest["encoder"]["name"]),
        "Decoder": kind,
    }
    if kind == LanguageConfig.kind:
        rows["Decoder"] = f"LoRA of rank {settings['rank']} on {settings['model']}, version {settings['version']}"
        rows["Terms"] = "The folder holds only the adapter. The base model's licence applies too"
    return rows


def _training(made_from: Mapping[str, Any], training: Mapping[str, Any]) -> dict[str, str]:
    settings, start = made_from["settings"], made_from["started_from"]
    rows = {
        "Trained on": f"{made_from['photos']:,} photos of {data_name(made_from)}",
        "Started from": "Random weights",
        "Encoder": encoder_title(settings["encoder"]) + (", fine-tuned" if settings["fine_tuned"] else ", frozen"),
        "Training": f"Seed {made_from['seed']}, epoch {training['best_epoch']} of {settings['training']['epochs']}",
        "Date": training["finished"][:10],
    }
    if blocks := settings["training"].get("encoder_layers"):
        rows["Encoder"] = f"{encoder_title(settings['encoder'])}, with {blocks} of its blocks trained on the captions"
    if start:
        rows["Started from"] = start["name"]
    elif made_from["decoder_kind"] == LanguageConfig.kind:
        rows["Started from"] = settings["decoder"]["model"]
    return rows


def _results(scores: Mapping[str, Any] | None) -> dict[str, str]:
    from caplib.evaluation.scoring import caption_notes  # here, so that loading a model does not load the metrics

    if not scores:
        return {"Test scores, ×100": "Not scored"}
    values = " and ".join(f"{title} {100 * scores[key]:.1f}" for key, (_, title) in _METRICS.items())
    rows = {"Test scores, ×100": f"{values}, on {scores['protocol']['photos']:,} held-out photos"}
    if notes := caption_notes(scores):
        rows["Failed captions"] = " ".join(notes)
    return rows


def _metadata(title: str, manifest: Mapping[str, Any], scores: Mapping[str, Any] | None) -> str:
    """The YAML. It names no licence, because only the model's author can choose one."""
    from huggingface_hub import EvalResult, ModelCardData  # slow to import

    results = []
    if scores:
        made_from = manifest["made_from"]
        corpus = made_from["settings"]["corpus"]
        results = [
            EvalResult(
                task_type=_TASK,
                dataset_type="custom" if corpus == OWN else corpus,
                dataset_name=one_line(data_name(made_from)),
                dataset_split="test",
                metric_type=metric,
                metric_name=f"{name} (×100)",
                metric_value=round(100 * float(scores[key]), 1),
            )
            for key, (metric, name) in _METRICS.items()
        ]
    return ModelCardData(
        language=manifest.get("lang", "en"),
        library_name="caplib",
        pipeline_tag=_TASK,
        base_model=_base_model(manifest),
        tags=["image-captioning", "caplib"],
        model_name=title,
        eval_results=results or None,
    ).to_yaml()


def _base_model(manifest: Mapping[str, Any]) -> str | None:
    """The nearest model of the hub that it is built on: its starting model, its language model or its encoder."""
    start = manifest.get("made_from", {}).get("started_from") or {}
    decoder, encoder = manifest["decoder"]["settings"], manifest["encoder"]
    candidates = [
        (start.get("name", ""), start.get("version", "")),
        (decoder.get("model", ""), decoder.get("version", "")),
        (encoder["name"], encoder.get("commit", "")),
    ]
    for name, version in candidates:
        if is_on_hub(name, version):
            return str(name.partition("@")[0])
    spec = SHORT_NAMES.get(encoder["name"])
    return spec.source.repository if spec and isinstance(spec.source, HubFiles) else None
