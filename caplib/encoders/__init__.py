"""Frozen image encoders and the cache of their features. `weights` needs no Keras."""
