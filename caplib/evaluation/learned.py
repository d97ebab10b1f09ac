"""SigLIPScore: how well a caption fits its photo, as SigLIP judges it. It follows CLIPScore (Hessel et al., 2021).

CLIPScore counts a negative cosine as zero. SigLIP gives most wrong captions one, so here the cosine is left as it is.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from caplib.data.own.annotation import has_words
from caplib.errors import CaplibError, Option
from caplib.text.languages import language
from caplib.util.arrays import Floats, unit_rows

__all__ = ["ref_siglip_scores", "siglip_scores"]

CAVEAT = "SigLIPScore is no evidence for a captioner that uses SigLIP itself, as SmolVLM and the copying decoder do."
# This weight, the nearest reference and the subtraction below tell a photo's own captions from those of similar photos
# best, on Flickr8k's validation set.
_REFERENCE_WEIGHT = 0.15
# All captions' vectors have much in common. The mean of these model-written ones stands for that, and is subtracted.
_GENERIC_CAPTIONS = """
A woman is reading in a park. Two dogs play in the snow. A train stops at a station. A plate of food
sits on a table. A boy jumps into a lake. Several people wait in a street. A man rides a bicycle up a hill. A cat sleeps
on a sofa. A girl in a blue dress is smiling. A small kitchen has white walls. A player kicks a ball. A bird flies over
the sea. Three children sit on the grass. A red car is parked near a house. An old man holds a cup. Horses stand in a
field. A person climbs a rock. A clock hangs on a tower. Some friends pose for a picture. A boat floats on a river"""


def siglip_scores(photos: Sequence[Path], captions: Sequence[str]) -> Floats:
    """For each photo and its English caption, the cosine of their vectors. A good caption gets about 0.1.

    A caption of over 63 subwords is cut between sentences, and gets the mean of its pieces' cosines.

    >>> from caplib.data.samples import sample_photos
    >>> right, wrong = siglip_scores([sample_photos()["cat"]] * 2, ["a cat", "a rocket"])
    >>> bool(right > wrong)
    True
    """
    from caplib.encoders.siglip_text import CachedTexts, photo_vectors

    return np.einsum("nd,nd->n", photo_vectors(photos), CachedTexts(captions).vectors(range(len(captions))))


def ref_siglip_scores(photos: Sequence[Path], captions: Sequence[str], references: Sequence[Sequence[str]]) -> Floats:
    """`siglip_scores`, plus a share of the caption's highest cosine with one of the photo's references.

    >>> from caplib.data.samples import sample_photos
    >>> right, wrong = ref_siglip_scores([sample_photos()["cat"]] * 2, ["a cat", "a rocket"], [["a cat"]] * 2)
    >>> bool(right > wrong)
    True
    """
    from caplib.encoders.siglip_text import CachedTexts

    generic_captions = " ".join(_GENERIC_CAPTIONS.split()).split(". ")
    texts = [*captions, *(reference for group in references for reference in group), *generic_captions]
    cached = CachedTexts(texts)
    common = cached.vectors(range(len(texts) - len(generic_captions), len(texts))).mean(axis=0)
    ends = len(captions) + np.cumsum([len(group) for group in references])
    agreement = np.zeros(len(captions))
    for row, (caption, group, end) in enumerate(zip(captions, references, ends, strict=True)):
        if has_words(caption):
            caption_vector, *reference_vectors = unit_rows(
                cached.vectors([row, *range(end - len(group), end)]) - common
            )
            agreement[row] = np.max(reference_vectors @ caption_vector)
    return siglip_scores(photos, captions) + _REFERENCE_WEIGHT * agreement


def check_english(lang: str) -> None:
    if lang != "en":
        raise CaplibError(
            f"SigLIP reads English only, so it cannot score captions in {language(lang).name}. Leave out ",
            Option("images"),
            ".",
        )
