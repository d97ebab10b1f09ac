"""The rule that picks a gallery's photos, so that nobody picks them by eye."""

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


def as_table(first: System, second: System) -> Table:
    """The gallery without its photos."""
    chosen = choose(first, second)
    cells = {"Group": chosen["group"], "Photo": chosen["image_id"]}
    for side, title in zip("ab", row_titles([first, second]), strict=True):
        cells[title] = chosen[f"caption_{side}"] + (100 * chosen[f"cider_{side}"]).map(" ({:.0f})".format)
    return Table(pd.DataFrame(cells), tuple(context([first, second])), text_columns=4)


def _overlap(first: str, second: str, lang: str) -> float:
    a, b = set(clean(first, lang=lang)), set(clean(second, lang=lang))
    return len(a & b) / len(a | b) if a | b else 1.0
