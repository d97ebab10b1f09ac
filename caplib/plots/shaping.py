"""Right-to-left text where matplotlib is older than 3.11, as on Colab and Kaggle.

Those versions draw each character alone, from left to right. So Arabic letters are replaced by their joined forms, and
each line is put in the order in which it is seen. Scripts that need more than that are reported.
"""

import functools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import regex
from fontTools.unicodedata import script, script_name

from caplib.errors import InputWarning

_NEEDED = matplotlib.__version_info__ < (3, 11)
_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_MARKED_LETTER = regex.compile(rf"({_RIGHT_TO_LEFT.pattern})(\p{{Mn}}+)")
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
# Scripts whose letters keep their shapes and their places, whatever stands beside them.
_SIMPLE_SCRIPTS = {"Latn", "Grek", "Cyrl", "Armn", "Geor", "Hebr", "Ethi", "Hani", "Hira", "Kana", "Hang", "Bopo"}


def as_drawn(line: str) -> str:
    """The characters to give this matplotlib, so that the line looks right."""
    if not _NEEDED or not _RIGHT_TO_LEFT.search(line):
        return line
    from bidi import get_display

    joined = _reshaper().reshape(line)
    ordered = _INVISIBLE.sub("", get_display(joined))
    return _MARKED_LETTER.sub(r"\2\1", ordered)  # a vowel mark is drawn over the letter to its right


@contextmanager
def shaped_text(renderer: Any) -> Iterator[None]:
    """Within the block, the renderer measures and draws text `as_drawn`. The figure's own texts do not change."""
    if not _NEEDED:
        yield
        return
    draw, measure = renderer.draw_text, renderer.get_text_width_height_descent

    def draw_shaped(context: Any, x: float, y: float, line: str, *arguments: Any, **options: Any) -> None:
        if message := advice(line):
            warnings.warn(message, InputWarning, stacklevel=1)
        draw(context, x, y, as_drawn(line), *arguments, **options)

    def measure_shaped(line: str, *arguments: Any, **options: Any) -> Any:
        return measure(as_drawn(line), *arguments, **options)

    renderer.draw_text, renderer.get_text_width_height_descent = draw_shaped, measure_shaped
    try:
        yield
    finally:
        renderer.draw_text, renderer.get_text_width_height_descent = draw, measure


def advice(text: str) -> str:
    """What to do if this matplotlib may draw some of the text wrongly, or else ""."""
    if not _NEEDED or text.isascii():
        return ""
    letters = {character for character in text if character.isalpha()} - set(_reshaper().letters)
    scripts = {name for name in map(script, letters) if not name.startswith("Z")} - _SIMPLE_SCRIPTS
    scripts |= {script(letter) for letter, _ in _MARKED_LETTER.findall(text)}  # a tall letter can hide its mark
    if not scripts:
        return ""
    names = " and ".join(sorted(map(script_name, scripts)))
    return (
        f"matplotlib {matplotlib.__version__} may join or place some {names} letters wrongly. "
        'Run `pip install "matplotlib>=3.11"`, and restart the runtime.'
    )


@functools.cache
def _reshaper() -> Any:
    from arabic_reshaper import ArabicReshaper

    # matplotlib's font lacks the ligature for "Allah", and the isolated forms of some letters.
    settings = {"delete_harakat": False, "ARABIC LIGATURE ALLAH": False, "use_unshaped_instead_of_isolated": True}
    return ArabicReshaper(settings)
