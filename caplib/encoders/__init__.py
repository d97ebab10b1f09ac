"""Frozen image encoders and the cache of their features. Only `networks` imports Keras."""

__all__: list[str] = []
