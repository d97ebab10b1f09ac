"""Translating a file of English captions with Google's service or with models that run here."""
