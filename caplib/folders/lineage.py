"""What a starting model has seen, and a corpus whose held-out photos are new to it."""

import warnings
from dataclasses import replace

from caplib import store
from caplib.data import Corpus
from caplib.data.seen import SEEN, SeenPhotos
from caplib.errors import CaplibError, InputWarning
from caplib.folders.model import WORDS, ModelFolder, pretrained_folder
from caplib.store import legacy
from caplib.text.vocabulary import load_vocabulary


def seen_by(model: ModelFolder) -> SeenPhotos:
    """The photos that a model and its ancestors trained and validated on."""
    if model.untouched:  # nobody can list them
        return SeenPhotos()
    split_file = legacy.split_file(model.path)
    split = store.read_json(split_file) if split_file else {}
    if (model.path / SEEN).exists():
        seen = SeenPhotos.read(model.path / SEEN)
    elif (model.path / "split.json").exists():
        # The first release kept only the ids.
        seen = SeenPhotos(names=frozenset(map(str, split["train"])))
    else:
        raise CaplibError(
            f"The model in {model.location} has no {SEEN}, so caplib cannot keep its training photos out of the test. "
            "Copy the model whole, or run its lesson again with `caplib run --keep`, which adds the file."
        )
    if seen.validation:
        return seen
    # Earlier releases listed no validation photos with the model.
    seen |= SeenPhotos(validation=SeenPhotos(names=frozenset(map(str, split.get("validation", ())))))
    for lang in legacy.FIRST_VOCABULARIES:
        if _began_as_ours(model, lang):
            seen |= SeenPhotos.read(pretrained_folder(lang) / SEEN)
    if seen.validation and not seen.validation.names and not len(seen.validation.hashes):
        note = f"The model in {model.location} does not list its validation photos, so make sure that you test on none."
        warnings.warn(note, InputWarning, stacklevel=1)
    return seen


def _began_as_ours(model: ModelFolder, lang: str) -> bool:
    """A model that began as one of caplib's captioners begins with its words."""
    words, ours = model.vocabulary.words, load_vocabulary(pretrained_folder(lang) / WORDS, lang).words
    count, fingerprint = legacy.FIRST_VOCABULARIES[lang]
    return words[: len(ours)] == ours or store.fingerprint(words[:count]) == fingerprint


def held_out_from(corpus: Corpus, seen: SeenPhotos, subject: str) -> Corpus:
    """The corpus, less the validation and test photos that `seen` bars. `subject` is such as "The model was"."""
    kept = {}
    for name, used in (("validation", "trained"), ("test", "trained or validated")):
        examples = corpus.splits[name]
        barred = seen.barred_from(name).includes(examples)
        kept[name] = tuple(example for example, known in zip(examples, barred, strict=True) if not known)
        if left_out := len(examples) - len(kept[name]):
            found = f"{subject} {used} on {left_out:,} of the {len(examples):,} {name} photos"
            if len(kept[name]) < 2:
                raise CaplibError(f"{found}, which leaves too few. Hold out other photos.")
            warnings.warn(f"{found}. They are left out.", InputWarning, stacklevel=1)
    return replace(corpus, validation=kept["validation"], test=kept["test"])
