import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from caplib.errors import CaplibError
from caplib.evaluation import meteor
from caplib.text import clean
from caplib.text.cleaning import readable
from caplib.text.languages import language

ISO_639_1 = """aa ab ae af ak am an ar as av ay az ba be bg bi bm bn bo br bs ca ce ch co cr cs cu cv cy da de dv dz ee
el en eo es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz ia id ie ig ii ik io is it iu ja jv
ka kg ki kj kk kl km kn ko kr ks ku kv kw ky la lb lg li ln lo lt lu lv mg mh mi mk ml mn mr ms mt my na nb nd ne ng nl
nn no nr nv ny oc oj om or os pa pi pl ps pt qu rm rn ro ru rw sa sc sd se sg si sk sl sm sn so sq sr ss st su sv sw ta
te tg th ti tk tl tn to tr ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu""".split()


def test_every_code_has_a_record():
    records = [language(code) for code in ISO_639_1]
    assert all(clean("Taxi, 7!", lang=record.code) for record in records)
    assert {r.code for r in records if r.right_to_left} == set("ae ar dv fa he ks ps sd ug ur yi".split())
    assert {r.code for r in records if not r.spaced} == set("ii ja km lo my th zh".split())


@pytest.mark.parametrize(
    ("given", "meant"), [("German", "de"), ("deu", "de"), ("pt-BR", "pt"), ("ZH", "zh"), ("jp", "ja")]
)
def test_an_unknown_code_names_the_one_that_was_meant(given, meant):
    with pytest.raises(CaplibError, match=f'Did you mean "{meant}"'):
        language(given)


def test_a_cleaning_of_another_language_is_refused():
    with pytest.raises(CaplibError, match="thesis cleaning is for English"):
        clean("ein Hund", "thesis", "de")
    with pytest.raises(CaplibError, match="--lang ar"):
        clean("a dog", "unfolded")


@pytest.mark.parametrize(
    ("lang", "caption", "words", "written"),
    [
        ("es", "¿Un NIÑO dice «¡hola!»?", "un niño dice hola", None),
        ("de", "Ein „großes“ T-Shirt für 3,50 €.", "ein großes t-shirt für 3,50", None),
        ("el", "ΕΝΑΣ ΣΚΥΛΟΣ τρέχει;", "ενας σκυλος τρέχει", None),
        ("tr", "IRMAK İstanbul’da", "ırmak istanbul'da", None),
        ("fr", "L’homme qu'on voit aujourd'hui", "l' homme qu' on voit aujourd'hui", "l'homme qu'on voit aujourd'hui"),
        ("it", "Un'auto sull'erba", "un' auto sull' erba", "un'auto sull'erba"),
        ("hi", "बिल्ली कुर्सी पर है।", "बिल्ली कुर्सी पर है", None),
        ("ta", "நாய் புல்லில் ஓடுகிறது.", "நாய் புல்லில் ஓடுகிறது", None),
        ("he", 'כֶּלֶב של צה"ל.', "כלב של צה״ל", None),
        ("fa", "يك سگ مي\u200cدود، ۲ بار", "یک سگ می\u200cدود ۲ بار", None),
        ("ko", "개가 달린다.", "개가 달린다", None),
        ("zh", "穿Ｔ恤的人，在New York。", "穿 t 恤 的 人 在 new york", "穿t恤的人在new york"),
        ("ja", "犬がｺｰﾋｰを見る。", "犬 が コ ー ヒ ー を 見 る", "犬がコーヒーを見る"),
        ("th", "เด็กดื่มน้ำ ที่บ้าน", "เด็ ก ดื่ ม น้ำ ที่ บ้า น", "เด็กดื่มน้ำที่บ้าน"),
        ("bo", "ཁྱི་ནག་པོ།", "ཁྱི ནག པོ", "ཁྱི་ནག་པོ"),
    ],
)
def test_what_a_model_learns_and_writes(lang, caption, words, written):
    assert readable(caption, "standard", lang) == words.split()
    assert language(lang).join(words.split()) == (written or words)


@pytest.mark.parametrize(
    ("lang", "first", "second"),
    [
        ("de", "STRASSE", "Stra\u00adße"),
        ("el", "ΓΑΤΟΣ", "γατοσ"),
        ("fr", "l' œuf", "L’oeuf"),
        ("ru", "ребёнок", "Ребенок"),
        ("ro", "şi", "și"),
        ("hi", "२ कुत्ते", "2 कुत्ते"),
        ("fa", "كودك ٢ بازي", "کودک ۲ بازی"),
        ("fa", "می\u200cدود سگ\u200cها", "میدود سگها"),
        ("fa", "می\u200cدود سگ\u200cها", "می دود سگ ها"),
        ("ur", "ايك", "ایک"),
    ],
)
def test_spellings_that_score_alike(lang, first, second):
    assert clean(first, lang=lang) == clean(second, lang=lang)


@pytest.mark.parametrize(
    ("lang", "first", "second"),
    [("tr", "ılık", "ilik"), ("es", "año", "ano"), ("hi", "काल", "कील"), ("th", "ป่า", "ป้า"), ("my", "ကား", "ကာ")],
)
def test_words_that_stay_apart(lang, first, second):
    assert clean(first, lang=lang) != clean(second, lang=lang)


@pytest.mark.parametrize("lang", ["zh", "ja", "th"])
@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("狗跑のー。เด็าน้ำTv3.5-"), st.sampled_from(["", " ", "\u3000"]))))
def test_spacing_changes_nothing_in_a_script_without_spaces(lang, pairs):
    spaced, unspaced = "".join(map("".join, pairs)), "".join(character for character, _ in pairs)
    assert clean(spaced, lang=lang) == clean(unspaced, lang=lang)


@pytest.mark.parametrize("lang", ["de", "fr", "fa", "tr", "zh"])
@settings(derandomize=True, deadline=None)
@given(text=st.text())
def test_words_hold_no_space_and_ignore_unicode_form(lang, text):
    words = clean(text, lang=lang)
    assert " ".join(words).split() == words
    assert clean(unicodedata.normalize("NFD", text), lang=lang) == words


@pytest.mark.skipif(not meteor.available(), reason="needs Java")
@pytest.mark.parametrize(
    ("lang", "said", "reference", "matches"),
    [("de", "hunde", "hund", True), ("ru", "собаки", "собака", True), ("pl", "hunde", "hund", False)],
)
def test_meteor_matches_stems_where_it_has_a_stemmer(lang, said, reference, matches):
    assert (meteor.meteor_scores({"1": [reference]}, {"1": [said]}, lang)[0] > 0) == matches


def test_both_places_of_a_vietnamese_tone_mark_match_and_other_tones_do_not():
    assert clean("Hòa khỏe, thúy xóa lũy", lang="vi") == clean("hoà khoẻ thuý xoá luỹ", lang="vi")
    assert clean("hoàng quý mùa của tuổi", lang="vi") == ["hoàng", "quý", "mùa", "của", "tuổi"]
    assert len(set(clean("hòa hóa họa hoa", lang="vi"))) == 4
