"""Refusing captions that are plainly not in the language given, since they would get plausible, wrong scores.

Only clear cases are detected: another script, or another language's commonest words and few of this one's.
"""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from fontTools.unicodedata import script, script_name

from caplib.errors import CaplibError, Option, Part
from caplib.text.languages import Language, language, likeliest_in, with_common_words

_SAMPLE = 1000
_LATIN, _SHARED = "Latn", ("Zyyy", "Zinh", "Zzzz")  # Unicode's codes for the characters of no one script
_KANA = ("Hira", "Kana")
# Another language's words are in over half of the captions, and this language's in at most a fifth as many.
_RATIO = 5
_DISTINCT = 3  # fewer could come from one name, such as Los Angeles or Rio de Janeiro


def check_language(captions: Iterable[str], lang: str, source: object) -> None:
    """Raise an error that names a likely code, if most captions are not in `lang`. `source` says where they are."""
    given, sample = language(lang), list(captions)
    if len(sample) > _SAMPLE:
        sample = [sample[n * len(sample) // _SAMPLE] for n in range(_SAMPLE)]
    _check_script(sample, given, source)
    _check_common_words(sample, given, source)


def _check_script(captions: Sequence[str], given: Language, source: object) -> None:
    scripts = list(filter(None, map(_scripts, captions)))
    foreign = [letters for letters in scripts if not _is_written_in(letters, given)]
    if 2 * len(foreign) <= len(scripts):
        return
    letters = sum(foreign, Counter[str]())
    main = next((name for name, _ in letters.most_common() if name not in given.scripts), _LATIN)
    if 10 * sum(letters[name] for name in _KANA) > letters.total():
        main = _KANA[0]  # Japanese may have more Chinese characters than kana
    likely = _by_words(captions, main) or likeliest_in(main)
    advice: list[Part] = [Option("lang", verb="Pass"), " with"]
    if likely:
        advice = [Option("lang", likely.code, verb="Pass"), f" if they are {likely.name}, or else"]
    raise CaplibError(
        f"The captions in {source} are in {script_name(main)} script, and the language is set to {given.name}. ",
        *advice,
        " their language's code.",
    )


def _check_common_words(captions: Sequence[str], given: Language, source: object) -> None:
    in_given = sum(map(bool, _common_words_in(captions, given)))
    if _RATIO * in_given > len(captions):  # no other language could be so far ahead
        return
    likely = _by_words(captions, given.scripts[0])
    # A language with no list of its own may share its words with a neighbour, but not with English.
    if likely is None or not (given.common_words or likely == language("en")):
        return
    in_likely = sum(map(bool, _common_words_in(captions, likely)))
    if _RATIO * in_given <= in_likely:
        raise CaplibError(
            f"The captions in {source} look like {likely.name}, and the language is set to {given.name}. ",
            Option("lang", likely.code, verb="Pass"),
            ", or else their language's code.",
        )


def language_by_script(words: Iterable[str]) -> Language:
    """The language with the most writers of the words' main script, or English if they have no letters."""
    main = _scripts("".join(words)).most_common(1)
    return (likeliest_in(main[0][0]) if main else None) or language("en")


def _scripts(caption: str) -> Counter[str]:
    """How many letters of each script a caption has."""
    return Counter(filter(None, map(_script_of, caption)))


@functools.cache
def _script_of(character: str) -> str | None:
    """None unless it is a letter of one script."""
    return name if character.isalpha() and (name := script(character)) not in _SHARED else None


def _is_written_in(letters: Counter[str], given: Language) -> bool:
    """Latin letters never outvote another script, since names and brands are written with them everywhere."""
    expected = sum(letters[name] for name in given.scripts)
    other = sum(count for name, count in letters.items() if name not in (*given.scripts, _LATIN))
    return expected > 0 and expected >= other


def _by_words(captions: Sequence[str], written_in: str) -> Language | None:
    """The language whose common words the captions use most, if over half of them do."""
    found = {}
    for candidate in with_common_words():
        if candidate.scripts[0] == written_in:
            words = _uses_if_most(captions, candidate)
            if len(words) >= _DISTINCT:
                found[candidate] = words.total()
    return max(found, key=lambda candidate: found[candidate], default=None)


def _uses_if_most(captions: Sequence[str], candidate: Language) -> Counter[str]:
    """How many captions have each of a language's common words. It is empty unless over half of them have any."""
    uses, without_any = Counter[str](), 0
    for words in _common_words_in(captions, candidate):
        if words:
            uses.update(words)
        else:
            without_any += 1
        if 2 * without_any >= len(captions):
            return Counter()
    return uses


def _common_words_in(captions: Sequence[str], candidate: Language) -> Iterator[set[str]]:
    """For each caption, those of a language's common words that it has."""
    common = set(candidate.folded(candidate.common_words.split()))
    for caption in captions:
        yield common.intersection(candidate.folded(candidate.split(caption)))
