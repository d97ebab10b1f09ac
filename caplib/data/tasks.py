"""The classifiers' labelled photos: actions from Stanford 40, and people and objects from CIFAR-100."""

from collections import Counter
from pathlib import Path

from caplib.data import cifar
from caplib.data.examples import Labelled
from caplib.data.flickr8k import numbered_lines
from caplib.errors import CaplibError, first_of

STANFORD40 = Path("stanford40")


def task_photos(data: Path, task: str, most: tuple[int | None, int | None] = (None, None)) -> tuple[Labelled, Labelled]:
    """The training and test photos of "people", "actions" or "objects". `most` bounds a class in each of the two."""
    if read := {"people": cifar.people, "objects": cifar.objects}.get(task):
        return read(data, "train", most[0]), read(data, "test", most[1])
    train, test = _listed(data, "train", most[0]), _listed(data, "test", most[1])
    classes = tuple(sorted(set(train.values())))
    if unseen := [photo.name for photo, action in test.items() if action not in classes]:
        raise CaplibError(f"Stanford 40's test photo {first_of(unseen)} shows an action that train.txt lacks.")

    def labelled(actions: dict[Path, str]) -> Labelled:
        return Labelled(classes, tuple(actions), tuple(map(classes.index, actions.values())))

    return labelled(train), labelled(test)


def _listed(data: Path, split: str, most: int | None) -> dict[Path, str]:
    """Each photo's action, which is its name without the number: "riding_a_bike_012.jpg"."""
    listing = data / STANFORD40 / "ImageSplits" / f"{split}.txt"
    if not listing.is_file():
        raise CaplibError(f"{data} holds no Stanford 40: wanted {listing.relative_to(data)} in it. See docs/data.md.")
    photos = [data / STANFORD40 / "JPEGImages" / line.strip() for _, line in numbered_lines(listing)]
    if absent := [photo for photo in photos if not photo.is_file()]:
        raise CaplibError(f"{listing} lists the photo {first_of(absent)}, which is not there. Unpack the photos again.")
    actions, counts = {}, Counter[str]()
    for photo in dict.fromkeys(photos):
        counts[action := photo.name.rpartition("_")[0]] += 1
        if most is None or counts[action] <= most:
            actions[photo] = action
    return actions
