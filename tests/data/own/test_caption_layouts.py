"""Files as captioning tools and data sets write them give the score of a clean one, or a message with the cause."""

import json
import sys
import tracemalloc
import warnings

import numpy as np
import openpyxl
import pandas as pd
import pytest

from caplib import store
from caplib.data.own import inspect_captions, read_captions
from caplib.errors import CaplibError, InputWarning
from caplib.evaluation import compare, score
from caplib.evaluation.scoring import summary_text

KNOWN = {
    "a.jpg": ["A dog's ball rolls, fast.", 'The dog hears "sit".'],
    "b.jpg": ["Two children play in snow.", "Kids build a café of snow."],
    "c.jpg": ["A red bus stops here.", "The bus is red."],
}
SAID = {"a.jpg": "the dog has a ball", "b.jpg": "children play in snow", "c.jpg": "a red bus"}
IDS = {"a.jpg": 7, "b.jpg": 0, "c.jpg": 9}
PAIRS = [(photo, caption) for photo, some in KNOWN.items() for caption in some]
RIGHT = score(SAID, KNOWN, meteor=False)["CIDEr"]


def each_photo(entry):
    return [entry(photo, some) for photo, some in KNOWN.items()]


def each_caption(entry):
    return [entry(photo, caption) for photo, caption in PAIRS]


def coco(name="file_name", more=()):
    notes = each_caption(lambda p, c: {"id": 1, "image_id": IDS[p], "caption": c, "segment_caption": "x"})
    images = [{"id": n, name: p, "flickr_url": "http://example.org/1.jpg"} for p, n in IDS.items()]
    return {"images": images, "annotations": [*notes, *more]}


def label_studio(photo, some):
    def annotation(texts, cancelled):
        return {"was_cancelled": cancelled, "result": [{"value": {"text": texts}, "from_name": "caption"}]}

    return {
        "id": 1,
        "annotations": [annotation(some, False), annotation([], True)],
        "predictions": [annotation(["a model's guess"], False)],
        "file_upload": f"0badcafe-{photo}",
        "data": {"captioning": f"/data/upload/3/0badcafe-{photo}"},
    }


def save(folder, name, content):
    """Entries become a table, JSON lines or JSON, as the name says."""
    path = folder / name
    if isinstance(content, str):
        path.write_text(content, encoding="utf-8")
    elif path.suffix == ".csv":
        pd.DataFrame(content).to_csv(path)
    elif "lines" in name:
        path.write_text("".join(json.dumps(entry) + "\n\n" for entry in content))
    else:
        path.write_text(json.dumps(content))
    return path


