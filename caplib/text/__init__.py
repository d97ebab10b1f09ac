"""Captions to words, and words to numbers."""

from caplib.text.cleaning import clean
from caplib.text.vocabulary import Vocabulary

__all__ = ["Vocabulary", "clean"]
