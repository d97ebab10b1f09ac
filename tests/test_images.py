"""The photo loader, finding photos, and `caplib inspect`."""

import io
import json
import os
import shutil
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image

from caplib.data.own.inspection import inspect
from caplib.data.own.photos import PhotoFolder
from caplib.data.own.splitting import own_corpus
from caplib.data.seen import SeenPhotos
from caplib.errors import CaplibError
from caplib.images import load_photo, named_photos, photo_size

RAMP = np.add.outer(np.arange(48), 3 * np.arange(64)).astype("uint8")
COLOUR = Image.fromarray(np.stack([RAMP, 255 - RAMP, RAMP // 2], axis=-1))


@pytest.fixture(autouse=True)
def pillow_writes_heif_and_cannot_open_it(monkeypatch):
    monkeypatch.setitem(Image.SAVE, "HEIF", pillow_heif.as_plugin._save_heif)


def photo(path, shade=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (8, 8), (shade, 0, 0)).save(path, "PNG")
    return path


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        ("JPEG", "CMYK"),
        ("PNG", "RGBA"),
        ("PNG", "P"),
        ("WEBP", "RGB"),
        ("TIFF", "CMYK"),
        ("HEIF", "RGB"),
        ("BMP", "RGB"),
        ("AVIF", "RGB"),
        ("TIFF", "P"),
        ("GIF", "P"),
    ],
)
def test_every_format_gives_the_same_picture_whatever_its_extension(tmp_path, kind, mode):
    (COLOUR.quantize() if mode == "P" else COLOUR.convert(mode)).save(tmp_path / "a.JPG", kind, quality=95)
    assert np.abs(load_photo(tmp_path / "a.JPG", None).astype(int) - np.array(COLOUR)).mean() < 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
def test_a_photo_taken_sideways_is_turned_once(tmp_path, kind):
    (exif := Image.Exif())[0x0112] = 6
    COLOUR.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a", kind, exif=exif.tobytes(), quality=95)
    assert np.abs(load_photo(tmp_path / "a", None).astype(int) - np.array(COLOUR)).mean() < 3


@pytest.mark.parametrize(
    ("kind", "scale"), [("PNG", "uint8"), ("PNG", "uint16"), ("TIFF", "uint16"), ("PPM", "uint16")]
)
def test_grey_of_either_depth(tmp_path, kind, scale):
    Image.fromarray(RAMP.astype(scale) * (np.iinfo(scale).max // 255)).save(tmp_path / "a", kind)
    np.testing.assert_array_equal(load_photo(tmp_path / "a", None), np.stack([RAMP] * 3, axis=-1))


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_photo_loads_and_a_larger_one_is_refused_by_its_header(tmp_path):
    Image.new("L", (16320, 12240), 90).save(tmp_path / "phone.jpg")
    assert (load_photo(tmp_path / "phone.jpg") == 90).all()
    assert photo_size(tmp_path / "phone.jpg") == (16320, 12240)
    png = bytearray(photo(tmp_path / "huge.png").read_bytes())
    png[16:24] = struct.pack(">II", 20_000, 20_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "huge.png").write_bytes(png)
    with pytest.raises(CaplibError, match=r"huge\.png.*260 megapixels"):
        load_photo(tmp_path / "huge.png")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
def test_a_cut_off_photo_is_named(tmp_path, kind):
    COLOUR.save(path := tmp_path / "cut.jpg", kind)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(CaplibError, match=r"cut\.jpg"):
        load_photo(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "GIF"])
@pytest.mark.parametrize("limit", [100, 2000])  # Pillow would refuse, and would warn
def test_pillows_own_limit_neither_counts_nor_changes(tmp_path, monkeypatch, kind, limit):
    COLOUR.save(tmp_path / "a", kind)
    wanted = load_photo(tmp_path / "a")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", limit)
    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(found, wanted) for found in pool.map(load_photo, [tmp_path / "a"] * 16))
    assert limit == Image.MAX_IMAGE_PIXELS and "HEIF" not in Image.OPEN


def awkward(path, kind):
    """A photo that only a careful loader gets right."""
    (exif := Image.Exif())[0x0112] = 6
    if kind == "large JPEG":
        COLOUR.resize((1900, 1800)).save(path, "JPEG", exif=exif.tobytes())
    elif kind == "signed TIFF":
        tifffile.imwrite(path, (RAMP.astype(int) - 128).astype("int8"))
    elif kind == "palette PNG":
        COLOUR.quantize().save(path, "PNG", transparency=3)
    else:
        Image.fromarray(np.dstack([COLOUR, RAMP])).save(path, kind, exif=exif.tobytes())
    return path


@pytest.mark.parametrize("kind", ["large JPEG", "signed TIFF", "palette PNG", "PNG", "WEBP", "TIFF"])
def test_an_image_or_an_open_file_gives_the_pixels_of_its_path_and_stays_as_it_was(tmp_path, kind):
    wanted = load_photo(path := awkward(tmp_path / "a", kind))
    with path.open("rb") as file, Image.open(path) as image, Image.open(path) as untouched:
        file.seek(5)
        with ThreadPoolExecutor(4) as pool:
            assert all(np.array_equal(found, wanted) for found in pool.map(load_photo, [file, image] * 4))
        assert file.tell() == 5
        np.testing.assert_array_equal(image, untouched)
        assert (image.mode, dict(image.getexif())) == (untouched.mode, dict(untouched.getexif()))
    with path.open("rb") as file, Image.open(file) as decoded:
        decoded.load()
        np.testing.assert_array_equal(load_photo(decoded, None), load_photo(path, None))


def test_an_edited_image_is_not_read_from_its_file_again(tmp_path):
    COLOUR.save(tmp_path / "a.jpg")
    with Image.open(tmp_path / "a.jpg") as image:
        image.paste("red", (0, 0, *image.size))
        assert (load_photo(image) == (255, 0, 0)).all()


def test_a_pipe_is_read(tmp_path):
    reading, writing = os.pipe()
    os.write(writing, photo(tmp_path / "a.png", 70).read_bytes()), os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        assert (load_photo(pipe) == (70, 0, 0)).all()


@pytest.mark.parametrize("pixels", [RAMP, np.array(COLOUR), np.dstack([COLOUR, RAMP]), np.array(COLOUR)[::-1, ::2]])
def test_an_array_gives_the_pixels_of_its_file(tmp_path, pixels):
    Image.fromarray(pixels).save(tmp_path / "a.png")
    for array in (pixels, pixels / 255, (pixels / 255).astype("float16"), np.atleast_3d(pixels)):
        before = array.copy()
        np.testing.assert_array_equal(load_photo(array), load_photo(tmp_path / "a.png"))
        assert not np.shares_memory(load_photo(array, None), array) and np.array_equal(array, before)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (np.zeros((3, 20, 30), "uint8"), "channels come first"),
        (np.zeros((20, 30, 2), "uint8"), r"shape \(20, 30, 2\)"),
        (np.zeros((1, 20, 30, 3), "uint8"), "one photo"),
        (np.zeros((0, 30, 3)), "30 by 0"),
        (RAMP.astype(float), "floats from 0 to 236"),
        (RAMP / 255 - 0.5, "floats from -0.5"),
        (np.full((4, 4), np.nan), "NaN"),
        (RAMP.astype("int64"), "int64"),
        (RAMP > 9, "bool"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), "260 megapixels"),
        (b"\x89PNG", "io.BytesIO"),
        (None, "not NoneType"),
        (io.StringIO("a"), "binary mode"),
        (io.BytesIO(), "empty"),
        (io.BytesIO(b"no photo"), "no known image format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_photo_is_refused_with_the_cause(given, cause):
    with pytest.raises(CaplibError, match=cause):
        load_photo(given)


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_closed_file_or_image_is_refused(tmp_path, name):
    COLOUR.save(path := tmp_path / name)
    with path.open("rb") as file, Image.open(path) as left:
        orphan = Image.open(file)
    (closed := Image.open(path)).close()
    for given in (file, left, orphan, closed):
        with pytest.raises(CaplibError, match="closed"):
            load_photo(given)


def test_ids_keep_photos_of_one_name_apart_and_hidden_files_are_skipped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a/x.jpg", "a/b/x.jpg", "a/._x.jpg", "a/.git/y.jpg", "a/notes.txt", "c/x.jpg"):
        photo(tmp_path / name)
    assert list(named_photos(["a", "./c/x.jpg"])) == ["b/x.jpg", "x.jpg", "./c/x.jpg"]
    assert list(named_photos(["a", "c"])) == ["a/b/x.jpg", "a/x.jpg", "c/x.jpg"]


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("a/x.jpg", ["a/x.jpg"]),
        ("x.jpg", ["a/x.jpg", "b/x.jpg"]),
        ("c/x.jpg", []),
        ("café.jpg", ["cafe\u0301.JPG"]),
        ("C:/Users/me/photos/café.jpg", ["cafe\u0301.JPG"]),
        ("y", ["b/y.png"]),
    ],
)
def test_a_name_finds_its_photo_and_no_other(tmp_path, name, found):
    for each in ("a/x.jpg", "b/x.jpg", "b/y.png", "cafe\u0301.JPG"):
        photo(tmp_path / each)
    assert PhotoFolder(tmp_path).matches(name) == [tmp_path / each for each in found]


