"""What a sentence holds besides words: references, computed numbers and mathematical symbols.

A template's output is one string, so each of these stands between two marks. The marks are new in every process, and
so no title or caption can hold one.
"""

import re
import uuid
from collections.abc import Iterable
from typing import NamedTuple

from caplib.plots import fonts
from caplib.report.prose import single_spaced

TEXT, REFERENCE, NUMBER, MATH = "text", "reference", "number", "math"
_MARK, _FIELD = (f"\ue000{uuid.uuid4().hex}\ue000" for _ in range(2))
_FIGURES = re.compile(r"[+−-]?\d[\d,]*(\.\d+)?(e[+-]?\d+)?%?")


class Span(NamedTuple):
    """A reference's `key` is a source's key, or the label of a table or figure. A number's `key` says what it is."""

    kind: str
    text: str = ""
    key: str = ""


def cite(*labels: str) -> str:
    """References to sources, tables or figures, to put in a sentence."""
    return ", ".join(_marked(Span(REFERENCE, key=label)) for label in labels)


def number(text: str, key: str = "") -> str:
    """A value that another run may change. With a `key`, a writer can use it in a sentence of their own."""
    return _marked(Span(NUMBER, plain(text), key))


def number_if_figures(text: str) -> str:
    return number(text) if _FIGURES.fullmatch(text) else text


def math(latex: str) -> str:
    return _marked(Span(MATH, latex))


def spans(text: str) -> list[Span]:
    """The parts of a text, in order.

    >>> [span.text for span in spans(f"It scores {number('35.4')}.")]
    ['It scores ', '35.4', '.']
    """
    found = []
    for place, part in enumerate(single_spaced(text).split(_MARK)):
        if place % 2:
            found.append(Span(*part.split(_FIELD)))
        elif part:
            found.append(Span(TEXT, part))
    return found


def plain(text: str) -> str:
    """Without marks and references, for a terminal or a table's cell."""
    return "".join(span.text for span in spans(text)) if _MARK in text else text


def is_from_right(parts: Iterable[Span]) -> bool:
    """Whether much of the text, or its first letter, is read from the right. A long Latin name may follow that."""
    text = "".join(span.text for span in parts)
    return fonts.is_right_to_left(text) or fonts.is_right_to_left(text[:1])


def _marked(span: Span) -> str:
    return f"{_MARK}{_FIELD.join(span)}{_MARK}"
