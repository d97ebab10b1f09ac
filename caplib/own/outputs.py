"""What `caplib train` and `caplib study` both leave in a user's folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from caplib import store
from caplib.data import Corpus
from caplib.data.seen import SEEN
from caplib.encoders.specs import manifest_entry
from caplib.folders.card import write_card
from caplib.folders.model import model_files

if TYPE_CHECKING:
    from caplib.systems.trained.recipe import Recipe

PAGE = "browse.html"


def copy_model(recipe: "Recipe", source: Path, scores: Mapping[str, Any], folder: Path) -> None:
    """The model in `source`, as it was scored. Experiments that differ only in name or search share its weights."""
    manifest = store.read_manifest(source / store.MANIFEST)
    manifest["encoder"] = manifest_entry(recipe.experiment.encoder, recipe.encoder_key)  # an old one may hold a path
    for name in (*model_files(recipe.experiment.decoder), SEEN):
        store.write_bytes(folder / name, (source / name).read_bytes())
    store.write_json(
        folder / store.MANIFEST, manifest | {"search": recipe.experiment.search, "made_from": recipe.made_from}
    )
    write_card(folder, scores=scores)


def split_of(corpus: Corpus) -> dict[str, list[Any]]:
    return {split: [example.id for example in examples] for split, examples in corpus.splits.items()}
