"""What a starting model has trained on, and a corpus that does not validate or test on any of it."""

import warnings
from dataclasses import replace

from caplib import store
from caplib.data import Corpus
from caplib.data.seen import SEEN, SeenPhotos
from caplib.errors import CaplibError, InputWarning
from caplib.model_folder import ModelFolder, pretrained_folder

# The length and fingerprint of the words of format 1's two captioners. Today's have trained on all their photos too.
_FIRST_WORDS = {"en": (3486, "e19348bb0352d09c"), "ar": (3300, "bb819c8928c7850d")}


def seen_by(model: ModelFolder) -> SeenPhotos:
    """The photos that a model and its ancestors trained on."""
    if (model.path / SEEN).exists():
        return SeenPhotos.read(model.path / SEEN)
    if not (model.path / "split.json").exists():
        raise CaplibError(
            f"The model in {model.path} has no {SEEN}, so caplib cannot keep its training photos out of the test. "
            "Copy the model whole, or run its lesson again, which adds the file."
        )
    # The first release kept only the ids. A model that began as one of ours begins with its words.
    seen = SeenPhotos(names=frozenset(map(str, store.read_json(model.path / "split.json")["train"])))
    for lang, (count, fingerprint) in _FIRST_WORDS.items():
        if store.fingerprint(model.vocabulary.words[:count]) == fingerprint:
            seen |= SeenPhotos.read(pretrained_folder(lang) / SEEN)
    return seen


def held_out_from(corpus: Corpus, seen: SeenPhotos, reason: str) -> Corpus:
    """The corpus, less those validation and test photos that are among `seen`. `reason` begins the message."""
    kept = {}
    for name in ("validation", "test"):
        examples = corpus.splits[name]
        kept[name] = tuple(e for e, known in zip(examples, seen.includes(examples), strict=True) if not known)
        if left_out := len(examples) - len(kept[name]):
            told = f"{reason} {left_out:,} of the {len(examples):,} {name} photos"
            if len(kept[name]) < 2:
                raise CaplibError(f"{told}, which leaves too few. Hold out other photos.")
            warnings.warn(f"{told}. They are left out.", InputWarning, stacklevel=1)
    return replace(corpus, validation=kept["validation"], test=kept["test"])
