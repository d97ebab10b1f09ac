"""`--lang` in the commands that read captions. The captions are model-written."""

import json

import made_up
import pytest

from caplib.evaluation import meteor
from caplib.evaluation.results import write_result
from caplib.evaluation.scoring import evaluate

CAPTIONS = {
    "de": ["Ein Hund läuft über die Straße.", "Zwei Kinder spielen im Schnee.", "Eine Frau sitzt auf einem Stuhl."],
    "es": ["¿Un niño corre en la playa?", "Dos perros juegan con una pelota.", "El autobús pasa por el puente."],
    "hi": ["एक लड़की किताब पढ़ रही है।", "दो कुत्ते घास पर दौड़ते हैं।", "नीली बस पुल के नीचे खड़ी है।"],
    "zh": ["一只黑狗在草地上奔跑。", "两个孩子正在堆雪人。", "红色的火车穿过大桥。"],
    "fa": ["یک کودک با ۲ توپ بازی می‌کند", "یک سگ سیاه در برف است", "مردی از کوه بالا می‌رود"],
    "th": ["สุนัขวิ่งบนชายหาด", "เด็กสองคนเล่นฟุตบอล", "ผู้หญิงอ่านหนังสือ"],
}
# The same captions, as another writer or another tool would type them.
RETYPED = {
    "de": lambda caption: caption.upper(),
    "es": lambda caption: caption.strip("¿?."),
    "hi": lambda caption: caption.replace("।", ""),
    "zh": lambda caption: " ".join(caption[n : n + 2] for n in range(0, len(caption), 2)),
    "fa": lambda caption: caption.translate(str.maketrans("یک۲", "يك٢")),
    "th": lambda caption: " ".join(caption),
}


@pytest.fixture
def files(json_file):
    def write(lang):
        known = dict(enumerate(CAPTIONS[lang]))
        said = {n: RETYPED[lang](caption) for n, caption in known.items()}
        return json_file(f"{lang}.json", made_up.entries(said)), json_file(f"{lang}-known.json", made_up.entries(known))

    return write


@pytest.mark.parametrize("lang", CAPTIONS)
def test_spelling_and_spacing_change_no_score(caplib, files, lang):
    scores = json.loads(caplib("score", *files(lang), "--lang", lang, "--no-meteor", "--json")[1])
    assert (scores["Bleu_4"], scores["CIDEr"]) == pytest.approx((1, 10))
    assert scores["protocol"]["lang"] == lang


@pytest.mark.parametrize("lang", CAPTIONS)
def test_without_the_option_each_command_names_the_language(refused, files, tmp_path, lang):
    said, known = files(lang)
    for command in (
        ("score", said, known),
        ("compare", said, said, "--references", known),
        ("inspect", known),
        ("train", known, "--images", tmp_path, "--out", tmp_path / "model"),
    ):
        assert f"--lang {lang}" in refused(*command)


def test_results_in_another_language_than_the_references_are_refused(refused, files):
    assert "zh.json are in Han script" in refused("score", files("zh")[0], files("de")[1], "--lang", "de")


@pytest.mark.parametrize("command", ["score", "compare", "inspect", "train"])
def test_an_unknown_code_is_refused_before_any_file_is_read(refused, command):
    assert '--lang: Unknown language "german". Did you mean "de"' in refused(command, "--lang", "german")


def test_hindi_words_keep_their_vowel_signs(caplib, files):
    words = json.loads(caplib("inspect", files("hi")[1], "--lang", "hi", "--json")[1])["words"]
    assert {"किताब", "कुत्ते", "नीली"} <= set(words)
    assert sum(words.values()) == sum(len(caption.split()) for caption in CAPTIONS["hi"])


@pytest.mark.skipif(not meteor.available(), reason="needs Java")
def test_meteor_uses_the_languages_stems_and_the_protocol_says_so():
    known = {1: ["kleine hunde laufen"], 2: ["schwarze katzen schlafen"]}
    said = {1: "kleinen hunden lauf", 2: "schwarzen katze schlaf"}
    german, neutral = (evaluate(said, known, lang=lang).summary for lang in ("de", "pl"))
    assert german["METEOR"] > 0.5 > 0.01 > neutral["METEOR"]
    assert "stems" in german["protocol"]["meteor"] and "neutral" in neutral["protocol"]["meteor"]


def test_a_folder_of_scores_keeps_its_language(caplib, refused, tmp_path):
    known = {n: [caption] for n, caption in enumerate(CAPTIONS["de"])}
    said = {n: some[0] for n, some in known.items()}
    write_result(tmp_path / "a" / "seed0", evaluate(said, known, lang="de", meteor=False), {}, said, None)
    code, out, _ = caplib("compare", tmp_path / "a", tmp_path / "a", "--lang", "de", "--cleaning", "standard")
    assert code == 0 and "tokenizer for German" in out
    assert "scores in German" in refused("compare", tmp_path / "a", tmp_path / "a", "--lang", "es")
