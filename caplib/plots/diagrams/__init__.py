"""Diagrams of the networks, of their layers, of byte-pair encoding and of image-text models."""

from caplib.plots.diagrams.image_text import contrastive, copying, two_scores, vision_language
from caplib.plots.diagrams.layers import attention, lstm, transformer
from caplib.plots.diagrams.networks import encoders, merge_model, systems
from caplib.plots.diagrams.subwords import merges

__all__ = [
    "attention",
    "contrastive",
    "copying",
    "encoders",
    "lstm",
    "merge_model",
    "merges",
    "systems",
    "transformer",
    "two_scores",
    "vision_language",
]
