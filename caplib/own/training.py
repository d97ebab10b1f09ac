"""A captioner from a user's own photos and captions."""

import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt

from caplib import store
from caplib.browse import browse_page
from caplib.config import override
from caplib.config.settings import settings_of
from caplib.data.examples import Corpus, references_of
from caplib.data.own.inspection import inspect
from caplib.data.own.splitting import own_corpus
from caplib.data.seen import SeenPhotos
from caplib.errors import CaplibError, InputWarning, Option
from caplib.evaluation import score
from caplib.evaluation.comparing import compare_systems
from caplib.evaluation.intervals import fewest_photos
from caplib.evaluation.results import FILES, SCORES, System
from caplib.evaluation.scoring import evaluate
from caplib.evaluation.system_faults import fault_notes
from caplib.folders.card import IGNORE, ignore_list
from caplib.folders.lineage import seen_by
from caplib.folders.model import SHARED_FILES
from caplib.folders.study import SPLIT
from caplib.folders.untouched import starting_model
from caplib.own.outputs import PAGE, copy_model, split_of
from caplib.plots import curves, fonts, pictures, style
from caplib.store import legacy
from caplib.store.staging import LEDGER, Destination
from caplib.studies import Study, own
from caplib.studies.study import OwnData
from caplib.systems.saved_model import SavedModel
from caplib.text.languages import language
from caplib.versions.reuse import keeping
from caplib.workspace import Workspace

if TYPE_CHECKING:
    from caplib.systems.trained.recipe import Recipe

__all__ = ["train_captioner"]

_SHOWN = 9
_FIGURES = ("curves.png", "curves.pdf", "gallery.png", "gallery.pdf")
_NOT_SHARED = (*FILES, SPLIT, PAGE, *_FIGURES)
_WRITTEN = (*SHARED_FILES, *_NOT_SHARED, IGNORE)


def train_captioner(
    captions: str | Path,
    images: str | Path,
    out: str | Path,
    *,
    lang: str | None = None,
    decoder: str | None = None,
    start_from: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    seeds: int = 1,
    skip_missing: bool = False,
    overwrite: bool = False,
    keep: bool = False,
    photo_field: str | None = None,
    caption_field: str | None = None,
) -> dict[str, Any]:
    """What `caplib train` does. Leaves a model, its results, figures and page in `out`, and gives its scores.

    `start_from` is a model's folder or its name on the Hugging Face hub. A SmolVLM model is fine-tuned with LoRA.
    Where no model has that name, "en", "en-large" and "ar" are caplib's own captioners.
    The search is chosen on the validation set, unless `settings` give one. `keep` uses a model that other code trained.

    `lang` is any ISO 639-1 code. Beside the keys of scores.json, the result has "shuffled_CIDEr": the score when every
    test photo gets another's caption. With several `seeds`, the model is the first one's, and "seeds" has every CIDEr
    and their interval. With a starting model, "start" has its own CIDEr and a verdict.
    The arguments are checked before anything is trained:

    >>> train_captioner("captions.csv", "photos", "model", lang="german")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    caplib.errors.CaplibError: Unknown language "german". Did you mean "de", for German? ...
    """
    captions, images, out = (Path(path).expanduser() for path in (captions, images, out))
    start, settings = starting_model(start_from) if start_from else None, settings or {}
    if not 1 <= seeds <= 100:
        raise CaplibError(f"seeds is {seeds}, but it must be from 1 to 100.")
    if not 0 <= seed <= 2**31 - seeds:
        raise CaplibError(f"seed is {seed}, but it must be at least 0 and below {2**31 - seeds + 1}.")
    lang = language(lang or (start.lang if start else "en")).code
    experiment = own.with_settings(decoder, start, settings)
    destination = _destination(out, overwrite, captions)
    found = inspect(captions, images, lang, photo_field=photo_field, caption_field=caption_field)
    split = {key.removeprefix("split."): settings_of(experiment)[key] for key in settings if key.startswith("split.")}
    seen = seen_by(start) if start else SeenPhotos()
    corpus = own_corpus(captions, found, lang=lang, skip_missing=skip_missing, split=split, seen=seen)
    fitted = own.fitted_to(corpus, experiment, given=settings, start=start.vocabulary if start else None)
    experiment = override(experiment, fitted)
    fonts.fonts_for(found.words).warn()  # the gallery is drawn last, so there is time to install what it needs
    with store.locked(out), keeping(keep):  # also shows, before any training, that it can be written
        destination = _destination(out, overwrite, captions)
        from caplib.runs import run_study  # these load Keras
        from caplib.runs.choosing import expected, first_model_of

        study = Study(
            experiment.title,
            lambda _: {experiment.name: experiment},
            seeds=lambda *_: range(seed, seed + seeds),
            data=OwnData(captions.name, corpus),
            starts={experiment.name: start} if start else {},
            untrained={"start": SavedModel("Starting model", start)} if start else {},
            given_searches=frozenset([experiment.name] if own.gives_search(settings) else []),
        )
        workspace = Workspace.for_output(out, "own")
        systems = list(run_study(workspace, study, [experiment.name, *study.untrained]).values())
        (chosen,) = expected(workspace, study, experiment.name)
        recipe = first_model_of(workspace, study, chosen).recipe
        _write(recipe, systems, destination)
    scores = store.read_manifest(systems[0].folders[0] / SCORES) | _comparisons(recipe, *systems)
    return scores if study.given_searches else scores | {"chosen_search": scores["settings"]["search"]}


