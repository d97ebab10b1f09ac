"""A trained model's captions, and results: scores that are kept with all that is needed to trust them."""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from caplib import __version__, store
from caplib.config import SearchConfig
from caplib.config.sharing import shareable
from caplib.data import Example
from caplib.data.corpora import OWN
from caplib.data.demo.layouts import are_drawn
from caplib.data.examples import ImageId, photos_of, references_of
from caplib.data.own.sidecars import SIDECARS
from caplib.encoders.specs import encoder_spec
from caplib.errors import InputWarning
from caplib.evaluation import meteor
from caplib.evaluation.diagnostics import diagnose
from caplib.evaluation.metrics import lacking
from caplib.evaluation.results import SCORES, copy_result, kept_result, write_result
from caplib.evaluation.scoring import evaluate, score
from caplib.folders.outputs import Outputs
from caplib.images import SIDE, find_files, photo_size
from caplib.store import provenance
from caplib.systems.trained.features import features_of
from caplib.systems.trained.fitting import fit_recipe, trained_model, training_history
from caplib.systems.trained.recipe import Recipe
from caplib.systems.trained.saved import (
    CodeByStage,
    ModelOutput,
    captions_key,
    current_code,
    result_fingerprint,
    saved_output,
)
from caplib.text.languages import language
from caplib.versions.library import code_of

# Captions by photo, and the examples whose references they are scored against.
Captioned = tuple[Mapping[ImageId, str], Sequence[Example]]


def captions_of(
    recipe: Recipe, outputs: Outputs, examples: Sequence[Example], searches: Sequence[SearchConfig]
) -> list[dict[ImageId, str]]:
    """The model's caption of each photo, for each search. They are kept in the model's folder."""
    fit_recipe(recipe, outputs)
    photos, captioner, found = photos_of(examples), None, []
    digests, code = [store.digest(photo) for photo in photos], code_of("search")
    for search in searches:
        kept = recipe.folder / "captions" / f"{store.fingerprint(search, digests, code)}.json"
        if (captions := store.cached_json(kept)) is None:
            captioner = captioner or trained_model(recipe, outputs)
            captions = captioner.caption_features(features_of(recipe.experiment, photos, recipe.data, outputs), search)
            store.write_json(kept, captions)
        found.append(dict(zip((example.id for example in examples), captions, strict=True)))
    return found


def output_of(recipe: Recipe, outputs: Outputs) -> ModelOutput:
    """From the saved study if that has it, and otherwise from the model."""
    if saved := saved_output(recipe, outputs):
        return saved
    (captions,) = captions_of(recipe, outputs, recipe.corpus.test, [recipe.experiment.search])
    training = store.read_manifest(recipe.folder / store.MANIFEST)["training"]
    return ModelOutput(captions, training_history(recipe, outputs), training, captioning_code(recipe))


def captioning_code(recipe: Recipe) -> CodeByStage:
    """The code behind the captions that `captions_of` gives."""
    return {"train": recipe.trained_by, "search": code_of("search")}


def score_recipe(recipe: Recipe, outputs: Outputs) -> dict[str, Any]:
    """Caption and score the test photos, write the result, and give its scores.json."""
    experiment, test = recipe.experiment, recipe.corpus.test
    if not (kept_result(outputs.results / experiment.name / f"seed{recipe.seed}") or saved_output(recipe, outputs)):
        meteor.start(recipe.corpus.lang, [*recipe.vocabulary.words, *(c for example in test for c in example.captions)])
    output = output_of(recipe, outputs)
    facts: dict[str, Any] = {"title": experiment.title or experiment.name, "training": output.training}
    facts["captions_key"] = captions_key(recipe)
    if experiment.fine_tuned:  # for the report, which may be built where the encoder is not
        facts["tuned_part"] = encoder_spec(experiment.encoder).architecture.tuning
    scores = keep_result(
        recipe,
        outputs,
        experiment.name,
        lambda: (output.captions, test),
        facts,
        code=output.code,
        history=output.history,
    )
    if store.cached_manifest(recipe.folder / store.MANIFEST).get("training") == output.training:
        recipe.write_card(scores)
    if "degenerate" in scores:
        warnings.warn(f"{experiment.name}, seed {recipe.seed}: {scores['degenerate']}", InputWarning, stacklevel=1)
    return scores


