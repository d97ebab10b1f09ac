"""Reads a BibTeX file. Unlike pybtex and bibtexparser, it skips what people comment out with %."""

import re
from dataclasses import dataclass
from pathlib import Path

from caplib.errors import CaplibError

_BLOCK = re.compile(r"%.*|@\s*(\w+)\s*([{(])")
_BLANK = re.compile(r"(?:\s+|%.*)*")
_KEY = re.compile(r"[^\s,={}]+")
_WORD = re.compile(r'[^\s,={}()"#%]+')
_DELIMITER = re.compile(r'\\.|[{}")]')
_MONTHS = "january february march april may june july august september october november december"
_LONGEST_VALUE = 1_000_000  # abbreviations that repeat each other could fill the memory


@dataclass(frozen=True)
class Value:
    """A field's text with its abbreviations written out. `undefined` is an abbreviation that no @string explains."""

    text: str
    undefined: str = ""


@dataclass(frozen=True)
class Entry:
    """`kind` and the names of `fields` are in lower case. A field may come twice."""

    kind: str
    key: str
    fields: tuple[tuple[str, Value], ...]
    line: int


def read_entries(file: Path, bibtex: str) -> list[Entry]:
    """The entries in the text `bibtex`, which messages call `file`."""
    return _Reader(file, bibtex).entries()


class _Reader:
    def __init__(self, file: Path, text: str) -> None:
        self.file, self.text = file, text
        self.position, self.line = 0, 1  # `line` is where the present block begins
        self.abbreviations = {
            month[:length]: Value(month[:3].title()) for month in _MONTHS.split() for length in (3, 4, None)
        }

    def entries(self) -> list[Entry]:
        entries, counted = [], 0
        while block := _BLOCK.search(self.text, self.position):
            self.line += self.text.count("\n", counted, block.start())
            self.position, counted = block.end(), block.start()
            if block[1] is None:
                continue
            kind, closing = block[1].lower(), "}" if block[2] == "{" else ")"
            if kind in ("comment", "preamble"):
                self._text_until(closing)
            elif kind == "string":
                self.abbreviations.update(self._fields(closing))
            else:
                key = self._word(_KEY, "a key")
                entries.append(Entry(kind, key, self._fields(closing), self.line))
        return entries

    def _fields(self, closing: str) -> tuple[tuple[str, Value], ...]:
        fields = []
        while not self._skip(closing):
            if self._skip(","):
                continue
            name = self._word(_WORD, f"a field or a closing {closing}").lower()
            if not self._skip("="):
                raise self._expected(f'= after "{name}"')
            fields.append((name, self._value()))
        return tuple(fields)

    def _value(self) -> Value:
        parts = [self._part()]
        while self._skip("#"):
            parts.append(self._part())
        if len(parts) > 1 and sum(len(part.text) for part in parts) > _LONGEST_VALUE:
            raise self._expected(f"a value of at most {_LONGEST_VALUE:,} characters")
        undefined = next((part.undefined for part in parts if part.undefined), "")
        return Value("".join(part.text for part in parts), undefined)

    def _part(self) -> Value:
        if self._skip("{"):
            return Value(self._text_until("}"))
        if self._skip('"'):
            return Value(self._text_until('"'))
        word = self._word(_WORD, "a value in {braces}")
        if word[0].isdigit():
            return Value(word)
        return self.abbreviations.get(word.lower(), Value("", undefined=word))

    def _text_until(self, closing: str) -> str:
        """Up to the first `closing` that stands outside all braces."""
        start, depth = self.position, 0
        for sign in _DELIMITER.finditer(self.text, start):
            if sign[0] == closing and depth == 0:
                self.position = sign.end()
                return self.text[start : sign.start()]
            depth += {"{": 1, "}": -1}.get(sign[0], 0)
        raise self._expected(f"a closing {closing} for the text")

    def _word(self, pattern: re.Pattern[str], wanted: str) -> str:
        self._skip("")
        if not (word := pattern.match(self.text, self.position)):
            raise self._expected(wanted)
        self.position = word.end()
        return word[0]

    def _skip(self, sign: str) -> bool:
        """Move past any blanks and comments, and past `sign` if that comes next."""
        if blank := _BLANK.match(self.text, self.position):
            self.position = blank.end()
        if not self.text.startswith(sign, self.position):
            return False
        self.position += len(sign)
        return True

    def _expected(self, wanted: str) -> CaplibError:
        rest = self.text[self.position : self.position + 30].partition("\n")[0]
        place = f'at "{rest}"' if rest else "there"
        return CaplibError(
            f"{self.file} cannot be read as BibTeX: the entry that begins on line {self.line} needs {wanted} {place}. "
            "Check its braces and commas."
        )


def as_latex(bibtex: str) -> str:
    """A BibTeX value is LaTeX already, but people often leave out the backslash before a sign such as &."""
    entries = []
    for entry in read_entries(Path(), bibtex):
        fields = []
        for name, value in entry.fields:
            text = value.text if name in ("url", "doi") else _with_escaped_signs(value.text)
            fields.append(f"  {name} = {{{text}}},\n")
        entries.append(f"@{entry.kind}{{{entry.key},\n{''.join(fields)}}}\n")
    return "\n".join(entries)


def _with_escaped_signs(value: str) -> str:
    """A formula between dollar signs stays as it is."""
    return re.sub(r"(\\.|\$[^$]+\$)|([&%#_$])", lambda found: found[1] or f"\\{found[2]}", value)
