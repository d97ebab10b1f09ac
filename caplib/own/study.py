"""A user's study, from its file to a folder with results, a paper and a page to browse."""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from caplib import store
from caplib.browse import browse_page, rating_page
from caplib.data.corpora import OWN
from caplib.errors import CaplibError, InputWarning
from caplib.evaluation.ratings import Choice, preferences, read_choices
from caplib.evaluation.results import FILES, SCORES
from caplib.evaluation.tables import score_table
from caplib.folders.outputs import Outputs
from caplib.folders.study import SPLIT, SavedStudy
from caplib.own.gallery import draw_gallery
from caplib.own.outputs import PAGE, copy_model, split_of
from caplib.own.paper_inputs import BIBLIOGRAPHY, TEXT_FILES, own_writing, study_metadata
from caplib.plots import fonts
from caplib.report.build import write_papers
from caplib.report.documents import formats_for, write_documents
from caplib.report.evidence import Evidence
from caplib.report.findings import STUDY, Findings
from caplib.report.labels import Labels
from caplib.store.model_files import pinning
from caplib.store.staging import Destination
from caplib.studies import Study, read_study
from caplib.studies.questions import undecidable
from caplib.systems.plan import MODEL_BYTES
from caplib.versions.reuse import keeping
from caplib.workspace import Workspace

__all__ = ["write_study"]

PAPER, _FACTS = "report/report.pdf", f"results/data/{STUDY}.json"
_NEXT_SPLIT, _RATING_PAGE = "next-split.json", "rate.html"
_SHOWN_PHOTO_BYTES = 40e3  # in the pages


def write_study(
    study: str | Path | Study,
    out: str | Path,
    *,
    check: bool = False,
    keep: bool = False,
    formats: Collection[str] = (),
    labels: str | Path | None = None,
    say: Callable[[str], object] = print,
) -> None:
    """What `caplib study` does: run all that is not done yet, and leave the results, the paper and the page in `out`.

    `study` is a study file, or a `Study` with data of its own. With `check`, it stops once it has said how long the
    work will take, and writes only the split. With `keep`, it uses models and captions that other code made. `say` gets
    the estimate and the findings. `formats` and `labels` are as in `build_report`.

    >>> write_study("nowhere.toml", "thesis")
    Traceback (most recent call last):
    caplib.errors.CaplibError: Cannot read nowhere.toml: No such file or directory. Check the path.
    """
    out = Path(out).expanduser()
    _destination(out)  # before the photos are read, which can take minutes
    formats, language = formats_for(out, formats), Labels.of(labels)
    with pinning(SavedStudy(out).hub_commits()), keeping(keep):  # the hub may have newer models by now
        _write_study(study if isinstance(study, Study) else read_study(study), out, check, formats, language, say)


def _write_study(
    study: Study, out: Path, check: bool, formats: Collection[str], labels: Labels, say: Callable[[str], object]
) -> None:
    if study.data is None:
        raise CaplibError(f"{study.title} has no data of its own. Carry it out with run_study, or `caplib reproduce`.")
    corpus, choices = study.data.corpus, read_choices(study.ratings)
    own_writing(out)
    _check_inputs_stay(study, out)
    fonts.fonts_for([study.title, *(c for example in corpus.test for c in example.captions)]).warn()
    with store.locked(out):  # also shows, before any training, that it can be written
        from caplib.own.outdated import check_outdated, with_rated_work_first  # these load Keras
        from caplib.runs.studies import carry_out, plan_study

        destination, workspace = _destination(out), Workspace.for_output(out)
        _check_names([*study.select(workspace), *study.untrained], out)
        workspace.outputs = with_rated_work_first(workspace.outputs, study, choices)
        check_outdated(workspace, study, choices)
        plan = plan_study(workspace, study)
        in_out = MODEL_BYTES * len(study.select(workspace)) + _SHOWN_PHOTO_BYTES * len(corpus.test)
        plan.check_room()
        store.check_room(out, in_out, "put --out on a larger disk")
        sizes = ", ".join(f"{len(examples):,} for {name}" for name, examples in corpus.splits.items())
        say(f"Photos: {sizes}. {plan.estimate(in_out)}")
        seeds = {name: len(study.seeds(workspace, name)) for name in study.select(workspace)}
        seeds |= {name: len(system.runs()) for name, system in study.untrained.items() if len(system.runs()) > 1}
        for sentence in undecidable(study, seeds):
            say(sentence)
        if check:
            split = split_of(corpus)  # split.json must stay that of the results beside it
            differs = _FACTS in destination.written() and store.cached_json(out / SPLIT) != split
            with destination.staged() as stage:
                store.write_json(stage / (listed := _NEXT_SPLIT if differs else SPLIT), split)
            say(f"{out / listed} lists each set's photos.")
            return
        results = carry_out(workspace, study, plan, in_workers=True)
        names = [*study.select(workspace), *study.untrained]
        with destination.staged(remove=destination.written(), last=[SCORES, store.MANIFEST]) as stage:
            _copy_results(workspace, study, results, stage)
            findings = _present(study, names, stage, own_writing(out), choices)
            labels.keep(findings.own_texts())
            draw_gallery(study, findings, stage, labels)
            papers = write_papers(Evidence(stage / "results"), stage, labels)
            lines = [repr(score_table(findings.with_baselines)), "", *findings.summary()]
            if earlier := SavedStudy(out).set_aside(destination.written(), stage):
                lines.append(
                    f"Outdated work is kept in {earlier[0].parent}: {', '.join(each.name for each in earlier)}."
                )
        lines += [f"To edit: {file}" for file in write_documents(papers, out, formats)]
        for name in (*TEXT_FILES.values(), BIBLIOGRAPHY):
            if not (out / name).exists():
                store.write_text(out / name, "")
    say("\n".join(lines))


