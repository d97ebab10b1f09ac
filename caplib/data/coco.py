"""COCO through pycocotools, and the two arms of the people study."""

import contextlib
import functools
import io
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from caplib import store
from caplib.data.examples import Corpus, Example, SplitConfig, person_share
from caplib.errors import CaplibError, Option, Part

if TYPE_CHECKING:
    from pycocotools.coco import COCO

__all__ = ["arms", "first_pool", "open_coco", "pools", "read_pool"]

_GENERAL_PEOPLE = (0.30, 0.60)  # the share of people that the thesis demands of its general arm
_DRAWS = 50  # of the training photos, to find one with that share


def pools(data: str | Path) -> list[str]:
    """The pools, such as "val2017", that have both captions and a folder of photos.

    >>> from caplib.data.demo import demo_data
    >>> pools(demo_data())
    ['traindemo', 'valdemo']
    """
    data = Path(data).expanduser()
    folder = data / "coco"
    named = [path.stem.removeprefix("captions_") for path in sorted(folder.glob("annotations/captions_*.json"))]
    if not named:
        hint: list[Part] = ["See docs/data.md for the layout"]
        if (data / "annotations").is_dir():
            hint = ["Pass its parent, ", Option("data", str(data.parent))]
        raise CaplibError(f"{data} holds no COCO captions: wanted coco/annotations/captions_*.json in it. ", *hint, ".")
    found = [pool for pool in named if (folder / pool).is_dir()]
    if not found:
        raise CaplibError(f"{folder} has captions but no photos. Unpack them into {folder / named[-1]}.")
    return found


def first_pool(data: str | Path, kind: str) -> str:
    """The first pool whose name starts with "train" or "val", or else the first of all.

    >>> from caplib.data.demo import demo_data
    >>> first_pool(demo_data(), "val")
    'valdemo'
    """
    data = Path(data).expanduser()
    found = pools(data)
    return next((pool for pool in found if pool.startswith(kind)), found[0])


def captions_file(data: Path, kind: str) -> Path:
    return data / "coco" / "annotations" / f"captions_{first_pool(data, kind)}.json"


def read_pool(data: str | Path, pool: str) -> tuple[Example, ...]:
    """Every captioned photo of a pool with its labelled objects, in order of id.

    >>> from caplib.data.demo import demo_data
    >>> len(read_pool(demo_data(), "traindemo"))
    400
    """
    data = Path(data).expanduser()
    files = [data / "coco" / "annotations" / f"{kind}_{pool}.json" for kind in ("captions", "instances")]
    for file in files:
        if not file.is_file():
            raise CaplibError(f"{file} is missing. It comes in COCO's annotations archive: unpack all of that.")
    return _read_pool(data / "coco" / pool, files[0], files[1], tuple(store.digest(file) for file in files))


@functools.lru_cache(maxsize=4)
def _read_pool(photos: Path, captions_file: Path, instances_file: Path, _digests: object) -> tuple[Example, ...]:
    try:
        instances = open_coco(instances_file)
        objects = {
            image_id: frozenset(instances.cats[label["category_id"]]["name"] for label in labels)
            for image_id, labels in instances.imgToAnns.items()
        }
        captions = open_coco(captions_file)
        return tuple(
            Example(
                image_id,
                photos / captions.imgs[image_id]["file_name"],
                tuple(note["caption"].strip() for note in notes),
                objects.get(image_id, frozenset()),
            )
            for image_id, notes in sorted(captions.imgToAnns.items())
        )
    except (KeyError, TypeError, AttributeError) as error:
        raise CaplibError(
            f"{captions_file} or {instances_file.name} is not in COCO's format ({error!r}). Download them again."
        ) from error


def open_coco(path: str | Path) -> "COCO":
    """pycocotools' index of a file. `COCO(path)` would read it in the system's encoding, and print as it goes.

    >>> from caplib.data.demo import demo_data
    >>> len(open_coco(demo_data() / "coco/annotations/captions_traindemo.json").imgs)
    400
    """
    from pycocotools.coco import COCO  # it loads slowly, and every command imports this module

    path = Path(path).expanduser()
    coco = COCO()
    coco.dataset = store.read_json(path, without="segmentation")  # outlines are most of an instances file
    with contextlib.redirect_stdout(io.StringIO()):
        coco.createIndex()
    return coco


