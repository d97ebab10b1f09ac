"""What is wrong with a set of captions and photos, found before any training."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from caplib import store
from caplib.data.own.annotation import SPLITS, Annotation, has_words
from caplib.data.own.columns import Fields
from caplib.data.own.formats import accepted_annotations
from caplib.data.own.photos import PhotoFolder
from caplib.errors import CaplibError
from caplib.images import find_files, load_photo
from caplib.text import clean
from caplib.text.detection import check_language
from caplib.text.languages import language
from caplib.util.progress import progress

__all__ = ["inspect_captions"]

UNUSABLE = ("missing_photo", "ambiguous_photo", "unreadable_photo")


@dataclass(frozen=True)
class Problem:
    kind: str
    at: Annotation
    message: str


@dataclass(frozen=True)
class Inspection:
    """`files` has each readable photo's file, by the name that the annotations give it."""

    annotations: Sequence[Annotation]
    words: Counter[str]
    files: Mapping[str, Path]
    problems: Sequence[Problem]


def inspect_captions(
    captions: str | Path,
    images: str | Path | None = None,
    lang: str = "en",
    *,
    photo_field: str | None = None,
    caption_field: str | None = None,
) -> dict[str, Any]:
    """What `caplib inspect --json` prints. Photos are looked for in `images`, or beside their sidecar files.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = (file := Path(folder, "captions.csv")).write_text("image,caption\\ndog.jpg,A dog.\\nbus.jpg,A bus.")
    ...     inspect_captions(file)
    {'images': 2, 'captions': 2, 'words': {'a': 2, 'bus': 1, 'dog': 1}, 'problems': []}
    """
    captions = Path(captions).expanduser()
    if images is None and captions.is_dir() and find_files(captions):
        images = captions
    found = inspect(captions, images, lang, photo_field=photo_field, caption_field=caption_field)
    return {
        "images": len({found.files.get(each.photo, each.photo) for each in found.annotations}),
        "captions": sum(bool(each.caption) for each in found.annotations),
        "words": dict(sorted(found.words.items(), key=lambda pair: (-pair[1], pair[0]))),
        "problems": [
            {"kind": each.kind, "line": each.at.number, "image": each.at.photo}
            | {"message": f"{each.at.place}: {each.message}"}
            for each in found.problems
        ],
    }


def inspection_text(found: Mapping[str, Any]) -> str:
    words, problems = found["words"], [problem["message"] for problem in found["problems"]]
    return "\n".join(
        [
            f"Photos:      {found['images']:,}",
            f"Captions:    {found['captions']:,}",
            f"Words:       {sum(words.values()):,}, of which {len(words):,} are different",
            f"Most common: {', '.join(list(words)[:10])}",
            f"Problems:    {len(problems):,}",
            *problems,
        ]
    )


def inspect(
    captions: Path,
    images: str | Path | None,
    lang: str,
    *,
    photo_field: str | None = None,
    caption_field: str | None = None,
    group_field: str | None = None,
) -> Inspection:
    language(lang)  # an unknown code is refused before any file is read
    annotations = accepted_annotations(captions, Fields(photo_field, caption_field, lang, group=group_field))
    words, problems = Counter[str](), list[Problem]()
    check_language((each.caption for each in annotations if each.caption), lang, captions)
    files = _files(annotations, PhotoFolder(Path(images).expanduser()), problems) if images is not None else {}
    seen: dict[tuple[object, str], Annotation] = {}
    for each in annotations:
        words.update(said := clean(each.caption, lang=lang))
        first = seen.setdefault((files.get(each.photo, each.photo), text := " ".join(said)), each)
        if not has_words(text):
            problems.append(Problem("empty_caption", each, f'a caption of "{each.photo}" has no words.'))
        elif first is not each:
            problems.append(
                Problem("duplicate_caption", each, f'"{each.photo}" has this caption at {first.place} too.')
            )
    problems += _twins(annotations, files)
    unknown = {each.split: each for each in reversed(annotations) if each.split and each.split not in SPLITS}
    for name, first in unknown.items():
        problems.append(Problem("unknown_split", first, f'the split is "{name:.60}", and not train, val or test.'))
    return Inspection(annotations, words, files, sorted(problems, key=lambda problem: problem.at.number))


def _files(annotations: Sequence[Annotation], folder: PhotoFolder, problems: list[Problem]) -> dict[str, Path]:
    firsts, files = {each.photo: each for each in reversed(annotations)}, {}

    def look(first: Annotation) -> Path | Problem:
        if not (found := folder.matches(first.photo)):
            return Problem("missing_photo", first, f'"{first.photo}" is not in {folder.folder}.')
        if len(found) > 1:
            return Problem("ambiguous_photo", first, f'"{first.photo}" could be {found[0]} or {found[1]}.')
        try:
            load_photo(found[0])
        except CaplibError as error:
            return Problem("unreadable_photo", first, str(error))
        return found[0]

    with ThreadPoolExecutor(4) as pool, progress("Checking photos", len(firsts), "photo") as bar:
        for name, found in zip(firsts, pool.map(look, firsts.values()), strict=True):
            if isinstance(found, Problem):
                problems.append(found)
            else:
                files[name] = found
            bar.update()
    for name, other in folder.misled(files).items():
        told = f'"{name}" fits {files.pop(name)} only if its folder is ignored, and "{other}" is from another folder.'
        problems.append(Problem("ambiguous_photo", firsts[name], told))
    return files


def _twins(annotations: Sequence[Annotation], files: Mapping[str, Path]) -> Iterator[Problem]:
    """One photo under two names, or in two splits."""
    digests = {name: store.digest(file) for name, file in files.items()}
    alike: dict[str, dict[tuple[object, str], Annotation]] = defaultdict(dict)
    for each in annotations:
        alike[digests.get(each.photo, each.photo)].setdefault((each.photo, each.split), each)
    for first, *others in (list(group.values()) for group in alike.values()):
        for each in others:
            if each.split and first.split and each.split != first.split:
                told = f'"{each.photo}" is in the {each.split} set here, and in the {first.split} set at {first.place}.'
                yield Problem("shared_between_splits", each, told)
            elif files.get(each.photo) != files.get(first.photo):
                yield Problem("duplicate_photo", each, f'"{each.photo}" is a copy of "{first.photo}" at {first.place}.')
            elif each.photo != first.photo:
                told = f'"{each.photo}" is the same file as "{first.photo}" at {first.place}.'
                yield Problem("duplicate_photo", each, told)
