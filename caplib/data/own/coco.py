"""Captions in COCO's format, which keeps the photos and their captions in two lists."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from caplib.data.own import columns as naming
from caplib.data.own import field_names as names
from caplib.data.own.annotation import key_of, make_annotation
from caplib.data.own.columns import SAMPLE, Fields
from caplib.data.own.flattening import flatten
from caplib.data.own.reading import Reading
from caplib.data.own.rows import read_rows
from caplib.data.own.selection import find_selection
from caplib.errors import CaplibError

_NAME = "\0name"  # a key that no file has


def read_coco(path: Path, content: dict[str, Any], fields: Fields) -> Reading:
    """Captions under "annotations", and their photos' names under "images". A photo without a caption comes last."""
    notes, images = content["annotations"], content.get("images") or []
    if not notes:
        return Reading([])
    header = flatten(notes, path, "entry", range(1, len(notes) + 1))
    header.pop("id", None)  # the caption's own
    if fields.caption is None and "caption" in header and not fields.results:  # COCO's own name has no rivals
        rivals = set(names.matching(header, names.CAPTION)) - {"caption", naming.group_key(header, fields)}
        header = {key: name for key, name in header.items() if key not in rivals}
    named_here = fields.photo is not None and (not images or bool(names.named_keys(header, fields.photo)))
    if named_here:
        images = []
    elif not isinstance(images, list):
        raise CaplibError(f'{path}: "images" must be a list of entries such as {{"id": 1, "file_name": "dog.jpg"}}.')
    image_header = flatten(images, path, "image", range(1, len(images) + 1))
    photo = None if named_here else _photo_key(path, image_header, images, fields)
    by_id = _images_by_id(path, images, photo)
    columns = naming.required_columns(
        header, notes, fields if named_here else replace(fields, photo=None), f"{path}, entry 1"
    )
    if not by_id or columns.id is None:
        return read_rows(enumerate(notes, 1), columns, fields, path, "entry")
    # A photo's split, language, rejection and group hold for each of its captions.
    group = naming.group_key(image_header, fields) if columns.group is None else None
    shared: dict[Any, str] = {
        key: f"images.{key}" for key in [*find_selection(image_header, images).keys, group] if key is not None
    }
    captioned = set()
    for note in notes:
        captioned.add(image_id := key_of(note.get(columns.id)))
        image = by_id.get(image_id, {})
        note[_NAME] = image.get(photo) or note.get(columns.photo)
        for key, name in shared.items():
            note[name] = image.get(key)
    header |= {name: name for name in shared.values()} | ({} if photo is None else {_NAME: f"images.{photo}"})
    columns = replace(columns, header=header, photo=_NAME, folder=None, group=shared.get(group) or columns.group)
    reading = read_rows(enumerate(notes, 1), columns, fields, path, "entry")
    for number, (image_id, image) in enumerate(by_id.items(), 1):
        if image_id not in captioned and not fields.results:
            reading.annotations.append(make_annotation(path, "image", number, image.get(photo), "", image_id))
    return reading


def _photo_key(path: Path, header: names.Header, images: list[Any], fields: Fields) -> names.Key | None:
    """The key of COCO's "images" that names the photo."""
    where = f"{path}, image 1"
    if fields.photo is None and "file_name" in header:
        return "file_name"
    photos = naming.photo_candidates(header, images[:SAMPLE], fields)[0]
    if not photos and fields.photo is not None:
        raise naming.no_columns(header, images[:SAMPLE], replace(fields, caption=None), where)
    if fields.photo is None and "coco_url" in photos:
        return "coco_url"
    return naming.one_photo(header, images[:SAMPLE], photos, fields, where)


def _images_by_id(path: Path, images: list[Any], photo: names.Key | None) -> dict[str, Any]:
    by_id: dict[str, Any] = {}
    for number, image in enumerate(images, 1):
        if (image_id := image.get("id", image.get("image_id"))) is None:
            raise CaplibError(f'{path}, image {number}: no "id". Give it the image_id that its captions have.')
        if (first := by_id.setdefault(key_of(image_id), image).get(photo)) != image.get(photo):
            raise CaplibError(
                f'{path}, image {number}: "{first}" and "{image.get(photo)}" both have the id {image_id}. '
                "Give each photo its own."
            )
    return by_id
