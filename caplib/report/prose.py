"""Numbers and lists as they are written in a sentence. The templates use these as filters."""

import re
from collections.abc import Iterable

_SMALL = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def spelled(number: int) -> str:
    return _SMALL[number] if number < len(_SMALL) else thousands(number)


def thousands(number: float) -> str:
    return f"{number:,.0f}"


def decimals(number: float, digits: int = 1) -> str:
    return f"{number:.{digits}f}"


def shortest(number: float) -> str:
    return f"{number:g}"


def points(value: float, sign: str = "") -> str:
    """A score from 0 to 1, times 100 and with a true minus sign."""
    return f"{100 * value:{sign}z.1f}".replace("-", "−")


def percent(fraction: float, digits: int = 0) -> str:
    return f"{fraction:.{digits}%}"


def share(fraction: float) -> str:
    """A percentage that is never rounded down to zero."""
    return "under 1%" if 0 < fraction < 0.01 else percent(fraction)


def listed(items: Iterable[str], joined_by: str = "and") -> str:
    """The distinct items as "a, b and c"."""
    *most, last = dict.fromkeys(items)
    return f"{', '.join(most)} {joined_by} {last}" if most else last


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def uncapitalised(sentence: str) -> str:
    """For use after an opening clause."""
    text = single_spaced(sentence)
    return text[:1].lower() + text[1:]


def single_spaced(text: str) -> str:
    """On one line. A no-break space is kept."""
    return re.sub(r"\s+", " ", text, flags=re.ASCII).strip(" ")
