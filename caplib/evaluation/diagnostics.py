"""What n-gram scores do not show: copying, a narrow vocabulary, hallucinated objects and wrong gender."""

from collections.abc import Mapping, Sequence
from typing import Any

from caplib.data import Example
from caplib.evaluation.objects import FEMALE, MALE, named_objects
from caplib.text import clean
from caplib.text.languages import language

__all__ = ["diagnose"]


def diagnose(
    captions: Mapping[Any, str], test: Sequence[Example], train: Sequence[Example], cleaning: str, lang: str = "en"
) -> dict[str, Any]:
    """Shares from 0 to 1, or None where nothing can be counted.

    copied: captions that are a training caption word for word. chair_captions and chair_objects: captions that name
    an object which the photo's labels lack, and such objects among all named. wrong_gender: of the `gendered` captions,
    which say man or men, or else woman or women, of a photo whose references name one gender, those that disagree.
    no_gender: of the captions that name a person, those that give no gender, as "a person" and "a skier" do. repeating:
    captions that say a content word twice. unfinished: captions that are empty or stop on a word such as "a", "with" or
    "of". Those two are counted where the language's record lists such words.
    Objects and gender are known by their English names only, and so are counted for English alone.

    >>> from pathlib import Path
    >>> test = [Example(1, Path("1.jpg"), ("A woman with a dog.",), frozenset({"person", "dog"}))]
    >>> found = diagnose({1: "a man with a frisbee"}, test, train=[], cleaning="standard")
    >>> found["chair_objects"], found["wrong_gender"]
    (0.5, 1.0)
    """
    rules = language(lang)
    said = [clean(captions[example.id], cleaning, lang) for example in test]
    seen = {tuple(clean(caption, cleaning, lang)) for example in train for caption in example.captions}
    hallucinated = [
        [kind not in example.objects for kind in set(named_objects(words))]
        for words, example in zip(said, test, strict=True)
        if example.objects is not None and rules.names_objects
    ]
    genders = [
        (
            _gender(set(words) & {"man", "men", "woman", "women"}),
            _gender({w for c in example.captions for w in clean(c)}),
        )
        for words, example in zip(said, test, strict=True)
        if rules.names_objects
    ]
    contradicted = [ours != theirs for ours, theirs in genders if ours and theirs]
    cannot_end = clean(rules.cannot_end, cleaning, lang)
    of_people = [set(words) for words in said if rules.names_objects and "person" in named_objects(words)]
    contents = [rules.content_words(words) for words in said if rules.function_words]
    return {
        "copied": _share([tuple(words) in seen for words in said]),
        "vocabulary": len({word for words in said for word in words}),
        "distinct": len({tuple(words) for words in said}) / len(said),
        "mean_length": sum(map(len, said)) / len(said),
        "unfinished": _share([not words or words[-1] in cannot_end for words in said]) if cannot_end else None,
        "chair_captions": _share([any(flags) for flags in hallucinated]),
        "chair_objects": _share([flag for flags in hallucinated for flag in flags]),
        "wrong_gender": _share(contradicted),
        "gendered": len(contradicted),
        "no_gender": _share([words.isdisjoint(MALE | FEMALE) for words in of_people]),
        "repeating": _share([len(set(words)) < len(words) for words in contents]),
    }


def _gender(words: set[str]) -> str | None:
    """None if the words name neither or both."""
    return {(True, False): "male", (False, True): "female"}.get((bool(words & MALE), bool(words & FEMALE)))


def _share(flags: Sequence[bool]) -> float | None:
    return sum(flags) / len(flags) if flags else None
