"""The demo's scenes described in Arabic. The phrases are model-written."""

from caplib.data.demo.scenes import Scene

_SUBJECTS = {
    "man": "رجل",
    "boy": "ولد",
    "woman": "امرأة",
    "girl": "فتاة",
    "car": "سيارة",
    "kite": "طائرة ورقية",
    "ball": "كرة",
    "umbrella": "مظلة",
}
# Masculine and feminine. All four things are feminine, and so are clothes.
_COLOURS = {
    "red": ("أحمر", "حمراء"),
    "blue": ("أزرق", "زرقاء"),
    "yellow": ("أصفر", "صفراء"),
    "purple": ("بنفسجي", "بنفسجية"),
}
_PLACES = {"grass": "على العشب", "beach": "على الشاطئ", "snow": "في الثلج", "street": "في الشارع"}
_VERBS = {"standing": "قف", "jumping": "قفز", "lying": "ستلقي", "wearing": "رتدي"}  # after the prefix of the gender


def arabic_captions(scene: Scene) -> list[str]:
    """Five captions, of which the last has a diacritic."""
    subject, place, (masculine, feminine) = _SUBJECTS[scene.subject], _PLACES[scene.place], _COLOURS[scene.colour]
    if scene.action is None:
        return [
            f"{subject} {feminine} {place}",
            f"هناك {subject} {feminine} {place}",
            f"صورة {subject} {feminine}",
            f"توجد {subject} {feminine} {place}",
            f"{subject} لونُها {masculine} {place}",
        ]
    does, wears = (("ي" if scene.subject in ("man", "boy") else "ت") + _VERBS[v] for v in (scene.action, "wearing"))
    return [
        f"{subject} {wears} اللون ال{masculine} {does} {place}",
        f"{subject} بملابس {feminine} {does} {place}",
        f"هناك {subject} {does} {place}",
        f"صورة {subject} بملابس {feminine}",
        f"{subject} {wears} ملابسَ {feminine} {does} {place}",
    ]
