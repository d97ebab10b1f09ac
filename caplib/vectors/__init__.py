"""Word vectors for a vocabulary."""

from caplib.vectors.sources import WordVectors, word_vectors

__all__ = ["WordVectors", "word_vectors"]
