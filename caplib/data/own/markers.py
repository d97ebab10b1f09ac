"""The marks for start, end and padding that tokenizers and tutorials leave in captions."""

import re
import warnings
from dataclasses import replace

from caplib.data.own.record import Record
from caplib.errors import InputWarning

_NAMES = r"start|end|stop|begin|[sbe]o[sc]|pad|null|cls|sep|(?:start|end|begin)[_-]?(?:of)?[_-]?(?:seq|sentence|text)"
_MARKER = re.compile(
    rf"</?(?:s|{_NAMES}|image|(?:start|end)_of_\w+)>|<\|\w+\|>|\[(?:[sbe]os|pad|cls|sep|start|end)\]"
    r"|\b(?:start|end)_?(?:of)?_?seq\b",
    re.IGNORECASE,
)
_UNKNOWN = re.compile(r"<unk(?:nown)?>|\[unk\]", re.IGNORECASE)
_BARE_PAIR = re.compile(r"(?:start|sos|bos) (.*) (?:end|eos)", re.IGNORECASE)


def without_markers(caption: str, *, keep_unknown: bool = False) -> str:
    if "<" not in caption and "[" not in caption and "seq" not in caption.lower():  # ten times quicker than the search
        return caption
    if not keep_unknown:
        caption = _UNKNOWN.sub(" ", caption)
    return " ".join(_MARKER.sub(" ", caption).split())


def remove_markers(records: list[Record], source: object, *, keep_unknown: bool) -> list[Record]:
    """The records without markers, and a note if there were any.

    Plain words such as "start" and "end" are markers only where they enclose every caption. A result keeps its
    `<unk>`, which stands for a word that the model got wrong.
    """
    captions = [without_markers(each.caption, keep_unknown=keep_unknown) for each in records]
    if len(captions) > 1 and all(_BARE_PAIR.fullmatch(caption) for caption in captions if caption):
        captions = [_BARE_PAIR.sub(r"\1", caption) for caption in captions]
    marked = [place for place, each in enumerate(records) if each.caption != captions[place]]
    if not marked:
        return records
    first = records[marked[0]]
    found = _MARKER.search(first.caption) or _UNKNOWN.search(first.caption)
    marker = found[0] if found else first.caption.split()[0]
    note = f'{source}, {first.place}: "{marker}" is a marker, not a word. Captions that lose theirs: {len(marked):,}.'
    warnings.warn(note, InputWarning, stacklevel=1)
    return [replace(each, caption=caption) for each, caption in zip(records, captions, strict=True)]
