"""From inspected captions to three sets that share no photo."""

import warnings
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from caplib import store
from caplib.data.examples import Corpus, Example, ImageId, SplitConfig, note_smaller_set, photos_of
from caplib.data.own.annotation import Annotation, has_words
from caplib.data.own.formats import check_varied
from caplib.data.own.inspection import UNUSABLE, Inspection, inspect
from caplib.data.seen import SeenPhotos
from caplib.errors import CaplibError, InputWarning, Option, Part, first_of

__all__ = ["read_corpus"]

_HELD_OUT, _MOST_HELD_OUT = 0.1, 5000  # for validation, and as many again for the test
_NOTES = 20  # beyond this, `caplib inspect` is the place to read them


def read_corpus(
    captions: str | Path,
    images: str | Path,
    lang: str = "en",
    *,
    skip_missing: bool = False,
    photo_field: str | None = None,
    caption_field: str | None = None,
    **split: int,
) -> Corpus:
    """Your own photos as a corpus for `Run`, checked and split as `caplib train` does it.

    `train`, `validation` and `test` may give the sets' sizes, and `seed` another draw.

    >>> from caplib.data import flickr8k
    >>> from caplib.data.demo import demo_data
    >>> data = demo_data()
    >>> corpus = read_corpus(data / flickr8k.TEXT / "Flickr8k.token.txt", data / flickr8k.PHOTOS, test=40)
    >>> len(corpus.test)
    40
    """
    checked = SplitConfig(**split)
    split = {name: getattr(checked, name) for name in split}
    captions = Path(captions).expanduser()
    found = inspect(captions, images, lang, photo_field=photo_field, caption_field=caption_field)
    return own_corpus(captions, found, lang=lang, skip_missing=skip_missing, split=split, seen=SeenPhotos())


