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
    cleaned = [clean(captions[example.id], cleaning, lang) for example in test]
    training_captions = {tuple(clean(caption, cleaning, lang)) for example in train for caption in example.captions}

    hallucinated = []  # for each caption, whether each object that it names is absent from the photo
    wrong_gender, no_gender = [], []
    for words, example in zip(cleaned, test, strict=True):
        if not rules.names_objects:
            break
        named = set(named_objects(words))
        if example.objects is not None:
            hallucinated.append([kind not in example.objects for kind in named])
        if "person" in named:
            no_gender.append(set(words).isdisjoint(MALE | FEMALE))
        caption_gender = _gender(set(words) & {"man", "men", "woman", "women"})
        reference_gender = _gender({word for reference in example.captions for word in clean(reference)})
        if caption_gender and reference_gender:
            wrong_gender.append(caption_gender != reference_gender)

    cannot_end = clean(rules.cannot_end, cleaning, lang)
    unfinished = [not words or words[-1] in cannot_end for words in cleaned] if cannot_end else []
    content_words = [rules.content_words(words) for words in cleaned] if rules.function_words else []
    return {
        "copied": _share([tuple(words) in training_captions for words in cleaned]),
        "vocabulary": len({word for words in cleaned for word in words}),
        "distinct": len({tuple(words) for words in cleaned}) / len(cleaned),
        "mean_length": sum(map(len, cleaned)) / len(cleaned),
        "unfinished": _share(unfinished),
        "chair_captions": _share([any(flags) for flags in hallucinated]),
        "chair_objects": _share([flag for flags in hallucinated for flag in flags]),
        "wrong_gender": _share(wrong_gender),
        "gendered": len(wrong_gender),
        "no_gender": _share(no_gender),
        "repeating": _share([len(set(words)) < len(words) for words in content_words]),
    }


def _gender(words: set[str]) -> str | None:
    """None if the words name neither or both."""
    male, female = bool(words & MALE), bool(words & FEMALE)
    if male == female:
        return None
    return "male" if male else "female"


def _share(flags: Sequence[bool]) -> float | None:
    return sum(flags) / len(flags) if flags else None
