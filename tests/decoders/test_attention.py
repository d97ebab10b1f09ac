"""The attention decoder and its side tasks, on made-up features and on the demo's scenes."""

import json
from dataclasses import replace

import keras
import numpy as np
import pytest

from caplib.captioner import Captioner
from caplib.config import AttentionConfig, Experiment, TasksConfig, TrainingConfig
from caplib.data.examples import Labelled
from caplib.data.samples import sample_photos
from caplib.decoders import AttentionDecoder
from caplib.encoders.encoder import regions
from caplib.errors import CaplibError
from caplib.evaluation import score
from caplib.plots.words import attention_maps
from caplib.runs import Run
from caplib.store import CHECKPOINT
from caplib.studies import arabic
from caplib.systems import baselines
from caplib.training.batches import CaptionBatches
from caplib.training.classifiers import SideTasks
from caplib.training.loop import fit
from caplib.training.objectives import caption_objective

RNG = np.random.default_rng(0)
VECTORS, FEATURES = RNG.normal(size=(20, 8)).astype("float32"), RNG.normal(size=(6, 2, 2, 12)).astype("float32")
CAPTIONS = [[[1, *RNG.integers(4, 20, 5), 2]] for _ in range(6)]
SMALL = AttentionConfig(side=2, convolutions=2, filters=16, width=16, attention_width=8)


def test_word_by_word_equals_whole_caption_and_attention_is_a_weighing():
    decoder, tokens = AttentionDecoder(SMALL, VECTORS, 12), np.array(CAPTIONS, "int32")[:, 0]
    memory, state = decoder.start(FEATURES)
    whole, _, weights = decoder.advance(tokens, memory, state)
    for t in range(tokens.shape[1]):
        logits, state, _ = decoder.advance(tokens[:, t : t + 1], memory, state)
        np.testing.assert_allclose(np.array(logits)[:, 0], np.array(whole)[:, t], atol=1e-5)
    np.testing.assert_allclose(np.sum(weights, axis=(2, 3)), 1, atol=1e-5)
    assert np.ptp(weights, axis=1).max() > 1e-5  # it depends on the word


def test_a_region_keeps_its_place_in_the_attention_map():
    decoder, tokens = AttentionDecoder(replace(SMALL, convolutions=0), VECTORS, 12), np.ones((6, 1), "int32")
    straight, mirrored = (decoder.advance(tokens, *decoder.start(f))[2] for f in (FEATURES, FEATURES[:, :, ::-1]))
    np.testing.assert_allclose(np.array(mirrored)[..., ::-1], straight, atol=1e-5)


def test_full_has_the_published_sizes():
    decoder = AttentionDecoder(arabic.SIZES["full"].decoder, VECTORS, 12)
    kernels = [tuple(layer.kernel.shape) for layer in decoder.shared.layers if hasattr(layer, "kernel")]
    assert kernels == [(3, 3, 12, 64)] + [(3, 3, 64, 64)] * 5
    assert (decoder.query_lstm.units, decoder.output_lstm.units, decoder.keys.units) == (512, 512, 256)


@pytest.mark.parametrize("shortcuts", [True, False])
def test_shortcuts_carry_the_photo_past_a_convolution_that_says_nothing(shortcuts):
    shared = AttentionDecoder(replace(SMALL, shortcuts=shortcuts), VECTORS, 12).shared
    last = [layer for layer in shared.layers if hasattr(layer, "kernel")][-1]
    last.kernel.assign(0 * last.kernel.numpy())
    assert (np.ptp(shared(FEATURES), axis=0).max() > 0.1) == shortcuts


def test_regions_average_by_shared_area():
    maps = RNG.normal(size=(2, 7, 7, 3)).astype("float32")
    enlarged = maps.repeat(4, axis=1).repeat(4, axis=2).reshape(2, 4, 7, 4, 7, 3)
    np.testing.assert_allclose(regions(maps, 4), enlarged.mean(axis=(2, 4)), atol=1e-5)
    np.testing.assert_allclose(regions(maps, 7), maps, atol=1e-6)


def train(folder, alternate, epochs):
    """One side task: telling the first three photos from the others."""
    config = TrainingConfig(learning_rate=0.01, batch_size=3)
    tasks = TasksConfig(epochs=12)
    experiment = Experiment(decoder=SMALL, side_tasks=("actions",), alternate=alternate, tasks=tasks, training=config)
    keras.utils.set_random_seed(0)
    decoder, photos = AttentionDecoder(SMALL, VECTORS, 12), Labelled(("a", "b"), (), (0, 0, 0, 1, 1, 1))
    first = decoder.shared.get_weights()[0]
    side = SideTasks(experiment, decoder, {"actions": (photos, photos)}, lambda _: FEATURES)
    options = {"label": "test", "logs": folder / "logs", "seed": 0}
    side.before_captions(folder / "tasks", **options)
    assert np.array_equal(decoder.shared.get_weights()[0], first) == alternate
    batches, objective = CaptionBatches(FEATURES, CAPTIONS, 2), caption_objective(decoder, config, 3, "float32")
    fit(objective, batches, batches, folder, epochs=epochs, beside=side.beside_captions, **options)
    side.after_captions()
    if alternate:
        steps = int(side.beside_captions[0][0].optimizer.iterations.numpy())
    else:
        with np.load(folder / "tasks" / "actions" / CHECKPOINT) as saved:
            steps = 2 * len(json.loads(str(saved["history"])))  # an epoch has two batches
    return decoder.get_weights(), side.accuracies["actions"], steps


@pytest.mark.parametrize(("alternate", "moment"), [(False, "before"), (True, "after")])
def test_a_side_task_is_learned_in_the_shared_layers_and_a_stopped_run_resumes_exactly(tmp_path, alternate, moment):
    weights, accuracies, steps = train(tmp_path / "whole", alternate, 12)
    assert (accuracies["chance"], accuracies[moment], steps) == (0.5, pytest.approx(1), 24)
    train(tmp_path / "stopped", alternate, 5)
    resumed, again, _ = train(tmp_path / "stopped", alternate, 12)
    assert again == accuracies
    for got, wanted in zip(resumed, weights, strict=True):
        np.testing.assert_array_equal(got, wanted)


def test_side_tasks_need_the_attention_decoder():
    with pytest.raises(CaplibError, match="AttentionConfig"):
        Experiment(side_tasks=("actions",))


def test_the_demo_writes_readable_arabic_about_unseen_scenes(demo):
    run = Run(demo, arabic.rows(demo)["arabic-baseline"])
    said, known = run.captions("test"), {example.id: example.captions for example in run.corpus.test}
    seeing, blind = (score(some, known, lang="ar", meteor=False) for some in (said, baselines.shuffled(said, 0)))
    assert seeing["CIDEr"] > 2 * blind["CIDEr"]
    assert "على" in " ".join(said.values()).split()  # folded, it would end in another letter
    example = run.corpus.test[0]
    words, weights = Captioner.load(run.folder).attention(example.photo)
    assert (" ".join(words), weights.shape) == (said[example.id], (len(words), 4, 4))


@pytest.mark.parametrize(("words", "leftwards"), [(["رجل", "يقفز"], True), (["man", "jumps"], False)])
def test_attention_panels_run_in_the_reading_direction(words, leftwards):
    photo = sample_photos()["cat"]
    panels = attention_maps([(photo, words, np.ones((2, 4, 4)))]).axes
    titles = [axis.get_title().partition("\n")[0] for axis in panels]  # the gloss is on a second line
    assert (titles.index(words[1]) < titles.index(words[0])) == leftwards
