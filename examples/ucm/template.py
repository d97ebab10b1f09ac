"""Writes theirs.json, a stand-in for someone else's captions: one sentence with each test photo's true category."""

import pandas as pd

photos = pd.read_csv("captions.csv").query("split == 'test'").drop_duplicates("image")
said = pd.DataFrame({"image_id": photos["image"], "caption": "an aerial photo of " + photos["category"]})
said.to_json("theirs.json", orient="records")
