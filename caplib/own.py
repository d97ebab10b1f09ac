"""A captioner from a user's own photos and captions."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import pandas as pd

from caplib import store
from caplib.baselines import shuffled
from caplib.config import Experiment, override
from caplib.config.decoders import DECODERS
from caplib.config.settings import no_effect, settings_in_use, settings_of
from caplib.data.corpora import OWN
from caplib.data.examples import references_of
from caplib.data.folder import DataFolder
from caplib.data.own.inspection import inspect
from caplib.data.own.splitting import own_corpus
from caplib.data.seen import SEEN, SeenPhotos
from caplib.encoders.specs import View, encoder_spec
from caplib.errors import CaplibError
from caplib.evaluation import score
from caplib.evaluation.results import FILES, HISTORY, PREDICTIONS, SCORES
from caplib.lineage import seen_by
from caplib.model_folder import MODEL_FILES, PRETRAINED, ModelFolder, pretrained_folder
from caplib.outputs import Outputs
from caplib.plots import curves, fonts, pictures, style
from caplib.staging import Destination
from caplib.studies import own
from caplib.text.languages import language
from caplib.text.vocabulary import SubwordVocabulary

if TYPE_CHECKING:
    from caplib.runs.recipe import Recipe

__all__ = ["train_captioner"]

_SHOWN = 9
_WRITTEN = (*MODEL_FILES, SEEN, *FILES, "split.json", "curves.png", "curves.pdf", "gallery.png", "gallery.pdf")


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
    skip_missing: bool = False,
    overwrite: bool = False,
    photo_field: str | None = None,
    caption_field: str | None = None,
) -> dict[str, Any]:
    """What `caplib train` does. Leaves a model, its results and two figures in `out`, and gives its test scores.

    `start_from` is a model's folder. Where no model has that name, "en" and "ar" are caplib's own captioners.

    `lang` is any ISO 639-1 code. Beside the keys of scores.json, the result has "shuffled_CIDEr": the score when every
    test photo gets another's caption. The arguments are checked before anything is trained:

    >>> train_captioner("captions.csv", "photos", "model", lang="german")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    caplib.errors.CaplibError: Unknown language "german". Did you mean "de", for German? ...
    """
    if start_from in PRETRAINED and not Path(start_from, store.MANIFEST).exists():
        start_from = pretrained_folder(str(start_from))
    captions, images, out = (Path(path).expanduser() for path in (captions, images, out))
    start, settings = ModelFolder(start_from) if start_from else None, settings or {}
    if not 0 <= seed < 2**31:
        raise CaplibError(f"seed is {seed}, but it must be at least 0 and below {2**31}.")
    lang = language(lang or (start.lang if start else "en")).code
    experiment = _experiment(decoder, start, settings)
    destination = _destination(out, overwrite, captions)
    found = inspect(captions, images, lang, photo_field=photo_field, caption_field=caption_field)
    split = {key.removeprefix("split."): settings_of(experiment)[key] for key in settings if key.startswith("split.")}
    seen = seen_by(start) if start else SeenPhotos()
    corpus = own_corpus(captions, found, lang=lang, skip_missing=skip_missing, split=split, seen=seen)
    fitted = own.fitted_to(corpus, experiment, given=settings, start=start.vocabulary if start else None)
    experiment = override(experiment, fitted)
    fonts.fonts_for(found.words).warn()  # the gallery is drawn last, so there is time to install what it needs
    with store.locked(out):  # also shows, before any training, that it can be written
        destination = _destination(out, overwrite, captions)
        from caplib.runs.recipe import make_recipe
        from caplib.runs.scoring import score_recipe

        outputs = Outputs(store.home() / "runs" / f"own-{store.fingerprint(str(out.resolve()))[:6]}", OWN)
        recipe = make_recipe(experiment, DataFolder(store.data_home()), seed, corpus=corpus, start=start)
        scores = score_recipe(recipe, outputs)
        results = outputs.results / experiment.name / f"seed{seed}"
        said = {entry["image_id"]: entry["caption"] for entry in store.read_json(results / PREDICTIONS)}
        _write(recipe, said, results, destination)
    references, cleaning = references_of(recipe.corpus.test), experiment.text.cleaning
    baseline = score(shuffled(said, seed), references, lang=lang, cleaning=cleaning, meteor=False)
    return scores | {"shuffled_CIDEr": baseline["CIDEr"]}


def _experiment(decoder: str | None, start: ModelFolder | None, settings: Mapping[str, Any]) -> Experiment:
    experiment = own.experiment(decoder or "transformer")
    if start:
        if not decoder or isinstance(start.decoder, DECODERS[decoder]):
            experiment = replace(experiment, decoder=start.decoder)
        changes: dict[str, Any] = {
            "encoder": start.encoder[0].exact_name,
            "vectors.width": start.word_width,
            "training.learning_rate": 3e-4,
        }
        if isinstance(start.vocabulary, SubwordVocabulary):
            changes["text.subwords"] = len(start.vocabulary.words)
        experiment = override(experiment, changes)
    experiment = override(experiment, settings)
    if unused := [key for key in settings if key not in settings_in_use(experiment)]:
        raise no_effect(unused[0], "this model")
    encoder_spec(experiment.encoder)  # a name that is no image model is refused before any photo is read
    if start:
        _check_fit(experiment, start)
    return experiment


def _check_fit(experiment: Experiment, start: ModelFolder) -> None:
    """Any language fits: the words that the model lacks are added."""
    ours, theirs = (
        {key: value for key, value in vars(decoder).items() if not key.endswith(("dropout", "window"))}
        for decoder in (experiment.decoder, start.decoder)
    )
    same = (ours, View.of(experiment).key, experiment.vectors.width) == (theirs, start.encoder[1], start.word_width)
    if not same or experiment.text.vectors != "learned":
        raise CaplibError(
            f"To go on from {start.path}, its decoder, its sizes, its word vectors and its frozen encoder must stay. "
            "Drop --from, or drop --decoder and the settings that change those. A model on a fine-tuned encoder cannot "
            "be used."
        )


def _destination(out: Path, overwrite: bool, captions: Path) -> Destination:
    """Refuses unless all that would be replaced is an earlier model, and `overwrite` allows that."""
    if out.exists() and not out.is_dir():
        raise CaplibError(f"--out {out} is a file. Name a folder.")
    if read := [
        name for name in _WRITTEN if (out / name).exists() and captions.exists() and captions.samefile(out / name)
    ]:
        raise CaplibError(f"The model's {read[0]} would replace your captions file, {captions}. Name another --out.")
    # The first release kept no list of the files that it wrote, but always wrote them all.
    earlier = "training" in store.cached_manifest(out / store.MANIFEST) and (out / "split.json").exists()
    destination = Destination(out, vouch=lambda _: earlier)
    destination.check(_WRITTEN)
    if (out / store.MANIFEST).exists() and not overwrite:
        raise CaplibError(f"{out} already holds a model. Name another --out, or pass --overwrite to replace it.")
    return destination


def _write(recipe: "Recipe", said: Mapping[Any, str], results: Path, destination: Destination) -> None:
    test = recipe.corpus.test[:_SHOWN]
    model, yours = language(recipe.corpus.lang).labels
    shown = [(e.photo.name, e.photo, [f"{model}: {said[e.id]}", f"{yours}: {e.captions[0]}"]) for e in test]
    figures = {
        "curves": curves.training_curves({"Own model": [pd.read_csv(results / HISTORY)]}),
        "gallery": pictures.captioned(shown),
    }
    with destination.staged(last=[store.MANIFEST, SCORES]) as stage:
        for name, figure in figures.items():
            style.save(figure, stage / name)
            plt.close(figure)
        sets = {split: [example.id for example in examples] for split, examples in recipe.corpus.splits.items()}
        store.write_json(stage / "split.json", sets)
        for file in (*(results / name for name in FILES), *(recipe.folder / name for name in (*MODEL_FILES, SEEN))):
            store.write_bytes(stage / file.name, file.read_bytes())