@pytest.fixture
def album(tmp_path):
    """Writes a captions file for twenty photos, with further rows."""
    (tmp_path / "photos").mkdir()
    for number, noise in enumerate(np.random.default_rng(0).integers(0, 256, (20, 8, 8, 3), "uint8")):
        Image.fromarray(noise).save(tmp_path / "photos" / f"{number}.png")
    shutil.copy(tmp_path / "photos" / "3.png", tmp_path / "photos" / "copy.png")
    (tmp_path / "photos" / "broken.png").write_text("no photo")

    def write(*more, split=""):
        rows = ["image,caption,split", *(f"{number}.png,A dog.,{split}" for number in range(20)), *more]
        (tmp_path / "captions.csv").write_text("\n".join(rows))
        return tmp_path / "captions.csv", tmp_path / "photos"

    return write


def test_inspect_lists_every_problem_with_its_line(caplib, album):
    more = ("gone.png,a cat,", "broken.png,a cat,", "0.png,...,", "1.png,a DOG,", "copy.png,a cat,", "2.png,a cat,test")
    captions, photos = album(*more, split="train")
    code, out, _ = caplib("inspect", captions, "--images", photos, "--json")
    found = json.loads(out)
    assert (code, found["images"], found["captions"], found["words"]) == (0, 23, 26, {"a": 25, "dog": 21, "cat": 4})
    kinds = "missing_photo unreadable_photo empty_caption duplicate_caption duplicate_photo shared_between_splits"
    assert [(problem["line"], problem["kind"]) for problem in found["problems"]] == list(enumerate(kinds.split(), 22))
    assert 'line 22: "gone.png" is not in' in caplib("inspect", captions, "--images", photos)[1]


