"""The special tokens for start, end and padding that tokenizers and tutorials leave in captions."""

import re
import warnings
from dataclasses import replace

from caplib.data.own.annotation import Annotation
from caplib.errors import InputWarning

_NAMES = r"start|end|stop|begin|[sbe]o[sc]|pad|null|cls|sep|(?:start|end|begin)[_-]?(?:of)?[_-]?(?:seq|sentence|text)"
_SPECIAL_TOKEN = re.compile(
    rf"</?(?:s|{_NAMES}|image|(?:start|end)_of_\w+)>|<\|\w+\|>|\[(?:[sbe]os|pad|cls|sep|start|end)\]"
    r"|\b(?:start|end)_?(?:of)?_?seq\b",
    re.IGNORECASE,
)
_UNKNOWN = re.compile(r"<unk(?:nown)?>|\[unk\]", re.IGNORECASE)
_BARE_PAIR = re.compile(r"(?:start|sos|bos) (.*) (?:end|eos)", re.IGNORECASE)


def without_special_tokens(caption: str, *, keep_unknown: bool = False) -> str:
    if "<" not in caption and "[" not in caption and "seq" not in caption.lower():  # ten times quicker than the search
        return caption
    if not keep_unknown:
        caption = _UNKNOWN.sub(" ", caption)
    return " ".join(_SPECIAL_TOKEN.sub(" ", caption).split())


def remove_special_tokens(annotations: list[Annotation], source: object, *, keep_unknown: bool) -> list[Annotation]:
    """The annotations without special tokens, and a note if there were any.

    Plain words such as "start" and "end" are special tokens only where they enclose every caption. A result keeps its
    `<unk>`, which stands for a word that the model got wrong.
    """
    captions = [without_special_tokens(each.caption, keep_unknown=keep_unknown) for each in annotations]
    if len(captions) > 1 and all(_BARE_PAIR.fullmatch(caption) for caption in captions if caption):
        captions = [_BARE_PAIR.sub(r"\1", caption) for caption in captions]
    changed = [place for place, each in enumerate(annotations) if each.caption != captions[place]]
    if not changed:
        return annotations
    first = annotations[changed[0]]
    found = _SPECIAL_TOKEN.search(first.caption) or _UNKNOWN.search(first.caption)
    token = found[0] if found else first.caption.split()[0]
    note = f'{source}, {first.place}: "{token}" is a special token, not a word. '
    note += f"Captions that lose theirs: {len(changed):,}."
    warnings.warn(note, InputWarning, stacklevel=1)
    return [replace(each, caption=caption) for each, caption in zip(annotations, captions, strict=True)]
