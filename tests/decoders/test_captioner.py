"""`Captioner` with small untrained decoders, on a function as the encoder."""

import io
import sys
from dataclasses import dataclass
from types import SimpleNamespace
from typing import ClassVar

import keras
import numpy as np
import pytest
from PIL import Image
from scipy.special import log_softmax

from caplib.captioner import Captioner
from caplib.config import AttentionConfig, Experiment, MergeConfig, SearchConfig
from caplib.config.decoders import DECODERS
from caplib.decoders import MergeDecoder, new_decoder
from caplib.encoders import cache
from caplib.encoders.loading import load_encoder
from caplib.encoders.specs import View
from caplib.errors import CaplibError
from caplib.text.vocabulary import END, START, SubwordVocabulary, Vocabulary
from caplib.training.compiled import Compiled

PHOTOS = np.random.default_rng(0).integers(0, 256, (3, 2, 2, 3), "uint8").repeat(8, axis=1).repeat(8, axis=2)
WORDS = Vocabulary(["a", "dog", "cat", "runs"])


def quarters(pixels):
    return pixels[:, 56::112, 56::112] / 64


def captioner(config, vocabulary=WORDS):
    keras.utils.set_random_seed(0)
    view, vectors = View.of(Experiment(encoder=quarters, decoder=config)), np.eye(len(vocabulary), dtype="float32")
    return Captioner(new_decoder(config, vectors, 3), vocabulary, (view.spec, view.key), SearchConfig(max_words=8))


@pytest.fixture(scope="module")
def merge():
    return captioner(MergeConfig(width=8))


def test_every_form_of_a_photo_gets_the_same_captions(merge, tmp_path):
    Image.fromarray(PHOTOS[0]).save(path := tmp_path / "a.png")
    forms = [path, str(path), Image.fromarray(PHOTOS[0]), PHOTOS[0], PHOTOS[0] / 255, io.BytesIO(path.read_bytes())]
    *same, other = (
        np.array([each.log_probability for each in some]) for some in merge.best_captions([*forms, PHOTOS[1]], 3)
    )
    assert np.ptp(same, axis=0).max() < 1e-5 < np.abs(other - same[0]).max()
    assert (
        merge.caption(PHOTOS) == merge.caption(iter(PHOTOS)) == [s[0].caption for s in merge.best_captions(PHOTOS, 3)]
    )
    assert merge.caption([]) == []


@pytest.mark.parametrize("search", [None, SearchConfig(max_words=8, temperature=0.7)])
def test_the_best_captions_differ_and_have_the_decoders_log_probabilities(merge, search):
    features = cache.encode([load_encoder(quarters)], PHOTOS)[0].astype("float32")
    for row, best in zip(features, merge.best_captions(PHOTOS, 5, search), strict=True):
        assert len({each.caption for each in best}) == len(best) > (1 if search else 4)
        assert best == sorted(best, key=lambda each: -each.log_probability)
        for caption, log_probability in best:
            tokens = np.array(WORDS.encode(caption.split()))
            log_probs = log_softmax(merge.decoder((row[None], tokens[None, :-1]))[0], axis=-1)
            assert log_probability == pytest.approx(log_probs[range(len(log_probs)), tokens[1:]].sum(), abs=1e-4)


@pytest.mark.parametrize(
    "one", ["a.jpg", PHOTOS[0], PHOTOS[0, :, :, 0], Image.new("L", (2, 2)), io.BytesIO(b"a"), None]
)
def test_one_photo_outside_a_list_is_refused(merge, one):
    with pytest.raises(CaplibError, match=r"write caption\(\[photo\]\)"):
        merge.caption(one)
    with pytest.raises(CaplibError, match=r"write best_captions\(\[photo\], n\)"):
        merge.best_captions(one, 2)


@pytest.mark.parametrize("n", [0, 101, 2.0, True, "2"])
def test_n_is_a_whole_number_within_the_limit(merge, n):
    with pytest.raises(CaplibError, match="from 1 to 100"):
        merge.best_captions(PHOTOS, n)