def _destination(out: Path) -> Destination:
    destination = Destination(out, travels=True, optional=[store.README])
    written = destination.written() if out.is_dir() else []
    if set(written) - {SPLIT, _NEXT_SPLIT} and not any(name.startswith("results/") for name in written):
        raise CaplibError(f"{out} holds a model or a report that is not a study's. Name another folder with --out.")
    destination.check([*written, SPLIT, PAGE, _RATING_PAGE, PAPER, _FACTS])
    if (text := out / "text").is_file():
        raise CaplibError(f"{text} is a file, and the study needs a folder of that name. Move it, or change --out.")
    return destination


def _check_names(systems: Sequence[str], out: Path) -> None:
    """On Windows and macOS, two names that differ only in case are one folder."""
    names = {name.casefold(): name for name in systems}
    for folder in out.glob("results/*/"):
        if (name := names.get(folder.name.casefold(), folder.name)) != folder.name:
            raise CaplibError(
                f'{out} holds results of "{folder.name}", and the study now has "{name}", which differs only in case. '
                "Go back to the old name, or choose another."
            )


def _check_inputs_stay(study: Study, out: Path) -> None:
    """A run replaces all that the last one left, and so would change or delete its own input."""
    inputs = [model.path / store.MANIFEST for model in study.starts.values()]
    inputs += [file for system in study.untrained.values() for file in system.files()]
    written = {(out / name).resolve() for name in Destination(out).written()}
    if lost := [file for file in inputs if file.resolve() in written]:
        raise CaplibError(
            f"The study reads from {lost[0].parent}, which this run would replace. Copy that folder to a place outside "
            f"{out}, and name the copy in the study file."
        )


def _copy_results(workspace: Workspace, study: Study, results: Mapping[str, range], stage: Path) -> None:
    """The study as it now stands. `results` gives each result's seeds."""
    from caplib.runs.choosing import expected, first_model_of, trials_of
    from caplib.systems.trained.saved import model_of

    trained = list(study.select(workspace))
    files = [f"{name}/seed{seed}/{file}" for name, seeds in results.items() for seed in seeds for file in FILES]
    tuned = [name for name in trained if study.data and name not in study.data.controls]
    files += [f"data/tuning-{name}.json" for name in tuned if trials_of(workspace, study, name)]
    files += [f"data/tuning-{name}.json" for name, system in study.untrained.items() if system.candidates()]
    for file in files:
        if (workspace.results / file).exists():
            store.write_bytes(stage / "results" / file, (workspace.results / file).read_bytes())
    for name in trained:
        recipe = first_model_of(workspace, study, expected(workspace, study, name)[0]).recipe
        scores = store.read_manifest(workspace.results / name / "seed0" / SCORES)
        if source := model_of(recipe, workspace.outputs, scores["training"]):
            copy_model(recipe, source, scores, stage / "models" / name)
        else:
            note = f"The model of {name} has been deleted from the study's folder. Its results are used without it."
            warnings.warn(note, InputWarning, stacklevel=1)


def _present(
    study: Study, names: Sequence[str], stage: Path, writing: Mapping[str, Any], choices: Sequence[Choice]
) -> Findings:
    data = study.data
    assert data is not None
    outputs, metadata = Outputs(stage, OWN), study_metadata(study, names) | dict(writing)
    outputs.write_metadata(STUDY, metadata)
    findings = Findings(Evidence(outputs.results))
    pairs = {question: (answer.first, answer.second) for question, answer in findings.answers.items()}
    # A baseline repeats people's captions, which are not kept, and so it cannot be rated.
    pairs = {question: pair for question, pair in pairs.items() if all(side.name in names for side in pair)}
    metadata["ratings"] = findings.metadata["ratings"] = preferences(pairs, choices)
    outputs.write_metadata(STUDY, metadata)
    systems = findings.plain
    page = browse_page(study.title, data.corpus.test, list(systems.values()), groups=data.groups)
    store.write_text(stage / PAGE, page)
    if pairs:
        store.write_text(stage / _RATING_PAGE, rating_page(data.corpus.test, list(pairs.values())))
    store.write_json(stage / SPLIT, split_of(data.corpus))
    return findings
