"""Trains and publishes a tiny model: killed.py FOLDER PHOTOS STAGE N.

It is killed just before it puts in place the Nth file that has STAGE in its path.
"""

import os
import signal
import sys
from pathlib import Path

from caplib import store
from caplib.course.publish import publish
from caplib.encoders import cache
from caplib.evaluation import meteor
from caplib.own import train_captioner

folder, photos, stage, left = Path(sys.argv[1]), sys.argv[2], sys.argv[3], int(sys.argv[4])


def count(event, arguments):
    global left
    if event == "os.rename" and stage in str(arguments[1]):
        left -= 1
        if not left:
            os.kill(os.getpid(), signal.SIGKILL)


cache.SHARD, meteor.available = 8, lambda: False
settings = {"encoder": "resnet18", "decoder.layers": 1, "decoder.width": 16, "vectors.width": 16}
settings |= {"training.epochs": 4, "training.batch_size": 8, "self_critical.epochs": 2, "self_critical.max_words": 6}
sys.addaudithook(count)
train_captioner(folder.parent / "captions.csv", photos, folder / "model", settings=settings, overwrite=True)
publish(store.home() / "runs" / f"own-{store.fingerprint(str(folder / 'model'))[:6]}" / "results", folder / "published")
