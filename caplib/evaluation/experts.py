"""Do the metrics rank captions as people do?"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from caplib.data.flickr8k import Rating
from caplib.evaluation.metrics import ALL_METRICS, PHOTO_METRICS, Texts
from caplib.evaluation.scoring import evaluate

__all__ = ["rank_correlations"]


def rank_correlations(ratings: Sequence[Rating], images: Path | None = None) -> dict[str, Any]:
    """For each metric, Kendall's tau-c with every single rating and Spearman's rho with a caption's mean rating.

    With `images`, the photos' folder, the metrics that look at the photo are among them.

    >>> good = Rating("1.jpg", "a dog runs on grass", ("a dog runs on grass",), (4, 4, 3))
    >>> poor = Rating("2.jpg", "two cats", ("the red bus stops",), (1, 1, 2))
    >>> round(float(rank_correlations([good, poor])["metrics"]["CIDEr"]["spearman"]), 2)
    1.0
    """
    captions = {number: rating.caption for number, rating in enumerate(ratings)}
    table = evaluate(captions, {number: rating.references for number, rating in enumerate(ratings)}).per_photo
    if images:
        photos = tuple(images / rating.photo for rating in ratings)
        texts = Texts(list(captions.values()), [list(rating.references) for rating in ratings], "en", photos)
        table = table.assign(**{key: metric.per_photo(texts) for key, metric in PHOTO_METRICS.items()})
    grades = np.array([rating.grades for rating in ratings])  # (captions, experts)
    correlations = {}
    for metric in ALL_METRICS:
        if metric in table:
            score_of_each_grade = np.repeat(table[metric], grades.shape[1])
            correlations[metric] = {
                "kendall": stats.kendalltau(score_of_each_grade, grades.ravel(), variant="c").statistic,
                "spearman": stats.spearmanr(table[metric], grades.mean(axis=1)).statistic,
            }
    return {"captions": len(ratings), "photos": len({rating.photo for rating in ratings}), "metrics": correlations}
