"""Seeded training and saved models give what they gave in release e5811e3."""

import json
from pathlib import Path

import pytest
from seeded_decoders import MODELS, TRAININGS, checksums, logits, losses, untrained

from caplib.decoders.weights_file import write_weights

RELEASE = json.loads(Path(__file__).with_name("release.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", TRAININGS)
def test_a_seeded_training_has_the_same_losses(name):
    assert losses(name) == pytest.approx(RELEASE["losses"][name], abs=2e-4)


@pytest.mark.parametrize("name", TRAININGS)
def test_a_seeded_decoder_is_saved_as_the_same_arrays_under_the_same_names(name, tmp_path):
    write_weights(path := tmp_path / "decoder.weights.h5", untrained(name))
    assert checksums(path) == pytest.approx(RELEASE["files"][name], abs=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_gives_the_same_logits(name):
    assert logits(MODELS[name]) == pytest.approx(RELEASE["logits"][name], abs=2e-4)