def arms(data: str | Path, sizes: SplitConfig) -> dict[str, Corpus]:
    """The corpora "coco-all" and "coco-people": equal in size, with one test set of people.

    No photo that either arm validates or tests on is in either arm's training set.

    >>> from caplib.data.demo import demo_data
    >>> both = arms(demo_data(), SplitConfig(train=220, validation=30, test=60))
    >>> both["coco-all"].test == both["coco-people"].test
    True
    """
    data = Path(data).expanduser()
    training_pool, held_out_pool = _two_pools(data)
    one_pool = training_pool is held_out_pool
    held_out_people = _people(held_out_pool)
    test = held_out_people[: min(sizes.test, int(len(held_out_people) * (0.3 if one_pool else 0.75)))]
    rest = _shuffled(_without(held_out_pool, test), sizes.seed)
    count = min(sizes.validation, len(held_out_people) // 10 if one_pool else len(_people(rest)))
    validation = {"coco-all": rest[:count], "coco-people": _people(rest)[:count]}

    rest = _without(training_pool, test, *validation.values())
    count = min(sizes.train, len(_people(rest)))
    if min(count, len(test), len(validation["coco-all"])) < 2:
        raise CaplibError(
            f"{data / 'coco'} has too few photos of people for three sets: {len(held_out_people)} to hold out and "
            f"{count} to train on. Use a larger pool, such as val2017."
        )
    rest = _training_order(rest, count, sizes.seed)
    train = {"coco-all": rest[:count], "coco-people": _people(rest)[:count]}
    files = tuple(dict.fromkeys(captions_file(data, kind) for kind in ("train", "val")))
    return {arm: Corpus(tuple(train[arm]), tuple(validation[arm]), tuple(test), files) for arm in train}


def _training_order(pool: Sequence[Example], count: int, seed: int) -> list[Example]:
    """The first of the seed's shuffles in which the first `count` photos have the share of people that is wanted."""
    least, most = _GENERAL_PEOPLE
    for attempt in range(_DRAWS):
        order = _shuffled(pool, seed, attempt) if attempt else _shuffled(pool, seed)
        if least <= person_share(order[:count]) <= most:
            return order
    raise CaplibError(
        f"The general training set needs people in {least:.0%} to {most:.0%} of its {count:,} photos, and none of "
        f"{_DRAWS} random draws gave that. People are in {person_share(pool):.0%} of the photos that it is drawn from. "
        "Use a pool that has not been filtered, such as val2017."
    )


def people_of_general_set(data: Path, sizes: SplitConfig) -> Corpus:
    """The corpus "coco-all" without its photos that show no person. Nothing takes their place."""
    general = arms(data, sizes)["coco-all"]
    return replace(general, train=tuple(_people(general.train)), validation=tuple(_people(general.validation)))


def without_people(data: Path, sizes: SplitConfig) -> tuple[Example, ...]:
    """The first `sizes.test` held-out photos with no person that neither arm trains or validates on."""
    used = [split for arm in arms(data, sizes).values() for split in arm.splits.values()]
    return tuple(example for example in _without(_two_pools(data)[1], *used) if not example.has_person)[: sizes.test]


def _two_pools(data: Path) -> tuple[Sequence[Example], Sequence[Example]]:
    return read_pool(data, first_pool(data, "train")), read_pool(data, first_pool(data, "val"))


def _people(examples: Iterable[Example]) -> list[Example]:
    return [example for example in examples if example.has_person]


def _without(examples: Iterable[Example], *taken: Iterable[Example]) -> list[Example]:
    ids = {example.id for some in taken for example in some}
    return [example for example in examples if example.id not in ids]


def _shuffled(examples: Iterable[Example], *seeds: int) -> list[Example]:
    """Ordered by a hash of the id, which no library's version can change."""
    return sorted(examples, key=lambda example: store.fingerprint(*seeds, example.id))
