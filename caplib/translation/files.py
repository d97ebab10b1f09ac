"""A caption file as sentences to translate, and the same file with translations in their place."""

import json
import re
from collections.abc import Iterable, Mapping
from itertools import compress
from pathlib import Path
from typing import Any

from caplib import store
from caplib.data.flickr8k import read_tokens
from caplib.data.own.annotation import HALF_A_PAIR, Reading, announce, check_length, make_annotation
from caplib.data.own.formats import TOKEN_ORIGINS
from caplib.data.own.selection import find_selection, in_language
from caplib.data.own.wrapping import unwrap_all
from caplib.errors import CaplibError

__all__ = ["CaptionFile"]

Translations = Iterable[tuple[str, Mapping[str, str]]]  # each translator's name, and its text for each sentence


def one_line(text: str) -> str:
    return " ".join(text.split())


class CaptionFile:
    """A file of English captions. Its `sentences` are the different captions, each on one line.

    It is in COCO's captions or results format if the name ends in .json, and otherwise a Flickr8k token file.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "captions.json")
    ...     store.write_json(path, [{"image_id": n, "caption": "A dog  runs."} for n in (1, 2)])
    ...     CaptionFile(path).sentences
    ['A dog runs.']
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._content: Any = None
        self._entries: Any
        if _is_json(path):
            self._content = store.read_json(path)
            self._entries = self._content.get("annotations") if isinstance(self._content, dict) else self._content
        else:
            tokens = read_tokens(path).items()
            self._entries = [{"image_id": photo, "caption": text} for photo, texts in tokens for text in texts.values()]
        _check_entries(self._entries, path)
        self._entries, reading = _english(self._entries, path)
        self._captions = [each.caption for each in reading.annotations]
        self.sentences = list(dict.fromkeys(filter(None, self._captions)))
        if not self.sentences:
            raise CaplibError(f"{path} has no captions to translate. Is it the right file?")
        text = json.dumps(self._content, ensure_ascii=False)
        if broken := HALF_A_PAIR.search(text):  # the output could not be written, after all the work
            before = text[max(0, broken.start() - 40) : broken.start()]
            raise CaplibError(f"{path} holds half an emoji, as a \\u escape, after {before!r}. Delete that.")
        not_latin = [sentence for sentence in self.sentences if not re.search("[A-Za-z]", sentence)]
        if len(not_latin) > len(self.sentences) / 2:
            raise CaplibError(f"{path}: most captions have no Latin letter. Pass a file of English captions.")
        announce(path, reading)

    def check_target(self, out: Path) -> None:
        """Refuse an output file that is this file or of another format, and make its folder."""
        if out.exists() and out.samefile(self.path):
            raise CaplibError(f"--out {out} is the file of English captions, and they would be lost. Name another.")
        if out.is_dir() or _is_json(out) != _is_json(self.path):
            wanted = "ends in .json" if _is_json(self.path) else "does not end in .json"
            raise CaplibError(f"--out {out}: the output keeps the input's format, so name a file that {wanted}.")
        out.parent.mkdir(parents=True, exist_ok=True)

    def write(self, out: Path, translations: Translations) -> None:
        """Each caption once for each translator, in the translators' order. An empty caption stays empty."""
        entries = [
            entry | {"caption": translated.get(sentence, ""), "english": entry["caption"], "translator": name}
            for name, translated in translations
            for entry, sentence in zip(self._entries, self._captions, strict=True)
        ]
        if not _is_json(out):
            store.write_text(out, "".join(_token_lines(entries)))
        elif isinstance(self._content, dict):
            numbered = [entry | {"id": number} for number, entry in enumerate(entries, 1)]
            store.write_json(out, self._content | {"annotations": numbered}, indent=None)
        else:
            store.write_json(out, entries)


def _english(entries: list[dict[str, Any]], path: Path) -> tuple[list[dict[str, Any]], Reading]:
    """The entries that are in English, without the key that says so, and their captions as they are translated."""
    origins = {"Photo": '"image_id"', "Caption": '"caption"'} if _is_json(path) else TOKEN_ORIGINS
    numbered = list(enumerate(entries, 1))
    header = {key: key for entry in entries for key in entry if key not in ("image_id", "caption")}
    if (language := find_selection(header, entries).language) is not None:
        origins = origins | {"Language": f'"{language}"'}
        numbered = list(compress(numbered, in_language(header, entries, language, "en", path)))
    annotations = [make_annotation(path, "entry", n, entry["image_id"], entry["caption"]) for n, entry in numbered]
    reading = unwrap_all(Reading(annotations, origins, len(entries) - len(numbered)), path, results=False)
    for each in reading.annotations:
        check_length(path, each)
    return [{key: value for key, value in entry.items() if key != language} for _, entry in numbered], reading


def _check_entries(entries: Any, path: Path) -> None:
    shape = '{"image_id": 42, "caption": "a dog"}'
    if not isinstance(entries, list):
        raise CaplibError(f"{path}: wanted a list of entries such as {shape}. Is it a file of captions?")
    for number, entry in enumerate(entries, 1):
        for field in ("image_id", "caption"):
            if not isinstance(entry, dict) or field not in entry:
                raise CaplibError(f'{path}, entry {number}: no "{field}". Each entry must be like {shape}.')


def _token_lines(entries: Iterable[Mapping[str, Any]]) -> Iterable[str]:
    by_photo: dict[str, list[str]] = {}
    for entry in entries:
        by_photo.setdefault(entry["image_id"], []).append(entry["caption"])
    return (f"{photo}#{n}\t{caption}\n" for photo, texts in by_photo.items() for n, caption in enumerate(texts))


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"
