"""All that the paper of a reproduced study needs, in a results folder of the user's."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import matplotlib.pyplot as plt

from caplib import store
from caplib.config import Experiment
from caplib.course.publish import check_profile
from caplib.data import coco
from caplib.data.samples import sample_photos
from caplib.errors import CaplibError
from caplib.evaluation import gallery
from caplib.evaluation.results import System, copy_result, load_results
from caplib.evaluation.statistics import describe_corpus
from caplib.evaluation.tables import baselines_of
from caplib.plots import pictures, style
from caplib.store.staging import VISIBLE_LEDGER, Destination
from caplib.studies import STUDIES
from caplib.studies.people import encoder_name, start_of
from caplib.workspace import Workspace

_ARMS = ("coco-all", "coco-people")
_CHAPTER = (
    "figures/curves_people_{}.pdf",
    "report/tables/scores_people_{}.tex",
    "figures/gallery_people_{}.pdf",
    "figures/gallery_people_{}_samples.pdf",
)


def check_out(out: Path, profile: str) -> None:
    if (out / VISIBLE_LEDGER).exists() or (out / store.MANIFEST).exists():
        raise CaplibError(f"{out} holds a model or a study of your own. Name another folder with --out.")
    try:
        check_profile({profile}, out / "results")
    except CaplibError as error:
        raise CaplibError(f"{out} holds results of another profile than {profile}. Name another folder.") from error


def collect(
    workspace: Workspace, name: str, names: Sequence[str], target: Path, translate: Callable[[str], str]
) -> None:
    """Add the baselines, the statistics and the galleries of the experiments that were run, and copy all to `target`.

    Results in `target` that these outdate move to its earlier/.
    """
    from caplib.runs.baselines import score_untrained_baselines
    from caplib.runs.choosing import choose

    study = STUDIES[name]
    experiments = {each: choose(workspace, study, each)[0] for each in names}
    for each in set(study.baselines) & set(names):
        score_untrained_baselines(workspace, experiments[each])
    records = [f"tuning-{each}" for each in names] + _record_people_study(workspace, list(experiments.values()))

    results = load_results(workspace.results)
    wanted = [*names, *(f"{each}-{test.name}" for each in names for test in study.other_tests)]
    for system in (*(results[each] for each in wanted if each in results), *baselines_of(results, names)):
        for seed in system.folders:
            copy_result(seed, target / system.name / seed.name)
    with Destination(target).staged() as stage:
        for file in (file for record in records for file in (workspace.results / "data").glob(f"{record}.json")):
            store.write_bytes(stage / "data" / file.name, file.read_bytes())
        collected = load_results(target)  # with the models of earlier runs
        by_start = {start: each for each in experiments.values() if (start := start_of(each.name)) is not None}
        for model in by_start.values():
            _draw_gallery(workspace, model, collected, stage / "figures", translate)


def chapter_files(out: Path, systems: Iterable[System]) -> list[Path]:
    """The curves, the scores and the galleries of those systems that are models of the people study."""
    models = [each for each in systems if start_of(each.name) is not None]
    encoders = dict.fromkeys(encoder_name(each.name, each.facts["settings"]["encoder"]) for each in models)
    return [file for encoder in encoders for name in _CHAPTER if (file := out / name.format(encoder)).exists()]


def _record_people_study(workspace: Workspace, experiments: Sequence[Experiment]) -> list[str]:
    """The training sets' statistics, and each model's captions of the sample photos. Gives the records' names."""
    from caplib.runs.run import Run

    models = [each for each in experiments if each.corpus in _ARMS]
    if not models:
        return []
    arms = coco.arms(workspace.data, models[0].split)
    pool = coco.read_pool(workspace.data, coco.first_pool(workspace.data, "train"))
    corpora = {name: describe_corpus(arm, models[0], workspace.data) for name, arm in arms.items()}
    workspace.record("coco", {"corpora": corpora, "training_pool": len(pool)})
    samples = sample_photos()
    for model in models:
        run = Run(workspace, model)

        def captions(run: Run = run) -> dict[str, object]:
            return {"captions": dict(zip(samples, run.train().caption(list(samples.values())), strict=True))}

        workspace.remember(f"samples-{model.name}", [run.folder.name, model.search], captions)
    tuned = ["finetune-*"] if any(model.fine_tuned for model in models) else []
    return ["coco", *tuned, *(f"samples-{model.name}" for model in models)]


def _draw_gallery(
    workspace: Workspace,
    model: Experiment,
    systems: Mapping[str, System],
    figures: Path,
    translate: Callable[[str], str],
) -> None:
    """Test photos in the thesis's three groups, with the captions of all the models whose names start alike."""
    start = start_of(model.name)
    models = {number: systems[name] for number in (1, 2, 3, 4) if (name := f"{start}model{number}") in systems}
    models = {number: each for number, each in models.items() if each.protocol == systems[model.name].protocol}
    if not {1, 3} <= models.keys():
        return
    chosen = gallery.choose(models[1], models[3])
    files = {str(example.id): example.photo for example in workspace.corpus(model).test}
    grid = []
    for row, captions in zip(chosen.itertuples(), gallery.with_captions(chosen, list(models.values())), strict=True):
        lines = [f"{number}: {caption}" for number, caption in zip(models, captions, strict=True)]
        grid.append((f"{translate(row.group)} ({row.image_id})", files[row.image_id], lines))
    figure = pictures.captioned(grid, height=1.2)
    style.stamp(figure, workspace.profile)
    style.save(figure, figures / f"gallery_people_{encoder_name(model.name, str(model.encoder))}")
    plt.close(figure)
