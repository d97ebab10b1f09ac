import json
import re

import made_up
import pytest

from caplib.errors import CaplibError
from caplib.evaluation import meteor, score
from caplib.evaluation.metrics import METRICS
from caplib.evaluation.scoring import evaluate

KNOWN = {
    42: ["A dog runs on the beach.", "The dog is running."],
    7: ["Two children play in snow."],
    9: ["A red bus stops here."],
}
SAID = {42: "a dog runs on sand", 7: "children play in snow", 9: "a red bus"}
ARABIC = {1: ["كلب أسود يركض على الشاطئ"], 2: ["طفلان يلعبان بالكرة في الحديقة"], 3: ["امرأة تقرأ كتابا قرب النافذة"]}
COMPUTED = [metric for metric in METRICS if metric != "METEOR" or meteor.available()]


@pytest.fixture
def files(json_file):
    notes = [{"image_id": n, "caption": caption} for n, some in KNOWN.items() for caption in some]
    return json_file("results.json", made_up.entries(SAID)), json_file("references.json", {"annotations": notes})


@pytest.mark.parametrize("name", ["coco_demo", "flickr8k_merge_1", "flickr8k_merge_2"])
def test_published_scores_are_reproduced(real_data, caplib, name):
    folder, tokens = real_data / "published", real_data / "flickr8k" / "Flickr8k_text" / "Flickr8k.token.txt"
    known = folder / "coco_demo.references.json" if name == "coco_demo" else tokens
    ours = json.loads(caplib("score", folder / f"{name}.results.json", known, "--json")[1])
    theirs = json.loads((folder / f"{name}.scores.json").read_text())
    assert {m: ours[m] for m in COMPUTED} == pytest.approx({m: theirs[m] for m in COMPUTED}, abs=0.003)


def test_the_command_and_the_function_agree(caplib, files):
    code, out, _ = caplib("score", *files, "--json")
    assert (code, json.loads(out)) == (0, score(SAID, KNOWN))
    assert f"{100 * score(SAID, KNOWN)['CIDEr']:.1f}" in caplib("score", *files)[1]


@pytest.mark.parametrize(("known", "lang"), [({n: some[:1] for n, some in KNOWN.items()}, "en"), (ARABIC, "ar")])
def test_identical_captions_score_top_and_unrelated_ones_nothing(known, lang):
    same = score({n: some[0] for n, some in known.items()}, known, lang=lang)
    assert {m: same[m] for m in COMPUTED} == pytest.approx({m: 10 if m == "CIDEr" else 1 for m in COMPUTED})
    unrelated = score(
        dict.fromkeys(known, "سيارة حمراء مسرعة جدا" if lang == "ar" else "purple oven"), known, lang=lang
    )
    assert max(unrelated[m] for m in COMPUTED) < 0.01


def test_arabic_spelling_does_not_change_a_score():
    said = {n: some[0] for n, some in ARABIC.items()}
    marked = said | {1: "كَلْبٌ اسود يركــض، علي الشاطئ."}
    assert score(marked, ARABIC, lang="ar") == score(said, ARABIC, lang="ar")
    with pytest.raises(CaplibError, match="--lang ar"):
        score(said, ARABIC)


def test_without_java_meteor_is_null_with_a_hint(caplib, files, monkeypatch):
    monkeypatch.setenv("PATH", "")
    scores = json.loads(caplib("score", *files, "--json")[1])
    assert scores["METEOR"] is None
    assert "Java" in scores["hint"]
    assert scores["CIDEr"] == score(SAID, KNOWN, meteor=False)["CIDEr"]


@pytest.mark.parametrize("empty", ["", " ... ", "\n"])
def test_an_empty_caption_scores_zero(empty):
    table = evaluate(SAID | {42: empty}, KNOWN).per_photo
    assert table.loc[0, COMPUTED].max() < 1e-9
    assert table.loc[1, "CIDEr"] > 1
    assert max(score(dict.fromkeys(SAID, empty), KNOWN)[m] for m in COMPUTED) < 1e-9


@pytest.mark.parametrize("odd", ["\n", "\r", "\r\n", "\u2028", "\x0b", "\x85", " ||| ", "|||", " 🐕 ", "\0", "\ud83d"])
def test_odd_characters_shift_nothing(odd):
    plain = evaluate(SAID, KNOWN).per_photo
    changed = evaluate(SAID | {42: f"a dog{odd}runs on sand"}, KNOWN).per_photo
    assert changed[1:].equals(plain[1:])
    assert changed.equals(plain) or not odd.isspace()
    in_reference = evaluate(SAID, KNOWN | {42: [f"A dog{odd}runs on the beach.", KNOWN[42][1]]}).per_photo
    assert in_reference[1:].equals(plain[1:])


def test_bars_do_not_split_a_reference_in_two():
    barred = evaluate(SAID, KNOWN | {9: ["a red bus ||| with many tired people inside"]}).per_photo
    assert barred.loc[2, COMPUTED[4]] < 0.6


def test_ids_match_as_numbers_or_text():
    assert score({str(n): caption for n, caption in SAID.items()}, KNOWN) == score(SAID, KNOWN)


def test_the_protocol_follows_the_test_set_and_not_the_order_or_the_captions():
    def protocol(said=SAID, known=KNOWN, **options):
        return score(said, known, meteor=False, **options)["protocol"]

    assert protocol() == protocol(dict.fromkeys(reversed(SAID), "cat"), KNOWN | {1: ["unused"]})
    assert (protocol()["photos"], protocol()["references_per_photo"]) == (3, 1.33)
    assert protocol()["fingerprint"] != protocol(known=KNOWN | {9: ["A blue bus."]})["fingerprint"]
    assert protocol()["references"] != protocol(cleaning="thesis")["references"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (made_up.entries(SAID | {1234: "a cat"}), '"1234" is not in'),
        (made_up.entries(SAID | {"42": "a cat"}), 'duplicate image_id "42"'),
        ([], "no captions"),
        (made_up.entries({42: "a dog"}), "only one photo.*CIDEr"),
        (made_up.entries(SAID | {7: None}), 'caption of "7"'),
        ([{"id": 42, "caption": "a dog"}], 'entry 1: no "image_id"'),
        ({"annotations": []}, "Results come first"),
    ],
)
def test_faulty_results_are_named(refused, files, json_file, content, cause):
    assert re.search(f"bad.json.*{cause}", refused("score", json_file("bad.json", content), files[1]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b'[{"image_id": 4', "not valid JSON"),
        ('["é"]'.encode("cp1252"), "UTF-8"),
        (b"[" * 10**5, "JSON"),
    ],
    ids=["empty", "cut off", "cp1252", "deep"],
)
def test_unreadable_results_are_named(refused, files, content, cause):
    files[0].write_bytes(content)
    assert re.search(f"results.json.*{cause}", refused("score", *files))