def own_corpus(
    captions: Path, found: Inspection, *, lang: str, skip_missing: bool, split: Mapping[str, int], seen: SeenPhotos
) -> Corpus:
    """Sets that the file gives are kept, and a set that it lacks is drawn from the training photos.

    `split` may give "train", "validation" and "test" a size, and the draw a "seed". No photo that the starting model
    has `seen` tests, none that it trained on validates, and no copy of a photo is in two sets.
    """
    _check(captions, found, skip_missing)
    sets = _given_sets(captions, found, split.get("seed", 0))
    if "seed" in split and len(split) == 1 and sets["validation"] and sets["test"]:
        raise CaplibError(f"{captions} gives all three sets, so split.seed has nothing to draw. Leave it out.")
    everything = [example for examples in sets.values() for example in examples]
    barred = {name: _ids_among(everything, seen.barred_from(name)) for name in ("test", "validation")}
    trained_on = barred["validation"]
    usual = min(
        _MOST_HELD_OUT, max(2, min(round(_HELD_OUT * len(everything)), (len(everything) - len(trained_on)) // 2))
    )
    for name, old in barred.items():
        new = [example for example in sets[name] or sets["train"] if example.id not in old]
        if len(new) < 2 and old:
            raise CaplibError(
                f"The starting model has seen {len(old):,} of the {len(everything):,} photos in {captions}, "
                f"which leaves too few for the {name} set: a score on those would mean nothing. Add photos that are "
                "new to it, or leave out ",
                Option("from"),
                ".",
            )
        if split.get(name, 0) > len(new):
            raise CaplibError(f"split.{name} is {split[name]:,}, and only {len(new):,} photos can be in that set.")
        sets[name] = new[: split.get(name, len(new) if sets[name] else usual)]
        taken = {example.id for example in sets[name]}
        sets["train"] = [example for example in sets["train"] if example.id not in taken]
    if trained_on:
        _note(
            f"The starting model has trained on {len(trained_on):,} of these photos. "
            "None of them is used for validation or testing."
        )
    if validated_on := barred["test"] - trained_on:
        _note(f"The starting model has validated on {len(validated_on):,} of these photos. None is used for testing.")
    sets["validation"] = _without_copies(sets["validation"], sets["test"], "validation")
    sets["train"] = _without_copies(sets["train"], sets["test"] + sets["validation"], "training")[: split.get("train")]
    if min(map(len, sets.values())) < 2:
        sizes = ", ".join(f"{len(examples)} for {name}" for name, examples in sets.items())
        raise CaplibError(f"{captions} has too few different photos: {sizes}. Each set needs two or more.")
    for name, examples in sets.items():
        if len(examples) < split.get(name, 0):
            note_smaller_set(name, split[name], len(examples))
    return Corpus(tuple(sets["train"]), tuple(sets["validation"]), tuple(sets["test"]), (captions,), lang)


def _ids_among(examples: list[Example], seen: SeenPhotos) -> set[ImageId]:
    return {example.id for example, known in zip(examples, seen.includes(examples), strict=True) if known}


def _check(captions: Path, found: Inspection, skip_missing: bool) -> None:
    unusable = [problem for problem in found.problems if problem.kind in UNUSABLE]
    if unusable and not (skip_missing and found.files):
        rest: list[Part] = []
        if found.files:
            rest = [", or ", Option("skip-missing", verb="pass"), f" to train on the other {len(found.files):,}"]
        raise CaplibError(
            f"{captions}, {unusable[0].at.place}: {unusable[0].message} Photos that cannot be used: {len(unusable):,}, "
            "which `caplib inspect` lists. Check ",
            Option("images"),
            *rest,
            ".",
        )
    for problem in found.problems:
        if problem.kind == "unknown_split":
            advice = "Write one of those, or delete the field to have the sets drawn at random"
            raise CaplibError(f"{captions}, {problem.at.place}: {problem.message} {advice}.")
    for problem in found.problems:
        if problem.kind == "shared_between_splits":
            raise CaplibError(f"{captions}, {problem.at.place}: {problem.message} Keep it in one.")
    if not any(map(has_words, found.words)):
        raise CaplibError(
            f"No caption in {captions} has a word. Fill them in, or name their column: ", Option("caption-field"), "."
        )
    check_varied(found.annotations, captions)
    repeats = [problem for problem in found.problems if problem.kind == "duplicate_caption"]
    others = [problem for problem in found.problems if problem.kind != "duplicate_caption"]
    for problem in others[:_NOTES]:
        done = "They count as one" if problem.kind == "duplicate_photo" else "Left out"
        _note(f"{captions}, {problem.at.place}: {problem.message} {done}.")
    if len(others) > _NOTES:
        _note(f"{len(others) - _NOTES:,} more like these: `caplib inspect` lists them.")
    if repeats:  # they change nothing, so one note does for all
        more = f", like {len(repeats) - 1:,} more repeated captions" if repeats[1:] else ""
        _note(f"{captions}, {repeats[0].at.place}: {repeats[0].message} Kept{more}.")


def _given_sets(captions: Path, found: Inspection, seed: int) -> dict[str, list[Example]]:
    """Each in the order of the draw. Files with the same bytes are one photo, with the captions of all."""
    wordless = {problem.at for problem in found.problems if problem.kind == "empty_caption"}
    photos: dict[str, list[Annotation]] = defaultdict(list)
    for each in found.annotations:
        if each.photo in found.files and each not in wordless:
            photos[store.digest(found.files[each.photo])].append(each)
    sets: dict[str, list[Example]] = {"train": [], "validation": [], "test": []}
    for digest in sorted(photos, key=lambda digest: store.fingerprint(seed, digest)):
        first, name = photos[digest][0], max(each.split for each in photos[digest]) or "train"
        sets[name].append(Example(first.id, found.files[first.photo], tuple(each.caption for each in photos[digest])))
    if len({example.id for examples in sets.values() for example in examples}) < len(photos):
        raise CaplibError(f"{captions} gives one id to different photos. Give each its own, or delete the ids.")
    return sets


def _without_copies(examples: list[Example], held_out: list[Example], name: str) -> list[Example]:
    copies = SeenPhotos.of(photos_of(held_out)).includes(examples)
    if names := [example.photo.name for example, copy in zip(examples, copies, strict=True) if copy]:
        _note(f"{first_of(names)} looks like a copy of a held-out photo, and is left out of the {name} set.")
    return [example for example, copy in zip(examples, copies, strict=True) if not copy]


def _note(text: str) -> None:
    warnings.warn(text, InputWarning, stacklevel=1)
