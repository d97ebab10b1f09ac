"""The demo's scenes described in Arabic. The phrases are model-written."""

import random

from caplib.data.demo.scenes import Scene, any_of

# The ways to say each fact, from the commonest. All the things are feminine, and so are clothes.
_WORDS = {
    "man": "رجل, شخص, شاب, سائح, زائر, لاعب",
    "boy": "ولد, طفل, صبي, مراهق, تلميذ",
    "woman": "امرأة, سيدة, شابة, سائحة, زائرة",
    "girl": "فتاة, طفلة, بنت, مراهقة, تلميذة",
    "car": "سيارة, عربة, مركبة",
    "kite": "طائرة ورقية, لعبة",
    "ball": "كرة, لعبة",
    "umbrella": "مظلة, شمسية",
    "grass": "على العشب, في حقل, في حديقة, في ملعب, في مرج",
    "beach": "على الشاطئ, على الرمال, عند البحر, عند المحيط, على الساحل",
    "snow": "في الثلج, على الجليد, في الثلوج, على منحدر",
    "street": "في الشارع, على الطريق, في المدينة, على الرصيف",
    # Verbs, after the prefix of the gender.
    "standing": "قف, نظر, بتسم, نتظر, راقب",
    "jumping": "قفز, لعب, رقص, لوح, حتفل",
    "lying": "ستلقي, نام, ستريح, تمدد, سترخي",
}
# Masculine and feminine.
_COLOURS = {
    "red": ("أحمر", "حمراء"),
    "blue": ("أزرق", "زرقاء"),
    "yellow": ("أصفر", "صفراء"),
    "purple": ("بنفسجي", "بنفسجية"),
}
_OF_PEOPLE = (
    "{subject} {gender}رتدي اللون ال{masculine} {gender}{action} {place}",
    "{subject} بملابس {feminine} {gender}{action} {beside_or_place}",
    "هناك {subject} {gender}{action} {beside_or_place}",
    "صورة {subject} بملابس {feminine} {place}",
    "{subject} {gender}رتدي ملابسَ {feminine} {gender}{action} {place}",
)
_OF_THINGS = (
    "{subject} {feminine} {place}",
    "هناك {subject} {feminine} {beside_or_place}",
    "صورة {subject} {feminine} {beside_or_place}",
    "توجد {subject} {feminine} {place}",
    "{subject} لونُها {masculine} {place}",
)


def arabic_captions(scene: Scene) -> list[str]:
    """Five captions, the same each time, of which the last has a diacritic."""
    rng, (masculine, feminine) = random.Random(scene.seed), _COLOURS[scene.colour]
    gender = "ي" if scene.subject in ("man", "boy") else "ت"

    def filled(form: str) -> str:
        words = {slot: any_of(rng, _WORDS[fact]) for slot, fact in vars(scene).items() if fact in _WORDS}
        beside = f"بجانب {words['other']}" if scene.other else words["place"]
        return form.format(**words, beside_or_place=beside, gender=gender, masculine=masculine, feminine=feminine)

    return [filled(form) for form in (_OF_PEOPLE if scene.action else _OF_THINGS)]
