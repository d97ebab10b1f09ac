"""The parts of each system, and which were pretrained, frozen or trained. The diagram and the text both use these."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from caplib.encoders.specs import encoder_title
from caplib.evaluation.results import System
from caplib.plots import diagrams

FROZEN, ADAPTED, NEW = "Fixed", "Adapted", "Trained"  # as the diagram's kinds of box
MEANINGS = {FROZEN: "Pretrained, frozen", ADAPTED: "Pretrained, then trained here", NEW: "Trained from random weights"}
_DECODERS = {
    "merge": "Merge decoder (LSTM)",
    "attention": "Attention decoder (LSTM)",
    "transformer": "Transformer decoder",
    "copying": "Transformer decoder that copies nouns",
}


class Part(NamedTuple):
    name: str
    state: str


def parts_of(system: System) -> list[Part]:
    """From the photo to the caption. Empty for a system of which only the captions are known."""
    if not (source := system.facts.get("source")):
        return _trained_parts(system.facts)
    if source.get("kind") == "vision-language" or source.get("untouched"):
        return [Part(f"Vision-language model: {_short(source['name'])}", FROZEN)]
    if source.get("kind") == "model":
        return [_encoder(source["encoder"]), Part(_DECODERS.get(source["decoder"], "Decoder"), FROZEN)]
    return []


def diagram(systems: Sequence[System], labels: Callable[[str], str]) -> Figure | None:
    """Systems with the same parts share a row. None if no system's parts are known."""
    titles: dict[tuple[Part, ...], list[str]] = {}
    for system in systems:
        if parts := parts_of(system):
            titles.setdefault(tuple(parts), []).append(labels(system.title))
    rows = {"; ".join(some): [(labels(name), state) for name, state in parts] for parts, some in titles.items()}
    return diagrams.systems(rows, MEANINGS) if rows else None


def _trained_parts(facts: Mapping[str, Any]) -> list[Part]:
    settings, kind = facts["settings"], facts["decoder_kind"]
    parts = [_encoder(settings["encoder"])]
    if settings["training"].get("encoder_layers") or settings.get("fine_tuned"):
        parts.append(Part("The encoder's last layers", ADAPTED))
    started = facts.get("started_from") or settings.get("after")
    if kind != "language":
        return [*parts, Part(_DECODERS.get(kind, "Decoder"), ADAPTED if started else NEW)]
    # An untouched model has no LoRA matrices yet, and its results name it as their start.
    continued = started and _short(settings["decoder"]["model"]) not in str(facts.get("started_from"))
    if settings["decoder"]["connector"]:
        parts.append(Part("Connector", ADAPTED if continued else NEW))
    language_model = Part(f"Language model: {_short(settings['decoder']['model'])}", FROZEN)
    return [*parts, language_model, Part("LoRA matrices within it", ADAPTED if continued else NEW)]


def _encoder(name: str) -> Part:
    return Part(f"Encoder: {_short(encoder_title(name))}", FROZEN)


def _short(model: str) -> str:
    """Without its owner and its commit."""
    return model.partition("@")[0].rpartition("/")[2]
