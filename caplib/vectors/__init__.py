"""Word vectors for a vocabulary."""

from caplib.vectors.glove import WordVectors, word_vectors

__all__ = ["WordVectors", "word_vectors"]