def comparisons_text(scores: Mapping[str, Any]) -> list[str]:
    """Lines on what `train_captioner` gives beside the first seed's scores."""
    lines = []
    if search := scores.get("chosen_search"):
        kind = "greedy search" if search["beams"] == 1 else f"beam search with {search['beams']} beams"
        lines.append(f"The validation set chose {kind} and search.no_repeat={search['no_repeat']}.")
    if seeds := scores.get("seeds"):
        low, high = (100 * end for end in seeds["interval"])
        ends = f"95% interval {low:.1f} to {high:.1f}"
        if scores["protocol"]["photos"] < fewest_photos():
            ends = "too few photos for an interval"
        lines.append(
            f"That is the first seed's model. Over {len(seeds['CIDEr'])} seeds, CIDEr is "
            f"{100 * fmean(seeds['CIDEr']):.1f} ({ends})."
        )
        lines += seeds["notes"]
    if start := scores.get("start"):
        lines.append(f"Untouched, the starting model scores CIDEr {100 * start['CIDEr']:.1f}. {start['verdict']}")
    return lines


def _comparisons(recipe: "Recipe", model: System, start: System | None = None) -> dict[str, Any]:
    from caplib.systems.baselines import shuffled  # loads Keras

    corpus, cleaning = recipe.corpus, recipe.experiment.text.cleaning
    references, options = references_of(corpus.test), dict[str, Any](lang=corpus.lang, cleaning=cleaning, meteor=False)
    captions: dict[Any, str] = model.captions()
    found: dict[str, Any] = {"shuffled_CIDEr": score(shuffled(captions, recipe.seed), references, **options)["CIDEr"]}
    if len(model.runs) > 1:
        over_seeds = model.interval("CIDEr")
        found["seeds"] = {
            "CIDEr": [run.summary["CIDEr"] for run in model.runs],
            "interval": [over_seeds.low, over_seeds.high],
            "notes": fault_notes({"these seeds": model}),
        }
    if start:  # scored again, with the cleaning of the trained model
        run = evaluate(start.captions(), references, **options)
        run.summary["trained"] = False
        yours = System(model.name, model.runs)  # without its folders, one seed is judged as the one model that it is
        verdict = compare_systems(yours, System(start.name, (run,)), ("Yours", "the starting model"))["verdict"]
        found["start"] = {"CIDEr": run.summary["CIDEr"], "verdict": verdict[0].upper() + verdict[1:]}
    return found


