"""From a study file to a `Study`. All of it is checked here, before any work."""

import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from caplib import store
from caplib.config import Experiment, override
from caplib.config.decoders import DECODERS
from caplib.config.settings import settings_in_use
from caplib.config.sharing import without_path
from caplib.data.examples import SplitConfig
from caplib.data.own.groups import groups_of
from caplib.data.own.inspection import Inspection, inspect
from caplib.data.own.splitting import own_corpus
from caplib.data.seen import SeenPhotos
from caplib.encoders.specs import SHORT_NAMES
from caplib.errors import unknown
from caplib.folders.lineage import seen_by
from caplib.folders.model import PRETRAINED, ModelFolder
from caplib.folders.study_file import MOST_QUESTIONS, MOST_SYSTEMS, Table
from caplib.folders.untouched import starting_model
from caplib.studies import own
from caplib.studies.extras import read_gallery, read_metrics, read_sizes
from caplib.studies.questions import named_groups, read_questions
from caplib.studies.study import ASKABLE_BASELINES, BASELINE, OwnData, Study, Tuning
from caplib.systems.kinds import KINDS
from caplib.systems.saved_model import SavedModel
from caplib.systems.system import OutsideSystem
from caplib.text.languages import language

__all__ = ["read_study"]

MOST_CANDIDATES = 64  # of one system's sweep
_DATA = ("data", "captions", "images", "lang", "photo_field", "caption_field", "skip_missing", "group", "split")
_TOP = ("title", "author", *_DATA, "seeds", "ratings", "metrics", "systems", "questions", "gallery")
_TRAINED = ("title", "from", "decoder", "settings", "train_on", "train_size")
_RESERVED = re.compile(rf"data|figures|earlier|{BASELINE}-(fixed|nearest|human)|.*-(control|untouched|shuffled)")


@dataclass(frozen=True)
class _Trained:
    """A system to train, before its photos are known. Each candidate has its label, and the settings given to it."""

    table: Table
    start: ModelFolder | None
    candidates: Mapping[str, tuple[Experiment, Mapping[str, Any]]]

    @property
    def gives_search(self) -> bool:
        return any(own.gives_search(given) for _, given in self.candidates.values())

    def with_photos(self, name: str, count: int) -> "_Trained":
        """The same as a point of its learning curve."""
        candidates = {}
        for label, (experiment, given) in self.candidates.items():
            candidates[label] = replace(experiment, name=name, title=f"{experiment.title}, {count:,} photos"), given
        return replace(self, candidates=candidates)


def read_study(file: str | Path) -> Study:
    """The study that a TOML file describes, as docs/own-study.md shows. `caplib.runs.run_study` carries it out.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = (file := Path(folder, "study.toml")).write_text('title = "Mine"\\nseed = 3')
    ...     read_study(file)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    caplib.errors.CaplibError: ...study.toml, seed: Unknown key "seed". Did you mean "seeds"? ...
    """
    top = Table.read(Path(file).expanduser())
    top.allow(*_TOP)
    title, author, seeds = top.text("title"), top.text("author", ""), top.get("seeds", int, 3)
    if not 1 <= seeds <= 100:
        raise top.error("seeds", f"This is {seeds}, but it must be from 1 to 100.")
    systems = _system_tables(top)
    trained, untrained = dict[str, _Trained](), dict[str, OutsideSystem]()
    for name, table in systems.items():
        if kind := _kind(table):
            untrained[name] = kind.from_table(_title(name, table), table)
        else:
            trained[name] = _trained(name, table)
    starts = {name: system.start for name, system in trained.items() if system.start}
    ratings = tuple(top.path("ratings", given) for given in top.texts("ratings"))

    seen = SeenPhotos()
    with top.blaming("systems"):
        for photos in (*map(seen_by, starts.values()), *(system.seen() for system in untrained.values())):
            seen |= photos
    data, inspection = _data(top, seen)
    untrained = {name: system.for_data(systems[name], data.corpus, inspection) for name, system in untrained.items()}
    train_on = {name: _groups(each.table, data) for name, each in trained.items() if "train_on" in each.table}
    data = replace(data, train_on=train_on, controls={f"{name}-control": name for name in train_on})
    data = replace(data, sizes=read_sizes({name: system.table for name, system in trained.items()}, data, systems))
    trained |= {point: trained[name].with_photos(point, count) for point, (name, count) in data.sizes.items()}
    candidates: dict[str, Mapping[str, Experiment]] = {}
    for name, system in trained.items():
        candidates |= _fitted(name, system, data)
    originals = {**data.controls, **{point: name for point, (name, _) in data.sizes.items()}}
    starts |= {derived: starts[name] for derived, name in originals.items() if name in starts}
    # That a model which writes another language scores less is not worth a question.
    untouched = {
        n: row for n, row in _add_starting_models(starts, untrained).items() if starts[n].lang == data.corpus.lang
    }

    experiments = {name: next(iter(some.values())) for name, some in candidates.items()}
    titles = {name: e.title for name, e in experiments.items()} | {name: s.title for name, s in untrained.items()}
    given_searches = frozenset(name for name, system in trained.items() if system.gives_search)
    _check_distinct(systems, titles, candidates, starts, data, given_searches)
    questions, asked_on = read_questions(top, list(systems), titles | ASKABLE_BASELINES, data, untouched)
    if len(questions) > MOST_QUESTIONS:
        raise top.error("questions", f"There are {len(questions)}, and the limit is {MOST_QUESTIONS}.")
    return Study(
        title,
        lambda _: experiments,
        questions,
        seeds=lambda *_: range(seeds),
        tuning=lambda _, name: Tuning(candidates[name]) if len(candidates.get(name, ())) > 1 else None,
        data=data,
        starts=starts,
        untrained=untrained,
        asked_on=asked_on,
        ratings=ratings,
        author=author,
        given_searches=given_searches,
        metrics=read_metrics(top, data.corpus.lang),
        gallery=read_gallery(top, data.corpus, inspection, [*experiments.values(), *untrained.values()]),
    )


