"""Searching many photos' features, in batches that suit the decoder."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from caplib.config.training import SearchConfig
from caplib.search import Hypothesis, TokenRules, beam_hypotheses, sampled_hypotheses
from caplib.util.arrays import pad_rows

_SEARCH_ROWS = 384  # photos times beams in one step. A large decoder asks for fewer, in `search_rows`


def search_in_batches(
    decoder: Any, features: Any, n: int, search: SearchConfig, rules: TokenRules, first: int = 0
) -> Iterator[list[Hypothesis]]:
    """Each photo's best n. `first` is the number of the first photo, so that every batch has its own draws."""
    rows = min(_SEARCH_ROWS, getattr(decoder, "search_rows", None) or _SEARCH_ROWS)
    least = 8 if rows == _SEARCH_ROWS else 1  # a few photos share one compiled shape, unless rows are dear
    size = max(1, min(rows // max(search.beams, n), max(len(features), least)))
    for start in range(0, len(features), size):
        batch = features[start : start + size]
        padded = batch if getattr(decoder, "takes_any_batch", False) else pad_rows(batch, size)
        if search.temperature:
            rng = np.random.default_rng([search.seed, first + start])
            found = sampled_hypotheses(decoder, padded, search, rng, n, rules)
        else:
            found = beam_hypotheses(decoder, padded, search, n, rules)
        yield from found[: len(batch)]
