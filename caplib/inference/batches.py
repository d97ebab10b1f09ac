"""Searching many photos' features, in batches that suit the decoder."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from caplib.config.training import SearchConfig
from caplib.search import Hypothesis, TokenRules, beam_hypotheses, sampled_hypotheses
from caplib.util.arrays import pad_rows

_SEARCH_ROWS = 384  # photos times beams in one step. A large decoder asks for fewer, in `search_rows`


def search_in_batches(
    decoder: Any, features: Any, n: int, search: SearchConfig, rules: TokenRules, first: int = 0, workers: int = 1
) -> Iterator[list[Hypothesis]]:
    """Each photo's best n. `first` is the number of the first photo, so that every batch has its own draws."""
    rows = min(_SEARCH_ROWS, getattr(decoder, "search_rows", None) or _SEARCH_ROWS)
    least = 8 if rows == _SEARCH_ROWS else 1  # a few photos share one compiled shape, unless rows are dear
    so_far = first + len(features)  # a folder's last few photos keep the shape that was compiled for the others
    size = max(1, min(rows // max(search.beams, n), max(so_far, least)))
    takes_any_batch = getattr(decoder, "takes_any_batch", False)
    if takes_any_batch and search.temperature:  # a photo's draws then depend on its number alone
        size = 1

    def one_batch(start: int) -> list[list[Hypothesis]]:
        batch = features[start : start + size]
        padded = batch if takes_any_batch else pad_rows(batch, size)
        if search.temperature:
            rng = np.random.default_rng([search.seed, first + start])
            return sampled_hypotheses(decoder, padded, search, rng, n, rules)[: len(batch)]
        return beam_hypotheses(decoder, padded, search, n, rules)[: len(batch)]

    workers = min(workers, max(1, _SEARCH_ROWS // (size * max(search.beams, n))))  # more rows would take more memory
    with ThreadPoolExecutor(workers) as pool:
        for found in (pool.map if workers > 1 else map)(one_batch, range(0, len(features), size)):
            yield from found
