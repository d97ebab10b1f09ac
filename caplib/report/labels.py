"""The language of figures, tables and their captions.

They are made in English, and then translated phrase by phrase from a TOML file. In a phrase, {1}, {2} and so on stand
for any text, which is translated in turn. The Spanish file is also the list of all the phrases that there are.
"""

import json
import re
import textwrap
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.text import Text

from caplib import store
from caplib.errors import CaplibError
from caplib.evaluation.tables import Table
from caplib.plots import fonts, style
from caplib.report import marks
from caplib.report.prose import single_spaced

BUILT_IN = ("es", "ar")
_PLACE = re.compile(r"\{(\d)\}")
_SENTENCE_END = re.compile(r"(?<=[.?])(?<!\bal\.) (?=[^a-z(])")
_HIDDEN = "\ue002"
_MOST_BYTES = 1_000_000
_LONGEST_PHRASE = 800  # characters, in one sentence. A longer one is a user's


class Labels:
    """Call it to translate a text. Without `phrases`, everything stays in English.

    `missing` collects the phrases that were needed and have no translation, and `unlisted` any other text that stayed.

    >>> Labels.of("es")("Model 3, shuffled photos")
    'Modelo 3, fotos barajadas'
    """

    def __init__(self, phrases: Mapping[str, str] | None = None) -> None:
        self._phrases = dict(phrases or {})
        self._known = {**_built_in("es"), **self._phrases} if phrases is not None else {}
        with_places = [phrase for phrase in self._known if _PLACE.search(phrase)]
        self._patterns = {phrase: _pattern(phrase) for phrase in sorted(with_places, key=len, reverse=True)}
        self._verbatim: set[str] = set()
        self.missing: dict[str, None] = {}  # in the order of their first use
        self.unlisted: set[str] = set()

    @classmethod
    def of(cls, language: str | Path | None) -> "Labels":
        """From "en", "es", "ar" or the path of a file."""
        if language is None or language == "en":
            return cls()
        return cls(_built_in(str(language)) if language in BUILT_IN else _read(Path(language).expanduser()))

    def keep(self, texts: Iterable[str]) -> None:
        """A user's own texts stay as they are, even where one reads like a phrase of ours."""
        own = self._phrases.keys() - _built_in("es").keys()
        self._verbatim |= set(map(single_spaced, texts)) - own

    def __call__(self, text: str) -> str:
        phrase = single_spaced(text)
        if not self._known or not phrase:
            return text
        # A user's text of several words is hidden, so that no phrase can take a part of it.
        own = sorted((each for each in self._verbatim if " " in each and each in phrase), key=len, reverse=True)
        hidden = {each: f"{_HIDDEN}{number}{_HIDDEN}" for number, each in enumerate(own)}
        if phrase in self._known.keys() - self._verbatim:
            hidden = {}
        translated = _replaced(
            self._translated(_replaced(phrase, hidden)), {mask: each for each, mask in hidden.items()}
        )
        return text if translated == phrase else translated

    def table(self, table: Table, verbatim: Sequence[int] = ()) -> Table:
        """The columns numbered in `verbatim` keep their cells."""
        cells = table.cells.copy()
        for place in set(range(len(cells.columns))) - set(verbatim):
            cells.isetitem(place, cells.iloc[:, place].map(self))
        cells.columns = [self(heading) for heading in cells.columns]
        return Table(cells, tuple(map(self, table.notes)), table.text_columns)

    def figure(self, figure: Figure) -> None:
        """Translate a figure's texts where they stand."""
        if not self._known:
            return
        ticks = set()
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
            ticks |= {label for tick in axis.get_major_ticks() for label in (tick.label1, tick.label2)}
            names = [label.get_text() for label in axis.get_ticklabels()]
            has_words = any(re.search(r"[^\W\d]{2}", name) and "\\mathdefault" not in name for name in names)
            if has_words and axis.get_gid() != style.VERBATIM:
                axis.set_ticks(axis.get_ticklocs(), [self._in_lines(name, least=34) for name in names])
        for text in figure.findobj(Text):
            if text not in ticks:
                text.set_text(self._in_lines(text.get_text(), least=40 if "\n" not in text.get_text() else 14))
        fonts.set_fonts(figure)

    def missing_as_toml(self) -> str:
        return "".join(f'{json.dumps(english, ensure_ascii=False)} = ""\n' for english in self.missing)

    def _in_lines(self, text: str, least: int) -> str:
        """In lines about as long as the English ones."""
        if (translated := self(text)) == text:
            return text
        lines = textwrap.wrap(translated, max(least, *map(len, text.splitlines())), break_long_words=False)
        return "\n".join(map(fonts.from_the_right, lines) if fonts.is_right_to_left(translated) else lines)

    def _translated(self, phrase: str) -> str:
        if phrase in self._verbatim:
            return phrase
        if phrase in self._known:
            return self._translation(phrase)
        if marked := re.fullmatch(r"(.+) ([†‡]+)", phrase):  # a row with another protocol
            return f"{self._translated(marked[1])} {marked[2]}"
        if len(sentences := _SENTENCE_END.split(phrase)) > 1:
            return " ".join(map(self._translated, sentences))
        for english, pattern in self._patterns.items() if len(marks.plain(phrase)) <= _LONGEST_PHRASE else ():
            if (found := pattern.fullmatch(phrase)) and all(p.count("(") == p.count(")") for p in found.groups()):
                parts = dict(zip(_PLACE.findall(english), map(self._translated, found.groups()), strict=True))
                return _filled(self._translation(english), parts)
        self.unlisted.add(marks.plain(phrase))
        return phrase

    def _translation(self, english: str) -> str:
        if not self._phrases.get(english) and any(character.isalpha() for character in english):
            self.missing[english] = None
        return self._phrases.get(english) or english


