"""How soon, how fast and in how much memory the English captioners work. Writes captioner.json.

`python -m benchmarks.captioner PHOTOS`, a folder of 600 photos or more. Each figure comes from a fresh process, once
the encoders have been downloaded.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks import fresh
from caplib import store
from caplib.store import provenance

_FOLDERS = {"en-large": (100,), "en": (100, 600)}  # photos
_WORDS = "axolotl\nfire engine\n"
_IN_PYTHON = {
    "Captioner": "from caplib import Captioner; Captioner.pretrained(sys.argv[1])",
    "Captioner in Keras": "from caplib import Captioner, decoders; Captioner.pretrained(sys.argv[1])",
}


def measured(model: str, photos: list[Path], home: Path) -> dict[str, Any]:
    found = {"first use": fresh.command(home, "caption", "--model", model, photos[0])}
    for count in (1, *_FOLDERS[model]):
        found[f"command, {count}"] = fresh.command(home, "caption", "--model", model, *photos[:count])
    for name, loading in _IN_PYTHON.items():
        for count in (1, 100):
            code = f"import sys; {loading}.caption(sys.argv[2:])"
            found[f"{name}, {count}"] = fresh.program(home, code, model, *photos[:count])
    return found


def main(folder: str) -> None:
    photos = sorted(Path(folder).glob("*.jpg"))
    found: dict[str, Any] = {"hardware": provenance.hardware(), "commit": provenance.commit()}
    with tempfile.TemporaryDirectory() as scratch:
        found |= {model: measured(model, photos, Path(scratch)) for model in _FOLDERS}
        store.write_text(words := Path(scratch, "words.txt"), _WORDS)
        found["en"]["--words, 100"] = fresh.command(Path(scratch), "caption", "--words", words, *photos[:100])
    store.write_json(Path(__file__).with_name("captioner.json"), found)


if __name__ == "__main__":
    main(*sys.argv[1:])
