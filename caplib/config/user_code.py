"""Settings that hold a user's own code: a decoder, a loss term, or a function that serves as an encoder.

They record the code's version, so that a change to the code trains a new model.
"""

import copy
import uuid
from collections.abc import Callable
from dataclasses import InitVar, dataclass, field
from typing import Any, NamedTuple, Self

from caplib.errors import CaplibError
from caplib.util.arrays import Pixels
from caplib.util.fields import Checked, number
from caplib.versions.user import version_of

#: A loss term's columns in the history are "loss_NAME" and "val_loss_NAME".
TERM_PREFIX = "loss_"
Function = Callable[[Pixels], Any]


class UserCode(Checked):
    """A config with a user's class or function. Its field `source` is the version of that code.

    The code itself is no field, since a manifest holds no code.
    """

    def _hold(self, code: Any) -> None:
        vars(self).update(_code=code, _identity=uuid.uuid4().hex)
        self._record_version()

    def _record_version(self) -> None:
        """Code that may read a file has no version, so each config of it counts as new."""
        vars(self)["source"] = version_of(vars(self)["_code"]) or vars(self)["_identity"]

    def current(self) -> Self:
        """A copy for the code as it is now: a value that the code reads may have changed since the config was made."""
        current = copy.copy(self)
        current._record_version()
        return current


class Prediction(NamedTuple):
    """What a loss term is given for a batch of B captions of T tokens. All are tensors for `keras.ops`."""

    logits: Any  # (B, T, V)
    targets: Any  # (B, T), the true next tokens
    mask: Any  # (B, T), 1 for a real token and 0 for padding
    attention: Any  # (B, T, H, W), or None if the decoder gives no weights in training


@dataclass(frozen=True)
class LossTerm(UserCode):
    """An extra term of the training loss, for `Experiment(losses=[...])`. It is multiplied by `weight`.

    `function` takes a batch's prediction, which has `logits` (B, T, V), `targets` (B, T), `mask` (B, T) and `attention`
    (B, T, H, W). With `keras.ops`, it computes a value for each token (B, T) or for each caption (B,). The term is the
    mean over the real tokens, where a caption's value counts for each of its tokens.

    The history has the term without its weight, as "loss_NAME" and "val_loss_NAME". The name is the function's, unless
    you give one. Changing the function, or any code or value that it uses, makes a new model.

    >>> from keras import ops
    >>> def large_logits(prediction):
    ...     return ops.mean(prediction.logits**2, axis=-1)
    >>> LossTerm(large_logits, weight=0.01).name
    'large_logits'
    """

    function: InitVar[Any] = None
    weight: float = number(1.0, 0)
    name: str = ""
    source: str = field(init=False)

    def __post_init__(self, function: Callable[[Prediction], Any]) -> None:
        if not callable(function):
            raise CaplibError(f"LossTerm takes a function of a batch's prediction, and was given {function!r:.60}.")
        vars(self).update(function=function, name=self.name or getattr(function, "__name__", ""))
        self._hold(function)
        super().__post_init__()
        if not self.name.isidentifier():
            raise CaplibError(
                f'"{self.name}" cannot name the column of a loss term. Pass a name of letters, digits and underscores, '
                'as in LossTerm(function, name="entropy").'
            )


class FunctionEncoder:
    """What `Experiment` makes of a function. Copies of one experiment share its `identity`."""

    def __init__(self, function: Function) -> None:
        self.function, self.identity = function, uuid.uuid4().hex
        self.name: str = getattr(function, "__name__", type(function).__name__)

    def as_json(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return self.name
