"""A user's own references: a BibTeX file, cited in their text as [@key] or [@one; @other]."""

import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

import typst

from caplib import store
from caplib.errors import CaplibError, unknown
from caplib.report.paper import cite

_ENTRY = re.compile(r"(@\w+\s*[{(]\s*)([^\s,=]+)(?=\s*,)")
_CITATION = re.compile(r"\[(@[^\s;,\]]+(?:[;,]\s*@[^\s;,\]]+)*)\]")
_MOST_CHARACTERS = 5_000_000


def check_bibliography(file: Path, bibtex: str, texts: Mapping[Path, str]) -> None:
    """Refuse a file that cannot be set, and a citation of a key that it lacks."""
    if len(bibtex) > _MOST_CHARACTERS:
        raise CaplibError(f"{file} is over {_MOST_CHARACTERS // 10**6} MB. Keep the entries that you cite.")
    keys = [key for _, key in _ENTRY.findall(bibtex)]
    for place, text in texts.items():
        for key in (key for citation in _CITATION.findall(text) for key in _keys(citation) if key not in keys):
            reason = unknown("key", key, keys) if 0 < len(keys) < 30 else f'It has no entry "{key}".'
            raise CaplibError(f"{place} cites [@{key}], from {file}. {reason}")
    with tempfile.TemporaryDirectory() as folder:
        store.write_text(Path(folder, "own.bib"), bibtex)
        store.write_text(Path(folder, "main.typ"), '#bibliography("own.bib", full: true)')
        try:
            typst.compile(Path(folder, "main.typ"), ignore_system_fonts=True)
        except typst.TypstError as error:
            raise CaplibError(f"{file} cannot be read as BibTeX: {error.message}. Mend it.") from error


def relabelled(bibtex: str) -> str:
    """With keys that none of caplib's own references can have."""
    return _ENTRY.sub(lambda entry: entry[1] + _label(entry[2]), bibtex)


def with_citations(text: str) -> str:
    """A user's text, ready for the paper."""
    return _CITATION.sub(lambda citation: cite(*map(_label, _keys(citation[1]))), text)


def _keys(citation: str) -> list[str]:
    return [key.strip().removeprefix("@") for key in re.split("[;,]", citation)]


def _label(key: str) -> str:
    return f"own-{store.fingerprint(key)}"
