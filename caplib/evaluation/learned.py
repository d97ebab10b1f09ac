"""SigLIPScore: how well a caption fits its photo, as SigLIP judges it. It follows CLIPScore (Hessel et al., 2021).

CLIPScore counts a negative cosine as zero. SigLIP gives most wrong captions one, so here the cosine is left as it is.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from caplib._arrays import Floats
from caplib.errors import CaplibError
from caplib.text.languages import language

__all__ = ["ref_siglip_scores", "siglip_scores"]

CAVEAT = "SigLIPScore is no evidence for a captioner that uses SigLIP itself, as SmolVLM and the copying decoder do."
# Over Flickr8k's validation photos and their captions, this gives the two cosines the same standard deviation.
_REFERENCE_WEIGHT = 0.5


def siglip_scores(photos: Sequence[Path], captions: Sequence[str]) -> Floats:
    """For each photo and its English caption, the cosine of their vectors. A good caption gets about 0.1.

    >>> from caplib.data.samples import sample_photos
    >>> right, wrong = siglip_scores([sample_photos()["cat"]] * 2, ["a cat", "a rocket"])
    >>> bool(right > wrong)
    True
    """
    from caplib.encoders.siglip_text import photo_vectors, text_vectors

    return np.sum(photo_vectors(photos) * text_vectors(captions), axis=1)


def ref_siglip_scores(photos: Sequence[Path], captions: Sequence[str], references: Sequence[Sequence[str]]) -> Floats:
    """`siglip_scores`, plus a share of the caption's mean cosine with the photo's references.

    >>> from caplib.data.samples import sample_photos
    >>> right, wrong = ref_siglip_scores([sample_photos()["cat"]] * 2, ["a cat", "a rocket"], [["a cat"]] * 2)
    >>> bool(right > wrong)
    True
    """
    from caplib.encoders.siglip_text import text_vectors

    counts = np.array([len(some) for some in references])
    vectors = text_vectors([*captions, *(reference for some in references for reference in some)])
    said, wanted = np.split(vectors, [len(captions)])
    mean_references = np.add.reduceat(wanted, counts.cumsum() - counts) / counts[:, None]  # (N, D)
    return siglip_scores(photos, captions) + _REFERENCE_WEIGHT * np.sum(said * mean_references, axis=1)


def check_english(lang: str) -> None:
    if lang != "en":
        raise CaplibError(
            f"SigLIP reads English only, so it cannot score captions in {language(lang).name}. Leave out --images."
        )
