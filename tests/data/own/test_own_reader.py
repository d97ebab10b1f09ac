"""Every format and every way of saving it gives the same captions, or a message that names the cause."""

import csv
import io
import json
import unicodedata

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from caplib import store
from caplib.data.own import read_captions
from caplib.errors import CaplibError
from caplib.evaluation import score

PAIRS = [
    ("café 1.jpg", 'A sign says "stop", twice; or | not'),
    ("café 1.jpg", "None"),
    ("صور/قطة.PNG", "NA"),
    ("صور/قطة.PNG", '"Hello" says a naïve cat'),
]
GROUPED = {photo: [caption for name, caption in PAIRS if name == photo] for photo, _ in PAIRS}


def table(rows, delimiter=",", **options):
    csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def lines(template, pairs=PAIRS):
    return "".join(template.format(photo=photo, caption=text, n=n) + "\n" for n, (photo, text) in enumerate(pairs))


CLEAN = table([("image", "caption"), *PAIRS])
FILES = {
    "kaggle.txt": CLEAN,
    "semicolons.csv": table([("image", "caption"), *PAIRS], ";"),
    "quoted.tsv": table([("Image", "CAPTION"), *PAIRS], "\t", quoting=csv.QUOTE_ALL),
    "typed.tsv": "File Name\tText\n" + lines("{photo}\t{caption}"),
    "results.csv": table([("image_name", " comment_number", " comment"), *((p, " 0", c) for p, c in PAIRS)], "|"),
    "windows.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mac.csv": CLEAN.replace("\n", "\r").removesuffix("\r"),
    "titled.csv": "My photos, and captions;,\n,\n\n" + CLEAN.replace("\n", "\n,\n\n"),
    "swapped.csv": table([("", "caption", "id", "photo", ""), *((0, c, 7, p, "") for p, c in PAIRS)]),
    "spaced.csv": " image , caption \n"
    + lines(' {photo} , "{caption}" ', [(p, c.replace('"', '""')) for p, c in PAIRS]),
    "typed.csv": "image,caption\n" + lines("{photo},{caption}"),
    "wide.csv": table([("file", "caption 1", "Caption_2", "caption3"), *((p, *c, "") for p, c in GROUPED.items())]),
    "decomposed.csv": unicodedata.normalize("NFD", CLEAN).replace("/", "\\"),
    "bare.csv": table(PAIRS),
    "token.txt": lines("{photo}#{n}\t{caption}"),
    "swapped-token.txt": lines("{caption}\t{photo}#{n}"),
    "metadata.jsonl": "".join(json.dumps({"file_name": p, "text": c}) + "\n\n" for p, c in PAIRS),
    "lists.jsonl": "".join(json.dumps({"file_name": p, "text": some}) + "\n" for p, some in GROUPED.items()),
    "list.json": json.dumps([{"image_id": p, "caption": c} for p, c in PAIRS]),
    "coco.JSON": json.dumps(
        {
            "images": [{"id": len(photo), "file_name": photo} for photo in GROUPED],
            "annotations": [{"image_id": len(photo), "caption": caption} for photo, caption in PAIRS],
        }
    ),
    "karpathy.json": json.dumps(
        {"images": [{"filename": p, "sentences": [{"raw": c} for c in some]} for p, some in GROUPED.items()]}
    ),
}


