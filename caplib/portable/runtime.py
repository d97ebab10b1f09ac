"""Running a converted model. An exported model holds this file, so it imports only what the export copies.

A model is three graphs: `encoder` takes pixels, and `start` and `advance` are the decoder's methods.
In the shapes, B counts photos, K the captions of each, N = B*K, and S the tokens that a language model has read.
"""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from caplib.config.training import SearchConfig
from caplib.encoders.preprocessing import Preprocessing
from caplib.search import TokenRules
from caplib.text.spelling import SpecialTokens, spelling_from_json
from caplib.util.arrays import Floats, Ints, Pixels

SETTINGS, OVERFLOW = "settings.json", "overflow.onnx"


def load_onnxruntime() -> Any:
    """Without its telemetry, which is on by default and starts with the import."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


class GraphError(Exception):
    """A graph has failed on its inputs."""


class Session:
    """One graph, as a function of its inputs in their order."""

    def __init__(self, file: Path, threads: int = 0) -> None:
        onnxruntime = load_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads  # 0 stands for every core
        options.log_severity_level = 4  # an error is raised as well
        options.enable_mem_pattern = False  # it would keep a plan for every shape of input
        options.add_session_config_entry("session.force_spinning_stop", "1")  # an idle graph leaves the cores free
        if file.name != OVERFLOW and _sums_overflow(file.with_name(OVERFLOW)):
            options.add_session_config_entry("session.x64quantprecision", "1")  # which is exact, and half as fast
        self._session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
        self._names = [each.name for each in self._session.get_inputs()]

    def __call__(self, *arrays: Any) -> list[Any]:
        try:
            return self._session.run(None, dict(zip(self._names, arrays, strict=True)))
        except Exception as error:  # ONNX Runtime's errors have no common class
            raise GraphError(error) from error


def _sums_overflow(test: Path) -> bool:
    """Some x86 processors add products of 8-bit integers in only 16 bits. A quantised model has a graph to find out."""
    return test.exists() and not np.allclose(Session(test, 1)(np.ones((1, 1, 64), "float32"))[0], 64)


def encode(encoder: Session, pixels: Pixels) -> Floats:
    """An encoder's graph takes one photo at a time."""
    return np.concatenate([encoder(photo[None].astype("float32"))[0] for photo in pixels])


class TracedDecoder:
    """A decoder whose memory and state are lists of arrays. Its graph reads one token at a time."""

    takes_any_batch = True

    def __init__(self, start: Session, advance: Session, memory_arrays: int, shares_memory: bool) -> None:
        self._start, self._advance = start, advance
        self._memory_arrays, self.shares_memory = memory_arrays, shares_memory

    def start(self, features: Floats) -> tuple[list[Any], list[Any]]:
        arrays = self._start(features)
        return arrays[: self._memory_arrays], arrays[self._memory_arrays :]

    def advance(self, tokens: Ints, memory: list[Any], state: list[Any]) -> tuple[Floats, list[Any], Floats | None]:
        logits, attention = [], []
        for column in np.split(tokens.astype("int32"), tokens.shape[1], axis=1):
            found, *rest = self._advance(column, *memory, *state)
            state, weights = rest[: len(state)], rest[len(state) :]
            logits.append(found)
            attention += weights
        return _joined(logits), state, _joined(attention) if attention else None


def _joined(steps: list[Floats]) -> Floats:
    return steps[0] if len(steps) == 1 else np.concatenate(steps, axis=1)


