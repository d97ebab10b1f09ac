"""The side tasks' labelled photos: actions from Stanford 40, and objects from CIFAR-100."""

from pathlib import Path

from caplib.data import cifar
from caplib.data.examples import Labelled
from caplib.data.flickr8k import numbered_lines
from caplib.errors import CaplibError, first_of

__all__: list[str] = []

STANFORD40 = Path("stanford40")


def task_photos(data: Path, task: str) -> tuple[Labelled, Labelled]:
    """The training and test photos of "actions" or "objects"."""
    if task == "objects":
        return cifar.objects(data, "train"), cifar.objects(data, "test")
    train, test = (_listed(data, split) for split in ("train", "test"))
    classes = tuple(sorted(set(train.values())))
    if unseen := [photo.name for photo, action in test.items() if action not in classes]:
        raise CaplibError(f"Stanford 40's test photo {first_of(unseen)} shows an action that train.txt lacks.")

    def labelled(actions: dict[Path, str]) -> Labelled:
        return Labelled(classes, tuple(actions), tuple(map(classes.index, actions.values())))

    return labelled(train), labelled(test)


def _listed(data: Path, split: str) -> dict[Path, str]:
    """Each photo's action, which is its name without the number: "riding_a_bike_012.jpg"."""
    listing = data / STANFORD40 / "ImageSplits" / f"{split}.txt"
    if not listing.is_file():
        raise CaplibError(f"{data} holds no Stanford 40: wanted {listing.relative_to(data)} in it. See docs/data.md.")
    photos = [data / STANFORD40 / "JPEGImages" / line.strip() for _, line in numbered_lines(listing)]
    if absent := [photo for photo in photos if not photo.is_file()]:
        raise CaplibError(f"{listing} lists the photo {first_of(absent)}, which is not there. Unpack the photos again.")
    return {photo: photo.name.rpartition("_")[0] for photo in photos}
