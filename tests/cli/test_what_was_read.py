"""Each command says once, on standard error, what it read from each file."""

import json
import warnings

import numpy as np
import pytest
from PIL import Image

from caplib.evaluation import score

ROWS = [{"image": f"{n}.png", "text": f"A tile with {n} dots.", "status": "accepted"} for n in range(8)]
REFERENCES = (
    'known.json: 8 captions of 8 photos. Photo: "image". Caption: "text". Rejection: "status". '
    'Left out: 1 rejected caption. Example: "0.png", "A tile with 0 dots."'
)
RESULTS = 'said.json: 8 captions of 8 photos. Photo: "image_id". Caption: "caption". Example: "0.png", "0 dots here"'


@pytest.fixture
def folder(tmp_path, json_file, monkeypatch):
    json_file("known.json", [*ROWS, ROWS[0] | {"status": "rejected"}])
    json_file("said.json", [{"image_id": f"{n}.png", "caption": f"{n} dots here"} for n in range(8)])
    for n, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (8, 8, 8, 3), dtype=np.uint8)):
        Image.fromarray(pixels).save(tmp_path / f"{n}.png")
    top = 'title = "Dots"\ncaptions = "known.json"\nimages = "."\n'
    (tmp_path / "study.toml").write_text(f'{top}[systems.new]\n[systems.old]\npredictions = "said.json"\n')
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("command", "wanted"),
    [
        ("inspect known.json --json", [REFERENCES]),
        ("score said.json known.json --no-meteor --json", [REFERENCES, RESULTS]),
        ("compare said.json said.json --references known.json --json", [REFERENCES, RESULTS]),
        ("train known.json --images . --out model --set split.test=100", [REFERENCES]),
        ("study study.toml --out out --check", [REFERENCES, RESULTS]),
        ("translate said.json --out wrong.txt", [RESULTS]),
    ],
    ids=lambda value: value.split()[0] if isinstance(value, str) else "",
)
def test_a_command_gives_the_counts_the_fields_and_an_example(folder, caplib, command, wanted):
    _, out, error = caplib(*command.split())
    lines = [line for line in error.splitlines() if line.startswith("caplib: read ")]
    assert len(lines) == len(wanted)
    assert all(line.endswith(text) for line, text in zip(lines, wanted, strict=True)), lines
    if "--json" in command:
        assert json.loads(out)


def test_in_python_the_reader_is_silent(folder, caplib, capsys):
    caplib("inspect", "said.json")
    with warnings.catch_warnings(action="error"):
        score("said.json", "said.json", meteor=False)
    assert tuple(capsys.readouterr()) == ("", "")
