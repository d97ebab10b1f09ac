"""A small photo set with groups, and study files on it. The photos are noise, and the captions made up."""

import json

import numpy as np
from PIL import Image

from caplib import store

PLACES = ("road", "beach", "forest")
TOP = 'title = "Does it help?"\ncaptions = "captions.csv"\nimages = "images"\ngroup = "place"\n'


def caption(number, variant=0):
    return f"a {('wide', 'narrow', 'quiet', 'busy')[(number + variant) % 4]} {PLACES[number % 3]} seen from high above"


def lay_out(folder, photos=48):
    """The last 18 photos test, and the 9 before them validate. Also writes right.json and wrong.json."""
    (folder / "images").mkdir(parents=True)
    rows = ["image,caption,split,place"]
    for n in range(photos):
        pixels = np.random.default_rng(n).integers(256, size=(8, 8, 3), dtype="uint8")
        Image.fromarray(pixels).resize((64, 48)).save(folder / "images" / f"{n}.png")
        split = "test" if n >= photos - 18 else "val" if n >= photos - 27 else "train"
        rows += [f"{n}.png,{text},{split},{PLACES[n % 3]}" for text in (caption(n), f"photo {n} of a {PLACES[n % 3]}")]
    store.write_text(folder / "captions.csv", "\n".join(rows))
    for name, shift in (("right", 0), ("wrong", 1)):
        said = [{"image_id": f"{n}.png", "caption": caption(n + shift)} for n in range(photos)]
        store.write_text(folder / f"{name}.json", json.dumps(said))
    return folder


def study_file(folder, body, top=TOP, name="study.toml"):
    store.write_text(folder / name, top + body)
    return folder / name
