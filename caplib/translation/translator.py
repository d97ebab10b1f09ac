"""What every translator offers."""

from collections.abc import Sequence
from typing import Protocol

from caplib.errors import CaplibError

TRANSLATION_LANGUAGES = ("ar", "de")


class Translator(Protocol):
    """Making one loads nothing, so that a file which is already translated needs no key and no model."""

    name: str
    identity: str  # equal for translators that may share a cache
    paid: bool
    most_sentences: int  # in one batch
    most_characters: int

    def check(self) -> None:
        """Raise what can be known to fail, before any work starts."""

    def translate(self, sentences: Sequence[str]) -> list[str]: ...


class TryLaterError(CaplibError):
    """A refusal that waiting may mend."""
