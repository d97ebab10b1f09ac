"""The special tokens for start, end, padding and photos that tokenizers and tutorials leave in captions."""

import re
from collections.abc import Sequence

_NAMES = r"start|end|stop|begin|[sbe]o[sc]|pad|null|cls|sep|(?:start|end|begin)[_-]?(?:of)?[_-]?(?:seq|sentence|text)"
_OF_VISION_MODELS = (
    r"image|img|caption|grounding|phrase|object|ref|(?:loc|seg|unused)\d+|[a-z][a-z\d]*(?:[_-][a-z\d]+)*_[a-z\d]+"
)
_SPECIAL_TOKEN = re.compile(
    r"<img>[^<>]*</img>|<box>[^<>]*</box>|<global-img>"
    rf"|</?(?:s|{_NAMES}|{_OF_VISION_MODELS})>|<[|｜][\w▁/.:-]+[|｜]?>|<\w+\|>"
    r"|\[(?:[sbe]os|pad|cls|sep|start|end|img(?:_break|_end)?)\]|\b(?:start|end)_?(?:of)?_?seq\b",
    re.IGNORECASE,
)
_UNKNOWN = re.compile(r"<unk(?:nown)?>|\[unk\]", re.IGNORECASE)
_BARE_PAIR = re.compile(r"(?:start|sos|bos)\s+(.*)\s(?:end|eos)", re.IGNORECASE)


def without_special_tokens(caption: str) -> str:
    return _SPECIAL_TOKEN.sub(" ", caption)


def without_unknown_tokens(caption: str) -> str:
    return _UNKNOWN.sub(" ", caption)


def without_enclosing_words(captions: Sequence[str]) -> Sequence[str]:
    """Plain words such as "start" and "end" are special tokens only where they enclose every caption."""
    if len(captions) > 1 and all(_BARE_PAIR.fullmatch(caption) for caption in captions if caption):
        return [_BARE_PAIR.sub(r"\1", caption) for caption in captions]
    return captions
