"""The files of scoring: results and references, which are paired by photo, the photos, and the scores by photo."""

import functools
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from caplib import store
from caplib.data.own.annotation import Annotation, Rejected, make_annotation
from caplib.data.own.columns import Fields
from caplib.data.own.formats import check_varied, read_annotations
from caplib.data.own.photos import Names, PhotoFolder, number_of
from caplib.errors import CaplibError, InputWarning, Option, first_of
from caplib.util.escaping import for_spreadsheet

if TYPE_CHECKING:
    import pandas as pd

_ORDER = "Results come first, then references."
_AS_WRITTEN = Fields()

Results = str | Path | Mapping[Any, str]
References = str | Path | Mapping[Any, Sequence[str]]


def name_of(source: object, otherwise: str) -> str:
    return str(source) if isinstance(source, str | Path) else otherwise


def result_annotations(results: Results, fields: Fields = _AS_WRITTEN) -> list[Annotation]:
    """One caption a photo, from a mapping or any file that `read_captions` takes."""
    name = name_of(results, "The results")
    annotations = read_annotations(results, replace(fields, results=True, scoring=True), name)
    if not annotations:
        raise CaplibError(
            f'{name}: no captions. Expected a list such as [{{"image_id": 42, "caption": "a dog"}}]. {_ORDER}'
        )
    seen = set()
    repeated: dict[str, None] = {}  # in the order of the file
    for each in annotations:
        if (each.id, each.photo) in seen:
            repeated[each.id] = None
        seen.add((each.id, each.photo))
    if repeated:
        raise CaplibError(
            f"{name}: duplicate image_id {first_of(list(repeated))}. Keep one caption for each photo. {_ORDER}"
        )
    return annotations


def read_results(path: Path) -> dict[str, str]:
    """The captions of a results file that caplib wrote, exactly as they are written."""
    entries = store.read_json(path)
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise CaplibError(f'{path}: wanted a list such as [{{"image_id": 42, "caption": "a dog"}}]. Run it again.')
    captions = {}
    for number, entry in enumerate(entries, 1):
        checked = make_annotation(path, "entry", number, entry.get("image_id"), entry.get("caption"))
        captions[checked.id] = entry["caption"]
    return captions


class ReferenceSet:
    """Each photo's references, under one key: its id or, where it has none of its own, its file name."""

    def __init__(self, references: References, fields: Fields = _AS_WRITTEN) -> None:
        annotations = read_annotations(references, replace(fields, scoring=True), "The references")
        if isinstance(references, str | Path):  # a small test set that caplib drew may repeat a sentence
            check_varied(annotations, references)
        self._index(annotations, name_of(references, "the references"))

    @classmethod
    def of(cls, annotations: Sequence[Annotation], name: str) -> "ReferenceSet":
        """Of a file that has been read."""
        references = cls.__new__(cls)
        references._index(annotations, name)
        return references

    def _index(self, annotations: Sequence[Annotation], name: str) -> None:
        self.name = name
        if not annotations:
            raise CaplibError(f"There are no captions in {self.name}. Give each photo's id or name with its captions.")
        self._by_id: dict[str, list[str]] = defaultdict(list)  # the photos' names
        pairs = dict.fromkeys((each.photo, each.id) for each in annotations)
        for photo, image_id in pairs:
            if image_id != photo:
                self._by_id[image_id].append(photo)
        self._keys: dict[str, str] = {}
        for photo, image_id in sorted(pairs, key=lambda pair: pair[0] == pair[1]):  # a row with an id comes first
            self._keys.setdefault(photo, image_id if len(self._by_id.get(image_id, ())) == 1 else photo)
        for image_id, photos in self._by_id.items():
            if image_id in self._keys and len(photos) == 1:  # another row gives the id alone
                self._keys[image_id] = self._keys[photos[0]]
        self._names = Names(self._keys)
        self.annotations: dict[str, list[Annotation]] = defaultdict(list)
        for each in annotations:
            self.annotations[self._keys[each.photo]].append(each)

    def pair(self, results: Sequence[Annotation], name: str, *, skip_unknown: bool = False) -> dict[str, str]:
        """The results' captions, by the keys of their photos."""
        self._check_named(results[0], name)
        by_id = any(each.id in self._by_id for each in results)
        paired: dict[str, Annotation] = {}
        absent = []
        for each in results:
            key = self._key_of(each, by_id, f"{name}, {each.place}")
            if key is None:
                absent.append(each.id)
                continue
            first = paired.setdefault(key, each)
            if first is not each:
                raise CaplibError(
                    f'{name}, {each.place}: "{each.photo}" is the same photo as "{first.photo}" at {first.place}. '
                    "Keep one caption for each photo."
                )
        if absent and not (skip_unknown and paired):
            raise CaplibError(
                f"{name}: image_id {first_of(absent)} is not in {self.name}, whose ids look like "
                f'"{next(iter(self.annotations))}". Pass the references of the same data set and split or, if '
                "they have such ids in another field, name it, as in ",
                Option("photo-field", "id"),
                ".",
            )
        return {key: each.caption for key, each in paired.items()}

    def _check_named(self, result: Annotation, name: str) -> None:
        """A row that names no photo goes by its place, which says nothing about another file's rows."""
        reference = next(iter(self.annotations.values()))[0]
        for each, source, option in ((reference, self.name, "photo-field"), (result, name, "results-photo-field")):
            if each.photo == each.place and Path(name).expanduser().resolve() != Path(self.name).expanduser().resolve():
                raise CaplibError(
                    f'{source}: no "image_id" or "image", so caplib cannot tell which column names the photo. Name it '
                    "with ",
                    Option(option),
                    ". Rows without one can be paired only if one file holds results and references.",
                )

    def _key_of(self, result: Annotation, by_id: bool, where: str) -> str | None:
        numbered = self._find(result.id, by_id, where)
        if result.photo == result.id:
            return numbered
        named = self._find(result.photo, by_id, where)
        if named == numbered or (numbered is None and not self._by_id):
            return named
        if named is None and numbered is not None and self._could_be_named(numbered, result.photo):
            return numbered
        relation = f'is "{self.annotations[numbered][0].photo}" in' if numbered else "is not in"
        raise CaplibError(
            f'{where}: image_id and file_name disagree. The id "{result.id}" {relation} {self.name}, and the result '
            f'names "{result.photo}". Name the field that is right with ',
            Option("results-photo-field"),
            ".",
        )

    def _find(self, name: str, by_id: bool, where: str) -> str | None:
        """Among results that go by id, an unknown number is not taken for a file name without its extension."""
        if name in self._by_id:
            photos = self._by_id[name]
        else:
            photos = [] if by_id and name.isdigit() and name not in self._keys else self._names.matches(name)
            photos = photos or self._by_id.get(number_of(name) or "", [])
        if len(photos) > 1:
            raise CaplibError(
                f'{where}: "{name}" could be "{photos[0]}" or "{photos[1]}" in {self.name}. Give its whole file name.'
            )
        return self._keys[photos[0]] if photos else None

    def _could_be_named(self, key: str, name: str) -> bool:
        """COCO's releases put different prefixes before the same file name."""
        reference = self.annotations[key][0]
        in_references, in_results = PurePosixPath(reference.photo).stem, PurePosixPath(name).stem
        unnamed = reference.photo == reference.id and "." not in reference.photo
        return unnamed or (
            min(len(in_references), len(in_results)) > 8
            and (in_references.endswith(in_results) or in_results.endswith(in_references))
        )