def corpus_of(captions, images, skip_missing=False):
    found = inspect(captions, images, "en")
    return own_corpus(captions, found, lang="en", skip_missing=skip_missing, split={}, seen=SeenPhotos())


def test_the_split_is_by_photo_and_a_copy_goes_with_its_original(album):
    with pytest.warns(UserWarning, match="count as one"):
        corpus = corpus_of(*album("copy.png,a cat,"))
    assert [len(examples) for examples in corpus.splits.values()] == [16, 2, 2]
    assert {e.id: e.captions for some in corpus.splits.values() for e in some}["3.png"] == ("A dog.", "a cat")


def test_given_splits_are_kept_and_a_leak_is_refused(album):
    corpus = corpus_of(*album("4.png,a cat,test", "5.png,a cat,test", "6.png,a cat,test"))
    assert sorted(example.id for example in corpus.test) == ["4.png", "5.png", "6.png"]
    with pytest.raises(CaplibError, match=r"line 22.*Keep it in one"):
        corpus_of(*album("copy.png,a cat,test", split="train"))


def test_a_missing_photo_stops_training_unless_it_may_be_skipped(album):
    with pytest.raises(CaplibError, match=r'line 22: "gone\.png".*--skip-missing'):
        corpus_of(*album("gone.png,a cat,"))
    with pytest.warns(UserWarning, match="gone.png.*Left out"):
        assert len(corpus_of(*album("gone.png,a cat,"), skip_missing=True).train) == 16


