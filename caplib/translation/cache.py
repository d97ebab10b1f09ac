"""Every sentence that a translator has translated, in SQLite, which a kill cannot leave half written."""

import sqlite3
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from caplib import store
from caplib.errors import CaplibError, InputWarning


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
        if not store.cached_manifest(folder / store.MANIFEST):
            store.write_manifest(folder / store.MANIFEST)
        path = folder / "sentences.sqlite"
        try:
            if _is_damaged(path):  # it is kept, since its translations may have been paid for
                aside = path.rename(path.with_name(f"damaged-{store.digest(path)[:8]}.sqlite"))
                warnings.warn(f"Damaged translations were moved to {aside}, and are made again.", InputWarning, 1)
            with closing(sqlite3.connect(path)) as database:
                database.execute("CREATE TABLE IF NOT EXISTS sentences (english TEXT PRIMARY KEY, translation TEXT)")
                yield Cache(database)
        except sqlite3.DatabaseError as error:
            raise CaplibError(
                f"Cannot use the translations in {folder} ({error}). Check the disk space, or move the folder away."
            ) from error


def _is_damaged(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path)) as database:
            return database.execute("PRAGMA quick_check").fetchone() != ("ok",)
    except sqlite3.OperationalError:  # the disk or the permissions are at fault, and not the file
        raise
    except sqlite3.DatabaseError:
        return True
