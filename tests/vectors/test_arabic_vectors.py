import gzip
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from gensim.models import Word2Vec

from caplib.config import override
from caplib.course.needs import Needs
from caplib.data import flickr8k
from caplib.data.arabic import FILES
from caplib.errors import CaplibError
from caplib.evaluation.tables import vectors_name
from caplib.studies import arabic
from caplib.text import Vocabulary
from caplib.vectors import word_vectors
from caplib.vectors.sources import SENTENCES, Source, aravec_stand_in, neighbours, source_of
from caplib.workspace import Workspace

WORDS = Vocabulary(["امرأة", "إلى", "زرافة"])


def vectors(data, kind, **settings):
    changes = {"text.vectors": kind, "vectors.width": 8} | {f"vectors.{key}": value for key, value in settings.items()}
    return word_vectors(source_of(override(arabic.SIZES["mini"], changes), data), WORDS)


def saved(folder, words=("امراه", "الي", "رجل"), width=8):
    """AraVec's layout: NAME.mdl, with its arrays beside it."""
    folder.mkdir()
    model = Word2Vec([list(words)], vector_size=width, min_count=1, workers=1)
    model.save(str(folder / "grams.mdl"), sep_limit=0)
    return folder / "grams.mdl", model.wv


@pytest.mark.parametrize("zipped", [False, True])
def test_aravec_is_looked_up_by_folded_keys(tmp_path, home, zipped):
    path, known = saved(tmp_path / "model")
    path = shutil.make_archive(tmp_path / "grams", "zip", path.parent) if zipped else path
    found = vectors(tmp_path, "aravec", aravec=path)
    np.testing.assert_array_equal(found.matrix[4:6], known[["امراه", "الي"]])
    assert (found.missing, found.coverage) == (("زرافة",), pytest.approx(2 / 3))


def test_aravec_is_looked_up_as_its_authors_cleaned_their_text(tmp_path, home):
    keys = {
        "طاووس": "طاوس",
        "رياضيين": "رياضين",
        "ااسف": "اسف",
        "جمييييل": "جميل",
        "هههههه": "هه",
        "اللعب": "اللعب",  # any other letter may come twice
        "أاسر": "ااسر",  # letters that are alike only after folding both stay
    }
    path, known = saved(tmp_path / "model", keys.values())
    found = word_vectors(Source("aravec", str(path), 8), Vocabulary(list(keys)))
    np.testing.assert_array_equal(found.matrix[4:], known[list(keys.values())])


def test_the_stand_in_keeps_doubled_letters(tmp_path, home):
    (sentences := tmp_path / "sentences.txt.gz").write_bytes(gzip.compress("طاووس جميل\n".encode() * 2))
    assert word_vectors(Source("word2vec", str(sentences), 8), Vocabulary(["طاووس"])).coverage == 1


def test_aravec_of_another_language_or_width_is_refused(tmp_path, home):
    english, wide, mixed = (
        saved(tmp_path / "en", ["dog"])[0],
        saved(tmp_path / "wide", width=9)[0],
        saved(tmp_path / "m")[0],
    )
    shutil.copy(f"{wide}.wv.vectors.npy", mixed.parent)
    (tmp_path / "cut.zip").write_bytes(b"PK")
    causes = {english: "language", wide: "vectors.width=9", mixed: "different models", tmp_path / "cut.zip": "its zip"}
    for path, cause in (causes | {tmp_path / "absent.mdl": "does not exist"}).items():
        with pytest.raises(CaplibError, match=cause):
            vectors(tmp_path, "aravec", aravec=path)


def test_a_pickle_in_the_data_folder_is_never_loaded_unnamed(tmp_path, home):
    saved(tmp_path / "vectors")
    with pytest.raises(CaplibError, match=r"--set vectors\.aravec="):
        vectors(tmp_path, "aravec")


def test_the_stand_in_learns_from_the_sentences_and_is_trained_once(tmp_path, home, monkeypatch):
    (tmp_path / SENTENCES).parent.mkdir()
    (tmp_path / SENTENCES).write_bytes(gzip.compress("امرأةٌ تمشي إلى البيت.\r\n".encode() * 20))
    first = vectors(tmp_path, "word2vec")
    assert first.missing == ("زرافة",)
    monkeypatch.setattr(Word2Vec, "train", lambda *_, **__: pytest.fail("trained again"))
    np.testing.assert_array_equal(vectors(tmp_path, "word2vec").matrix, first.matrix)


def write_flickr8k(data, held_out="زرافة زرافة"):
    (text := data / flickr8k.TEXT).mkdir(parents=True, exist_ok=True)
    (text / "Flickr_8k.trainImages.txt").write_bytes(b"1.jpg\r\n")
    for name, caption in zip(FILES, ("امرأة تمشي إلى البيت", "امرأة تركض إلى البحر"), strict=True):
        lines = f"1.jpg#0\t{caption}\r\n11.jpg#0\t{held_out}\r\n{held_out}\r\n"
        (text / name).write_bytes(lines.encode("utf-8-sig"))