@pytest.mark.parametrize(
    ("values", "tolerance"),
    [
        (RAMP.astype("float32") / 255, 0),
        (RAMP.astype("float32"), 0),
        (RAMP.astype("float32") / 127.5 - 1, 0),
        (np.where(RAMP, RAMP / 255, np.nan).astype("float32"), 0),
        (RAMP.astype("uint16") * 16, 0),
        (RAMP.astype("int16") * 128, 0),
        ((RAMP.astype(int) - 128).astype("int8"), 0),
        ((RAMP.astype(int) * 256 - 2**15).astype("int16"), 0),
        (RAMP.astype("int32"), 0),
        (RAMP.astype("int32") * 257, 0),
        (RAMP.astype("int32") * 2**23, 0),
        (RAMP.astype("uint32") * 2**24, 0),
        (RAMP.astype("uint32") * 1000, 20),  # no usual limit is near, so the brightest is white
    ],
    ids=lambda value: str(getattr(value, "dtype", "")),
)
def test_a_tiff_of_any_number_type_has_its_brightness(tmp_path, values, tolerance):
    tifffile.imwrite(tmp_path / "a.tif", values)
    assert np.abs(load_photo(tmp_path / "a.tif", None)[..., 0].astype(int) - RAMP).max() <= tolerance


def landed(tmp_path, names, images):
    """Each name's photo below `tmp_path`, and the kinds of problem."""
    (tmp_path / "a.csv").write_text("image,caption\n" + "".join(f"{name},a {n}\n" for n, name in enumerate(names)))
    found = inspect(tmp_path / "a.csv", tmp_path / images, "en")
    files = {name: file.relative_to(tmp_path).as_posix() for name, file in found.files.items()}
    return files, [problem.kind for problem in found.problems]


def test_two_names_never_meet_in_one_photo_unannounced(tmp_path):
    photo(tmp_path / "cats" / "0.jpg"), photo(tmp_path / "cats" / "1.jpg", 1)
    names = ["cats/0.jpg", "dogs/0.jpg", "dogs/1.jpg"]
    assert landed(tmp_path, names, "cats") == ({"cats/0.jpg": "cats/0.jpg"}, ["ambiguous_photo"] * 2)
    assert landed(tmp_path, ["x/0.jpg", "y/0.jpg"], "cats") == ({}, ["ambiguous_photo"] * 2)
    assert landed(tmp_path, ["0.jpg", "0"], "cats")[1] == ["duplicate_photo"]
    assert landed(tmp_path, ["x/0.jpg", "y/1.jpg"], "cats")[1] == []
    uploads = ["/data/upload/1/0000aaaa-0.jpg", "/data/upload/1/0000bbbb-0.jpg"]
    assert landed(tmp_path, uploads, "cats") == ({}, ["missing_photo"] * 2)


def test_a_name_of_another_picture_nearby_is_ambiguous_and_that_of_a_larger_copy_is_not(tmp_path):
    photo(tmp_path / "cats" / "0.jpg"), photo(tmp_path / "dogs" / "0.jpg", 200), (tmp_path / "large").mkdir()
    Image.new("RGB", (99, 99)).save(tmp_path / "large" / "0.jpg")
    assert landed(tmp_path, ["dogs/0.jpg"], "cats") == ({}, ["ambiguous_photo"])
    assert landed(tmp_path, ["large/0.jpg"], "cats") == ({"large/0.jpg": "cats/0.jpg"}, [])


def test_a_link_to_a_sibling_folder_is_no_ambiguity(tmp_path):
    photo(tmp_path / "photos" / "2024" / "0.jpg")
    (tmp_path / "photos" / "latest").symlink_to("2024")
    assert landed(tmp_path, ["0.jpg"], "photos") == ({"0.jpg": "photos/2024/0.jpg"}, [])


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("scale", [1, 16, 256], ids=["8 bits", "12 bits", "16 bits"])
def test_colours_of_sixteen_bits_are_as_bright_as_those_of_eight(tmp_path, suffix, scale):
    cv2.imwrite(path := str(tmp_path / f"a.{suffix}"), np.asarray(COLOUR)[:, :, ::-1].astype("uint16") * scale)
    np.testing.assert_array_equal(load_photo(path, None), COLOUR)
    with Image.open(path) as opened:
        np.testing.assert_array_equal(load_photo(opened, None), COLOUR)


def test_twelve_bit_colours_are_turned_upright_and_separate_planes_are_refused(tmp_path):
    values = np.asarray(COLOUR).astype("uint16") * 16
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="rgb", extratags=[(274, "H", 1, 6)])
    np.testing.assert_array_equal(load_photo(tmp_path / "a.tif", None), np.rot90(COLOUR, -1))
    tifffile.imwrite(tmp_path / "b.tif", values.transpose(2, 0, 1), photometric="rgb", planarconfig="separate")
    with pytest.raises(CaplibError, match="separate planes"):
        load_photo(tmp_path / "b.tif")
