"""A function as an experiment's encoder."""

import uuid
from collections.abc import Callable
from typing import Any

from caplib.util.arrays import Pixels

Function = Callable[[Pixels], Any]


class FunctionEncoder:
    """What `Experiment` makes of a function. Copies of one experiment share its `identity`."""

    def __init__(self, function: Function) -> None:
        self.function, self.identity = function, uuid.uuid4().hex
        self.name: str = getattr(function, "__name__", type(function).__name__)

    def as_json(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return self.name
