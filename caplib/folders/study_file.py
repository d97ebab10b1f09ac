"""The keys of a study file, read from TOML and checked. Every message names the key that is at fault."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from caplib import store
from caplib.errors import CaplibError, Part, unknown
from caplib.util.fields import converted

MOST_SYSTEMS, MOST_QUESTIONS = 50, 100
_MOST_BYTES, _LONGEST_TEXT = 1_000_000, 5000
_KINDS = {str: "text in quotes", int: "a whole number", bool: "true or false", dict: "a table", list: "a list"}


@dataclass(frozen=True)
class Table:
    """A table of the file. `key` is its dotted name, which is empty at the top."""

    file: Path
    key: str
    values: Mapping[str, Any]

    @classmethod
    def read(cls, file: Path) -> "Table":
        if file.is_file() and file.stat().st_size > _MOST_BYTES:
            raise CaplibError(f"{file} is over {_MOST_BYTES // 10**6} MB, which no study file is. Is it the right one?")
        text = store.read_text(file)
        try:
            return cls(file, "", tomllib.loads(text))
        except (ValueError, RecursionError) as error:
            raise CaplibError(f"{file} is not valid TOML: {error}.{_advice(text, str(error))}") from error

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def error(self, key: str, *message: Part) -> CaplibError:
        return CaplibError(f"{self.file}, {self._dotted(key) or 'at the top'}: ", *message)

    @contextmanager
    def blaming(self, key: str) -> Iterator[None]:
        """An error within the block names this key, and advises keys in place of options."""
        try:
            yield
        except CaplibError as error:
            raise self.error(key, *error.parts_in_study_file()) from error

    def allow(self, *keys: str, top: tuple[str, ...] = ()) -> None:
        """Refuse any other key. One of those in `top` was most likely typed below a table's heading."""
        for key in self.values:
            if key in top and key not in keys:
                raise self.error(key, "This key belongs at the top of the file, above every line in [brackets].")
            if key not in keys:
                raise self.error(key, str(unknown("key", key, keys)))

    def get(self, key: str, kind: type, default: Any = ...) -> Any:
        """The value in the type `kind`, converted as a setting is. Without a `default`, the key must be there."""
        if key not in self.values:
            if default is ...:
                raise self.error(key, f"This key is missing. Add it, with {_KINDS[kind]}.")
            return default
        given = self.values[key]
        try:
            value = converted(key, given, kind)
        except CaplibError:
            raise self.error(key, f"This is {given!r:.60}, but it must be {_KINDS[kind]}.") from None
        if isinstance(value, str) and not 0 < len(value.strip()) <= _LONGEST_TEXT:
            raise self.error(key, f"This has {len(value.strip()):,} characters. Write from 1 to {_LONGEST_TEXT:,}.")
        return value

    def text(self, key: str, default: Any = ...) -> str:
        """On one line."""
        return " ".join(self.get(key, str, default).split())

    def texts(self, key: str) -> tuple[str, ...]:
        """A list of names, or one name alone. A whole number counts as a name."""
        given = self.values.get(key, [])
        values = given if isinstance(given, list) else [given]
        if (key in self and not values) or any(type(value) not in (str, int) for value in values):
            raise self.error(key, f'This is {given!r:.60}, but it must be a list of names, such as ["a", "b"].')
        return tuple(dict.fromkeys(map(str, values)))

    def one_or_several(self, key: str, most: int) -> list[str]:
        """A text, or a list of different texts."""
        given = self.values[key]
        values = given if isinstance(given, list) else [given]
        texts = [Table(self.file, self.key, {key: value}).get(key, str) for value in values]
        if not 1 <= len(texts) <= most or len(set(texts)) < len(texts):
            raise self.error(key, f"Give one text, or a list of up to {most} different ones.")
        return texts

    def path(self, key: str, given: str | None = None) -> Path:
        """A file or folder that exists, from the study file's own folder."""
        given = self.get(key, str) if given is None else given
        if re.search(r"[\x00-\x1f]", given):
            raise self.error(key, "In double quotes, a backslash starts a special character. Write / in its place.")
        if not (path := self.located(given)).exists():
            raise self.error(key, f"There is nothing at {path}. Paths are read from the folder of {self.file.name}.")
        return path

    def located(self, given: str) -> Path:
        return self.file.parent / Path(given.strip().replace("\\", "/")).expanduser()

    def folder_or_hub_name(self, key: str) -> Path | str:
        """What a key names, which may be a path from the study file or OWNER/NAME."""
        given = self.get(key, str).strip()
        local = self.located(given)
        return local.absolute() if local.exists() or local.parent.exists() or given.count("/") != 1 else given

    def table(self, key: str) -> "Table":
        return Table(self.file, self._dotted(key), self.get(key, dict, {}))

    def tables(self, key: str) -> list["Table"]:
        """Those under [[key]], counted from 1. A single one may stand under [key]."""
        given = self.values.get(key, [])
        entries = given if isinstance(given, list) else [given]
        if not all(isinstance(entry, dict) for entry in entries):
            raise self.error(key, f"Give each of these a heading [[{key}]], with its keys below.")
        return [Table(self.file, f"{self._dotted(key)}[{n}]", entry) for n, entry in enumerate(entries, 1)]

    def flattened(self) -> dict[str, Any]:
        """By dotted names, whether the file quotes them or not."""
        found: dict[str, Any] = {}
        for key, value in self.values.items():
            inner = self.table(key).flattened() if isinstance(value, dict) else {"": value}
            for name, each in inner.items():
                if (dotted := f"{key}.{name}".rstrip(".")) in found:
                    raise self.error(dotted, "This is given twice. Keep one.")
                found[dotted] = each
        return found

    def _dotted(self, key: str) -> str:
        return f"{self.key}.{key}".strip(".")


def _advice(text: str, fault: str) -> str:
    """The likeliest cause, from the line that the fault is on."""
    place = re.search(r"line (\d+)", fault)
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    if re.search("[“”‘’]", line):
        return ' That line has curly quotes. Type straight ones, as in title = "My study".'
    if hidden := next((sign for sign in line if not sign.isprintable() and sign not in "\t\r"), None):
        return f" That line has an invisible character, U+{ord(hidden):04X}, as pasted text often does. Type it again."
    if "\\" in line:
        return " In a path, write / in place of each backslash."
    if re.search(r"=\s*(True|False)\b", line):
        return " Write true and false in lower case."
    return ' Text needs quotes, as in lang = "en".' if re.search(r"=\s*[^\W\d]", line) else ""
