"""Reading results and references, and matching their ids."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from caplib import store
from caplib.data.own import read_captions
from caplib.data.own.record import MAX_CAPTION, key_of
from caplib.errors import CaplibError, first_of

__all__: list[str] = []

_ORDER = "Results come first, then references."

Results = str | Path | Mapping[Any, str]
References = str | Path | Mapping[Any, Sequence[str]]


def name_of(source: object, otherwise: str) -> str:
    return str(source) if isinstance(source, str | Path) else otherwise


def read_results(results: Results) -> dict[str, str]:
    """One caption a photo, from a file in COCO's results format or from a mapping."""
    name = name_of(results, "The results")
    given = (
        caption_records(store.read_json(Path(results)), name, _ORDER)
        if isinstance(results, str | Path)
        else results.items()
    )
    pairs = checked_captions(given, name)
    if not pairs:
        raise CaplibError(f'{name}: no captions. Wanted a list such as [{{"image_id": 42, "caption": "a dog"}}].')
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise CaplibError(f"{name}: duplicate image_id {first_of(repeated)}. Keep one caption for each photo.")
    return dict(pairs)


def read_references(references: References) -> dict[str, list[str]]:
    """Each photo's captions, from a mapping or any file that `read_captions` takes.

    A photo that has both an id and a file name goes by either.
    """
    grouped, names = defaultdict(list), {}
    if isinstance(references, str | Path):
        for each in read_captions(references):
            grouped[each.id].append(each.caption)
            names[each.photo] = each.id
    else:
        given = [(i, c) for i, some in references.items() for c in ([some] if isinstance(some, str) else some)]
        for key, caption in checked_captions(given, "The references"):
            grouped[key].append(caption)
    if not grouped:
        raise CaplibError("The references hold no caption. Pass each photo's id with its captions.")
    return {**grouped, **{name: grouped[key] for name, key in names.items() if name not in grouped}}


def caption_records(records: Any, name: str, hint: str = "Is it a file of captions?") -> list[tuple[Any, Any]]:
    shape = '{"image_id": 42, "caption": "a dog"}'
    if not isinstance(records, list):
        raise CaplibError(f"{name}: wanted a list of entries such as {shape}. {hint}")
    for number, record in enumerate(records, 1):
        for field in ("image_id", "caption"):
            if not isinstance(record, dict) or field not in record:
                raise CaplibError(f'{name}, entry {number}: no "{field}". Each entry must be like {shape}.')
        if isinstance(record["image_id"], bool) or not isinstance(record["image_id"], int | float | str):
            raise CaplibError(
                f"{name}, entry {number}: image_id is {record['image_id']!r}. It must be a number or text."
            )
    return [(record["image_id"], record["caption"]) for record in records]


def checked_captions(pairs: Iterable[tuple[Any, Any]], name: str) -> list[tuple[str, str]]:
    checked = []
    for image_id, caption in pairs:
        if not isinstance(caption, str):
            raise CaplibError(
                f'{name}: the caption of "{image_id}" is {caption!r:.60}. It must be text; write "" for none.'
            )
        if len(caption) > MAX_CAPTION:
            raise CaplibError(
                f'{name}: the caption of "{image_id}" has {len(caption):,} characters, and the limit is '
                f"{MAX_CAPTION:,}. Shorten it."
            )
        checked.append((key_of(image_id), caption))
    return checked