def _destination(out: Path, overwrite: bool, captions: Path) -> Destination:
    """Refuses unless all that would be replaced is an earlier model, and `overwrite` allows that."""
    if out.exists() and not out.is_dir():
        raise CaplibError(f"--out {out} is a file. Name a folder.")
    if read := [
        name for name in _WRITTEN if (out / name).exists() and captions.exists() and captions.samefile(out / name)
    ]:
        raise CaplibError(f"The model's {read[0]} would replace your captions file, {captions}. Name another --out.")
    earlier = legacy.holds_trained_model(out, store.cached_manifest(out / store.MANIFEST))
    destination = Destination(
        out,
        vouch=lambda file: earlier and file.parent == out and file.name not in (PAGE, store.CARD),
        optional=[store.README, IGNORE],
    )
    if any(name.startswith("results/") for name in destination.written()):
        raise CaplibError(f"{out} holds a study. Name another folder with --out.")
    destination.check([*_WRITTEN, *(name for name in destination.written() if name.startswith("seeds/"))])
    if (out / store.MANIFEST).exists() and not overwrite:
        raise CaplibError(
            f"{out} already holds a model. Name another --out, or ", Option("overwrite", verb="pass"), " to replace it."
        )
    return destination


def _inputs_in(out: Path, corpus: Corpus) -> list[str]:
    """Patterns of a .gitignore for the captions and the photos, where the user keeps them in the model's folder."""
    out, patterns = out.resolve(), set()
    for file in corpus.files:
        patterns.add(_pattern(out, file.parent.resolve() / file.name, "*.txt" if file.is_dir() else None))
    for folder, suffix in {
        (each.photo.parent, each.photo.suffix) for split in corpus.splits.values() for each in split
    }:
        patterns.add(_pattern(out, folder.resolve(), f"*{suffix}"))
    return sorted(filter(None, patterns))


def _pattern(out: Path, place: Path, if_out_itself: str | None) -> str | None:
    if not place.is_relative_to(out):
        return None
    parts = place.relative_to(out).parts
    return re.sub(r"[][*?\\ ]", r"\\\g<0>", parts[0]) if parts else if_out_itself


def _write(recipe: "Recipe", systems: Sequence[System], destination: Destination) -> None:
    """`systems` are the trained model, with all its seeds, and then any that it started from."""
    test, trained = recipe.corpus.test, systems[0]
    captions, (model, yours) = trained.captions(), language(recipe.corpus.lang).labels
    shown = [
        (e.photo.name, e.photo, [f"{model}: {captions[str(e.id)]}", f"{yours}: {e.captions[0]}"]) for e in test[:_SHOWN]
    ]
    figures = {
        "curves": curves.training_curves({"Own model": trained.histories()}),
        "gallery": pictures.captioned(shown),
    }
    files = {name: trained.folders[0] / name for name in FILES}
    if len(trained.folders) > 1:
        files |= {f"seeds/{seed.name}/{name}": seed / name for seed in trained.folders for name in FILES}
    earlier_seeds = [name for name in destination.written() if name.startswith("seeds/")]
    with destination.staged(remove=earlier_seeds, last=[store.MANIFEST, SCORES]) as stage:
        for name, figure in figures.items():
            style.save(figure, stage / name)
            plt.close(figure)
        store.write_json(stage / SPLIT, split_of(recipe.corpus))
        store.write_text(
            stage / IGNORE,
            ignore_list([*_NOT_SHARED, "seeds/", ".lock", LEDGER, *_inputs_in(destination.folder, recipe.corpus)]),
        )
        copy_model(recipe, recipe.folder, trained.facts, stage)
        store.write_text(stage / PAGE, browse_page(f"Test photos of {recipe.corpus.files[0].name}", test, systems))
        for name, file in files.items():
            store.write_bytes(stage / name, file.read_bytes())
    if Destination(destination.folder).foreign([IGNORE]):
        note = f"{PAGE} and the gallery show your photos and captions. Before you upload {destination.folder}, "
        warnings.warn(f"{note}make sure that your {IGNORE} lists them.", InputWarning, stacklevel=1)
