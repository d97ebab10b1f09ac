"""A caption file as sentences to translate, and the same file with translations in their place."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from caplib import store
from caplib.data.flickr8k import read_tokens
from caplib.errors import CaplibError
from caplib.evaluation.files import caption_records, checked_captions

__all__: list[str] = []

Translations = Iterable[tuple[str, Mapping[str, str]]]  # each translator's name, and its text for each sentence


def one_line(text: str) -> str:
    return " ".join(text.split())


class CaptionFile:
    """COCO's captions or results format if the name ends in .json, and otherwise a Flickr8k token file."""

    def __init__(self, path: Path) -> None:
        self.path, self._content = path, store.read_json(path) if _is_json(path) else None
        self._entries: Any
        if _is_json(path):
            self._entries = self._content.get("annotations") if isinstance(self._content, dict) else self._content
        else:
            tokens = read_tokens(path).items()
            self._entries = [{"image_id": photo, "caption": text} for photo, some in tokens for text in some.values()]
        pairs = checked_captions(caption_records(self._entries, str(path)), str(path))
        self.sentences = list(dict.fromkeys(one_line(caption) for _, caption in pairs if caption.strip()))
        if not self.sentences:
            raise CaplibError(f"{path} has no captions to translate. Is it the right file?")
        if broken := next((photo for photo, caption in pairs if re.search("[\ud800-\udfff]", caption)), None):
            raise CaplibError(f'{path}: a caption of "{broken}" holds half an emoji, as a \\u escape. Delete that.')
        if 2 * sum(not re.search("[A-Za-z]", sentence) for sentence in self.sentences) > len(self.sentences):
            raise CaplibError(f"{path}: most captions have no Latin letter. Pass a file of English captions.")

    def check_target(self, out: Path) -> None:
        if out.exists() and out.samefile(self.path):
            raise CaplibError(f"--out {out} is the file of English captions, and they would be lost. Name another.")
        if out.is_dir() or _is_json(out) != _is_json(self.path):
            wanted = "ends in .json" if _is_json(self.path) else "does not end in .json"
            raise CaplibError(f"--out {out}: the output keeps the input's format, so name a file that {wanted}.")
        out.parent.mkdir(parents=True, exist_ok=True)

    def write(self, out: Path, translations: Translations) -> None:
        """Each caption once for each translator, in the translators' order. An empty caption stays empty."""
        entries = [
            entry
            | {"caption": found.get(one_line(entry["caption"]), ""), "english": entry["caption"], "translator": name}
            for name, found in translations
            for entry in self._entries
        ]
        if not _is_json(out):
            store.write_text(out, "".join(_token_lines(entries)))
        elif isinstance(self._content, dict):
            numbered = [entry | {"id": number} for number, entry in enumerate(entries, 1)]
            store.write_json(out, self._content | {"annotations": numbered}, indent=None)
        else:
            store.write_json(out, entries)


def _token_lines(entries: Iterable[Mapping[str, Any]]) -> Iterable[str]:
    by_photo: dict[str, list[str]] = {}
    for entry in entries:
        by_photo.setdefault(entry["image_id"], []).append(entry["caption"])
    return (f"{photo}#{n}\t{caption}\n" for photo, some in by_photo.items() for n, caption in enumerate(some))


def _is_json(path: Path) -> bool:
    return path.suffix.lower() == ".json"
