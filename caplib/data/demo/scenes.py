"""The demo's scenes: simple enough to draw and to learn in seconds."""

import random
from dataclasses import dataclass

from PIL import Image, ImageDraw

COLOURS = {"red": "#d62728", "blue": "#1f4fd6", "yellow": "#ffd400", "purple": "#8e35c9"}
# The sky's colour and the ground's.
PLACES = {
    "grass": ("#bfe3ff", "#4caf50"),
    "beach": ("#36b5d8", "#f0d79a"),
    "snow": ("#9aa7b8", "#dde7f2"),
    "street": ("#f3b98b", "#55565c"),
}
ACTIONS = ("standing", "jumping", "lying")
THINGS = {"car": "car", "kite": "kite", "ball": "sports ball", "umbrella": "umbrella"}  # and COCO's name for each
_USUAL = {"grass": "ball", "beach": "umbrella", "snow": "kite", "street": "car"}
_PLAIN = ("#8c8c8c", "#7a5230", "#1d6b55")  # a second thing's colours, which no caption names
# Height in pixels, and whether the figure has long hair and a dress.
_PEOPLE = {"baby": (70, False), "boy": (105, False), "girl": (105, True), "man": (175, False), "woman": (175, True)}
_SKIN = ("#f2c9a0", "#c98e5a", "#8a5a36")
_SIDE = 224


@dataclass(frozen=True)
class Scene:
    """A person doing something, or a thing, of one colour in one place. An `other` thing may be there too."""

    subject: str
    colour: str
    place: str
    action: str | None
    other: str | None = None
    seed: int = 0  # of its captions' wording


def random_scene(rng: random.Random, subject: str, alone: bool = False) -> Scene:
    """Most scenes have a second thing, mostly the place's usual one. So a model is tempted to guess it."""
    action = None if subject in THINGS else rng.choice(ACTIONS)
    colour, place = rng.choice(list(COLOURS)), rng.choice(list(PLACES))
    other = rng.choices([None, _USUAL[place], rng.choice(list(THINGS))], weights=[3, 6, 1])[0]
    return Scene(subject, colour, place, action, None if alone or other == subject else other, rng.getrandbits(32))


def any_of(rng: random.Random, phrases: str) -> str:
    """One of these phrases, which commas part. The later ones are ever rarer, as words are in real text."""
    choices = phrases.split(", ")
    return rng.choices(choices, weights=[rank**-2.3 for rank in range(1, len(choices) + 1)])[0]


def draw(scene: Scene, rng: random.Random) -> tuple[Image.Image, dict[str, list[int]]]:
    """The picture, and each object's box as x, y, width, height, by COCO's name for it."""
    picture, boxes = _backdrop(scene.place, rng), {}
    if scene.action is None:
        sprite = _fitted(_thing(scene.subject, COLOURS[scene.colour]), 130, rng)
    else:
        sprite = _person(scene, rng.choice(_SKIN)).rotate(90 if scene.action == "lying" else 0)
        sprite = _fitted(sprite, _PEOPLE[scene.subject][0], rng)
    x = rng.randint(4, _SIDE - sprite.width - 4)
    y = max(0, rng.randint(195, 218) - sprite.height - (30 if scene.action == "jumping" else 0))
    if scene.other:  # further away, and on the side that has more room
        small = _fitted(_thing(scene.other, rng.choice(_PLAIN)), rng.randint(18, 54), rng)
        left = 4 if 2 * x + sprite.width > _SIDE else _SIDE - small.width - 4
        top = rng.randint(128, 150) - small.height
        picture.paste(small, (left, top), small)
        boxes[THINGS[scene.other]] = [left, top, *small.size]
    picture.paste(sprite, (x, y), sprite)
    return picture, {THINGS.get(scene.subject, "person"): [x, y, *sprite.size], **boxes}


def _backdrop(place: str, rng: random.Random) -> Image.Image:
    sky, ground = PLACES[place]
    picture = Image.new("RGB", (_SIDE, _SIDE), sky)
    horizon = rng.randint(85, 125)
    pen = ImageDraw.Draw(picture)
    pen.rectangle((0, horizon, _SIDE, _SIDE), fill=ground)
    if place == "street":
        for x in range(rng.randint(-40, 0), _SIDE, 50):
            pen.rectangle((x, horizon + 45, x + 28, horizon + 50), fill="white")
    return picture


def _fitted(sprite: Image.Image, about: int, rng: random.Random) -> Image.Image:
    size = round(about * rng.uniform(0.92, 1.08))
    sprite = sprite.resize((size, size), Image.Resampling.LANCZOS)
    return sprite.crop(sprite.getbbox())


def _person(scene: Scene, skin: str) -> Image.Image:
    sprite = Image.new("RGBA", (200, 200))
    pen, colour = ImageDraw.Draw(sprite), COLOURS[scene.colour]
    height, dress = _PEOPLE[scene.subject]
    head = 20 if height > 150 else 30  # children have larger heads
    hand, foot = ((70, 25), 60) if scene.action == "jumping" else ((40, 125), 14)
    for side in (-1, 1):
        pen.line((100 + 10 * side, 120, 100 + foot * side, 197), fill=skin if dress else "#222222", width=15)
        pen.line((100 + 16 * side, 66, 100 + hand[0] * side, hand[1]), fill=colour, width=14)
    hem = (48, 158) if dress else (25, 130)
    pen.polygon([(78, 55), (122, 55), (100 + hem[0], hem[1]), (100 - hem[0], hem[1])], fill=colour)
    if scene.subject != "baby":
        pen.ellipse((94 - head, 58 - 2 * head, 106 + head, 88 if dress else 40), fill="#3b2412")
    pen.ellipse((102 - head, 66 - 2 * head, 98 + head, 62), fill=skin)
    for side in (-1, 1):
        pen.circle((100 + side * head * 0.35, 61 - head), 3, fill="black")
    return sprite


def _thing(name: str, colour: str) -> Image.Image:
    sprite = Image.new("RGBA", (200, 200))
    pen = ImageDraw.Draw(sprite)
    if name == "car":
        pen.rounded_rectangle((2, 95, 198, 150), 14, fill=colour)
        pen.polygon([(40, 96), (62, 52), (138, 52), (165, 96)], fill="#dff3ff", outline=colour, width=9)
        for x in (48, 152):
            pen.circle((x, 152), 23, fill="silver", outline="black", width=13)
    elif name == "kite":
        pen.line([(100, 135), (80, 160), (115, 175), (90, 198)], fill="black", width=4)
        pen.polygon([(100, 2), (160, 55), (100, 140), (40, 55)], fill=colour, outline="black", width=3)
        pen.line([(40, 55), (160, 55), (100, 55), (100, 2), (100, 140)], fill="black", width=3)
    elif name == "ball":
        pen.circle((100, 100), 65, fill=colour, outline="black", width=3)
        pen.ellipse((72, 36, 128, 164), outline="white", width=6)
    else:
        pen.line((100, 80, 100, 180), fill="black", width=6)
        pen.arc((68, 160, 103, 198), 0, 180, fill="black", width=6)
        pen.pieslice((8, 10, 192, 170), 180, 360, fill=colour, outline="black", width=3)
    return sprite
