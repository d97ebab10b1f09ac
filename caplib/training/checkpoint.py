"""The state of a training run after an epoch. It resumes on any backend and device, and in any number format."""

import json
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import keras
import numpy as np

from caplib import store
from caplib.errors import InputWarning

History = list[dict[str, float]]


class Checkpoint:
    """The file that holds the variables of compiled objectives, their history, and their best weights so far.

    In float16, Keras wraps an optimiser in one that scales the loss. The wrapper's variables are stored apart, since
    the run may go on in a number format that has no wrapper.
    """

    def __init__(self, path: Path, objectives: Sequence[keras.Model]) -> None:
        self.path = path
        # Dropout's random state is among an objective's variables.
        self._state = learned(v for each in objectives for v in (*each.variables, *_inner(each.optimizer).variables))
        in_state = set(map(id, self._state))
        self._scaling = [v for each in objectives for v in each.optimizer.variables if id(v) not in in_state]

    def save(self, history: History, best: list[Any]) -> None:
        arrays = {f"now{n}": variable.numpy() for n, variable in enumerate(self._state)}
        arrays |= {f"scaling{n}": variable.numpy() for n, variable in enumerate(self._scaling)}
        arrays |= {f"best{n}": weights for n, weights in enumerate(best)}
        with store.atomic(self.path) as scratch:
            np.savez(scratch, history=json.dumps(history), kept=len(best), **arrays)

    def restore(self) -> tuple[History, list[Any]]:
        """Set the variables, and give the history and the best weights. Both are empty if there is no checkpoint."""
        if not self.path.exists():
            return [], []
        try:  # all is read, which tests the archive's checksums, before any variable changes
            with self.path.open("rb") as file, np.load(file) as saved:
                history = json.loads(str(saved["history"]))
                state, scaling, best = (_numbered(saved, name) for name in ("now", "scaling", "best"))
        except (BadZipFile, EOFError, KeyError, OSError, ValueError):
            return self._start_again("is damaged")
        if [value.shape for value in state] != [tuple(variable.shape) for variable in self._state]:
            return self._start_again("was written for another network")
        for variable, value in [*zip(self._state, state, strict=True), *zip(self._scaling, scaling, strict=False)]:
            variable.assign(value.astype(variable.dtype))  # the backends' random states differ in type
        return history, best

    def _start_again(self, reason: str) -> tuple[History, list[Any]]:
        warnings.warn(f"{self.path} {reason}, so this training starts again from epoch 1.", InputWarning, stacklevel=1)
        return [], []


def mark_as_pretrained(weight: keras.Variable) -> keras.Variable:
    """For a frozen weight that its network reads from a pretrained model's files, so that nothing else stores it."""
    weight.is_pretrained = True
    return weight


def learned(variables: Iterable[Any]) -> list[Any]:
    """Those that must be stored, each once."""
    return list({id(each): each for each in variables if not getattr(each, "is_pretrained", False)}.values())


def _inner(optimizer: keras.Optimizer) -> keras.Optimizer:
    return getattr(optimizer, "inner_optimizer", optimizer)


def _numbered(saved: Any, name: str) -> list[Any]:
    count = sum(key.startswith(name) for key in saved.files)
    return [saved[f"{name}{n}"] for n in range(count)]
