"""Encodes caplib/pretrained/nouns.txt with SigLIP: `python -m tools.ship_nouns DATA`, in a checkout.

The mean photo is that of COCO's training pool. The list is stored once, in the English captioner's folder, so run
`make pretrained` afterwards. Every copying decoder then trains again.
"""

import sys

from caplib import host
from caplib.data import coco
from caplib.data.examples import at_most, photos_of
from caplib.encoders.siglip_text import photo_vectors, text_vectors
from caplib.text.nouns import SHIPPED, SHIPPED_WORDS, Nouns, prompt, read_words
from caplib.workspace import Workspace

if __name__ == "__main__":
    host.configure()
    mini = Workspace("mini", "".join(sys.argv[1:2]) or None)
    words = read_words(SHIPPED_WORDS)
    photos = photo_vectors(photos_of(at_most(coco.read_pool(mini.data, coco.first_pool(mini.data, "train")), 3500)))
    vectors = text_vectors([prompt(word) for word in words])
    Nouns(tuple(words), vectors, offset=photos.mean(axis=0) / 2, mean=vectors.mean(axis=0)).save(SHIPPED)
