"""The short model card in a trained model's folder."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from caplib.data.corpora import OWN, corpus_spec
from caplib.encoders.specs import encoder_title
from caplib.text.languages import language
from caplib.util.escaping import for_markdown, one_line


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
            "It knows best the kinds of photo that it trained on. On others it is fluent and often wrong.",
            "It can repeat its training captions and their biases, so check their terms before you share it.",
            "`manifest.json` has all its settings.",
            "",
        ]
    )
