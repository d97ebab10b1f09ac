"""BLEU, ROUGE-L and CIDEr. Read `bleu.py`, `rouge.py` and `cider.py`; `ngrams.py` counts.

Shape letters: N photos, S sentences, G different n-grams, E entries in a table of counts, M matches between the
entries of a caption and a reference.
"""
