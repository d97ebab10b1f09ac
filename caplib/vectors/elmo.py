"""ELMo as ELMoForManyLangs ships it, as a table: each word is a sentence alone, and the three layers are averaged."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from caplib import store
from caplib.errors import CaplibError, cause_of
from caplib.util import extras
from caplib.util.arrays import Floats
from caplib.util.progress import progress

_FILES = ("char.dic", "word.dic", "token_embedder.pkl", "encoder.pkl")
# The sizes are read off the weights. These are the rest of the one configuration that all languages were trained with;
# config.json only points to it, by a path on its authors' machine.
_LETTERS, _CLIP = 50, 3
_BATCH = 256


def embed(folder: Path, words: Sequence[str]) -> dict[str, Floats]:
    """A word with a letter that the model does not know gets no vector."""
    if absent := [name for name in _FILES if not (folder / name).is_file()]:
        raise CaplibError(f"{folder} lacks ELMo's {absent[0]}. Unpack the zip, and pass the folder that holds it.")
    extras.require("ELMo")
    torch = extras.imported("torch")
    try:
        letters, lexicon = (_dictionary(folder / name) for name in _FILES[:2])
        weights = {
            key: tensor.numpy()
            for name in _FILES[2:]
            for key, tensor in torch.load(folder / name, map_location="cpu", weights_only=True).items()
        }
        known, rows = [word for word in words if letters.keys() >= set(word)], dict[str, Floats]()
        begin, end = _tokens(weights, letters, lexicon, ["<bos>", "<eos>"])
        with progress("ELMo", len(known), "word") as bar:
            for start in range(0, len(known), _BATCH):
                batch = known[start : start + _BATCH]
                tokens = _tokens(weights, letters, lexicon, batch)
                halves = [_read(weights, "forward", begin, tokens), _read(weights, "backward", end, tokens)]
                rows |= dict(zip(batch, np.hstack(halves), strict=True))
                bar.update(len(batch))
    except CaplibError:
        raise
    except Exception as error:  # of unpickling, or of arrays that do not fit together
        raise CaplibError(
            f"The files in {folder} are not those of one ELMoForManyLangs model ({cause_of(error)}). "
            "Unpack the zip again."
        ) from error
    return rows


def _dictionary(path: Path) -> dict[str, int]:
    entries = (line.rpartition("\t") for line in store.read_text(path).split("\n") if line)
    return {token: int(number) for token, _, number in entries}


def _tokens(
    weights: Mapping[str, Any], letters: Mapping[str, int], lexicon: Mapping[str, int], words: Sequence[str]
) -> Floats:
    """The first layer (N, width): convolutions over letters, highway layers, and the word's own vector beside them."""

    def dense(name: str, inputs: Floats) -> Floats:
        return inputs @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    spelt = np.full((len(words), _LETTERS), letters["<pad>"])
    for row, word in zip(spelt, words, strict=True):
        inner = [word] if word in ("<bos>", "<eos>") else list(word[: _LETTERS - 2])
        row[: len(inner) + 2] = [letters[each] for each in ("<eow>", *inner, "<bow>")]  # so, as they were trained
    letter_vectors, found = weights["char_emb_layer.embedding.weight"][spelt], list[Floats]()
    while (name := f"convolutions.{len(found)}") + ".weight" in weights:
        kernel = weights[f"{name}.weight"]  # (filters, letter width, span)
        windows = np.lib.stride_tricks.sliding_window_view(letter_vectors, kernel.shape[2], axis=1)
        found.append(np.tensordot(windows, kernel, axes=((2, 3), (1, 2))).max(axis=1) + weights[f"{name}.bias"])
    features = np.maximum(np.hstack(found), 0)
    for layer in range(sum(key.startswith("highways.") for key in weights) // 2):
        changed, gate = np.split(dense(f"highways._layers.{layer}", features), 2, axis=1)
        features = expit(gate) * features + (1 - expit(gate)) * np.maximum(changed, 0)
    numbers = [lexicon.get(word[: _LETTERS - 2], lexicon["<oov>"]) for word in words]
    return dense("projection", np.hstack([weights["word_emb_layer.embedding.weight"][numbers], features]))


def _read(weights: Mapping[str, Any], direction: str, boundary: Floats, tokens: Floats) -> Floats:
    """One direction reads the sentence's boundary token and then the word. Gives the mean of its layers at the word."""
    steps, layers = [boundary[None], tokens], [tokens]
    while (name := f"{direction}_layer_{len(layers) - 1}") + ".state_projection.weight" in weights:
        projection = weights[f"{name}.state_projection.weight"]
        hidden, cell = np.zeros((1, len(projection)), "float32"), 0
        for step, inputs in enumerate(steps):
            gates = inputs @ weights[f"{name}.input_linearity.weight"].T + weights[f"{name}.state_linearity.bias"]
            gates = gates + hidden @ weights[f"{name}.state_linearity.weight"].T
            write, keep, new, show = np.split(gates, 4, axis=1)
            cell = np.clip(expit(keep) * cell + expit(write) * np.tanh(new), -_CLIP, _CLIP)
            hidden = np.clip((expit(show) * np.tanh(cell)) @ projection.T, -_CLIP, _CLIP)
            steps[step] = hidden + inputs if len(layers) > 1 else hidden  # a residual connection, but for layer 1
        layers.append(steps[1])
    return np.mean(layers, axis=0)
