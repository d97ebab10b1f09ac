"""A user's own references: a BibTeX file, cited in their text as [@key] or [@one; @other]."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

import typst

from caplib import store
from caplib.errors import CaplibError, unknown
from caplib.report.bibtex import Entry, read_entries
from caplib.report.marks import cite

_ENTRY = re.compile(r"(@\w+\s*[{(]\s*)([^\s,=]+)(?=\s*,)")
_LINK = re.compile(r'(,\s*(?:crossref|xdata)\s*=\s*[{"])([^{}"]*)', re.IGNORECASE)
_CITATION = re.compile(r"\[(@[^\s;,\]]+(?:[;,]\s*@[^\s;,\]]+)*)\]")
# The fields that a reference prints. An entry that has one field of a group inherits none of that group.
_PRINTED = (
    ("author",),
    ("editor", "editortype"),
    ("editora", "editoratype"),
    ("translator",),
    ("title",),
    ("booktitle",),
    ("journal", "journaltitle"),
    ("issuetitle",),
    ("eventtitle",),
    ("series",),
    ("edition",),
    ("volume",),
    ("number",),
    ("issue",),
    ("chapter",),
    ("pages",),
    ("type",),
    ("publisher",),
    ("address", "location"),
    ("year", "date"),
    ("month", "day"),
    ("doi",),
    ("url", "urldate"),
)
_LINKS = ("xdata", "crossref")  # in the order in which an entry inherits from them
_READ = {name for group in _PRINTED for name in group} | {*_LINKS, "school", "institution", "howpublished"}
# The field in which a part of a larger work names that work.
_WHOLE = {"article": "journal"} | dict.fromkeys(("inproceedings", "conference", "incollection", "inbook"), "booktitle")
_MOST_LINKS = 20  # in one chain, from a chapter to its book and its series


def cited_bibliography(file: Path, bibtex: str, texts: Mapping[Path, str]) -> str:
    """The entries that the `texts` cite, each complete in itself and with only the fields that a reference prints.

    Notes, abstracts, paths and comments stay behind, so the result can be shared. A key is found in any case.

    >>> mine = "@inbook{roads, title = {Roads}, crossref = {atlas}, note = {dull}} @book{atlas, title = {Atlas}}"
    >>> print(cited_bibliography(Path("references.bib"), mine, {Path("method.txt"): "See [@roads]."}))
    @inbook{roads, title = {Roads}, booktitle = {Atlas}}
    """
    library = _Library(file, bibtex)
    cited = {}
    for place, text in texts.items():
        for key in (key for citation in _CITATION.findall(text) for key in _keys(citation)):
            entry, fields = library.resolve(key, f"{place} cites [@{key}], from {file}.")
            if not fields:
                raise CaplibError(f'{file}, line {entry.line}: "{entry.key}" has nothing to print. Give it a title.')
            written = ", ".join(f"{name} = {{{value}}}" for name, value in fields.items())
            cited[entry] = f"@{entry.kind}{{{entry.key}, {written}}}"
    if cited and _typesetting_error("\n".join(cited.values())):
        for entry, written in cited.items():
            if error := _typesetting_error(written):
                raise CaplibError(
                    f'{file} cannot be read as BibTeX: "{entry.key}" on line {entry.line}: {error}. '
                    "Check that entry. A year must be a number, and a date is written as 2020-06-30."
                )
    return "\n".join(cited.values())


def with_exact_keys(text: str, bibtex: str) -> str:
    """A user's text, with each key in the case that it has in `bibtex`, which `cited_bibliography` gave."""
    keys = [entry.key for entry in read_entries(Path(), bibtex)]
    exact = {key.casefold(): key for key in keys}

    def respelled(citation: re.Match[str]) -> str:
        spelled = [key if key in keys else exact[key.casefold()] for key in _keys(citation[1])]
        return f"[{'; '.join(f'@{key}' for key in spelled)}]"

    return _CITATION.sub(respelled, text)


def relabelled(bibtex: str) -> str:
    """With keys that none of caplib's own references can have. A stored study may hold entries that name others."""
    linked = _LINK.sub(lambda link: link[1] + ",".join(map(_label, _keys(link[2]))), bibtex)
    return _ENTRY.sub(lambda entry: entry[1] + _label(entry[2]), linked)


def with_citations(text: str) -> str:
    """A user's text, ready for the paper."""
    return _CITATION.sub(lambda citation: cite(*map(_label, _keys(citation[1]))), text)


