"""How an experiment was built, trained and searched, in sentences made from its settings."""

from collections.abc import Mapping, Sequence
from typing import Any

from caplib.config import AttentionConfig, CopyingConfig, CustomConfig, MergeConfig, TransformerConfig
from caplib.encoders.specs import encoder_title
from caplib.evaluation import tables
from caplib.evaluation.faults import FAULTS
from caplib.evaluation.results import System
from caplib.evaluation.verdicts import unusable_interval
from caplib.report.answers import Answer
from caplib.report.prose import counted, listed, spelled

_MANY_FAILED = 0.2  # the share of a system's captions from which their faults may explain its score
_GROUPS = {
    "corpus": "training data",
    "split": "training data",
    "encoder": "encoder",
    "fine_tuned": "encoder",
    "finetune": "encoder",
    "text": "words",
    "vectors": "words",
    "decoder": "decoder",
    "side_tasks": "side tasks",
    "alternate": "side tasks",
    "tasks": "side tasks",
    "after": "starting weights",
    "training": "training",
    "self_critical": "training",
    "precision": "training",
    "search": "search",
}


def method(system: System) -> str:
    settings, start = system.facts["settings"], system.facts.get("started_from")
    model = _model(system.facts["decoder_kind"], settings, inherits_words=bool(start and not settings.get("after")))
    return " ".join([model, _training(settings), search_text(settings["search"])])


def flat_settings(system: System) -> dict[str, str]:
    """The settings of a system on a user's own data, by their dotted names."""
    settings = system.facts["settings"]
    groups = ["text", "decoder", "training", "search"] + ["self_critical"] * bool(settings["self_critical"]["epochs"])
    flat = {"encoder": encoder_title(settings["encoder"]), "decoder": system.facts["decoder_kind"]}
    flat |= {"precision": settings["precision"], "vectors.width": str(settings["vectors"]["width"])}
    return flat | {f"{group}.{key}": str(value).lower() for group in groups for key, value in settings[group].items()}


def changes(system: System, other: System) -> list[str]:
    """The groups of settings in which two experiments differ, as "its decoder". Empty if either is not recorded."""
    if not all("settings" in each.facts for each in (system, other)):
        return []
    ours, theirs = (
        each.facts["settings"] | {"after": each.facts["settings"].get("after") or each.facts.get("started_from")}
        for each in (system, other)
    )
    return list(dict.fromkeys(f"its {text}" for key, text in _GROUPS.items() if ours.get(key) != theirs.get(key)))


def reading(answer: Answer, changed: Sequence[str]) -> list[str]:
    """Sentences on what a comparison shows, given what was `changed` between its sides."""
    first, second = answer.first.title, answer.second.title
    sentences, many_failed = [], any(_failed_share(answer.found[side]["faults"]) >= _MANY_FAILED for side in "ab")
    if changed:
        sentences.append(f"{first} differs from {second} in {listed(changed)}.")
    if changed and answer.direction and not many_failed:
        several = "With several changes at once, we cannot say which of them causes the difference."
        sentences.append(several if len(changed) > 1 else "So the difference between them comes from that.")
    if many_failed:
        sentences += answer.found["notes"]
        sentences.append("Such captions lower a score, so this comparison partly measures how often they occur.")
    if answer.obstacle:
        sentences.append(f"We give no verdict, because {answer.obstacle}.")
    elif not answer.found["covers_training_noise"]:
        sentences.append(f"To compare {first} with {second}, each needs several seeds: one run may be lucky.")
    elif not answer.direction:
        sentences.append(_still_possible(answer))
    return sentences


def _failed_share(counts: Mapping[str, int]) -> float:
    return sum(counts[fault] for fault in FAULTS) / counts["captions"] if counts else 0


def _still_possible(answer: Answer) -> str:
    """What an interval around zero leaves open."""
    metric = answer.found["metric"]
    found = answer.found["metrics"][metric]
    remedy = "seeds" if found["from_seeds"] > found["from_photos"] else "test photos"
    if unusable_interval(found, metric):
        return f"The interval is wider than the scores, so it tells us nothing. This question needs more {remedy}."
    low, high = (100 * abs(end) for end in found["interval"])
    return (
        f"We have not shown that they are equal: {answer.first.title} may be up to {high:.1f} points better, or "
        f"{low:.1f} worse. More {remedy} would narrow that interval most."
    )


def _model(kind: str, settings: Mapping[str, Any], inherits_words: bool) -> str:
    """A kind of decoder that has no sentence of its own is described by its settings."""
    encoder, source = encoder_title(settings["encoder"]), tables.vectors_name(settings)
    vectors = "word vectors"
    if not inherits_words:
        vectors += f" ({'random at first' if source == 'learned' else source})"
    if kind in _DECODER_SENTENCES:
        return _DECODER_SENTENCES[kind](settings["decoder"], encoder, vectors)
    sizes = ", ".join(f"{name} {value}" for name, value in settings["decoder"].items())
    return f"The encoder is {encoder}. The decoder is of the kind {kind} ({sizes}), and is given {vectors}."