REFERENCES = {
    "python-list.csv": each_photo(lambda p, some: {"filename": p, "captions": some}),
    "numpy-list.csv": each_photo(lambda p, some: {"filename": p, "captions": np.array(some)}),
    "tuple.csv": each_photo(lambda p, some: {"filename": p, "captions": tuple(some)}),
    "json-list.csv": each_photo(lambda p, some: {"raw": json.dumps(some), "filepath": "val", "filename": p}),
    "studio.csv": each_photo(
        lambda p, some: {"id": 1, "caption": json.dumps({"text": some}), "pic": f"/data/upload/3/0badcafe-{p}"}
    ),
    "languages.csv": each_caption(lambda p, c: {"image": p, "caption_ar": "كلب", "caption_en": c}),
    "studio.json": each_photo(label_studio),
    "coco.json": coco("filename"),
    "textcaps.json": {
        "dataset_name": "mine",
        "data": each_caption(
            lambda p, c: {"image_name": p[0], "image_path": f"t/{p}", "caption_str": c, "reference_strs": KNOWN[p]}
        ),
    },
    "by-photo.json": KNOWN,
    "entries-by-photo.json": {p: [{"caption": c} for c in some] for p, some in KNOWN.items()},
    "by-split.json": {"train": [], "test": each_caption(lambda p, c: {"image": p, "caption": c})},
    "by-column.json": pd.DataFrame(PAIRS, columns=["image", "caption"]).to_json(),
    "by-index.json": pd.DataFrame(PAIRS, columns=["image", "caption"]).to_json(orient="index"),
    "lines.json": each_caption(lambda p, c: {"image": {"bytes": None, "path": p}, "text": c}),
    "xm.lines.jsonl": each_photo(
        lambda p, some: {"image/key": p[0], "de": {"caption": ["Hund"]}, "en": {"caption": some, "caption/low": ["x"]}}
    ),
    "tags.txt": "".join(f"{p}#enc#{n} {c}\n" for n, (p, c) in enumerate(PAIRS)),
}
RESULTS = {
    "by-name.json": SAID,
    "by-id.json": {IDS[p]: [c] for p, c in SAID.items()},
    "lines.jsonl": [{"image_id": IDS[p], "caption": c, "references": KNOWN[p]} for p, c in SAID.items()],
    "both.json": [{"image_id": IDS[p], "file_name": f"/photos/{p}", "caption": c} for p, c in SAID.items()],
    "table.csv": [{"image": p.upper(), "prediction": c, "reference": "x"} for p, c in SAID.items()],
    "floats.csv": [{"image_id": float(IDS[p]), "caption": c} for p, c in SAID.items()],
    "pipeline.json": {p: [{"generated_text": c}] for p, c in SAID.items()},
    "json.txt": [{"image_id": p[0], "caption": c} for p, c in SAID.items()],
}


def cider(results, references, **options):
    return score(results, references, meteor=False, **options)["CIDEr"]


@pytest.mark.parametrize("name", REFERENCES)
def test_every_layout_of_references_gives_the_same_score(tmp_path, name):
    path = save(tmp_path, name, REFERENCES[name])
    assert [each.caption for each in read_captions(path)] == [caption for _, caption in PAIRS]
    assert cider(SAID, path) == pytest.approx(RIGHT)


@pytest.mark.parametrize("name", RESULTS)
def test_every_layout_of_results_gives_the_same_score_and_protocol(tmp_path, name):
    known = save(tmp_path, "known.json", coco())
    assert score(save(tmp_path, name, RESULTS[name]), known, meteor=False) == score(SAID, known, meteor=False)


def test_karpathys_imgid_is_the_id_only_where_there_is_no_cocoid(tmp_path):
    def image(photo, some):
        return {"filename": photo, "imgid": IDS[photo], "sentences": [{"raw": c, "imgid": 1} for c in some]}

    path = save(tmp_path, "a.json", {"images": each_photo(image)})
    assert cider({IDS[p]: c for p, c in SAID.items()}, path) == pytest.approx(RIGHT)
    path = save(tmp_path, "b.json", {"images": [image("a.jpg", ["a dog"]) | {"cocoid": 42}]})
    assert read_captions(path)[0].id == "42"


@pytest.mark.parametrize(
    "marked", ["<start> {} <end>", "{}<|endoftext|> <pad><pad>", "startseq {} endseq", "[CLS] {} [SEP]", "sos {} eos"]
)
def test_special_tokens_are_no_words_in_results_references_or_training(tmp_path, marked):
    with pytest.warns(InputWarning, match="special token.*3"):
        assert cider({p: marked.format(c) for p, c in SAID.items()}, KNOWN) == RIGHT
    path = save(tmp_path, "a.csv", each_caption(lambda p, c: {"image": p, "caption": marked.format(c)}))
    with pytest.warns(InputWarning, match="line 2.*special token.*6"):
        assert [(each.photo, each.caption) for each in read_captions(path)] == PAIRS


def test_ordinary_words_and_an_unknown_word_in_a_result_stay(tmp_path):
    captions = ["start of a race at a dead end", "[Photo] a sign (sic)", "(a) and (b)"]
    path = save(tmp_path, "a.csv", [{"image": "a.jpg", "caption": caption} for caption in captions])
    assert [each.caption for each in read_captions(path)] == captions
    assert cider(SAID | {"c.jpg": "a red <unk> bus"}, KNOWN) < RIGHT


