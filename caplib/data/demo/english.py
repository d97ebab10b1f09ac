"""The demo's scenes described in English. The phrases are model-written.

As people do, each caption mentions only some of the scene, and now and then takes an unusual word.
"""

import random

from caplib.data.demo.scenes import Scene, any_of

# The ways to say each fact, from the commonest.
_WORDS = {
    "man": "man, person, guy, gentleman, fellow, father, tourist, stranger, visitor, neighbour",
    "woman": "woman, person, lady, mother, tourist, stranger, visitor, dancer, teacher",
    "boy": "boy, child, kid, son, youngster, lad, schoolboy, pupil",
    "girl": "girl, child, kid, daughter, youngster, schoolgirl, sister, pupil",
    "car": "car, vehicle, taxi, van, sedan, hatchback",
    "kite": "kite, toy, glider",
    "ball": "ball, toy, football, basketball, volleyball",
    "umbrella": "umbrella, parasol, sunshade, canopy",
    "red": "red, crimson, scarlet, ruby, cherry",
    "blue": "blue, navy, sapphire, cobalt, royal",
    "yellow": "yellow, gold, lemon, mustard, canary",
    "purple": "purple, violet, lilac, plum, lavender, mauve",
    "standing": "standing, posing, waiting, watching, staring, pausing, listening, thinking, daydreaming",
    "jumping": "jumping, leaping, playing, dancing, cheering, hopping, waving, bouncing, exercising, celebrating",
    "lying": "lying, resting, sleeping, relaxing, napping, stretching, dozing, lounging, dreaming, sprawling",
    "grass": "on the grass, in a field, on the lawn, in a park, in a meadow, in a garden, in a yard, on a pitch",
    "beach": "on the beach, on the sand, by the sea, by the ocean, on the shore, at the coast, by a bay, on a dune",
    "snow": "in the snow, on the ice, in the cold, in the frost, on a slope, on a glacier, in a blizzard",
    "street": "on the street, on a road, on the asphalt, on a highway, in a lane, on a motorway, on a driveway",
    "beside": "beside, near, by, with, alongside, behind",
    "clothes": "outfit, shirt, top, jacket, sweater, coat, costume, uniform, jersey, blouse, tunic, raincoat",
    "looks": "young, happy, smiling, cheerful, quiet, lonely, calm, friendly, serious, curious, tired, shy, proud",
    "seems": "big, shiny, new, bright, plain, pretty, clean, forgotten, cheap, lost, simple, handsome, borrowed",
}
_OF_PEOPLE = (
    "A {subject} in {colour} is {action} {place}.",
    "A {subject} dressed in {colour} is {action} {place}.",
    "A {subject} in a {colour} {clothes} {action} {place}.",
    "There's a {looks} {subject} {action} {place}.",
    "A {looks} {subject} wearing {colour} is {action}.",
)
_OF_THINGS = (
    "A {colour} {subject} {place}.",
    "There's a {colour} {subject} {place}.",
    "A {seems} {colour} {subject} is {place}.",
    "The {subject} {place} is {colour}.",
    "A picture of a {seems} {colour} {subject}.",
)
_OF_PEOPLE_BESIDE = (
    "A {subject} is {action} {beside} a {other} {place}.",
    "A {subject} in {colour} is {action} {beside} a {other}.",
)
_OF_THINGS_BESIDE = (
    "A {colour} {subject} {beside} a {other} {place}.",
    "There's a {seems} {subject} {beside} a {other}.",
)


def english_captions(scene: Scene) -> list[str]:
    """Five captions, the same each time. If the scene has a second thing, three of them name it."""
    rng = random.Random(scene.seed)
    alone, beside = (_OF_PEOPLE, _OF_PEOPLE_BESIDE) if scene.action else (_OF_THINGS, _OF_THINGS_BESIDE)
    forms = [beside[0], *beside, *rng.sample(alone, 2)] if scene.other else list(alone)
    rng.shuffle(forms)
    facts = {name: name for name in ("beside", "clothes", "looks", "seems")} | vars(scene)
    return [
        form.format(**{slot: any_of(rng, _WORDS[fact]) for slot, fact in facts.items() if fact in _WORDS})
        .replace("A umbrella", "An umbrella")
        .replace("a umbrella", "an umbrella")
        for form in forms
    ]
