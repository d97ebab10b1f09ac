"""The rule that picks a gallery's photos, so that nobody picks them by eye."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from caplib.evaluation.results import System
from caplib.evaluation.tables import Table, context, row_titles
from caplib.text import clean

__all__ = ["RULE", "choose"]

#: How `choose` picks the photos, in words.
RULE = (
    "Photos are ranked by the CIDEr of each model's first seed. Good: the lower of the two scores is highest. "
    "Bad: the higher of the two is lowest. Different perspectives: both captions score fairly well, in the top third "
    "of the other photos, and they share the fewest words. Ties go to the earlier photo."
)


def choose(first: System, second: System, per_group: int = 3) -> pd.DataFrame:
    """Rows of group, image_id, caption_a, caption_b, cider_a and cider_b, by `RULE`.

    >>> from pathlib import Path
    >>> from caplib.evaluation.results import load_system, write_result
    >>> import tempfile
    >>> from caplib.evaluation.scoring import evaluate
    >>> references = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> captions = {1: "a dog runs on grass", 2: "the red bus"}
    >>> scores = evaluate(captions, references, meteor=False)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_result(Path(folder, "mine", "seed0"), scores, {}, captions, None)
    ...     system = load_system(Path(folder, "mine"))
    ...     choose(system, system, per_group=1)[["group", "image_id"]].values.tolist()
    [['Good', '1'], ['Bad', '2']]
    """
    table = pd.DataFrame(index=first.runs[0].per_photo["image_id"])
    for side, system in (("a", first), ("b", second)):
        table[f"caption_{side}"] = pd.Series(system.captions())
        table[f"cider_{side}"] = system.runs[0].per_photo.set_index("image_id")["CIDEr"]
    scores = table[["cider_a", "cider_b"]]
    lower, higher = scores.min(axis=1), scores.max(axis=1)
    overlap = table["caption_a"].combine(table["caption_b"], partial(_overlap, lang=first.lang)).astype(float)

    good = lower.nlargest(per_group).index
    bad = higher.drop(good).nsmallest(per_group).index
    others = lower.drop(good).drop(bad)
    fair = others.nlargest(max(per_group, len(others) // 3)).index
    different = overlap[overlap.index.isin(fair)].nsmallest(per_group).index
    groups = {"Good": good, "Different perspectives": different, "Bad": bad}
    return pd.concat({name: table.loc[ids] for name, ids in groups.items()}, names=["group", "image_id"]).reset_index()


def with_captions(chosen: pd.DataFrame, systems: Sequence[System]) -> list[list[str]]:
    """For each photo that `choose` gave, each system's caption with its CIDEr in brackets."""
    columns = []
    for system in systems:
        captions, scores = system.captions(), system.runs[0].per_photo.set_index("image_id")["CIDEr"]
        columns.append([f"{captions[photo]} ({100 * scores[photo]:.0f})" for photo in chosen["image_id"]])
    return [list(row) for row in zip(*columns, strict=True)]


def as_table(chosen: pd.DataFrame, systems: Sequence[System]) -> Table:
    """The gallery without its photos."""
    photos = zip(chosen["group"], chosen["image_id"], with_captions(chosen, systems), strict=True)
    header = ["Group", "Photo", *row_titles(systems)]
    cells = pd.DataFrame([[group, photo, *captions] for group, photo, captions in photos], columns=header)
    return Table(cells, tuple(context(systems)), text_columns=len(header))


def _overlap(first: str, second: str, lang: str) -> float:
    a, b = set(clean(first, lang=lang)), set(clean(second, lang=lang))
    return len(a & b) / len(a | b) if a | b else 1.0