@pytest.mark.parametrize(
    ("blank", "cleaning"), [(" ", "standard"), ("...", "standard"), ("(*)", "standard"), ("A", "thesis")]
)
def test_a_wordless_reference_never_counts(blank, cleaning):
    with pytest.warns(InputWarning, match="no words.*6"):
        found = score(SAID, {p: [blank, *some, blank] for p, some in KNOWN.items()}, cleaning=cleaning, meteor=False)
    assert found.pop("left_out") == {"wordless_references": 6}
    assert found == score(SAID, KNOWN, cleaning=cleaning, meteor=False)


def test_rejected_references_and_photos_with_no_others_are_left_out_and_counted(tmp_path):
    more = [{"image_id": 7, "caption": "spam", "is_rejected": True}, {"image_id": 5, "caption": "x", "is_precanned": 1}]
    path = save(tmp_path, "a.json", coco(more=more))
    with pytest.warns(InputWarning, match="rejected"):
        found = score(SAID | {5: "a blur"}, path, meteor=False)
    assert (found["CIDEr"], found["left_out"]) == (RIGHT, {"rejected_references": 2, "photos": 1})
    with pytest.warns(InputWarning, match="entry 7.*left out: 2"):
        assert [(each.photo, each.caption) for each in read_captions(path)] == PAIRS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([{"image_id": n, "file_name": p, "caption": "x"} for n, p in ((7, "b.jpg"), (0, "a.jpg"))], "disagree"),
        ([{"image_id": n, "file_name": p, "caption": "x"} for n, p in ((7, "y.jpg"), (0, "z.jpg"))], "disagree"),
        (SAID | {7: "a dog"}, '"7" is the same photo as "a.jpg"'),
        ('{"a.jpg": "x", "b.jpg": "y", "a.jpg": "z"}', '"a.jpg" is there twice'),
        ([{"image": p, "caption": "x", "prediction": c} for p, c in SAID.items()], "--results-caption-field"),
    ],
)
def test_results_that_could_be_misread_are_refused(tmp_path, content, cause):
    with pytest.raises(CaplibError, match=cause):
        cider(save(tmp_path, "said.json", content), save(tmp_path, "known.json", coco()))


def test_one_id_for_two_photos_does_not_pool_their_references(tmp_path):
    path = save(
        tmp_path, "a.csv", each_caption(lambda p, c: {"image_id": 2 if p == "c.jpg" else 1, "image": p, "text": c})
    )
    assert cider(SAID, path) == pytest.approx(RIGHT)
    with pytest.raises(CaplibError, match=r'"1" could be "a\.jpg" or "b\.jpg"'):
        cider({1: "a dog", 2: "a bus"}, path)


@pytest.mark.parametrize("suffix", ["csv", "json"])
def test_options_name_any_field_and_the_message_lists_them(tmp_path, caplib, refused, suffix):
    known = save(tmp_path, f"k.{suffix}", each_caption(lambda p, c: {"imagen": p[0], "descripción": c, "text": "x"}))
    said = save(tmp_path, f"s.{suffix}", [{"foto": p[0], "frase": c} for p, c in SAID.items()])
    assert all(word in refused("inspect", known) for word in ('"imagen", "descripción", "text"', "--photo-field"))
    assert 'no "foto"' in refused("inspect", known, "--photo-field", "foto")
    named = ("--photo-field", "imagen", "--caption-field", "Descripción")
    assert json.loads(caplib("inspect", known, *named, "--json")[1])["words"]["dog"] == 2
    assert "--results-caption-field" in refused("score", said, known, *named)
    named += ("--results-photo-field", "foto", "--results-caption-field", "frase", "--json")
    assert json.loads(caplib("score", said, known, *named, "--no-meteor")[1])["CIDEr"] == pytest.approx(RIGHT)
    other = save(tmp_path, "other.json", SAID)
    found = json.loads(caplib("compare", said, other, "--references", known, *named)[1])["metrics"]["CIDEr"]
    assert (found["a"], found["b"]) == pytest.approx((RIGHT, RIGHT))


