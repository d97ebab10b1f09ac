"""One compiled training step for all the seeds of a model. Compiling it can take as long as several epochs."""

from typing import Any

import keras

from caplib import host
from caplib.training import distribution

_last: dict[str, keras.Model] = {}  # only one, since compiled steps take hundreds of megabytes


def reused(objective: keras.Model, kind: str) -> keras.Model:
    """The objective to train in this one's place: the last one, if that was of the same `kind`, with this one's state.

    Objectives of one kind must differ in their variables alone, which include dropout's and the optimiser's state.
    Training then gives the same weights as it would have given this one. Only training on one device is reused.
    """
    if distribution.replicas() > 1:
        return objective
    objective.optimizer.build(objective.trainable_variables)
    if kind not in _last:
        release()
        _last[kind] = objective
        return objective
    for old, new in zip(_variables(_last[kind]), _variables(objective), strict=True):
        old.assign(new.value)
    return _last[kind]


def release() -> None:
    """Free the compiled steps, before other work needs the memory."""
    if _last:
        _last.clear()
        host.free_memory()


def _variables(objective: keras.Model) -> list[Any]:
    return [*objective.variables, *objective.optimizer.variables]
