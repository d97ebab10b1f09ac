"""Diagrams of the networks, of their layers, and of byte-pair encoding."""

from caplib.plots.diagrams.layers import attention, lstm, transformer
from caplib.plots.diagrams.networks import encoders, merge_model
from caplib.plots.diagrams.subwords import merges

__all__ = ["attention", "encoders", "lstm", "merge_model", "merges", "transformer"]
