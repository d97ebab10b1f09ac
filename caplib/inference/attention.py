"""Where a decoder looked as it chose each word."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from caplib.errors import CaplibError
from caplib.search import as_floats
from caplib.text.vocabulary import SubwordVocabulary, TokenizerVocabulary, Vocabulary
from caplib.util.arrays import Floats, Ints


def attention_maps(
    decoder: Any, kind: str, vocabulary: Vocabulary, features: Floats, caption: Ints
) -> tuple[list[str], Floats]:
    """The words of one photo's caption, which is given as tokens, and their maps (words, H, W)."""
    special, tokens = vocabulary.special_tokens, caption.tolist()
    tokens = tokens[: tokens.index(special.end)]
    # The weights at position t are those with which token t was chosen, after reading the token before it.
    memory, state = decoder.start(features)
    _, _, weights = decoder.advance(np.array([[special.start, *tokens]], "int32"), memory, state)
    if weights is None or len(weights.shape) != 4:
        raise CaplibError(
            f"This model's {kind} decoder has no attention maps: its `advance` gives no "
            "weights (B, T, H, W). Use a model with the attention or the transformer decoder."
        )
    weights = as_floats(weights)[0]  # (T, H, W)
    maps = [weights[positions].mean(axis=0) for positions in _positions_of_words(vocabulary, tokens)]
    return vocabulary.decode_words(tokens), np.array(maps, "float32").reshape(-1, *weights.shape[1:])


def _positions_of_words(vocabulary: Vocabulary, tokens: Sequence[int]) -> list[list[int]]:
    """For each word of a caption, the positions of the tokens that spell it.

    A token belongs to the words that it adds or lengthens: to several in a language without spaces. A token that is
    only a space belongs to the next word.
    """
    if not isinstance(vocabulary, SubwordVocabulary | TokenizerVocabulary) and vocabulary.language.spaced:
        return [[position] for position in range(len(tokens))]
    positions: defaultdict[int, list[int]] = defaultdict(list)
    words: list[str] = []
    unassigned = []
    for position in range(len(tokens)):
        unassigned.append(position)
        before, words = words, vocabulary.decode_words(tokens[: position + 1])
        changed = [number for number, word in enumerate(words) if before[number : number + 1] != [word]]
        for number in changed:
            positions[number] += unassigned
        if changed:
            unassigned = []
    return [positions[number] for number in range(len(words))]
