"""The boxes that COCO's annotators drew around objects."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from caplib.data import coco
from caplib.data.examples import Example, ImageId, Labelled
from caplib.errors import CaplibError

__all__ = ["Box", "main_subjects", "read_boxes"]


@dataclass(frozen=True)
class Box:
    """A labelled object's box, in pixels from the top left corner.

    >>> Box("dog", x=10, y=20, width=30, height=40).area
    1200
    """

    label: str
    x: float
    y: float
    width: float
    height: float

    @property
    def area(self) -> float:
        return self.width * self.height


def read_boxes(data: str | Path, examples: Sequence[Example]) -> dict[ImageId, list[Box]]:
    """Each COCO photo's boxes, less those around crowds.

    >>> from caplib.data.demo import demo_data
    >>> photo = coco.read_pool(demo_data(), "valdemo")[0]
    >>> {box.label for box in read_boxes(demo_data(), [photo])[photo.id]} == photo.objects
    True
    """
    data = Path(data).expanduser()
    boxes = {}
    for pool in sorted({example.photo.parent.name for example in examples}):
        index = coco.open_coco(data / "coco" / "annotations" / f"instances_{pool}.json")
        for example in (each for each in examples if each.photo.parent.name == pool):
            labels = (label for label in index.imgToAnns[example.id] if not label.get("iscrowd"))
            boxes[example.id] = [Box(index.cats[label["category_id"]]["name"], *label["bbox"]) for label in labels]
    return boxes


def main_subjects(data: str | Path, classes: int = 5, most: int = 60) -> Labelled:
    """A classification task: which of the commonest kinds has a photo's largest box. The classes are equal in size.

    >>> from caplib.data.demo import demo_data
    >>> len(main_subjects(demo_data(), classes=2, most=10).photos)
    20
    """
    data = Path(data).expanduser()
    examples = coco.read_pool(data, coco.first_pool(data, "train"))
    boxes = read_boxes(data, examples)
    photos = defaultdict(list)
    for example in examples:
        if boxes[example.id]:
            largest = max(boxes[example.id], key=lambda box: box.area)
            photos[largest.label].append(example.photo)
    commonest = dict(Counter({label: len(some) for label, some in photos.items()}).most_common(classes))
    size = min([most, *commonest.values()])
    if len(commonest) < 2 or size < 10:
        raise CaplibError(f"{data / 'coco'} has too few labelled photos for {classes} classes. Use a larger pool.")
    names = tuple(sorted(commonest))
    labels = tuple(number for number in range(len(names)) for _ in range(size))
    return Labelled(names, tuple(photo for name in names for photo in photos[name][:size]), labels)