class LanguageDecoder:
    """A language model that reads all of a photo's captions as one sequence, after one copy of the prompt.

    Each step adds the keys and values of K tokens to the memory. A caption's state (S,) marks the tokens that it may
    see: the prompt's and its own. So a search reorders those marks, and never copies a key or a value.
    """

    shares_memory = takes_any_batch = True
    search_rows = 24

    def __init__(self, start: Session, advance: Session, window: int, end: int, cache_shape: list[int]) -> None:
        self._start, self._advance = start, advance
        self._window, self._end, self._cache_shape = window, end, cache_shape

    def start(self, features: Floats) -> tuple[dict[str, Any], Any]:
        """The prompt is read together with the first tokens."""
        (prompt,) = self._start(features)  # (B, P, width)
        arrays, groups, width = self._cache_shape
        empty = np.zeros((len(prompt), groups, 0, width), "float32")
        memory = {"unread": prompt, "prompt_length": prompt.shape[1], "caches": [empty] * arrays}
        memory["is_open"] = np.ones(len(prompt), bool)  # the photos that the caches still hold
        return memory, np.ones(prompt.shape[:2], bool)

    def advance(self, tokens: Ints, memory: dict[str, Any], state: Any) -> tuple[Floats, Any, None]:
        logits = []
        for column in tokens.T:
            found, state = self._step(column, memory, state)
            logits.append(found)
        return _joined(logits), state, None

    def _step(self, tokens: Ints, memory: dict[str, Any], state: Any) -> tuple[Floats, Any]:
        photos = len(memory["is_open"])
        by_photo = tokens.reshape(photos, -1).astype("int64")  # (B, K)
        state = np.hstack([state, np.tile(np.eye(by_photo.shape[1], dtype=bool), (photos, 1))])  # (N, S)
        self._forget_finished(by_photo, memory)
        is_open, unread = memory["is_open"], memory["unread"].shape[1]

        marks = state.reshape(*by_photo.shape, -1)[is_open]  # (B, K, S)
        positions = marks.cumsum(axis=2) - 1  # of each marked token in its own text
        in_window = positions[:, :, -1:] - positions <= self._window
        mask = marks & (in_window | (positions < memory["prompt_length"]))
        of_prompt = np.tri(unread, state.shape[1], dtype=bool)  # each of the prompt's tokens sees those before it
        mask = np.hstack([np.tile(of_prompt, (len(mask), 1, 1)), mask])
        positions = np.hstack([np.tile(np.arange(unread), (len(mask), 1)), positions[:, :, -1]]).astype("float32")

        inputs = memory["unread"][is_open], by_photo[is_open], positions, mask[:, None]
        found, *memory["caches"] = self._advance(*inputs, *memory["caches"])
        memory["unread"] = memory["unread"][:, :0]
        logits = np.zeros((photos, *found.shape[1:]), "float32")
        logits[is_open] = found
        return logits.reshape(len(tokens), 1, -1), state

    def _forget_finished(self, tokens: Ints, memory: dict[str, Any]) -> None:
        """A photo whose captions have all ended needs no more work. The first token may be the end token too."""
        goes_on = memory["is_open"] & (tokens != self._end).any(axis=1)
        if not memory["unread"].size and 0 < goes_on.sum() < memory["is_open"].sum():
            memory["caches"] = [cache[goes_on[memory["is_open"]]] for cache in memory["caches"]]
            memory["is_open"] = goes_on


def load_decoder(folder: Path, settings: dict[str, Any], threads: int) -> TracedDecoder | LanguageDecoder:
    kind = LanguageDecoder if "cache_shape" in settings else TracedDecoder
    return kind(Session(folder / "start.onnx", threads), Session(folder / "advance.onnx", threads), **settings)


class ConvertedModel:
    """The folder that a conversion wrote."""

    def __init__(self, folder: Path, threads: int = 0) -> None:
        settings = json.loads((folder / SETTINGS).read_bytes())
        steps = settings["preprocessing"]
        self.preprocessing = Preprocessing(**steps | {"interpolation": Image.Resampling(steps["interpolation"])})
        self.search = SearchConfig(**settings["search"])
        special = SpecialTokens(**settings["special_tokens"])
        self.rules = TokenRules(special, settings["spaces"], spelling_from_json(settings["spelling"], special).decode)

        self._encoder = Session(folder / "encoder.onnx", threads)
        self.decoder = load_decoder(folder, settings["decoder"], threads)

    def encode(self, pixels: Pixels) -> Floats:
        """From pixels (B, H, W, 3) to what the decoder's `start` takes."""
        return encode(self._encoder, pixels)
