from dataclasses import replace

import h5py
import keras
import numpy as np
import pytest
from seeded_decoders import TRAININGS, untrained

from caplib.decoders import TransformerDecoder
from caplib.decoders.weights_file import read_weights, write_weights


@pytest.fixture
def path(tmp_path):
    return tmp_path / "decoder.weights.h5"


def assert_round_trip(path, saved, loaded):
    rng = np.random.default_rng(0)
    saved.set_weights([rng.normal(size=weight.shape) for weight in saved.weights])
    write_weights(path, saved)
    read_weights(path, loaded)
    for got, wanted in zip(loaded.get_weights(), saved.get_weights(), strict=True):
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("name", ["merge", "attention", "transformer, dropout"])
def test_every_weight_comes_back(path, name):
    assert_round_trip(path, untrained(name), untrained(name))


def test_a_layer_that_a_student_adds_is_saved_too(path):
    saved, loaded = untrained("merge"), untrained("merge")
    for decoder in (saved, loaded):
        decoder._tracker.unlock()
        decoder.extra = keras.layers.Dense(3)
        decoder.extra.build((None, 2))
    assert_round_trip(path, saved, loaded)
    with pytest.raises(ValueError, match="do not fit"):
        read_weights(path, untrained("merge"))


@pytest.mark.parametrize("change", [{"layers": 1}, {"layers": 3}, {"inner_width": 8}])
def test_the_file_of_another_size_is_refused(path, change):
    write_weights(path, untrained("transformer, dropout"))
    other = TransformerDecoder(replace(TRAININGS["transformer, dropout"][1], **change), np.ones((20, 8)), 12)
    with pytest.raises(ValueError, match="do not fit"):
        read_weights(path, other)


@pytest.mark.parametrize("how", ["link", "storage"])
def test_an_array_that_lies_in_another_file_is_refused(path, tmp_path, how):
    write_weights(path, decoder := untrained("merge"))
    write_weights(other := tmp_path / "other.weights.h5", decoder)
    with h5py.File(path, "a") as file:
        del file[name := "layers/dense/vars/1"]
        if how == "link":
            file[name] = h5py.ExternalLink(other, name)
        else:
            file.create_dataset(name, (16,), "float32", external=[(other, 0, 64)])
    with pytest.raises(ValueError, match="do not fit"):
        read_weights(path, decoder)
