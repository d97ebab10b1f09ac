"""The classifiers' labelled photos: actions from Stanford 40, and people and objects from CIFAR-100."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from caplib.data import cifar
from caplib.data.examples import Labelled
from caplib.data.flickr8k import numbered_lines
from caplib.errors import CaplibError, first_of, unknown

STANFORD40 = Path("stanford40")


@dataclass(frozen=True)
class TaskSpec:
    """`read` gives the training and test pictures, and takes the profile's `bounds` on a class in each of the two."""

    read: Callable[[Path, int | None, int | None], tuple[Labelled, Labelled]]
    download: str
    bounds: Mapping[str, tuple[int, int]]


def _people(data: Path, train: int | None, test: int | None) -> tuple[Labelled, Labelled]:
    return cifar.people(data, "train", train), cifar.people(data, "test", test)


def _objects(data: Path, train: int | None, test: int | None) -> tuple[Labelled, Labelled]:
    return cifar.objects(data, "train", train), cifar.objects(data, "test", test)


def _actions(data: Path, most_train: int | None, most_test: int | None) -> tuple[Labelled, Labelled]:
    train, test = _listed(data, "train", most_train), _listed(data, "test", most_test)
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


SIDE_TASKS = {
    "actions": TaskSpec(_actions, "stanford40", {"small": (20, 5), "mini": (60, 15)}),
    "objects": TaskSpec(_objects, "cifar100", {"small": (8, 2), "mini": (24, 6)}),
}
# And the one that fine-tuning learns.
TASKS = SIDE_TASKS | {"people": TaskSpec(_people, "cifar100", {"small": (100, 30), "mini": (300, 60)})}


def task_spec(task: str) -> TaskSpec:
    if task not in TASKS:
        raise unknown("task", task, TASKS)
    return TASKS[task]