def _replaced(text: str, replacements: Mapping[str, str]) -> str:
    if not replacements:
        return text
    return re.sub("|".join(map(re.escape, replacements)), lambda found: replacements[found[0]], text)


def _filled(phrase: str, parts: Mapping[str, str]) -> str:
    return _PLACE.sub(lambda place: parts[place[1]], phrase)


def _pattern(phrase: str) -> re.Pattern[str]:
    """What stands within brackets holds no bracket itself."""
    literals, pattern = _PLACE.split(phrase)[::2], ""
    for literal in literals[:-1]:
        pattern += re.escape(literal)
        pattern += "([^()]+?)" if pattern.count(r"\(") > pattern.count(r"\)") else "(.+?)"
    return re.compile(pattern + re.escape(literals[-1]))


@cache
def _built_in(code: str) -> dict[str, str]:
    return tomllib.loads((files(__package__) / "translations" / f"{code}.toml").read_text("utf-8"))


def _read(file: Path) -> dict[str, str]:
    if not file.is_file():
        raise CaplibError(
            f'The labels "{file}" are neither en, {", ".join(BUILT_IN)} nor a file. For another language, name an '
            "empty file such as labels.toml, and caplib lists the phrases to translate."
        )
    if file.stat().st_size > _MOST_BYTES:
        raise CaplibError(f"{file} is over {_MOST_BYTES // 10**6} MB, which no file of labels is. Is it the right one?")
    example = 'Each line must read like "Seeds" = "Semillas", with straight quotes on both sides.'
    try:
        phrases = tomllib.loads(store.read_text(file))
    except (ValueError, RecursionError) as error:
        raise CaplibError(f"{file} is not valid TOML: {error}. {example}") from error
    for english, translation in phrases.items():
        if not isinstance(translation, str):
            raise CaplibError(f'{file}: the translation of "{english}" is not text. {example}')
        if translation.strip() and set(_PLACE.findall(translation)) != set(_PLACE.findall(english)):
            raise CaplibError(f'{file}: the translation of "{english}" must have the same numbers in {{braces}}.')
        if _PLACE.search(english) and not _PLACE.sub("", english).strip():
            raise CaplibError(f'{file}: "{english}" would stand for any text. Give the words around it too.')
    return {single_spaced(english): single_spaced(translation) for english, translation in phrases.items()}
