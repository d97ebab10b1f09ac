"""BERTScore (Zhang et al., 2020) and CLIPScore (Hessel et al., 2021). Their models run through transformers."""

import itertools
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from caplib.data.own.annotation import has_words
from caplib.errors import CaplibError
from caplib.evaluation.metrics import Metric, Texts
from caplib.images import load_photo
from caplib.store.model_files import CONFIG, FolderFiles, HubFiles
from caplib.util import extras
from caplib.util.arrays import Floats, unit_rows
from caplib.util.progress import progress

__all__ = ["bert_score", "clip_score"]

# The models and layers that BERTScore's authors chose, by their agreement with people.
_MULTILINGUAL = "google-bert/bert-base-multilingual-cased"
_BERT_MODELS = {"en": "FacebookAI/roberta-large", "zh": "google-bert/bert-base-chinese"}
_BERT_LAYERS = {
    "roberta-large": 17,
    "roberta-base": 10,
    "bert-base-uncased": 9,
    "bert-base-chinese": 8,
    "bert-base-multilingual-cased": 9,
    "distilbert-base-uncased": 5,
    "xlm-roberta-base": 9,
}
_CLIP, _CLIP_PREFIX, _CLIP_WEIGHT = "openai/clip-vit-base-patch32", "A photo depicts ", 2.5
_BATCH = 32  # photos


def bert_score(model: str | Path | None = None, layer: int | None = None, lang: str = "en") -> Metric:
    """The F1 of matching each token with the most similar one of a reference, for the reference that matches best.

    It has no weights by word frequency, and is not rescaled. Without a `model`, it takes the published one for `lang`.

    >>> metric = bert_score("distilbert/distilbert-base-uncased")  # doctest: +SKIP
    >>> score(results, references, metrics=[metric])["BERTScore"]  # doctest: +SKIP
    """
    extras.require("BERTScore", "transformers")
    model = model or _BERT_MODELS.get(lang, _MULTILINGUAL)
    layer = _BERT_LAYERS.get(Path(model).name) if layer is None else layer
    if layer is None:
        raise CaplibError(f"BERTScore has no published layer for {model}. Give the number of its `layer` too.")
    source = _Source(model)
    if not 0 <= layer <= (layers := source.config().num_hidden_layers):
        raise CaplibError(f"BERTScore's layer is {layer}, and {model} has the layers 0 to {layers}.")
    scores = partial(_bert_scores, source, layer)
    return Metric("BERTScore", "BERTScore", scores, limits=(-1, 1), version=f"{source.version}, layer {layer}")


def clip_score(model: str | Path | None = None) -> Metric:
    """2.5 times the cosine of a photo's and its caption's CLIP vectors, or else zero. It needs the photos.

    >>> score(results, references, images="photos", metrics=[clip_score()])["CLIPScore"]  # doctest: +SKIP
    """
    extras.require("CLIPScore", "transformers")
    source = _Source(model or _CLIP)
    if (kind := source.config().model_type) != "clip":
        raise CaplibError(f"CLIPScore needs a CLIP model, and {model} is of the type {kind}.")
    scores = partial(_clip_scores, source)
    return Metric("CLIPScore", "CLIPScore", scores, limits=(0, _CLIP_WEIGHT), version=source.version)


class _Source:
    """A folder, or a model of the hub at the commit that it had at first use."""

    def __init__(self, model: str | Path) -> None:
        if (folder := Path(model).expanduser()).is_dir():
            if not (folder / CONFIG).is_file():
                raise CaplibError(f"{model} has no {CONFIG}. Name a folder in which transformers saved a model.")
            self.name, self.revision = str(folder), "main"
            self.version = f"{folder.resolve().name}@{FolderFiles(folder.resolve()).digest()[:8]}"
        else:
            files = HubFiles.pinned(str(model), lambda _: None)
            self.name, self.revision = files.repository, files.commit
            self.version = f"{files.repository}@{files.commit[:8]}"

    def config(self) -> Any:
        return self.load("AutoConfig")

    def load(self, kind: str) -> Any:
        return _loaded(kind, self.name, self.revision, self.version)