def read_references(references: References) -> dict[str, list[str]]:
    """Each photo's captions, without the rejected ones."""
    by_photo = ReferenceSet(references).annotations
    return {key: [each.caption for each in group if not isinstance(each, Rejected)] for key, group in by_photo.items()}


def note_left_out(source: str, annotations: Sequence[Annotation], why: str) -> None:
    first = min(annotations, key=lambda each: each.number)
    note = f'{source}, {first.place}: a reference of "{first.photo}" {why}. '
    note += f"Such references left out: {len(annotations):,}."
    warnings.warn(note, InputWarning, stacklevel=1)


def photo_files(photos: Iterable[Sequence[str]], images: str | Path, source: str) -> list[Path]:
    """The file in `images` of each photo, by the first of its names that fits. A number may be COCO's id."""
    folder = PhotoFolder(Path(images).expanduser())
    files_of = functools.cache(folder.matches)
    names = [next(filter(files_of, candidates), candidates[0]) for candidates in photos]
    matches = {name: files_of(name) for name in names}
    if absent := [name for name, files in matches.items() if not files]:
        raise CaplibError(f"{source}: the photo {first_of(absent)} is not in {images}. Check ", Option("images"), ".")
    for name, files in matches.items():
        if len(files) > 1:
            raise CaplibError(f'{source}: "{name}" could be {files[0]} or {files[1]}. Give its whole file name.')
    found = {name: file for name, (file,) in matches.items()}
    for name, other in folder.misled(found).items():
        raise CaplibError(f'{source}: "{name}" and "{other}" cannot both be in {images}. Name the folder above it.')
    return [found[name] for name in names]


def check_replaceable(file: Path, metrics: Sequence[str]) -> None:
    """Only an earlier file of this kind may be replaced: not the results, the references or anything else."""
    if not file.exists():
        return
    header = [""]
    if file.is_file():
        with file.open(encoding="utf-8-sig", errors="replace") as opened:
            header = opened.readline(1000).strip().split(",")
    if header[0] != "image_id" or not header[1:] or not set(header[1:]) <= set(metrics):
        raise CaplibError(f"--per-photo would replace {file}, which is not a file of scores. Choose another name.")


def write_per_photo(file: Path, per_photo: "pd.DataFrame", ids: dict[str, str], metrics: Sequence[str]) -> None:
    """`ids` gives the results' own name of each photo."""
    table = per_photo[[key for key in metrics if key in per_photo]]
    table.insert(0, "image_id", [for_spreadsheet(ids[key]) for key in per_photo["image_id"]])
    store.write_csv(file, table)
