"""What `caplib caption --model` says before a vision-language model loads."""

import pytest

from benchmarks import random_encoders
from caplib.data.samples import sample_photos
from caplib.util import extras

CAT, SMOLVLM = sample_photos()["cat"], "HuggingFaceTB/SmolVLM-256M-Instruct"


def test_without_the_extra_it_gives_the_command_that_installs_it(refused, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    assert 'pip install --constraint requirements.txt --editable ".[transformers]"' in refused(
        "caption", CAT, "--model", SMOLVLM
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--model", SMOLVLM, "--n", "3"], "Drop --n"),
        (["--model", SMOLVLM, "--lang", "ar"], "in --prompt"),
        (["--model", SMOLVLM, "--prompt", " "], "0 characters"),
        (["--prompt", "Describe it."], "Only a vision-language model"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(refused, options, words):
    assert words in refused("caption", CAT, *options)


def test_a_slip_in_a_local_path_is_not_looked_for_on_the_hub(refused, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    assert "no model folder at models/mien" in refused("caption", CAT, "--model", "models/mien")


def test_an_encoder_is_no_captioner(refused, tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: True)
    folder = random_encoders.save(tmp_path / "siglip", {"model_type": "siglip", "vision_config": {}})
    assert "does not write about photos" in refused("caption", CAT, "--model", folder)