@cache  # a study scores each system and seed in turn
def _loaded(kind: str, name: str, revision: str, _version: str) -> Any:
    with extras.without_bars():
        loaded = extras.load(kind, name, "metric's model", revision, "transformers")
    return loaded.float().eval().to(extras.torch_device()) if hasattr(loaded, "eval") else loaded


def _bert_scores(source: _Source, layer: int, texts: Texts) -> Floats:
    written, scores = texts.written, np.zeros(len(texts.captions))
    with progress("BERTScore", len(scores), "photo") as bar:
        for start in range(0, len(scores), _BATCH):
            rows = range(start, min(start + _BATCH, len(scores)))
            sentences = list(dict.fromkeys(s for n in rows for s in (written.captions[n], *written.references[n])))
            vectors = dict(zip(sentences, _token_vectors(source, layer, sentences), strict=True))
            for row in rows:
                caption = vectors[written.captions[row]]
                scores[row] = max(_f1(caption, vectors[reference]) for reference in written.references[row])
            bar.update(len(rows))
    return scores


def _token_vectors(source: _Source, layer: int, sentences: Sequence[str]) -> list[Floats]:
    """Each sentence's unit vectors (T, D), from its start token to its end token."""
    torch, tokenizer, network = extras.imported("torch"), source.load("AutoTokenizer"), source.load("AutoModel")
    space = " " if network.config.model_type == "roberta" else ""  # so that a first word has its usual tokens
    texts = [space + sentence.strip() if sentence.strip() else "" for sentence in sentences]
    longest = min(tokenizer.model_max_length, network.config.max_position_embeddings - 2)
    tokens = tokenizer(texts, truncation=True, max_length=longest)["input_ids"]
    vectors: dict[int, Floats] = {}
    by_length = sorted(range(len(texts)), key=lambda number: len(tokens[number]))
    for _, alike in itertools.groupby(by_length, key=lambda number: len(tokens[number])):  # these need no padding
        numbers = list(alike)
        with torch.inference_mode():
            inputs = torch.tensor([tokens[number] for number in numbers], device=network.device)
            hidden = network(inputs, output_hidden_states=True).hidden_states[layer].cpu().numpy()  # (B, T, D)
        vectors |= dict(zip(numbers, map(unit_rows, hidden), strict=True))
    return [vectors[number] for number in range(len(texts))]


def _f1(caption: Floats, reference: Floats) -> float:
    """The start and end tokens may be matched, but do not count themselves."""
    if min(len(caption), len(reference)) <= 2:
        return 0.0
    cosines = caption @ reference.T
    precision, recall = cosines.max(axis=1)[1:-1].mean(), cosines.max(axis=0)[1:-1].mean()
    return float(2 * precision * recall / (precision + recall))


def _clip_scores(source: _Source, texts: Texts) -> Floats:
    if not texts.photos:
        raise CaplibError("CLIPScore needs the photos. Pass their folder as `images`.")
    torch, processor, network = extras.imported("torch"), source.load("AutoProcessor"), source.load("AutoModel")
    captions, cosines = texts.written.captions, []
    longest = network.config.text_config.max_position_embeddings
    with progress("CLIPScore", len(captions), "photo") as bar, torch.inference_mode():
        for start in range(0, len(captions), _BATCH):
            prompts = [_CLIP_PREFIX + caption for caption in captions[start : start + _BATCH]]
            words = processor.tokenizer(prompts, padding=True, truncation=True, max_length=longest, return_tensors="pt")
            pixels = torch.cat([_pixels(processor, photo) for photo in texts.photos[start : start + _BATCH]])
            output = network(**words.to(network.device), pixel_values=pixels.to(network.device))
            cosines += (output.image_embeds * output.text_embeds).sum(dim=-1).tolist()  # they are unit vectors
            bar.update(len(prompts))
    return _CLIP_WEIGHT * np.maximum(cosines, 0) * [has_words(caption) for caption in captions]


def _pixels(processor: Any, photo: Path) -> Any:
    """One at a time, since a batch of large photos would fill the memory."""
    return processor.image_processor(Image.fromarray(load_photo(photo, None)), return_tensors="pt")["pixel_values"]