def test_without_sentences_the_stand_in_learns_from_the_training_captions_alone(tmp_path, home):
    with pytest.raises(CaplibError, match="caplib fetch flickr8k flickr8k-arabic"):
        vectors(tmp_path, "word2vec")
    write_flickr8k(tmp_path)
    assert vectors(tmp_path, "word2vec").missing == ("زرافة",)
    experiment = override(arabic.SIZES["mini"], {"text.vectors": aravec_stand_in(tmp_path)})
    assert "training captions (stand-in" in vectors_name({"text": vars(experiment.text)})
    first = source_of(experiment, tmp_path).fingerprint
    write_flickr8k(tmp_path, held_out="كلب")
    assert source_of(experiment, tmp_path).fingerprint == first
    (tmp_path / flickr8k.TEXT / "Flickr_8k.trainImages.txt").write_text("11.jpg")
    assert source_of(experiment, tmp_path).fingerprint != first


def test_a_folder_with_sentences_keeps_the_first_releases_fingerprint(tmp_path):
    write_flickr8k(tmp_path)
    (tmp_path / SENTENCES).parent.mkdir()
    (tmp_path / SENTENCES).write_bytes(b"sentences")
    control = arabic.rows(Workspace("mini", tmp_path))["arabic-control"]
    assert (control.text.vectors, source_of(control, tmp_path).fingerprint) == ("word2vec", "b7ceb920ecd50e17")


@pytest.mark.parametrize("name", ["matrix.npy", "manifest.json"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda whole: whole[:-9], lambda whole: whole[:-40] + bytes(40)])
def test_a_damaged_cache_is_rebuilt(tmp_path, home, name, damage):
    write_flickr8k(tmp_path)
    first = vectors(tmp_path, "word2vec").matrix
    file = next(home.glob(f"vectors/*/{name}"))
    file.write_bytes(damage(whole := file.read_bytes()))
    np.testing.assert_array_equal(vectors(tmp_path, "word2vec").matrix, first)
    assert file.read_bytes() == whole


def test_aravec_is_unpacked_in_the_home_and_counts_in_its_disk_check(tmp_path, home, monkeypatch):
    model, _ = saved(tmp_path / "model")
    size = sum(file.stat().st_size for file in model.parent.iterdir())
    path = shutil.make_archive(tmp_path / "grams", "zip", model.parent)
    plain, named = (Workspace("mini", tmp_path, settings=each) for each in ({}, {"vectors.aravec": path}))
    without, with_it = (Needs(list(arabic.rows(each).values()), [], {}, []).plan(each).disk for each in (plain, named))
    assert with_it - without == size
    with monkeypatch.context() as full, pytest.raises(CaplibError, match="Unpacking AraVec needs"):
        full.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=size - 1))
        vectors(tmp_path, "aravec", aravec=path)
    loaded, load = [], Word2Vec.load
    monkeypatch.setattr(Word2Vec, "load", lambda file: loaded.append(file) or load(file))
    vectors(tmp_path, "aravec", aravec=path)
    assert loaded[0].startswith(str(home)) and not list(home.rglob("*.mdl*"))


def test_neighbours_go_by_cosine_and_leave_out_words_without_a_vector():
    matrix = np.array([[0, 0]] * 4 + [[1, 0], [50, 50], [0.1, 0.01], [0, 0], [-1, 0]], "float32")
    assert neighbours(matrix, Vocabulary("abcde"), "a") == ["c", "b", "e"]


def test_rows_without_weights_are_left_out_and_stand_ins_are_named(tmp_path):
    assert {"arabic-bert", "arabic-elmo", "arabic-vgg"}.isdisjoint(arabic.rows(Workspace()))
    rows = arabic.rows(Workspace("mini", tmp_path, settings={"vectors.bert": "someone/other-bert"}))
    assert "stand-in" in source_of(rows["arabic-bert"], tmp_path).name
    assert rows["arabic-vgg"].encoder == "vgg16-torchvision"
    assert "stand-in for AraVec" in vectors_name({"text": vars(rows["arabic-control"].text)})
    assert arabic.rows(Workspace("full", tmp_path))["arabic-control"].text.vectors == "aravec"


@pytest.mark.parametrize("name", ["word2vec_3.3", "model-from-gensim-3.8.0.w2v"])
def test_files_that_gensim_3_wrote_are_read_as_aravec_is(name, home):
    from gensim.test.utils import datapath

    vectors = Word2Vec.load(datapath(name)).wv
    word = next(key for key in vectors.index_to_key if key.isalpha())
    found = word_vectors(Source("aravec", datapath(name), vectors.vector_size), Vocabulary([word]))
    assert found.matrix[4].any()
    np.testing.assert_array_equal(found.matrix[4], vectors[word])
