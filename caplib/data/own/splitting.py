"""From inspected captions to three sets that share no photo."""

import warnings
from collections import defaultdict
from pathlib import Path

from caplib import store
from caplib.data.examples import Corpus, Example
from caplib.data.own.inspection import UNUSABLE, inspect
from caplib.data.own.record import Record
from caplib.errors import CaplibError, InputWarning

__all__: list[str] = []

_HELD_OUT, _MOST_HELD_OUT = 0.1, 5000  # for validation, and as many again for the test
_NOTES = 20  # beyond this, `caplib inspect` is the place to read them


def own_corpus(captions: Path, images: Path, lang: str, *, skip_missing: bool = False, seed: int = 0) -> Corpus:
    """Splits that the file gives are kept, and a set that it lacks is drawn from the training photos.

    Copies of a photo are one photo, with the captions of all.
    """
    found = inspect(captions, images, lang)
    unusable = [problem for problem in found.problems if problem.kind in UNUSABLE]
    if unusable and not (skip_missing and found.files):
        rest = f", or pass --skip-missing to train on the other {len(found.files):,}" * bool(found.files)
        raise CaplibError(
            f"{captions}, {unusable[0].at.place}: {unusable[0].message} Photos that cannot be used: {len(unusable):,}, "
            f"which `caplib inspect` lists. Check --images{rest}."
        )
    for problem in found.problems:
        if problem.kind == "shared_between_splits":
            raise CaplibError(f"{captions}, {problem.at.place}: {problem.message} Keep it in one.")
    for problem in found.problems[:_NOTES]:
        done = {"duplicate_photo": "They count as one", "duplicate_caption": "Kept"}.get(problem.kind, "Left out")
        warnings.warn(f"{captions}, {problem.at.place}: {problem.message} {done}.", InputWarning, stacklevel=1)
    if len(found.problems) > _NOTES:
        warnings.warn(
            f"{len(found.problems) - _NOTES:,} more like these: `caplib inspect` lists them.",
            InputWarning,
            stacklevel=1,
        )

    wordless = {problem.at for problem in found.problems if problem.kind == "empty_caption"}
    photos: dict[str, list[Record]] = defaultdict(list)
    for each in found.records:
        if each.photo in found.files and each not in wordless:
            photos[store.digest(found.files[each.photo])].append(each)
    sets: dict[str, list[Example]] = {"train": [], "validation": [], "test": []}
    for digest in sorted(photos, key=lambda digest: store.fingerprint(seed, digest)):
        first, split = photos[digest][0], max(each.split for each in photos[digest]) or "train"
        sets[split].append(Example(first.id, found.files[first.photo], tuple(each.caption for each in photos[digest])))
    size = min(_MOST_HELD_OUT, max(2, round(_HELD_OUT * len(photos))))
    for split in ("test", "validation"):
        if not sets[split]:
            sets[split], sets["train"] = sets["train"][:size], sets["train"][size:]
    if min(map(len, sets.values())) < 2:
        sizes = ", ".join(f"{len(examples)} for {split}" for split, examples in sets.items())
        raise CaplibError(f"{captions} has too few different photos: {sizes}. Each set needs two or more.")
    if len({example.id for examples in sets.values() for example in examples}) < len(photos):
        raise CaplibError(f"{captions} gives one id to different photos. Give each its own, or delete the ids.")
    return Corpus(**{split: tuple(examples) for split, examples in sets.items()})