def test_a_field_option_with_nothing_to_apply_to_is_refused(tmp_path):
    said = save(tmp_path, "said.json", RESULTS["both.json"])
    for references in (
        KNOWN,
        tmp_path,
        save(tmp_path, "t.txt", REFERENCES["tags.txt"]),
        save(tmp_path, "c.json", coco()),
    ):
        for option in ("photo", "caption"):
            with pytest.raises(CaplibError, match=f'no "x".*--{option}-field'):
                cider(SAID, references, **{f"{option}_field": "x"})
    with pytest.raises(CaplibError, match="--results-photo-field"):
        compare(said, said, KNOWN, results_photo_field="x")


@pytest.mark.parametrize(("captions", "told"), [(("", ".", " "), "empty"), (("a dog", "A dog.", "a dog"), "the same")])
def test_captions_that_are_all_alike_are_said_to_be_without_a_warning(captions, told):
    with warnings.catch_warnings(action="error", category=InputWarning):
        found = score(dict(zip(SAID, captions, strict=True)), KNOWN, meteor=False)
    assert f"All 3 captions are {told}" in summary_text(found)
    assert "degenerate" not in score(SAID, KNOWN, meteor=False)


def test_sidecar_files_are_a_captions_file(tmp_path):
    for (photo, some), sidecar in zip(KNOWN.items(), ("a.txt", "b.jpg.txt", "c.caption"), strict=True):
        (tmp_path / photo).write_text("no photo")
        save(tmp_path, sidecar, "\n\n".join(some))
    assert cider(SAID, tmp_path) == pytest.approx(RIGHT)
    save(tmp_path, "README.txt", "About these photos")
    (tmp_path / "d.jpg").touch()
    with pytest.warns(InputWarning, match="README.txt"):
        found = inspect_captions(tmp_path)
    assert (found["images"], found["captions"]) == (4, 6)
    assert [p["kind"] for p in found["problems"] if p["image"] == "d.jpg"] == ["unreadable_photo", "empty_caption"]


def test_parquet_is_read_without_its_photos_bytes(tmp_path):
    pytest.importorskip("pyarrow")
    entries = each_photo(lambda p, some: {"image": {"bytes": b"\xff", "path": p}, "caption": some})
    pd.DataFrame(entries).to_parquet(tmp_path / "a.parquet")
    assert [(each.photo, each.caption) for each in read_captions(tmp_path / "a.parquet")] == PAIRS


def test_parquet_without_its_library_names_it(tmp_path, monkeypatch, refused):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "pip install pyarrow" in refused("inspect", save(tmp_path, "a.parquet", "PAR1"))


def test_far_cells_of_a_spreadsheet_take_no_memory(tmp_path):
    sheet = (book := openpyxl.Workbook()).active
    sheet.append(["image", "caption"])
    for row in range(2, 1002):
        sheet.cell(row, 1, f"{row}.jpg"), sheet.cell(row, 2, "a dog"), sheet.cell(row, 16384, "x")
    sheet.cell(200_000, 1, "far.jpg"), sheet.cell(200_000, 2, "a cat")
    book.save(tmp_path / "a.xlsx")
    tracemalloc.start()
    found, peak = read_captions(tmp_path / "a.xlsx"), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(found), found[-1].number) == (1001, 200_000)
    assert peak < 30e6  # the padded rows alone are 130 MB


def test_half_an_emoji_in_a_caption_or_a_name_can_be_stored(tmp_path):
    (found,) = read_captions(save(tmp_path, "a.json", [{"image": "a\ud83d.jpg", "caption": "a dog \ud83d"}]))
    store.write_json(tmp_path / "out.json", [found.photo, found.id, found.caption])
    assert store.read_json(tmp_path / "out.json") == ["a&#55357;.jpg", "a&#55357;.jpg", "a dog"]
