"""Which notebooks there are, and which of them a run asks for."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from caplib import store
from caplib.errors import CaplibError, unknown

EXAMPLE_STUDY = "study.toml"
CORE = "core"  # for `caplib fetch`: all that the core path needs
MANUAL = "docs"  # the manual's folder, in a checkout and among the copies that `lay_out` makes
_RELATIVE_LINK = re.compile(r"!?\[(?P<text>[^][]*)\]\((?P<path>\.\./[^)#\s]+)(?P<heading>#[^)\s]*)?\)")


@dataclass(frozen=True)
class Lesson:
    """A notebook, and what its metadata says under "caplib".

    `study` is its name for `--study`; with none, it joins every run. `experiments` names one of `STUDIES`. Of that
    one's experiments it `reads` the corpus and word vectors of some, `encodes` the photos of some, and `trains` some.
    In their names, "*" matches any text. `encoders` are any others that it loads, and `data` any other data sets, by
    their names for `caplib fetch`. One that needs an `extra` is not part of the demo. It shows results of the lessons
    that it comes `after`, which belong to other studies. A `large` one takes so much memory that no other such runs
    beside it. Its stored outputs are from a run with `stored_profile` and `stored_seeds`.
    """

    path: Path
    study: str | None = None
    experiments: str = ""
    reads: tuple[str, ...] = ()
    encodes: tuple[str, ...] = ()
    trains: tuple[str, ...] = ()
    encoders: tuple[str, ...] = ()
    extra: str = ""
    after: tuple[str, ...] = ()
    large: bool = False
    data: tuple[str, ...] = ()
    core: bool = False
    stored_profile: str = "mini"
    stored_seeds: int = 1

    @property
    def number(self) -> str:
        return self.path.name[:2]


def _project_folder(name: str) -> Path:
    """A folder of the checkout that caplib runs from, or else the copy of it that was installed with caplib."""
    package = Path(__file__).parents[1]
    return package / f"_{name}" if (package / f"_{name}").is_dir() else package.parent / name


def find_lessons() -> list[Lesson]:
    """The notebooks of the checkout that caplib runs from, or else those installed with it."""
    folder = _project_folder("notebooks")
    lessons = []
    for path in sorted(folder.glob("[0-9][0-9]_*.ipynb")):
        about = store.read_json(path).get("metadata", {}).get("caplib", {})
        fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in about.items()}
        lessons.append(Lesson(path, **fields))
    if not lessons:
        raise CaplibError(f"There are no notebooks in {folder}. Install caplib again.")
    return lessons


def lay_out(folder: Path) -> tuple[list[str], list[str]]:
    """Copy the notebooks, the manual and the example study, with links that lead to the copies.

    Gives the names of the files that were copied, and of those that exist already and are left alone.
    """
    lessons, pages = find_lessons(), sorted(_project_folder(MANUAL).glob("*.md"))
    copies = {f"notebooks/{lesson.path.name}": lesson.path.name for lesson in lessons}
    copies |= {f"{MANUAL}/{page.name}": f"{MANUAL}/{page.name}" for page in pages}

    texts = {lesson.path.name: _relinked_notebook(lesson.path, copies) for lesson in lessons}
    texts |= {f"{MANUAL}/{page.name}": _relinked(page.read_text("utf-8"), "../", copies) for page in pages}
    texts[EXAMPLE_STUDY] = Path(__file__).with_name(EXAMPLE_STUDY).read_text("utf-8")
    kept = [name for name in texts if (folder / name).exists()]
    copied = [name for name in texts if name not in kept]
    for name in copied:
        store.write_bytes(folder / name, texts[name].encode())
    return copied, kept


def _relinked_notebook(path: Path, copies: Mapping[str, str]) -> str:
    notebook = store.read_json(path)
    for cell in notebook["cells"]:
        if cell["cell_type"] == "markdown":
            cell["source"] = _relinked("".join(cell["source"]), "", copies).splitlines(keepends=True)
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"


def _relinked(markdown: str, to_top: str, copies: Mapping[str, str]) -> str:
    """Point each link that leaves its folder at the file's copy. A file that has no copy is named in words instead.

    `copies` has the path of each copy, by the file's path in the project. `to_top` leads from the copy of this text to
    the folder that those paths start from.
    """

    def replacement(link: re.Match[str]) -> str:
        path = link["path"].removeprefix("../")
        if path in copies:
            return f"[{link['text']}]({to_top}{copies[path]}{link['heading'] or ''})"
        return f"{link['text']} (`{path}` in caplib's repository)"

    return _RELATIVE_LINK.sub(replacement, markdown)


def select(lessons: Sequence[Lesson], profile: str, studies: Sequence[str], only: Sequence[str]) -> list[Lesson]:
    """The numbers in `only`, or else the lessons of `studies`: by default all for the demo, "people" otherwise."""
    known = list(dict.fromkeys(lesson.study for lesson in lessons if lesson.study))
    for study in studies:
        if study not in known:
            raise unknown("study", study, known)
    wanted = studies or (known if profile == "demo" or only else ["people"])
    offered = [lesson for lesson in lessons if lesson.study is None or lesson.study in wanted]
    numbers = [number.zfill(2) for number in only]
    for number in numbers:
        if number not in (choices := [lesson.number for lesson in offered]):
            raise unknown("lesson", number, choices)
    if numbers:
        return [lesson for lesson in offered if lesson.number in numbers]
    return [lesson for lesson in offered if not (lesson.extra and profile == "demo")]
