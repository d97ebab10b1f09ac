"""Finding a recipe's model and captions in a study's saved folder, so that no machine does the work twice."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from caplib import store
from caplib.config.sharing import shareable
from caplib.data import Example
from caplib.data.examples import ImageId
from caplib.evaluation.results import HISTORY, PREDICTIONS, SCORES, kept_result
from caplib.folders.outputs import Outputs
from caplib.systems.trained.recipe import Recipe
from caplib.versions.library import Code, code_of
from caplib.versions.reuse import accepts, versioned

# The code that did each stage of a result. None where the work does not say.
CodeByStage = Mapping[str, Code | None]


@dataclass(frozen=True)
class ModelOutput:
    """What a trained model contributes to its result: its test captions, and the record of its training."""

    captions: dict[ImageId, str]
    history: pd.DataFrame
    training: dict[str, Any]
    code: CodeByStage


def current_code(recipe: Recipe) -> dict[str, Code]:
    """The code that would train the model and search for its captions now."""
    return {"train": recipe.code, "search": code_of("search")}


def captions_key(recipe: Recipe) -> str:
    """All that a model's test captions depend on, apart from the code. Its name and its title are not among that."""
    photos = [(example.id, store.digest(example.photo)) for example in recipe.corpus.test]
    return store.fingerprint(recipe.fingerprint, recipe.experiment.search, photos)


def result_fingerprint(recipe: Recipe, test: Sequence[Example] = (), inputs: object = None) -> str:
    """The settings and the data that all of an experiment's seeds share. `test` and `inputs` replace the recipe's."""
    photos = [(e.id, store.digest(e.photo), e.captions, sorted(e.objects or ())) for e in test or recipe.corpus.test]
    return store.fingerprint((inputs or recipe.inputs, shareable(recipe.experiment)), photos)


def saved_results(outputs: Outputs, seed: int, key: str, fingerprint: str) -> Iterator[tuple[Path, CodeByStage]]:
    """The whole results in the saved study that hold the captions of this `key`, whatever code wrote them.

    A result from before such keys is known by its `fingerprint`.
    """
    for folder in outputs.saved.results(seed) if outputs.saved else ():
        facts = store.cached_manifest(folder / SCORES)
        same = facts["captions_key"] == key if "captions_key" in facts else facts.get("fingerprint") == fingerprint
        if same and "baseline" not in facts and (folder / PREDICTIONS).exists() and kept_result(folder):
            yield folder, facts.get("code", {})


def results_of(recipe: Recipe, outputs: Outputs) -> list[tuple[Path, CodeByStage]]:
    """`saved_results` for a trained model."""
    if not outputs.saved:
        return []
    return list(saved_results(outputs, recipe.seed, captions_key(recipe), result_fingerprint(recipe)))


def first_accepted(
    results: Sequence[tuple[Path, CodeByStage]], current: Mapping[str, Code]
) -> tuple[Path, CodeByStage] | None:
    """The first of these results whose captions may be used, with the code of the stages that made them."""
    for folder, code in results:
        if all(accepts(code.get(stage), current[stage]) for stage in current):
            return folder, {stage: code.get(stage) for stage in current}
    return None


def saved_captions(folder: Path) -> dict[ImageId, str]:
    return {entry["image_id"]: entry["caption"] for entry in store.read_json(folder / PREDICTIONS)}


def saved_output(recipe: Recipe, outputs: Outputs) -> ModelOutput | None:
    """None if the model must caption the test photos."""
    found = first_accepted(results_of(recipe, outputs), current_code(recipe))
    if found is None or not (found[0] / HISTORY).exists():
        return None
    folder, code = found
    training = store.read_manifest(folder / SCORES)["training"]
    return ModelOutput(saved_captions(folder), pd.read_csv(folder / HISTORY), training, code)


def must_train(recipe: Recipe, outputs: Outputs) -> bool:
    """Whether scoring the recipe takes training."""
    return saved_output(recipe, outputs) is None and not is_trained(recipe, outputs)


def is_trained(recipe: Recipe, outputs: Outputs) -> bool:
    """Whether the model is in the recipe's folder. If only the saved study has it, it is copied there now."""
    for model, history in outputs.saved.models() if outputs.saved else ():
        manifest = store.cached_manifest(model / store.MANIFEST)
        if manifest.get("fingerprint") == recipe.fingerprint and accepts(manifest.get("code"), recipe.code):
            _restore(recipe, model, history, manifest)
    return recipe.is_in(recipe.folder)


def _restore(recipe: Recipe, model: Path, history: Path, manifest: Mapping[str, Any]) -> None:
    folder = versioned(recipe.base_folder, manifest.get("code"))
    files = [history if name == HISTORY else model / Path(name).name for name in manifest.get("digests", ())]
    if recipe.is_in(folder) or not all(store.is_whole(file, dict(manifest)) for file in files):
        return
    with store.locked(folder):
        for file in (*files, model / store.MANIFEST):
            store.write_bytes(folder / file.name, file.read_bytes())


def model_of(recipe: Recipe, outputs: Outputs, training: Mapping[str, Any]) -> Path | None:
    """The folder of the very model that a result's record of `training` is about. None if it has been deleted."""
    saved = [model for model, _ in outputs.saved.models()] if outputs.saved else []
    for folder in (*saved, recipe.folder):
        manifest = store.cached_manifest(folder / store.MANIFEST)
        names = [Path(name).name for name in manifest.get("digests", ()) if name != HISTORY]
        same = (manifest.get("fingerprint"), manifest.get("training")) == (recipe.fingerprint, training)
        if same and all(store.is_whole(folder / name, manifest) for name in names):
            return folder
    return None