def _merge(decoder: Mapping[str, Any], encoder: str, vectors: str) -> str:
    trained = "trained with it" if decoder["train_words"] else "frozen"
    return f"The encoder is {encoder}. The decoder is {decoder['width']} wide, and its {vectors} are {trained}."


def _attention(decoder: Mapping[str, Any], encoder: str, vectors: str) -> str:
    layers = f"{counted(decoder['convolutions'], 'convolution')} of {decoder['filters']} filters"
    if decoder["shortcuts"] and decoder["convolutions"] > 1:
        layers += ", with residual connections"
    return (
        f"The encoder is {encoder}, whose maps of {decoder['side']}×{decoder['side']} regions pass through {layers}. "
        f"The decoder is {decoder['width']} wide, and its {vectors} are trained with it."
    )


def _transformer(decoder: Mapping[str, Any], encoder: str, vectors: str) -> str:
    regions = f"{decoder['side']}×{decoder['side']} regions"
    if dropped := decoder.get("region_dropout"):
        regions += f", of which each training caption sees a random {1 - dropped:.0%}"
    return (
        f"The encoder is {encoder}, which gives a summary of the photo and {regions}. The decoder is a transformer of "
        f"{counted(decoder['layers'], 'layer')}, {decoder['width']} wide, and its {vectors} are trained with it."
    )


def _copying(decoder: Mapping[str, Any], encoder: str, vectors: str) -> str:
    return (
        f"{_transformer(decoder, encoder, vectors)} It is also shown the {counted(decoder['nouns'], 'noun')} of a "
        "list that SigLIP scores highest for the photo, and it may copy them if it writes whole English words. "
        f"A noun that no training caption has must lead by {decoder['handicap']:g} in cosine."
    )


def _custom(decoder: Mapping[str, Any], encoder: str, vectors: str) -> str:
    return f"The encoder is {encoder}. The decoder is our own {decoder['name']}, which is given {vectors}."


_DECODER_SENTENCES = {
    MergeConfig.kind: _merge,
    AttentionConfig.kind: _attention,
    TransformerConfig.kind: _transformer,
    CopyingConfig.kind: _copying,
    CustomConfig.kind: _custom,
}


def _training(settings: Mapping[str, Any]) -> str:
    training, further = settings["training"], settings.get("self_critical", {})
    stop = f", stopping after {spelled(training['patience'])} without progress" if training["patience"] else ""
    extras = {"weight_decay": "Weight decay is {:g}.", "label_smoothing": "Label smoothing is {:g}."}
    extras["mirror"] = "Half the photos are mirrored."
    earlier = settings.get("after")
    sentences = [
        *([f'All but its words start from the weights of "{earlier["title"] or earlier["name"]}".'] if earlier else []),
        f"The Adam optimiser trains the decoder on batches of {training['batch_size']} whole captions at a rate of "
        f"{training['learning_rate']:g}{' that falls to zero' if training['anneal'] else ''}, for up to "
        f"{counted(training['epochs'], 'epoch')}{stop}.",
        *(text.format(training[key]) for key, text in extras.items() if training.get(key)),
        "The epoch of least validation loss is kept.",
    ]
    if further.get("epochs"):
        sentences.append(
            f"Self-critical training follows for {counted(further['epochs'], 'epoch')}, with {further['samples']} "
            f"samples a photo at a temperature of {further['temperature']:g} and a rate of "
            f"{further['learning_rate']:g}, and keeps the epoch of best validation CIDEr."
        )
        penalties = {"repeat_penalty": "content word that is said again"}
        penalties["unsupported_penalty"] = "gender or common object that no reference names"
        if costs := [f"{further[key]:g} for each {text}" for key, text in penalties.items() if further.get(key)]:
            sentences.append(f"The reward loses {listed(costs)}.")
        if further.get("references"):
            sentences.append(f"Its reward uses each photo's first {counted(further['references'], 'caption')}.")
        if share := further.get("revert"):
            sentences.append(f"Each weight then moves {share:.0%} of the way back to its value before that training.")
    return " ".join(sentences)


def search_text(search: Mapping[str, Any]) -> str:
    repeats = f" No run of {counted(search['no_repeat'], 'word')} comes twice." if search.get("no_repeat") else ""
    if search.get("no_repeat") == 1:
        repeats = " No word comes twice."
    if search.get("temperature"):
        return (
            f"Captions are sampled at a temperature of {search['temperature']:g}, from a nucleus of "
            f"{search['nucleus']:g}.{repeats}"
        )
    penalty = f" and a length penalty of {search['length_penalty']:g}" if search["length_penalty"] else ""
    return f"Captions come from a search with {counted(search['beams'], 'beam')}{penalty}.{repeats}"
