"""BLEU and CIDEr, for scoring and for the self-critical reward. Read `bleu.py` and `cider.py`; `ngrams.py` counts.

Shape letters: N photos, S sentences, G different n-grams, P pairs of a caption and a reference.
"""
