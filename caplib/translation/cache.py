"""Every sentence that a translator has translated, in SQLite, which a kill cannot leave half written."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager

from caplib import store
from caplib.errors import CaplibError

__all__: list[str] = []


class Cache:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def find(self, sentences: Iterable[str]) -> dict[str, str]:
        query = "SELECT english, translation FROM sentences WHERE english = ?"
        return dict(row for sentence in sentences for row in self._database.execute(query, (sentence,)))

    def add(self, translations: Mapping[str, str]) -> None:
        with self._database:
            self._database.executemany("INSERT INTO sentences VALUES (?, ?)", translations.items())


@contextmanager
def opened(identity: str) -> Iterator[Cache]:
    """A translator's cache. A second process waits here, and then finds the first one's work."""
    folder = store.home() / "translations" / identity
    with store.locked(folder):
        if (folder / store.MANIFEST).exists():
            store.read_manifest(folder / store.MANIFEST)
        else:
            store.write_manifest(folder / store.MANIFEST)
        try:
            with closing(sqlite3.connect(folder / "sentences.sqlite")) as database:
                database.execute("CREATE TABLE IF NOT EXISTS sentences (english TEXT PRIMARY KEY, translation TEXT)")
                yield Cache(database)
        except sqlite3.DatabaseError as error:
            raise CaplibError(
                f"Cannot use the translations in {folder} ({error}). Check the disk space, or move the folder away."
            ) from error