def written(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def pairs(path):
    return [(each.photo, each.caption) for each in read_captions(path)]


@pytest.mark.parametrize("name", FILES)
def test_every_spelling_gives_the_same_captions(tmp_path, name):
    assert pairs(written(tmp_path, name, FILES[name])) == PAIRS


def test_a_spreadsheet_gives_them_too_and_numbers_are_text(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes alone"])
    sheet = book.create_sheet()
    for row in (["A title"], [], [None, "Caption", "Photo"], *([None, c, p] for p, c in PAIRS), [None, 7, 42.0]):
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    assert pairs(tmp_path / "book.xlsx") == [*PAIRS, ("42", "7")]
    assert read_captions(tmp_path / "book.xlsx")[0].place == "line 4"


def test_line_numbers_count_blank_lines_and_captions_of_several_lines(tmp_path):
    found = read_captions(written(tmp_path, "a.csv", 'image,caption\n\na.jpg,"one\ntwo"\nb.jpg,\nc.jpg,three\n'))
    assert [(each.number, each.caption) for each in found] == [(3, "one two"), (5, ""), (6, "three")]


def test_flickr30ks_loose_quotes_and_its_broken_line_swallow_nothing(tmp_path):
    text = (
        'image_name| comment_number| comment\n1.jpg| 0| " Big dog .\n1.jpg| 4   A dog runs .\n2.jpg| 0| A " cat " .\n'
    )
    assert pairs(written(tmp_path, "results.csv", text)) == [
        ("1.jpg", '" Big dog .'),
        ("1.jpg", ""),
        ("2.jpg", 'A " cat " .'),
    ]


def test_a_title_above_rows_without_a_header_is_named(tmp_path):
    with pytest.warns(UserWarning, match="line 1.*title"):
        assert pairs(written(tmp_path, "token.txt", "My captions\n" + FILES["token.txt"])) == PAIRS


def test_karpathys_splits_and_ids_are_kept_and_score_goes_by_id_or_name(tmp_path):
    images = [
        {"filepath": "val2014", "filename": f"{n}.jpg", "cocoid": n, "split": split, "sentences": [{"raw": text}]}
        for n, (split, text) in enumerate({"restval": "a dog runs", "val": "two cats", "test": "red bus"}.items())
    ]
    path = written(tmp_path, "dataset_coco.json", json.dumps({"images": images}))
    assert [(each.id, each.split) for each in read_captions(path)] == [
        ("0", "train"),
        ("1", "validation"),
        ("2", "test"),
    ]
    by_id, by_name = ({key(0): "a dog", key(2): "red bus"} for key in (int, "val2014/{}.jpg".format))
    assert score(by_id, path, meteor=False)["CIDEr"] == score(by_name, path, meteor=False)["CIDEr"] > 0


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", "image,caption\n", "no captions"),
        ("a.csv", CLEAN.encode("utf-16"), "UTF-8"),
        ("a.csv", "image,caption\na.jpg,dog".encode("utf-16-le"), "UTF-8"),
        ("a.csv", "image,caption\na.jpg,café".encode("cp1252"), "UTF-8"),
        ("a.csv", 'image,caption\na.jpg,"a dog, and', "line 2.*cut off"),
        ("a.csv", "image,caption\na.jpg,a dog\nb.jp", "line 3.*cut off"),
        ("a.csv", 'image,caption\na.jpg,"a dog\nb.jpg,a cat"\n', "line 2.*quotation"),
        ("a.csv", "one,two,three\na.jpg,a dog,Paris\n", "cannot tell which column"),
        ("a.csv", "image,caption,comment\na.jpg,a dog,nice\n", '"caption" and "comment"'),
        ("a.csv", "image,file,caption\na.jpg,b.jpg,a dog\n", '"image" and "file"'),
        ("a.csv", "caption,image\na dog, running,a.jpg\n", "line 2: 3 cells"),
        ("a.csv", "image,split\na.jpg,train\n", "holds captions"),
        ("a.csv", "image,caption\n,a dog\n", "line 2: no photo"),
        ("a.csv", "image,caption\na.jpg," + "dog " * 2000, "line 2.*limit"),
        ("a.jsonl", FILES["metadata.jsonl"][:-9], "line 7.*cut off"),
        ("a.jsonl", '{"file_name": "a.jpg", "text": 5}', "holds numbers"),
        ("a.jsonl", '{"image": "a.jpg", "text": "a dog"}\n{"image": "b.jpg", "text": 5}', "line 2.*must be text"),
        ("a.json", FILES["coco.JSON"][:-9], "cut off"),
        ("a.json", '{"annotations": [{"image_id": 1, "bbox": []}]}', 'no "caption"'),
        ("a.json", "7", "neither COCO"),
        ("a.xlsx", "image,caption", "not an xlsx"),
        ("a.xls", "", "Save it as xlsx"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_faulty_files_are_refused_by_name(tmp_path, name, content, cause):
    with pytest.raises(CaplibError, match=f"{name}.*{cause}"):
        read_captions(written(tmp_path, name, content))


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(store.MAX_TEXT_BYTES + 1)
    with pytest.raises(CaplibError, match="limit of 1,000 MB"):
        read_captions(tmp_path / "huge.csv")


CAPTIONS = st.lists(st.text(" \n\t,;|\"'#aéب", max_size=12), min_size=1, max_size=4)


@given(CAPTIONS, st.sampled_from(",;\t|"), st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]))
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, captions, delimiter, quoting):
    rows = [(f"{n}.jpg", caption) for n, caption in enumerate(captions)]
    path = written(
        tmp_path_factory.mktemp("csv"), "a.csv", table([("image", "caption"), *rows], delimiter, quoting=quoting)
    )
    assert pairs(path) == [(photo, " ".join(caption.split())) for photo, caption in rows]
