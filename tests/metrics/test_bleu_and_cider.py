"""caplib's BLEU, ROUGE-L and CIDEr are those of COCO's official evaluation."""

import random

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider as OfficialCider
from pycocoevalcap.rouge.rouge import Rouge

from caplib.evaluation.metrics import METRICS, Metric, Texts
from caplib.evaluation.scoring import evaluate
from caplib.training.reward import CiderReward

WORDS = st.sampled_from(["a", "dog", "runs", "كلب", "1"])  # so few that long n-grams match and repeat
SENTENCES = st.lists(WORDS, max_size=14).map(" ".join)
PHOTOS = st.lists(st.tuples(SENTENCES, st.lists(SENTENCES, min_size=1, max_size=4)), min_size=1, max_size=6)
PHOTOS_WITH_WORDS = PHOTOS.filter(lambda photos: any(any(references) for _, references in photos))


def assert_close(ours, official):
    np.testing.assert_allclose(ours, official, rtol=0, atol=1e-9)


def assert_official(texts):
    totals, by_photo = Bleu().compute_score(*texts.by_photo, verbose=0)
    official = {f"Bleu_{n + 1}": (totals[n], by_photo[n]) for n in range(4)}
    official["CIDEr"] = OfficialCider().compute_score(*texts.by_photo)
    # pycocoevalcap would match an empty caption with an empty reference.
    rouge = Rouge().compute_score(*texts.by_photo)[1] * [bool(caption) for caption in texts.captions]
    official["ROUGE_L"] = rouge.mean(), rouge
    for key, (official_total, official_by_photo) in official.items():
        total, columns = METRICS[key].measure(texts)
        assert_close(total, official_total)
        assert_close(columns[key], official_by_photo)


@settings(derandomize=True, deadline=None)
@given(PHOTOS_WITH_WORDS)
@example([("", ["a dog"]), ("", ["runs"])])
@example([("dog", ["dog", ""]), ("a", ["a dog runs"])])
@example([("a dog runs", ["a dog", "a dog runs a"]), ("a a a a", ["a", "a a"])])
def test_any_captions_get_the_official_scores(photos):
    assert_official(Texts([caption for caption, _ in photos], [references for _, references in photos], "en"))


def test_a_set_of_several_batches_gets_the_official_scores():
    rng = random.Random(0)

    def sentence():
        return " ".join(str(int(rng.paretovariate(0.7))) for _ in range(rng.randrange(12)))

    references = [[sentence() for _ in range(rng.randint(1, 6))] for _ in range(601)]
    assert_official(Texts([sentence() for _ in references], references, "en"))


def test_captions_of_hundreds_of_words_get_the_official_scores():
    rng = random.Random(0)
    sentences = [" ".join(rng.choices("abcdef", k=length)) for length in (63, 64, 65, 200, 130, 7)]
    assert_official(Texts(sentences[::3], [sentences[1:3], sentences[4:]], "en"))


@pytest.mark.parametrize("name", ["coco_demo", "flickr8k_merge_1", "flickr8k_merge_2"])
def test_the_published_runs_get_the_official_scores(real_data, name):
    folder, tokens = real_data / "published", real_data / "flickr8k" / "Flickr8k_text" / "Flickr8k.token.txt"
    references = folder / "coco_demo.references.json" if name == "coco_demo" else tokens
    cleaned = []

    def keep_texts(texts):
        cleaned.append(texts)
        return [0] * len(texts.captions)

    evaluate(folder / f"{name}.results.json", references, meteor=False, metrics=[Metric("Keep", "Keep", keep_texts)])
    assert_official(cleaned[0])


@settings(derandomize=True, deadline=None, max_examples=30)
@given(PHOTOS_WITH_WORDS, SENTENCES)
def test_the_reward_is_the_official_cider_of_each_sample(photos, other_sample):
    references = {photo: group for photo, (_, group) in enumerate(photos)}
    samples = [[caption, other_sample] for caption, _ in photos]
    official = [
        OfficialCider().compute_score(references, {photo: [samples[photo][n]] for photo in references})[1]
        for n in range(2)
    ]
    reward = CiderReward([[reference.split() for reference in group] for group in references.values()])
    rewards = [reward(photo, [sample.split() for sample in samples[photo]]) for photo in references]
    assert_close(rewards, np.transpose(official))
    all_at_once = reward.score([sample for pair in samples for sample in pair], np.repeat(list(references), 2))
    assert_close(all_at_once, np.ravel(rewards))
