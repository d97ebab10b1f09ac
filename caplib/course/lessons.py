"""Which notebooks there are, and which of them a run asks for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from caplib import store
from caplib.errors import CaplibError, unknown

EXAMPLE_STUDY = "study.toml"
CORE = "core"  # for `caplib fetch`: all that the core path needs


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


def find_lessons() -> list[Lesson]:
    """The notebooks of the checkout that caplib runs from, or else those installed with it."""
    package = Path(__file__).parents[1]
    folder = package / "_notebooks" if (package / "_notebooks").is_dir() else package.parent / "notebooks"
    lessons = []
    for path in sorted(folder.glob("[0-9][0-9]_*.ipynb")):
        about = store.read_json(path).get("metadata", {}).get("caplib", {})
        fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in about.items()}
        lessons.append(Lesson(path, **fields))
    if not lessons:
        raise CaplibError(f"There are no notebooks in {folder}. Install caplib again.")
    return lessons


def lay_out(folder: Path) -> tuple[list[str], list[str]]:
    """Copy the notebooks and the example study. Gives the names of those copied, and of those that are left alone."""
    paths = [*(lesson.path for lesson in find_lessons()), Path(__file__).with_name(EXAMPLE_STUDY)]
    kept = [path.name for path in paths if (folder / path.name).exists()]
    copied = [path for path in paths if path.name not in kept]
    for path in copied:
        store.write_bytes(folder / path.name, path.read_bytes())
    return [path.name for path in copied], kept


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