def test_a_bad_photo_is_named_by_its_place_in_any_shard(merge, monkeypatch):
    monkeypatch.setattr(cache, "SHARD", 2)
    photos = [*PHOTOS, PHOTOS[0].astype(int), PHOTOS[0]]
    assert [isinstance(each, CaplibError) for each in merge.iter_captions(photos)] == [False] * 3 + [True, False]
    with pytest.raises(CaplibError, match=r"photos\[3\]: .*int"):
        merge.caption(photos)


def test_a_decoder_without_attention_says_so(merge):
    with pytest.raises(CaplibError, match="merge decoder has no attention maps"):
        merge.attention(PHOTOS[0])


@pytest.mark.parametrize(
    ("vocabulary", "written", "places"),
    [
        (WORDS, ["a", "dog", "runs"], {"a": [0], "dog": [1], "runs": [2]}),
        # Encoding these words again would give other tokens than the decoder wrote.
        (
            SubwordVocabulary(["▁", "▁a", "▁d", "o", "g", "▁dog", "s"], [], "en"),
            ["▁a", "▁d", "o", "g", "▁", "s"],
            {"a": [0], "dog": [1, 2, 3], "s": [4, 5]},
        ),
        (SubwordVocabulary(["一只", "狗"], [], "zh"), ["一只", "狗"], {"一": [0], "只": [0], "狗": [1]}),
    ],
)
def test_a_word_has_the_mean_map_of_the_tokens_that_spell_it(vocabulary, written, places, monkeypatch):
    model = captioner(AttentionConfig(side=2, convolutions=0, filters=8, width=8, attention_width=8), vocabulary)
    tokens = [*map(vocabulary.tokens.index, written), END]
    script = 20 * np.eye(len(vocabulary), dtype="float32")[tokens + [END] * 9]
    # This makes the search write those tokens.
    monkeypatch.setattr(Compiled, "start", lambda _, features: ((), np.zeros(len(features), int)))
    monkeypatch.setattr(Compiled, "advance", lambda _, __, memory, step: (script[step][:, None], step + 1, None))
    features = quarters(load_encoder(quarters).load(PHOTOS[0])[None]).astype("float32")
    weights = np.array(model.decoder.advance(np.array([[START, *tokens]]), *model.decoder.start(features))[2])[0]
    assert np.abs(weights[0] - weights[1]).max() > 1e-5
    words, maps = model.attention(PHOTOS[0])
    assert (words, maps.shape) == (list(places), (len(places), 2, 2))
    for found, some in zip(maps, places.values(), strict=True):
        np.testing.assert_allclose(found, weights[some].mean(axis=0), atol=1e-6)


def test_a_new_decoder_needs_only_its_config_and_its_module(monkeypatch, tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class NewIdeaConfig(MergeConfig):
        kind: ClassVar = "new_idea"

    class NewIdeaDecoder(MergeDecoder):
        pass

    monkeypatch.setitem(DECODERS, "new_idea", NewIdeaConfig)
    monkeypatch.setitem(sys.modules, "caplib.decoders.new_idea", SimpleNamespace(NewIdeaDecoder=NewIdeaDecoder))
    (made := captioner(NewIdeaConfig(width=8))).save(tmp_path)
    loaded = Captioner.load(tmp_path, encoder=quarters)
    assert type(loaded.decoder) is NewIdeaDecoder
    assert loaded.best_captions(PHOTOS, 2) == made.best_captions(PHOTOS, 2)


def test_saving_replaces_a_model_and_no_other_file(tmp_path):
    captioner = Captioner.pretrained("ar")
    (tmp_path / "manifest.json").write_text('{"name": "my web app"}')
    with pytest.raises(CaplibError, match=r"would be lost: manifest\.json"):
        captioner.save(str(tmp_path))
    assert [file.name for file in tmp_path.iterdir()] == ["manifest.json"]
    for _ in range(2):
        captioner.save(str(tmp_path / "model"))
    assert Captioner.load(tmp_path / "model").vocabulary.words == captioner.vocabulary.words
