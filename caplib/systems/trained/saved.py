"""Finding a recipe's model in a study's saved folder, so that no machine does the work twice."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from caplib import store
from caplib.evaluation.results import HISTORY
from caplib.folders.outputs import Outputs
from caplib.systems.trained.recipe import Recipe
from caplib.versions.reuse import accepts, versioned


def is_trained(recipe: Recipe, outputs: Outputs) -> bool:
    """Whether the model is in the recipe's folder. If only the saved study has it, it is copied there now."""
    for model, history in outputs.saved.models() if outputs.saved else ():
        manifest = store.cached_manifest(model / store.MANIFEST)
        fits = manifest.get("fingerprint") == recipe.fingerprint and accepts(manifest.get("code"), recipe.code)
        if fits and _restore(recipe, model, history, manifest):
            break
    return recipe.is_in(recipe.folder)


def _restore(recipe: Recipe, model: Path, history: Path, manifest: dict[str, Any]) -> bool:
    """Whether the saved model is now in its folder under `$CAPLIB_HOME`."""
    folder = versioned(recipe.base_folder, manifest.get("code"))
    if not recipe.is_in(folder):
        files = [history if name == HISTORY else model / Path(name).name for name in manifest.get("digests", ())]
        if not all(store.is_whole(file, manifest) for file in files):
            return False
        with store.locked(folder):
            for file in (*files, model / store.MANIFEST):
                store.write_bytes(folder / file.name, file.read_bytes())
    folder.touch()  # of several versions, `--keep` takes the newest
    return True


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