class _Library:
    """A file's entries. Only those that are asked for need to be free of doubt."""

    def __init__(self, file: Path, bibtex: str) -> None:
        self.file = file
        self.entries: dict[str, list[Entry]] = defaultdict(list)
        for entry in read_entries(file, bibtex):
            self.entries[entry.key.casefold()].append(entry)
        self._fields: dict[Entry, dict[str, str]] = {}

    def resolve(self, key: str, source: str, depth: int = 0) -> tuple[Entry, dict[str, str]]:
        """An entry and its printed fields, with those that it inherits. The sentence `source` says what asks for it."""
        alike = self.entries.get(key.casefold())
        if not alike:
            keys = [entries[0].key for entries in self.entries.values()]
            reason = unknown("key", key, keys) if 0 < len(keys) < 30 else f'It has no entry "{key}".'
            raise CaplibError(f"{source} {reason}")
        if depth > _MOST_LINKS:
            raise CaplibError(f"{source} These entries refer to each other in a circle. Remove one of the links.")
        first, *others = [entry for entry in alike if entry.key == key] or alike
        fields = self._complete(first, depth)
        for other in others:
            if (other.kind, self._complete(other, depth)) != (first.kind, fields):
                raise CaplibError(
                    f'{source} Two different entries have the key "{key}", on lines {first.line} and {other.line}. '
                    "Remove one, or give it another key."
                )
        return first, fields

    def _complete(self, entry: Entry, depth: int) -> dict[str, str]:
        if entry not in self._fields:
            own = self._own_fields(entry)
            fields = _printed(own)
            for link in _LINKS:
                for key in filter(None, _keys(own.get(link, ""))):
                    source = f'{self.file}, line {entry.line}: "{entry.key}" has {link} = {{{key}}}.'
                    _, offered = self.resolve(key, source, depth + 1)
                    fields = _inherited(fields, _from_whole(entry.kind, offered) if link == "crossref" else offered)
            self._fields[entry] = fields
        return self._fields[entry]

    def _own_fields(self, entry: Entry) -> dict[str, str]:
        place = f'{self.file}, line {entry.line}: "{entry.key}"'
        fields: dict[str, str] = {}
        for name, value in entry.fields:
            if name in _READ and value.undefined:
                raise CaplibError(
                    f"{place} has {name} = {value.undefined}, and no @string above it says what that stands for. "
                    "Add the @string, or write the text in {braces}."
                )
            text = " ".join(value.text.split())
            if name in _READ and text and fields.setdefault(name, text) != text:
                raise CaplibError(f"{place} has two different values for {name}. Keep one.")
        return fields


def _printed(fields: Mapping[str, str]) -> dict[str, str]:
    """The style prints a university only as a publisher, and a link only as a url. A link to a file is left out."""
    printed = {name: fields[name] for group in _PRINTED for name in group if name in fields}
    if institution := fields.get("school") or fields.get("institution"):
        printed.setdefault("publisher", institution)
    if link := re.search(r"https?://[^\s{}]+", fields.get("howpublished", "")):
        printed.setdefault("url", link[0])
    if re.match(r"(\\url\{)?(file:|zotero:|[a-z]:[\\/]|[/~.]|\\\\)", printed.get("url", ""), re.IGNORECASE):
        del printed["url"]
    return printed


def _from_whole(kind: str, whole: Mapping[str, str]) -> dict[str, str]:
    """What a book or a journal offers to a part of it, such as a chapter."""
    offered = dict(whole)
    if kind in _WHOLE and "title" in offered:
        offered = _inherited(offered, {_WHOLE[kind]: offered["title"]})
    return offered


def _inherited(fields: Mapping[str, str], offered: Mapping[str, str]) -> dict[str, str]:
    taken = {name for group in _PRINTED if not fields.keys().isdisjoint(group) for name in group}
    return {**fields, **{name: value for name, value in offered.items() if name not in taken}}


def _typesetting_error(bibtex: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        store.write_text(Path(folder, "own.bib"), bibtex)
        store.write_text(Path(folder, "main.typ"), '#bibliography("own.bib", full: true)')
        try:
            typst.compile(Path(folder, "main.typ"), ignore_system_fonts=True)
        except typst.TypstError as error:
            return error.message
    return ""


def _keys(citation: str) -> list[str]:
    return [key.strip().removeprefix("@") for key in re.split("[;,]", citation)]


def _label(key: str) -> str:
    """The key itself, so that it is the same in a writer's own LaTeX, unless that is unsafe or one of ours."""
    ours = (files(__package__) / "references.bib").read_text("utf-8")
    if re.fullmatch(r"(?!table-|figure-)[A-Za-z]\w*([:-]\w+)*", key, re.ASCII) and f"{{{key.lower()}," not in ours:
        return key
    return f"own-{store.fingerprint(key)}"
