"""The classifiers' labelled photos: actions from Stanford 40, and people and objects from CIFAR-100."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from caplib.data.examples import Labelled
from caplib.data.flickr8k import numbered_lines
from caplib.errors import CaplibError, first_of, unknown

STANFORD40 = Path("stanford40")
CIFAR_PEOPLE = ("baby", "boy", "girl", "man", "woman")


@dataclass(frozen=True)
class TaskSpec:
    """`read` gives the training and test pictures, with at most the profile's `bounds` of each class in each."""

    read: Callable[[Path, int | None, int | None], tuple[Labelled, Labelled]]
    download: str
    bounds: Mapping[str, tuple[int, int]]


def cifar_people(data: Path, split: str, limit: int | None = None) -> Labelled:
    """The five classes of people from "train" or "test", with up to `limit` pictures of each."""
    return _labelled({name: _cifar_pictures(data, split, name)[:limit] for name in CIFAR_PEOPLE})


def cifar_objects(data: Path, split: str, limit: int | None = None) -> Labelled:
    """Every class of the training folder, each cut to the size of the smallest, so that the classes are balanced."""
    names = sorted(folder.name for folder in (data / "cifar100" / "train").glob("[!.]*/")) or CIFAR_PEOPLE
    by_class = {name: _cifar_pictures(data, split, name)[:limit] for name in names}
    smallest = min(map(len, by_class.values()))
    return _labelled({name: pictures[:smallest] for name, pictures in by_class.items()})


def _cifar_pictures(data: Path, split: str, name: str) -> list[Path]:
    folder = data / "cifar100" / split / name
    pictures = sorted(folder.glob("[!.]*.png"))
    if not pictures:
        raise CaplibError(f"This run needs CIFAR-100 pictures as PNG files in {folder}. See docs/data.md.")
    return pictures


def _labelled(by_class: Mapping[str, Sequence[Path]]) -> Labelled:
    photos: list[Path] = []
    labels: list[int] = []
    for label, pictures in enumerate(by_class.values()):
        photos += pictures
        labels += [label] * len(pictures)
    return Labelled(tuple(by_class), tuple(photos), tuple(labels))


def _people(data: Path, train_limit: int | None, test_limit: int | None) -> tuple[Labelled, Labelled]:
    return cifar_people(data, "train", train_limit), cifar_people(data, "test", test_limit)


def _objects(data: Path, train_limit: int | None, test_limit: int | None) -> tuple[Labelled, Labelled]:
    return cifar_objects(data, "train", train_limit), cifar_objects(data, "test", test_limit)


def _actions(data: Path, train_limit: int | None, test_limit: int | None) -> tuple[Labelled, Labelled]:
    train, test = _stanford40_actions(data, "train", train_limit), _stanford40_actions(data, "test", test_limit)
    classes = tuple(sorted(set(train.values())))
    if unseen := [photo.name for photo, action in test.items() if action not in classes]:
        raise CaplibError(f"Stanford 40's test photo {first_of(unseen)} shows an action that train.txt lacks.")

    def labelled(actions: dict[Path, str]) -> Labelled:
        return Labelled(classes, tuple(actions), tuple(map(classes.index, actions.values())))

    return labelled(train), labelled(test)


def _stanford40_actions(data: Path, split: str, limit: int | None) -> dict[Path, str]:
    """Each photo's action, which is its name without the number: "riding_a_bike_012.jpg"."""
    listing = data / STANFORD40 / "ImageSplits" / f"{split}.txt"
    if not listing.is_file():
        raise CaplibError(f"{data} holds no Stanford 40: wanted {listing.relative_to(data)} in it. See docs/data.md.")
    photos = [data / STANFORD40 / "JPEGImages" / line.strip() for _, line in numbered_lines(listing)]
    if absent := [photo for photo in photos if not photo.is_file()]:
        raise CaplibError(f"{listing} lists the photo {first_of(absent)}, which is not there. Unpack the photos again.")
    actions, counts = {}, Counter[str]()
    for photo in dict.fromkeys(photos):
        action = photo.name.rpartition("_")[0]
        counts[action] += 1
        if limit is None or counts[action] <= limit:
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