def _title(name: str, system: Table) -> str:
    return system.text("title", name[0].upper() + name[1:])


def _kind(system: Table) -> type[OutsideSystem] | None:
    """None for a system that is trained here."""
    return next((kind for kind in KINDS if kind.reads(system)), None)


def _system_tables(top: Table) -> dict[str, Table]:
    listed = top.table("systems")
    if not 1 <= len(listed.values) <= MOST_SYSTEMS:
        raise top.error("systems", f"Give from 1 to {MOST_SYSTEMS} systems, each under a heading like [systems.mine].")
    systems: dict[str, Table] = {}
    for name in listed.values:
        if not re.fullmatch(r"\w[\w-]{0,59}", name) or _RESERVED.fullmatch(name.casefold()):
            raise listed.error(
                name,
                "This cannot name a system's folder. Use up to 60 letters, digits and hyphens, and neither data, "
                "figures or earlier, nor the ending -control, -untouched or -shuffled. Any text can go in its title.",
            )
        if store.is_reserved(name):
            raise listed.error(name, "Windows allows no folder of this name. Give the system another name.")
        if name.casefold() in map(str.casefold, systems):
            raise listed.error(name, "Another system's name differs from this only in case, and they need two folders.")
        system = systems[name] = listed.table(name)
        kind, all_keys = _kind(system), [*_TRAINED, *(key for each in KINDS for key in each.KEYS)]
        keys = ("title", *kind.KEYS) if kind else _TRAINED
        for key in system.values:
            if key in all_keys and key not in keys:
                what = f'A system with "{kind.KEYS[0]}" is not trained here' if kind else "This system is trained here"
                raise system.error(key, f"{what}, and takes only these keys: {', '.join(keys)}.")
        system.allow(*dict.fromkeys(all_keys), top=_TOP)
    return systems


def _starting_model(system: Table) -> ModelFolder:
    given = system.get("from", str).strip()
    with system.blaming("from"):
        return starting_model(given if given in PRETRAINED else system.folder_or_hub_name("from"), system.file.parent)


def _trained(name: str, system: Table) -> _Trained:
    start = _starting_model(system) if "from" in system else None
    if (decoder := system.get("decoder", str, None)) not in (None, *DECODERS):
        raise system.error("decoder", str(unknown("decoder", decoder, DECODERS)))
    title, table = _title(name, system), system.table("settings")
    choices = {key: value if isinstance(value, list) else [value] for key, value in table.flattened().items()}
    for key, values in choices.items():
        if key == "text.cleaning":
            raise table.error(key, "All systems are scored with the standard cleaning, so that scores are comparable.")
        if key.startswith("split."):
            raise table.error(key, "All systems share one split. Give its sizes at the top, as split = { test = 100 }.")
        if not values or any(isinstance(value, list | dict) for value in values) or len(set(values)) < len(values):
            raise table.error(key, "Give a value, or a list of different values to choose from.")
    if (count := math.prod(map(len, choices.values()))) > MOST_CANDIDATES:
        raise table.error("", f"These lists make {count:,} models to try, and the limit is {MOST_CANDIDATES}.")
    candidates = {}
    for chosen in itertools.product(*choices.values()):
        given = dict(zip(choices, chosen, strict=True))
        for key in ("encoder", "decoder.model"):
            if (model := str(given.get(key, ""))) not in ("", *SHORT_NAMES) and system.located(model).is_dir():
                given[key] = str(system.located(model))
        label = ", ".join(f"{key} = {without_path(value)}" for key, value in given.items() if len(choices[key]) > 1)
        if label in candidates:
            raise table.error("", f"Two of these folders have one name, which the paper cannot tell apart: {label}.")
        with system.blaming("settings" if given else "from" if start else ""):
            experiment = own.with_settings(decoder, start, given)
        candidates[label] = replace(experiment, name=name, title=title), given
    return _Trained(system, start, candidates)


