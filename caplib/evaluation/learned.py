"""SigLIPScore: how well a caption fits its photo, as SigLIP judges it. It follows CLIPScore (Hessel et al., 2021).

CLIPScore counts a negative cosine as zero. SigLIP gives most wrong captions one, so here the cosine is left as it is.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from caplib._arrays import Floats, unit_rows
from caplib.data.own.annotation import has_words
from caplib.errors import CaplibError
from caplib.text.languages import language

__all__ = ["ref_siglip_scores", "siglip_scores"]

CAVEAT = "SigLIPScore is no evidence for a captioner that uses SigLIP itself, as SmolVLM and the copying decoder do."
# On wrong pairs of Flickr8k's validation set, this gives the two parts about the same standard deviation.
_REFERENCE_WEIGHT = 0.5


def siglip_scores(photos: Sequence[Path], captions: Sequence[str]) -> Floats:
    """For each photo and its English caption, the cosine of their vectors. A good caption gets about 0.1.

    >>> from caplib.data.samples import sample_photos
    >>> right, wrong = siglip_scores([sample_photos()["cat"]] * 2, ["a cat", "a rocket"])
    >>> bool(right > wrong)
    True
    """
    from caplib.encoders.siglip_text import photo_vectors, text_vectors

    return np.einsum("nd,nd->n", photo_vectors(photos), text_vectors(captions))


def ref_siglip_scores(photos: Sequence[Path], captions: Sequence[str], references: Sequence[Sequence[str]]) -> Floats:
    """`siglip_scores`, plus a share of the caption's mean cosine with the photo's references.

    >>> from caplib.data.samples import sample_photos
    >>> right, wrong = ref_siglip_scores([sample_photos()["cat"]] * 2, ["a cat", "a rocket"], [["a cat"]] * 2)
    >>> bool(right > wrong)
    True
    """
    from caplib.encoders.siglip_text import cached_texts

    vectors = cached_texts([*captions, *(reference for some in references for reference in some)])
    ends = len(captions) + np.cumsum([len(some) for some in references])
    agreement = np.zeros(len(captions))
    for row, (caption, some, end) in enumerate(zip(captions, references, ends, strict=True)):
        if has_words(caption):  # any two texts have much in common, so saying nothing would beat a wrong caption
            said, *wanted = unit_rows(vectors[[row, *range(end - len(some), end)]][:, 0, 0])
            agreement[row] = np.mean(wanted @ said)
    return siglip_scores(photos, captions) + _REFERENCE_WEIGHT * agreement


def check_english(lang: str) -> None:
    if lang != "en":
        raise CaplibError(
            f"SigLIP reads English only, so it cannot score captions in {language(lang).name}. Leave out --images."
        )
