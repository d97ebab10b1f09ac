"""A folder that captions photos without caplib: a model's graphs, a script, and the modules that the script imports."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from caplib import store
from caplib.errors import CaplibError
from caplib.folders.model import ModelFolder, named_model
from caplib.portable.cache import NotConvertedError, check_precision, converted_folder
from caplib.store.staging import Destination
from caplib.util.escaping import for_markdown, one_line
from caplib.versions import PACKAGE

__all__ = ["export_model"]

SCRIPT = "caption.py"
_COPY = "captioning"  # the name of the copied modules' package, so that it cannot be taken for an installed caplib
_IMPORT = re.compile(r"^from caplib\.([\w.]+) import", re.MULTILINE)
_REQUIREMENTS = "numpy>=2.0\nonnxruntime>=1.24\npillow>=11.0\ntokenizers>=0.21\n"
_README = """# {title}

This folder captions photos without caplib, on any computer with Python 3.11 or later:

```sh
pip install -r requirements.txt
python caption.py PHOTO_OR_FOLDER
```

It works offline. For an iPhone's HEIC photos, also install `pillow-heif`.

`model/` holds the networks as ONNX graphs. They include the weights of {bases}, whose licence applies to them too.
`{package}/` holds caplib's code for reading photos and for searching, under the MIT licence.

The model works best on the kinds of photo that it was trained on. On others it is fluent and often wrong.
"""


def export_model(model: str | Path, out: str | Path, *, precision: str = "auto") -> None:
    """Write a folder in which `python caption.py PHOTO` gives the captions that `caplib caption` gives.

    It replaces an earlier export. If any other file would be replaced, it refuses and changes nothing.

    Args:
        model: "en", "en-large", "ar", a model's folder, or its name on the Hugging Face hub.
        out: The folder to write.
        precision: "float32" turns off 8-bit weights, which only "en-large" has.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as out:
        ...     export_model("en", out)
        ...     sorted(file.name for file in Path(out).glob("model/*.onnx"))
        ['advance.onnx', 'encoder.onnx', 'start.onnx']
    """
    check_precision(precision)
    saved, destination = named_model(model), Destination(Path(out).expanduser())
    texts = dict(_sources()) | {"README.md": _readme(saved), "requirements.txt": _REQUIREMENTS}
    if (earlier := destination.written()) and SCRIPT not in earlier:
        raise CaplibError(f"{out} holds a model, a study or other work of caplib's. Export to a folder of its own.")
    destination.check(texts)
    try:
        graphs = converted_folder(saved, precision, retry=True)
    except NotConvertedError as error:
        raise CaplibError(f"Cannot convert {saved.title} to ONNX. {error}. You can still share its folder.") from error
    with destination.staged(remove=earlier, last=[SCRIPT]) as stage:
        for name, text in texts.items():
            store.write_text(stage / name, text)
        (stage / "model").mkdir()
        for file in store.artefact_files(graphs):
            shutil.copyfile(file, stage / "model" / file.name)


def _sources() -> Iterator[tuple[str, str]]:
    """The script and all of caplib's modules that it imports, directly or not, each with its name in the export."""
    files = [(SCRIPT, PACKAGE / "portable" / "script.py")]
    for name, file in files:  # the list grows
        text = file.read_text(encoding="utf-8")
        yield name, _IMPORT.sub(rf"from {_COPY}.\1 import", text)
        for module in _IMPORT.findall(text):
            path = module.replace(".", "/") + ".py"
            if (entry := (f"{_COPY}/{path}", PACKAGE / path)) not in files:
                files.append(entry)
    yield f"{_COPY}/__init__.py", '"""Copies of the modules of caplib that caption.py needs."""\n'


def _readme(model: ModelFolder) -> str:
    bases = dict.fromkeys(filter(None, [model.encoder[0].title, model.described.get("language_model")]))
    title, named = (for_markdown(one_line(text)) for text in (model.title, " and ".join(bases)))
    return _README.format(title=title, bases=named, package=_COPY)