def _data(top: Table, seen: SeenPhotos) -> tuple[OwnData, Inspection]:
    """The study's sets, whose held-out photos are new to the models that have `seen` these."""
    captions, images, column = top.path("captions"), top.path("images"), top.text("group", "")
    fields = {key: top.get(key, str, None) for key in ("photo_field", "caption_field")}
    code, skip_missing = top.get("lang", str, "en"), top.get("skip_missing", bool, False)
    with top.blaming("lang"):
        lang = language(code).code
    sizes = top.table("split")
    sizes.allow("train", "validation", "test", "seed", top=_TOP)
    split = {key: sizes.get(key, int) for key in sizes.values}
    with top.blaming("split"):
        SplitConfig(**split)
    with top.blaming("captions"):
        found = inspect(captions, images, lang, group_field=column or None, **fields)
        corpus = own_corpus(captions, found, lang=lang, skip_missing=skip_missing, split=split, seen=seen)
    with top.blaming("group"):
        groups = groups_of(captions, column, found, corpus) if column else {}
    return OwnData(top.text("data", captions.name), corpus, column, groups), found


def _groups(system: Table, data: OwnData) -> tuple[str, ...]:
    groups = named_groups(system, "train_on", data)
    for split, examples in data.corpus.splits.items():
        if (count := len(data.in_groups(examples, groups))) < 2:
            raise system.error("train_on", f"These groups have {count} of the {split} set's photos. Two are needed.")
    if len(data.in_groups(data.corpus.train, groups)) == len(data.corpus.train):
        raise system.error("train_on", "These groups hold every training photo, so no control could differ.")
    return groups


def _fitted(name: str, system: _Trained, data: OwnData) -> dict[str, Mapping[str, Experiment]]:
    """Its candidates with the settings that suit its photos, and its control, which takes the chosen ones."""
    names = [name, *(control for control, of in data.controls.items() if of == name)]
    words = system.start.vocabulary if system.start else None
    candidates = {}
    for label, (experiment, given) in system.candidates.items():
        with system.table.blaming("settings"):
            fits = [own.fitted_to(data.corpus_of(each), experiment, given=given, start=words) for each in names]
            candidates[label] = override(experiment, {key: max(fit[key] for fit in fits) for key in fits[0]})
    first = next(iter(candidates.values()))
    controls = {control: {"": replace(first, name=control, title=f"{first.title}, control")} for control in names[1:]}
    return {name: candidates, **controls}


def _add_starting_models(starts: Mapping[str, ModelFolder], untrained: dict[str, OutsideSystem]) -> dict[str, str]:
    """Each starting model becomes a system, unless it is one. Gives that system's name for each experiment."""
    rows = {s.model.path.resolve(): name for name, s in untrained.items() if isinstance(s, SavedModel)}
    several = len({model.path.resolve() for model in starts.values()}) > 1
    for name, model in starts.items():
        if model.path.resolve() not in rows:
            rows[model.path.resolve()] = f"{name}-untouched"
            title = f"Starting model of {name}, untouched" if several else "Starting model, untouched"
            untrained[f"{name}-untouched"] = SavedModel(title, model)
    return {name: rows[model.path.resolve()] for name, model in starts.items()}


def _check_distinct(
    systems: Mapping[str, Table],
    titles: Mapping[str, str],
    candidates: Mapping[str, Mapping[str, Experiment]],
    starts: Mapping[str, ModelFolder],
    data: OwnData,
    given_searches: frozenset[str],
) -> None:
    """A paper could not tell two systems of one title apart, and twins would only waste a question."""

    def design(name: str) -> object:
        models = [(type(each.decoder), settings_in_use(each)) for each in candidates[name].values()]
        return (
            models,
            name in given_searches,
            name in starts and starts[name].path.resolve(),
            set(data.train_on.get(name, ())),
        )

    for one, other in itertools.permutations(titles, 2):
        if one in systems and titles[one] == titles[other]:
            raise systems[one].error("title", f'"{titles[one]}" is also the title of {other}. Give each its own.')
    for first, second in itertools.combinations([name for name in systems if name in candidates], 2):
        if design(first) == design(second):
            raise systems[second].error("", f"This is the same system as {first}. Change a setting, or leave it out.")