def code_facts(code: CodeByStage, current: CodeByStage) -> dict[str, Any]:
    """For scores.json: the code of each stage, and the stages whose work was kept although other code did it."""
    kept = [stage for stage in code if code[stage] != current[stage]]
    return {"code": {**code, "score": code_of("score")}, "kept": kept}


def finished_result(outputs: Outputs, name: str, seed: int, identity: Mapping[str, Any]) -> dict[str, Any]:
    """The scores.json of a whole result with these facts, or else nothing. One in the saved study is copied here."""
    own = outputs.results / name / f"seed{seed}"
    for folder in (*(outputs.saved.results(seed) if outputs.saved else ()), own):
        if not identity.items() <= store.cached_manifest(folder / SCORES).items():
            continue
        if (scores := kept_result(folder)) and not any(metric.available() for metric in lacking(scores)):
            if folder != own:
                copy_result(folder, own)
            return scores
    return {}


def keep_result(
    recipe: Recipe,
    outputs: Outputs,
    name: str,
    make: Callable[[], Captioned],
    facts: Mapping[str, Any],
    *,
    code: CodeByStage | None = None,
    inputs: object = None,
    test: Sequence[Example] = (),
    more_files: Sequence[Path] = (),
    history: pd.DataFrame | None = None,
    keep_captions: bool = True,
) -> dict[str, Any]:
    """Write results/<name>/seed<N> unless it is there for the same inputs, test set and code. Gives its scores.json.

    `code` is that behind a model's captions. `inputs` and `test` are the recipe's unless given. `more_files` are where
    another test set's captions came from.
    """
    experiment, corpus = recipe.experiment, recipe.corpus
    identity = {
        **facts,
        "fingerprint": result_fingerprint(recipe, test, inputs),
        "captions_files": [_described(file, recipe.data.path) for file in dict.fromkeys([*corpus.files, *more_files])],
        "started_from": recipe.started_from,
        **code_facts(code or {}, current_code(recipe)),
    }
    if code and recipe.has_kept_encoder:
        identity["kept"] = ["fine-tune", *identity["kept"]]
    if finished := finished_result(outputs, name, recipe.seed, identity):
        return finished

    captions, examples = make()
    cleaning, references = experiment.text.cleaning, references_of(examples)
    profile = "demo" if are_drawn(examples) else OWN if experiment.corpus == OWN else outputs.profile
    details = {
        **identity,
        "diagnostics": diagnose(captions, examples, corpus.train, cleaning, corpus.lang),
        "seed": recipe.seed,
        "profile": profile,
        "lang": corpus.lang,
        "reduced_photos": profile not in ("demo", OWN) and photo_size(examples[0].photo) == (SIDE, SIDE),
        "settings": shareable(experiment),
        "encoder_commit": getattr(encoder_spec(experiment.encoder).source, "commit", None),
        "decoder_kind": experiment.decoder.kind,
        "version": __version__,
        "commit": provenance.commit(),
        "hardware": provenance.hardware(),
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
    }
    scores = evaluate(captions, references, lang=corpus.lang, cleaning=cleaning)
    if "unfolded" in language(corpus.lang).cleanings:  # published figures differ in whether they fold
        details["unfolded"] = score(captions, references, lang=corpus.lang, cleaning="unfolded", meteor=False)
    folder = outputs.results / name / f"seed{recipe.seed}"
    write_result(folder, scores, details, captions if keep_captions else None, history, quiet=bool(outputs.saved))
    return store.read_manifest(folder / SCORES)


def _described(file: Path, data: Path) -> dict[str, str]:
    """A captions file's name, with its place in the data folder if it lies there, and a digest of its bytes."""
    name = file.relative_to(data).as_posix() if file.is_relative_to(data) else file.resolve().name
    if file.is_dir():  # a text file beside each photo
        return {"name": name, "digest": store.fingerprint([store.digest(each) for each in find_files(file, SIDECARS)])}
    return {"name": name, "digest": store.digest(file)}
