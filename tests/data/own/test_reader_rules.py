"""The reader's general rules: values decide, only the assistant writes captions, and a file says which rows count."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from caplib.data.own import inspect_captions, read_captions, read_corpus
from caplib.errors import CaplibError, InputWarning
from caplib.evaluation import score
from caplib.evaluation.files import photo_files

KNOWN = {"a.jpg": "An owl sits in a barn.", "b.jpg": "Three cyclists climb a hill.", "c.jpg": "Smoke rises, slowly."}
SAID = {"a.jpg": "an owl in a barn", "b.jpg": "cyclists climb a road", "c.jpg": "smoke rises"}
PAIRS = list(KNOWN.items())
LISTED = {photo: [caption] for photo, caption in PAIRS}
ASK = "Describe the scene."


def cider(results, references, **options):
    return score(results, references, meteor=False, **options)["CIDEr"]


RIGHT = pytest.approx(cider(SAID, LISTED))


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content, encoding="utf-8")
    elif path.suffix == ".csv":
        pd.DataFrame(content).to_csv(path, index=False)
    elif path.suffix == ".xlsx":
        pd.DataFrame(content).to_excel(path, index=False)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(entry) + "\n" for entry in content))
    else:
        path.write_text(json.dumps(content))
    return path


def pairs(path, **options):
    return [(each.photo, each.caption) for each in read_captions(path, **options)]


def chat(question, answer):
    return [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]


def text(words):
    return {"type": "text", "text": words}


ENTRIES = {
    "llava.json": lambda p, c: {
        "id": 1,
        "image": p,
        "conversations": [{"from": "human", "value": f"<image>\n{ASK}"}, {"from": "gpt", "value": c}],
    },
    "factory.json": lambda p, c: {"images": [p], "messages": chat(ASK, c)},
    "cell.csv": lambda p, c: {"images": [p], "messages": chat(ASK, c)},
    "parts.jsonl": lambda p, c: {"messages": chat([{"type": "image", "image": p}, text(ASK)], [text(c)])},
    "address.jsonl": lambda p, c: {"messages": chat([{"type": "image_url", "image_url": {"url": p}}, text(ASK)], c)},
    "tagged.jsonl": lambda p, c: {"id": "x", "conversations": chat(f"Picture 1: <img>{p}</img>\n{ASK}", c)},
    "gemini.jsonl": lambda p, c: {
        "systemInstruction": {"parts": [{"text": "You are a careful writer."}]},
        "contents": [
            {"role": "user", "parts": [{"fileData": {"fileUri": p}}, {"text": ASK}]},
            {"role": "model", "parts": [{"text": "A bird, or not.", "thought": True}, {"text": c}]},
        ],
    },
    "pairs.jsonl": lambda p, c: {"images": [{"path": p}], "texts": [{"user": ASK, "assistant": c, "source": "x"}]},
    "by-column.jsonl": lambda p, c: {"image": p, "talk": {"from": ["human", "gpt"], "value": [ASK, c]}},
    "openai.jsonl": lambda p, c: {
        "id": "batch_1",
        "custom_id": p,
        "response": {"status_code": 200, "body": {"choices": [{"message": {"role": "assistant", "content": c}}]}},
    },
    "anthropic.jsonl": lambda p, c: {
        "custom_id": p,
        "result": {"message": {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, text(c)]}},
    },
    "reply.jsonl": lambda p, c: {"image": p, "instruction": ASK, "output": c},
    "numbers.csv": lambda p, c: {"image": p, "text": 17, "caption": c},
    "prompt.csv": lambda p, c: {"image": p, "text": ASK, "caption": c},
    "lists.json": lambda p, c: {"image": [[p]], "caption": [[c]]},
    "task.json": lambda p, c: {"image": {"src": p}, "caption": {"<DETAILED>": c}},
    "embedded.jsonl": lambda p, c: {"image": "data:image/png;base64,AAAA", "path": p, "caption": c},
    "bare.jsonl": lambda p, c: chat([{"type": "image", "image": p}, text(ASK)], c),
    "one-each.json": lambda p, c: {p: c},
    "two-items.json": lambda p, c: [p, c],
    "excel.csv": lambda p, c: {"image": p, "caption": f"{c}_x000D_"},
}


@pytest.mark.parametrize("name", ENTRIES)
def test_a_layout_gives_its_captions_as_references_and_as_results(tmp_path, name):
    assert pairs(save(tmp_path / name, [ENTRIES[name](*pair) for pair in PAIRS])) == PAIRS
    if name not in ("numbers.csv", "prompt.csv"):
        assert cider(save(tmp_path / name, [ENTRIES[name](*pair) for pair in SAID.items()]), LISTED) == RIGHT


def test_several_answers_of_the_assistant_need_a_choice(tmp_path):
    path = save(tmp_path / "a.json", [{"image": p, "messages": chat(ASK, c) + chat("Why?", "No.")} for p, c in PAIRS])
    with pytest.raises(CaplibError, match=r"2 answers.*--caption-field assistant\.1"):
        pairs(path)
    assert pairs(path, caption_field="assistant.1") == PAIRS
    assert [c for _, c in pairs(path, caption_field="messages.content")][:2] == [KNOWN["a.jpg"], "No."]


def test_a_list_of_photos_needs_a_choice(tmp_path):
    path = save(tmp_path / "a.json", [{"image_path": [f"side-{p}", p], "caption": c} for p, c in PAIRS])
    with pytest.raises(CaplibError, match=r"lists 2 photos.*--photo-field image_path\.1"):
        pairs(path)
    assert pairs(path, photo_field="image_path.2") == PAIRS
    with pytest.raises(CaplibError, match="no item 0"):
        pairs(path, photo_field="image_path.0")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (lambda p, c: {"image": p, "text": ASK}, "same sentence for every photo"),
        (lambda p, c: {"image": p, "caption": "No caption yet."}, "all 3 photos have the same sentence"),
        (lambda p, c: {"image": p, "text": f"What is in {p[0]}?"}, "prompts or questions"),
        (lambda p, c: {"image": p, "caption": len(c)}, "numbers"),
        (lambda p, c: {"image": p, "messages": chat(ASK, c)[:1]}, "no answer from the assistant"),
        (lambda p, c: {"image": p, "story": c, "boxes": [{"text": c[:3]}]}, '"boxes.text" and "story"'),
        (lambda p, c: {"image": p, "report": c}, 'sentences in "report"'),
        (lambda p, c: {"image": "data:image/png;base64,AAAA", "caption": c}, "stored inside the file"),
    ],
)
def test_references_that_would_be_a_guess_are_refused(tmp_path, entry, cause):
    with pytest.raises(CaplibError, match=cause):
        cider(SAID, save(tmp_path / "a.json", [entry(*pair) for pair in PAIRS]))


@pytest.mark.parametrize("number", [7, "c7"])
def test_a_captions_id_is_not_an_indonesian_caption(tmp_path, number):
    path = save(tmp_path / "a.csv", [{"image": "a.jpg", "caption_id": number, "caption": "Seekor burung hantu."}])
    assert pairs(path, lang="id") == [("a.jpg", "Seekor burung hantu.")]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx"])
@pytest.mark.parametrize(
    ("field", "kept", "dropped"),
    [
        ("answer", "accept", "ignore"),
        ("AssignmentStatus", "Approved", "Rejected"),
        ("Review status", "Fine", "Rejected: blurred"),
        ("Approved?", "Yes", "No"),
        ("role", "assistant", "user"),
        ("qa", "ok", "discard"),
        ("deleted", False, True),
        ("keep", 1, 0),
        ("is_valid", True, False),
    ],
)
def test_a_rejection_is_obeyed_under_any_name(tmp_path, suffix, field, kept, dropped):
    rows = [{"image": p, "caption": c, field: kept} for p, c in PAIRS]
    path = save(tmp_path / f"a.{suffix}", [*rows, {"image": "a.jpg", "caption": "A spoon.", field: dropped}])
    with pytest.warns(InputWarning, match="left out: 1"):
        assert pairs(path) == PAIRS


@pytest.mark.parametrize(("english", "german"), [("en", "de"), ("en-US", "de_AT"), ("English.", "deu_Latn")])
def test_a_language_field_chooses_the_rows(tmp_path, english, german):
    rows = [{"image": p, "caption": c, "language": english} for p, c in PAIRS]
    path = save(tmp_path / "a.csv", [*rows, {"image": "a.jpg", "caption": "Eine Eule.", "language": german}])
    assert pairs(path) == PAIRS
    assert pairs(path, lang="de") == [("a.jpg", "Eine Eule.")]
    with pytest.raises(CaplibError, match=r'"language" says.*set to French.*--lang en'):
        pairs(path, lang="fr")


@pytest.mark.parametrize(
    "content",
    [
        {"en": LISTED, "de": {"a.jpg": "Eine Eule."}},
        {"en": [{"image": p, "text": c} for p, c in PAIRS], "de": [{"image": "a.jpg", "text": "Eine Eule."}]},
        [{"image": p, "texts": [{"lang": "en", "raw": c}, {"lang": "de", "raw": "Eine Eule."}]} for p, c in PAIRS],
    ],
)
def test_a_language_is_obeyed_above_and_below_the_rows(tmp_path, content):
    assert pairs(save(tmp_path / "a.json", content)) == PAIRS
    assert pairs(tmp_path / "a.json", lang="de")[0] == ("a.jpg", "Eine Eule.")


def test_a_misspelt_language_is_named(tmp_path):
    rows = [{"image": p, "caption": c, "lang": "en" if p < "c" else "Englsh"} for p, c in PAIRS]
    with pytest.warns(InputWarning, match='"englsh" in "lang"'):
        assert pairs(save(tmp_path / "a.csv", rows)) == PAIRS[:2]


def test_text_files_come_before_a_metadata_file(photos):
    save(photos / "metadata.csv", [{"file_name": "train/0.png", "camera": "old"}])
    save(photos / "train" / "0.txt", KNOWN["a.jpg"])
    assert pairs(photos)[0] == ("train/0.png", KNOWN["a.jpg"])


def test_a_review_rejects_its_own_nested_caption_only(tmp_path):
    def note(caption, accepted):
        return {"result": [{"value": {"text": [caption]}}], "reviews": [{"accepted": accepted}]}

    tasks = [{"data": {"image": p}, "annotations": [note(c, True), note("A spoon.", False)]} for p, c in PAIRS]
    with pytest.warns(InputWarning, match="left out: 3"):
        assert pairs(save(tmp_path / "a.json", tasks)) == PAIRS


SETS = ["train"] * 5 + ["validation"] * 2 + ["test"] * 3
SPLIT_ROWS = [{"file_name": f"{split}/{n}.png", "caption": f"A pattern of kind {n}."} for n, split in enumerate(SETS)]


@pytest.fixture
def photos(tmp_path):
    random = np.random.default_rng(0)
    for row in SPLIT_ROWS:
        (path := tmp_path / row["file_name"]).parent.mkdir(exist_ok=True)
        Image.fromarray(random.integers(0, 256, (8, 8, 3), dtype=np.uint8)).save(path)
    return tmp_path


def sets_of(corpus):
    found = {int(e.photo.stem): name for name, examples in corpus.splits.items() for e in examples}
    return [found[n] for n in range(len(SETS))]


def without_folders(**columns):
    rows = [row | {"file_name": row["file_name"].partition("/")[2]} for row in SPLIT_ROWS]
    return [row | {name: values[n] for name, values in columns.items()} for n, row in enumerate(rows)]


@pytest.mark.parametrize(
    "columns",
    [
        {"data_split": SETS},
        {"use": [name.upper() for name in SETS]},
        {"meta": [{"partition": f"{name}2017"} for name in SETS]},
        {f"is_{each}": [int(name == each) for name in SETS] for each in ("train", "validation", "test")},
        {"is_test": [name == "test" for name in SETS], "is_valid": [name == "validation" for name in SETS]},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_a_split_is_obeyed_under_any_name(photos, columns):
    assert sets_of(read_corpus(save(photos / "a.json", without_folders(**columns)), photos)) == SETS


def test_a_split_on_cocos_images_is_obeyed(photos):
    images = [{"id": n, "file_name": f"{n}.png", "split": split} for n, split in enumerate(SETS)]
    notes = [{"image_id": n, "caption": row["caption"]} for n, row in enumerate(SPLIT_ROWS)]
    assert sets_of(read_corpus(save(photos / "a.json", {"images": images, "annotations": notes}), photos)) == SETS


def test_folders_give_the_split_of_an_image_folder_and_of_a_table(photos):
    assert sets_of(read_corpus(save(photos / "a.csv", SPLIT_ROWS), photos)) == SETS
    for name, file in (("train", "metadata.jsonl"), ("validation", "metadata.csv"), ("test", "metadata.jsonl")):
        save(photos / name / file, [row for row, split in zip(without_folders(), SETS, strict=True) if split == name])
    assert sets_of(read_corpus(photos, photos)) == SETS


def test_a_category_called_train_is_no_split(tmp_path):
    rows = [{"image": p, "caption": c, "kind": k} for (p, c), k in zip(PAIRS, ["train", "bus", "train"], strict=True)]
    assert {each.split for each in read_captions(save(tmp_path / "a.csv", rows))} == {""}


def test_an_unknown_split_stops_only_what_needs_the_split(photos):
    path = save(photos / "a.csv", without_folders(split=[*SETS[:-1], "holdout"]))
    with warnings.catch_warnings(action="error"):
        assert cider({"0.png": "a pattern of kind 0", "9.png": "kind 9"}, path) > 0
    assert [(each["kind"], each["line"]) for each in inspect_captions(path)["problems"]] == [("unknown_split", 11)]
    with pytest.raises(CaplibError, match='line 11: the split is "holdout"'):
        read_corpus(path, photos)


SPELLINGS = ["{}", "{:012}", "coco_{}", "{:012}.jpg", "val2014/COCO_val2014_{:012}.jpg"]


@pytest.mark.parametrize("ours", SPELLINGS)
@pytest.mark.parametrize("theirs", SPELLINGS)
def test_a_coco_id_is_one_photo_in_each_spelling(ours, theirs):
    said = {ours.format(n): caption for n, caption in enumerate(SAID.values(), 41)}
    assert cider(said, {theirs.format(n): some for n, some in enumerate(LISTED.values(), 41)}) == RIGHT


def test_a_coco_id_finds_its_file_and_another_number_does_not(tmp_path):
    for name in ("COCO_val2014_000000000042.jpg", "IMG_7.jpg"):
        (tmp_path / name).touch()
    assert [file.name for file in photo_files([["42"]], tmp_path, "x")] == ["COCO_val2014_000000000042.jpg"]
    with pytest.raises(CaplibError, match="is not in"):
        photo_files([["7"]], tmp_path, "x")


def test_a_table_without_a_header_goes_by_its_values_or_by_numbers(tmp_path):
    by_id = [(f"X_{n}", caption) for n, (_, caption) in enumerate(PAIRS)]
    assert pairs(save(tmp_path / "a.txt", "".join(f"{p}\t {c}\n" for p, c in by_id))) == by_id
    assert pairs(save(tmp_path / "a.txt", "".join(f"{p} {c}\n" for p, c in by_id))) == by_id
    assert pairs(save(tmp_path / "b.tsv", "".join(f"{p}\t0\t{c}\ttest\n" for p, c in PAIRS))) == PAIRS
    assert read_captions(tmp_path / "b.tsv")[0].split == "test"
    rows = "".join(f"{p}\tTaken by a friend\t{c}\n" for p, c in PAIRS)
    with pytest.raises(CaplibError, match=r'numbers with --photo-field and --caption-field: 1 is "a.jpg", 2 is'):
        pairs(save(tmp_path / "c.tsv", rows))
    for header in ("", "foto\tautor\tfrase\n"):
        assert pairs(save(tmp_path / "c.tsv", header + rows), photo_field="1", caption_field="3") == PAIRS


def test_a_row_is_a_photo_only_within_one_file(tmp_path):
    rows = [{"prompt": ASK, "predict": SAID[p], "label": c} for p, c in PAIRS]
    path, other = save(tmp_path / "a.jsonl", rows), save(tmp_path / "b" / "a.jsonl", rows[::-1])
    assert cider(path, path) == cider(path, path, caption_field="label", results_caption_field="predict") == RIGHT
    with pytest.raises(CaplibError, match="--photo-field"):
        cider(other, path)


def test_text_files_with_paragraphs_need_a_choice_but_a_result_is_its_whole_file(tmp_path):
    for photo, caption in PAIRS:
        save(tmp_path / "long" / f"{photo}.txt", f"{caption}\n\n**Light:**\n- Dim\n")
        save(tmp_path / "said" / f"{photo}.txt", SAID[photo].replace(" ", "\n\n", 1))
        save(tmp_path / "listed" / f"{photo}.txt", f"1. {caption}\n2. A view.\n")
    with pytest.raises(CaplibError, match=r"--caption-field lines.*--caption-field file"):
        pairs(tmp_path / "long")
    with pytest.warns(InputWarning, match="Markdown"):
        assert pairs(tmp_path / "long", caption_field="file") == [(p, f"{c} Light: Dim") for p, c in PAIRS]
        assert len(pairs(tmp_path / "long", caption_field="lines")) == 9
    assert cider(tmp_path / "said", LISTED) == RIGHT
    assert pairs(tmp_path / "listed")[::2] == PAIRS


@pytest.mark.parametrize(
    ("name", "cause"),
    [("a.tar", "archive. Unpack"), ("a.tsv.gz", "compressed"), ("a.xml", "XML.*CSV"), ("a.pkl", "binary.*CSV")],
)
def test_a_format_that_is_not_read_is_named(tmp_path, name, cause):
    with pytest.raises(CaplibError, match=cause):
        pairs(save(tmp_path / name, '<?xml version="1.0"?><images/>'))
