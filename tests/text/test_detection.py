import pytest

from caplib.errors import CaplibError
from caplib.text.detection import check_language

CAPTIONS = {
    "en": ["A dog is on the grass.", "Two men with a kite.", "A slice of pizza"],
    "de": ["Ein Hund läuft auf der Wiese.", "Zwei Männer mit einem Drachen.", "Eine Pizza"],
    "es": ["Un perro corre por el césped.", "Dos hombres con una cometa.", "Una porción de pizza"],
    "fr": ["Un chien court dans le parc.", "Deux hommes avec un cerf-volant.", "Une part de pizza"],
    "ar": ["كلب يجري على العشب", "رجلان مع طائرة ورقية", "بيتزا في صحن"],
    "fa": ["يك سگ روي چمن است", "دو مرد با بادبادک", "پیتزا در بشقاب"],
    "ur": ["ایک کتا گھاس پر ہے", "دو آدمی پتنگ کے ساتھ ہیں", "پلیٹ میں پیزا"],
    "hi": ["कुत्ता घास पर है", "दो आदमी और पतंग"],
    "zh": ["草地上的狗", "一个iPhone", "两个男人放风筝"],
    "ja": ["芝生の上の犬", "男性二人が凧揚げ中"],
    "ko": ["잔디 위의 개", "연을 날리는 남자"],
    "th": ["หมาวิ่งบนหญ้า", "ผู้ชายเล่นว่าว"],
    "ru": ["собака на траве", "двое мужчин"],
}


@pytest.mark.parametrize("lang", CAPTIONS)
def test_captions_pass_as_their_own_language(lang):
    check_language(CAPTIONS[lang], lang, "refs.json")


@pytest.mark.parametrize(
    ("lang", "given"),
    [
        *((lang, "en") for lang in CAPTIONS if lang != "en"),
        *[("fa", "ar"), ("ur", "ar"), ("ar", "fa"), ("ur", "fa"), ("en", "ar"), ("en", "zh"), ("en", "sw")],
        *[("de", "es"), ("zh", "ko"), ("hi", "bn")],
    ],
)
def test_another_language_is_refused_with_its_code(lang, given):
    with pytest.raises(CaplibError, match=rf"refs\.json .* Pass --lang {lang}\b"):
        check_language(CAPTIONS[lang], given, "refs.json")


@pytest.mark.parametrize(
    ("captions", "lang"),
    [
        (["Los Angeles skyline", "Las Vegas at night", "Rio de Janeiro", "A street in El Paso"], "en"),
        (["dog, grass, running", "no acute findings", "", "42"], "en"),
        (["A sign that says 出口", "A shop called مطعم"], "en"),
        (["con mèo nằm trên ghế", "em bé đang ăn"], "en"),
        (["Un can corre polo parque de Vigo", "Dous homes con un papaventos en Lugo"], "gl"),
        (["pas na travi"], "sr"),
        (["пас на трави"], "sr"),
        ([], "de"),
    ],
)
def test_what_is_not_plain_passes(captions, lang):
    check_language(captions, lang, "refs.json")
