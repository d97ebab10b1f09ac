"""Translating a file: what is left to do, what it costs, and batches that are kept as they come.

Every translated sentence is kept in SQLite, which a kill cannot leave half written.
"""

import signal
import sqlite3
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import tenacity

from caplib import store
from caplib.errors import CaplibError, InputWarning, first_of, unknown
from caplib.store.staging import Destination
from caplib.translation.files import CaptionFile, one_line
from caplib.translation.google import Google
from caplib.translation.local import LocalModel
from caplib.translation.translator import TRANSLATION_LANGUAGES, Translator, TryLaterError
from caplib.util.progress import progress

__all__ = ["translate", "translator"]

_MODELS = {"facebook": "facebook/m2m100_418M", "helsinki": "Helsinki-NLP/opus-mt-en-{language}"}
BACKOFF = tenacity.wait_exponential(max=64) + tenacity.wait_random(0, 1)
_ATTEMPTS = 8  # two minutes of waiting in all, which outlasts a quota for one minute


class Cache:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def find(self, sentences: Iterable[str]) -> dict[str, str]:
        query = "SELECT english, translation FROM sentences WHERE english = ?"
        return dict(row for sentence in sentences for row in self._database.execute(query, (sentence,)))

    def add(self, translations: Mapping[str, str]) -> None:
        with self._database:
            self._database.executemany("INSERT INTO sentences VALUES (?, ?)", translations.items())


def translate_file(
    captions: Path, out: Path, names: Sequence[str], language: str, approve: Callable[[str], bool]
) -> None:
    """Write the merged translations to `out`. Before a paid call, `approve` is told how much would be sent."""
    file = CaptionFile(captions)
    file.check_target(out)
    destination = Destination(out.parent, advice="Move that file away, or name another with --out.")
    requested = [translator(name, language) for name in names]
    translators = list({each.identity: each for each in requested}.values())  # two names may mean one translator
    for each in sorted(translators, key=lambda each: each.paid):  # the question comes after every other check
        with opened(each.identity) as cached:
            missing = _untranslated(file.sentences, cached)
        if not missing:
            continue
        destination.check([out.name])
        each.check()
        bill = f"{each.name} bills by the character, and would be sent {sum(map(len, missing)):,} of them"
        if each.paid and not approve(f"{bill} in {len(missing):,} sentences."):
            raise CaplibError(f"Nothing was sent to {each.name}. Pass --yes to pay for it.")
    translations = [(each.name, translate(each, file.sentences)) for each in translators]
    with destination.staged() as stage:
        file.write(stage / out.name, translations)


def translator(name: str, language: str) -> Translator:
    """A translator from English. Nothing is loaded or sent until it translates.

    Args:
        name: "google", "facebook", "helsinki", a model's name on the Hugging Face hub, or a model's folder.
        language: The language to translate into: "ar" or "de".

    >>> translator("helsinki", "ar").name
    'Helsinki-NLP/opus-mt-en-ar'
    >>> translator("google", "de").paid
    True
    """
    if language not in TRANSLATION_LANGUAGES:
        raise unknown("language", language, TRANSLATION_LANGUAGES)
    if name == "google":
        return Google(language)
    if name in _MODELS:
        return LocalModel(_MODELS[name].format(language=language), language)
    if "/" in name or (name and Path(name).is_dir()):
        return LocalModel(name, language)
    raise unknown("translator", name, ("google", *_MODELS, "OWNER/MODEL on the Hugging Face hub", "a model's folder"))


def translate(translator: Translator, sentences: Sequence[str]) -> dict[str, str]:
    """Each sentence's translation, from the cache where it is there. A paid translator is called without a question.

    >>> class Capitals:
    ...     name = identity = "capitals"
    ...     paid, most_sentences, most_characters = False, 32, 2000
    ...     def translate(self, sentences):
    ...         return [sentence.upper() for sentence in sentences]
    >>> translate(Capitals(), ["a dog runs"])
    {'a dog runs': 'A DOG RUNS'}
    """
    with_retries = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(TryLaterError),
        wait=BACKOFF,
        stop=tenacity.stop_after_attempt(_ATTEMPTS),
        before_sleep=lambda _: warnings.warn(f"{translator.name} is busy or out of reach; waiting.", stacklevel=1),
        reraise=True,
    )
    with opened(translator.identity) as cached:
        missing = _untranslated(sentences, cached)
        with progress(translator.name, len(sentences), "sentence", done=len(sentences) - len(missing)) as bar:
            for batch in _batches(missing, translator):
                try:
                    with_retries(_translate_and_cache, translator, batch, cached)
                except CaplibError as error:
                    kept = f"{len(cached.find(sentences)):,} of {len(sentences):,} sentences are kept"
                    raise CaplibError(*error.args, f" {kept}, and the same command goes on from them.") from None
                bar.update(len(batch))
        found = cached.find(sentences)
    if empty := [sentence for sentence in sentences if not found[sentence]]:
        warnings.warn(f"{translator.name} gave nothing for {first_of(empty)}; the caption is empty.", stacklevel=2)
    return found


def _untranslated(sentences: Sequence[str], cached: Cache) -> list[str]:
    found = cached.find(sentences)
    return [sentence for sentence in dict.fromkeys(sentences) if sentence not in found]


def _batches(sentences: Sequence[str], translator: Translator) -> Iterator[list[str]]:
    """Longest first: a batch then needs little padding, and a sentence that is too long fails at the start."""
    batch: list[str] = []
    for sentence in sorted(sentences, key=len, reverse=True):
        characters = sum(map(len, batch)) + len(sentence)
        if batch and (len(batch) == translator.most_sentences or characters > translator.most_characters):
            yield batch
            batch = []
        batch.append(sentence)
    if batch:
        yield batch


def _translate_and_cache(translator: Translator, batch: Sequence[str], cached: Cache) -> None:
    with _deferred_signals(translator.paid and threading.current_thread() is threading.main_thread()):
        cached.add(dict(zip(batch, map(one_line, translator.translate(batch)), strict=True)))


@contextmanager
def _deferred_signals(enabled: bool) -> Iterator[None]:
    """Defer Ctrl-C, a plain kill and a closed terminal until the block ends, so that what is paid for is kept."""
    received: list[int] = []
    deferred = [number for number in signal.Signals if enabled and number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    handlers = {number: signal.signal(number, lambda number, _: received.append(number)) for number in deferred}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for each in received:
            signal.raise_signal(each)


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
