"""Each photo's group, from a column of its captions file."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from caplib import store
from caplib.data.examples import Corpus, ImageId
from caplib.data.own.annotation import Annotation
from caplib.data.own.inspection import Inspection
from caplib.errors import CaplibError

NO_GROUP = "(none)"
MOST_GROUPS = 500


def ids_by_name(found: Inspection, corpus: Corpus) -> dict[str, ImageId]:
    """The corpus's id for each name that the captions file gives a photo. Copies of one file share an id."""
    ids = {store.digest(example.photo): example.id for examples in corpus.splits.values() for example in examples}
    digests = {name: store.digest(file) for name, file in found.files.items()}
    return {name: ids[digest] for name, digest in digests.items() if digest in ids}


def groups_of(captions: Path, column: str, found: Inspection, corpus: Corpus) -> Mapping[ImageId, str]:
    """One row of a photo may give its group for all. Spellings that differ only in case are one group."""
    spellings = Counter(each.group for each in found.annotations if each.group)
    if not spellings:
        raise CaplibError(f'{captions} has no column or key "{column}" with values in it. Check its spelling.')
    usual = {spelling.casefold(): spelling for spelling, _ in reversed(spellings.most_common())}
    if len(usual) > MOST_GROUPS:
        raise CaplibError(
            f'"{column}" has {len(usual):,} different values in {captions}, and the limit is {MOST_GROUPS:,}. Name a '
            "column whose values many photos share."
        )
    ids = ids_by_name(found, corpus)
    given: dict[ImageId, dict[str, Annotation]] = defaultdict(dict)  # a photo's first annotation in each group
    for each in found.annotations:
        if each.group and each.photo in ids:
            given[ids[each.photo]].setdefault(usual[each.group.casefold()], each)
    conflicts = [by_group for by_group in given.values() if len(by_group) > 1]
    if conflicts:
        first, second, *_ = conflicts[0].values()
        copy = "" if first.photo == second.photo else f', where it is named "{first.photo}"'
        raise CaplibError(
            f'{captions}, {second.place}: "{second.photo}" is in the group "{second.group}", and in "{first.group}" at '
            f"{first.place}{copy}. Give each photo one group."
        )
    return {image_id: next(iter(given[image_id]), NO_GROUP) for image_id in ids.values()}
