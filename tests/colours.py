"""A data set that any captioner learns in seconds: red photos and blue ones, each kind with one caption."""

import numpy as np
import pandas as pd
from PIL import Image

CAPTIONS = {"red": "A red square.", "blue": "A blue circle, here!"}


def write(folder, captions=CAPTIONS, copies=1):
    """16 photos for training, 4 for validation and 4 for the test, and their captions.csv."""
    rng, rows = np.random.default_rng(0), []
    for number in range(24):
        colour = list(captions)[number % 2]
        pixels = rng.integers(90, size=(8, 8, 3)) + ([160, 0, 0] if colour == "red" else [0, 0, 160])
        Image.fromarray(pixels.astype("uint8")).resize((64, 48)).save(folder / f"{colour}{number}.png")
        split = "train" if number < 16 else "val" if number < 20 else "test"
        rows += [(f"{colour}{number}.png", captions[colour], split)] * copies
    pd.DataFrame(rows, columns=["image", "caption", "split"]).to_csv(folder / "captions.csv", index=False)
    return folder
