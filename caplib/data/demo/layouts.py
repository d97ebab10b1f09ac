"""The demo's data folder: drawn scenes saved in the layouts of COCO, CIFAR-100, Flickr8k, Stanford 40 and GloVe.

The demo then runs on the readers that real data runs on.
"""

import gzip
import random
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from caplib import store
from caplib.data import arabic, flickr8k, tasks
from caplib.data.demo import scenes
from caplib.data.demo.arabic import arabic_captions
from caplib.data.demo.english import english_captions
from caplib.data.examples import Example
from caplib.data.tasks import STANFORD40
from caplib.text import clean

_FOLDER = "demo-data"
_POOLS = {"traindemo": (220, 180), "valdemo": (90, 30)}  # scenes with a person, and without
_CLASS_SIZES = {"train": 32, "test": 8}
_ADULTS_AND_CHILDREN = ("man", "woman", "boy", "girl")


def demo_data() -> Path:
    """Draw the data unless it is there, and give its folder.

    >>> (demo_data() / "coco" / "annotations").is_dir()
    True
    """
    version = store.fingerprint(*map(store.digest, sorted(Path(__file__).parent.glob("*.py"))))
    folder = store.home() / _FOLDER / version
    with store.locked(folder):
        if not store.is_finished(folder, version):
            rng = random.Random(0)
            training = _write_pool(folder, "traindemo", rng, first_id=1)
            held_out = _write_pool(folder, "valdemo", rng, first_id=1001)
            _write_classes(folder, rng, tasks.CIFAR_PEOPLE)
            _write_classes(folder, rng, list(scenes.THINGS))
            _write_actions(folder, rng)
            _write_flickr8k(folder, training, held_out)
            _write_vectors(folder, training)
            store.write_manifest(folder / store.MANIFEST, fingerprint=version)
    return folder


def are_drawn(examples: Sequence[Example]) -> bool:
    """Whether these are the demo's scenes, whose scores are no result even in a study of one's own."""
    return examples[0].photo.resolve().is_relative_to((store.home() / _FOLDER).resolve())


def _write_pool(folder: Path, pool: str, rng: random.Random, first_id: int) -> dict[Path, scenes.Scene]:
    people, things = _POOLS[pool]
    subjects = rng.choices(_ADULTS_AND_CHILDREN, k=people) + rng.choices(list(scenes.THINGS), k=things)
    rng.shuffle(subjects)
    categories = {name: number for number, name in enumerate(["person", *scenes.THINGS.values()], 1)}
    (folder / "coco" / pool).mkdir(parents=True, exist_ok=True)
    drawn, images, captions, boxes = {}, [], [], []
    for image_id, subject in enumerate(subjects, first_id):
        scene, photo = scenes.random_scene(rng, subject), folder / "coco" / pool / f"{image_id:012}.png"
        picture, objects = scenes.draw(scene, rng)
        picture.save(photo)
        drawn[photo] = scene
        names = {"file_name": photo.name, "flickr_url": photo.name}  # its Flickr8k shows the same scenes
        images.append({"id": image_id, **names, "width": picture.width, "height": picture.height})
        captions += [{"image_id": image_id, "caption": caption} for caption in english_captions(scene)]
        for name, box in objects.items():
            boxes.append({"image_id": image_id, "category_id": categories[name], "bbox": box, "iscrowd": 0})
    kinds = [{"id": number, "name": name} for name, number in categories.items()]
    for name, notes, extra in (("captions", captions, {}), ("instances", boxes, {"categories": kinds})):
        numbered = [{"id": number, **note} for number, note in enumerate(notes, 1)]
        path = folder / "coco" / "annotations" / f"{name}_{pool}.json"
        store.write_json(path, {"images": images, "annotations": numbered, **extra}, indent=None)
    return drawn


def _write_classes(folder: Path, rng: random.Random, names: Sequence[str]) -> None:
    for split, count in _CLASS_SIZES.items():
        for name in names:
            (target := folder / "cifar100" / split / name).mkdir(parents=True, exist_ok=True)
            for number in range(count):
                picture, _ = scenes.draw(scenes.random_scene(rng, name, alone=True), rng)
                picture.resize((32, 32)).save(target / f"{number}.png")


def _write_actions(folder: Path, rng: random.Random) -> None:
    (photos := folder / STANFORD40 / "JPEGImages").mkdir(parents=True, exist_ok=True)
    for split, count in _CLASS_SIZES.items():
        names = {f"{action}_{split}{number}.jpg": action for action in scenes.ACTIONS for number in range(count)}
        for name, action in names.items():
            scene = replace(scenes.random_scene(rng, rng.choice(_ADULTS_AND_CHILDREN)), action=action)
            scenes.draw(scene, rng)[0].save(photos / name)
        store.write_text(folder / STANFORD40 / "ImageSplits" / f"{split}.txt", "\n".join(names))


def _write_flickr8k(folder: Path, training: dict[Path, scenes.Scene], held_out: dict[Path, scenes.Scene]) -> None:
    """The same pictures again: the cache knows them by their bytes, so they cost no second encoding."""
    (folder / flickr8k.PHOTOS).mkdir(parents=True, exist_ok=True)
    drawn = training | held_out
    for photo in drawn:
        shutil.copyfile(photo, folder / flickr8k.PHOTOS / photo.name)
    said = {photo: arabic_captions(scene) for photo, scene in drawn.items()}
    files = {
        "Flickr8k.token.txt": ({photo: english_captions(scene) for photo, scene in drawn.items()}, "\n"),
        arabic.REFERENCES: ({photo: some[:3] for photo, some in said.items()}, "\n"),
        arabic.REVISED: ({photo: some[2:] for photo, some in said.items()}, "\r\n"),
    }
    for name, (captions, end) in files.items():
        lines = (f"{photo.name}#{n}\t{text}{end}" for photo, some in captions.items() for n, text in enumerate(some))
        store.write_text(folder / flickr8k.TEXT / name, "".join(lines))
    sentences = "\n".join(caption for photo in training for caption in said[photo])
    store.write_bytes(folder / arabic.SENTENCES, gzip.compress(sentences.encode(), mtime=0))
    for split, photos in (("train", list(training)[:240]), ("dev", list(held_out)[60:]), ("test", list(held_out)[:60])):
        store.write_text(
            folder / flickr8k.TEXT / f"Flickr_8k.{split}Images.txt", "".join(f"{p.name}\n" for p in photos)
        )


def _write_vectors(folder: Path, training: dict[Path, scenes.Scene]) -> None:
    from gensim.models import Word2Vec  # slow to import, and needed once

    sentences = [
        clean(caption, how)
        for s in training.values()
        for caption in english_captions(s)
        for how in ("standard", "thesis")
    ]
    vectors = Word2Vec(sentences, vector_size=32, window=2, sg=1, min_count=1, sample=0, epochs=5, seed=0, workers=1).wv
    (folder / "vectors").mkdir(exist_ok=True)
    vectors.save_word2vec_format(str(folder / "vectors" / "demo-word2vec.32d.txt"), write_header=False)
