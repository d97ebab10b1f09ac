"""A tiny study as a program, for tests that need processes of their own: job.py DATA OUT [KILL_AFTER_EPOCH].

It writes to OUT what this process read and wrote, and what it ended with.
"""

import json
import os
import signal
import sys
from importlib.machinery import PathFinder
from pathlib import Path

if os.environ.get("WITHOUT_TENSORFLOW"):
    find = PathFinder.find_spec
    PathFinder.find_spec = lambda name, *rest: None if name == "tensorflow" else find(name, *rest)
if os.environ.get("CAPLIB_DISTRIBUTE") == "gpus":
    import tensorflow as tf

    processor = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(processor, [tf.config.LogicalDeviceConfiguration()] * 2)

from caplib import store
from caplib.encoders import cache
from caplib.runs import Run, fine_tune
from caplib.studies import people
from caplib.training import loop
from caplib.versions import library
from caplib.workspace import Workspace

# Without dropout, since each device draws a mask of its own. An odd batch cannot be split evenly.
SETTINGS = {"precision": "float32", "decoder.word_dropout": 0, "decoder.l2": 1e-3, "training.epochs": 3}
SETTINGS |= {"training.batch_size": 15, "finetune.epochs": 1, "finetune.width": 32, "finetune.learning_rate": 1e-3}
SETTINGS |= {"split.train": 24, "split.validation": 5, "split.test": 8, "split.seed": 1, "text.min_count": 1}
SETTINGS |= {"encoder": "resnet18", "text.vectors": "demo-word2vec", "training.learning_rate": 0.01}
seen = {"written": [], "rows": 0, "encoded": 0, "epochs": 0}


def watch(owner, name, note):
    original = getattr(owner, name)

    def watched(*arguments, **options):
        result = original(*arguments, **options)
        note(*arguments)
        return result

    setattr(owner, name, watched)


def written(path):
    if path.parent.name != "captions" and path.name != "data-folder.json":  # whoever needs these first writes them
        seen["written"].append(path.relative_to(store.home()).parts[0])


def logged(folder, history):
    """An epoch is logged as soon as its checkpoint is written."""
    if "model4" in folder.parts:
        seen["epochs"] += 1
        if sys.argv[3:] == [str(len(history))]:
            os.kill(os.getpid(), signal.SIGKILL)


cache.SHARD = 8
library.is_users = lambda _: False  # watching the loop would count as editing it
watch(store, "atomic", written)
watch(cache, "encode", lambda _, photos, *__: seen.update(encoded=seen["encoded"] + len(photos)))
watch(loop, "log_to_tensorboard", logged)
workspace = Workspace("mini", sys.argv[1], settings=SETTINGS)
run = Run(workspace, people.models(workspace)["model4"])
tuning = fine_tune(workspace, run.experiment)
watch(cache.Features, "__getitem__", lambda _, rows: seen.update(rows=seen["rows"] + len(getattr(rows, "flat", ()))))
history = run.history().drop(columns="seconds").to_dict("list")
seen |= {
    "history": history,
    "tuning": tuning,
    "model": str(run.folder),
    "captions": list(run.captions("test").values()),
}
seen["photos"] = [str(example.photo) for example in run.corpus.test]
Path(sys.argv[2]).write_text(json.dumps(seen))
