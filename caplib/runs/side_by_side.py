"""Two merge models at once. Their steps are so small that a second core hardly speeds up one.

A helper process trains exactly as this one would, so no model depends on where it was trained.
"""

import pickle
import subprocess
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from threading import Thread

import psutil

from caplib import host
from caplib.config import MergeConfig
from caplib.folders.outputs import Outputs
from caplib.systems.trained.features import cache_all
from caplib.systems.trained.fitting import fit_recipe
from caplib.systems.trained.recipe import Recipe
from caplib.systems.trained.saved import must_train
from caplib.training import devices, launch
from caplib.training.objectives import STEPS_TO_REPAY_XLA

_HELPERS_MEMORY = 3e9  # bytes that must be free


def train_side_by_side(recipes: Iterable[Recipe], outputs: Outputs) -> None:
    """Train those that gain by it. The rest, and any that fail in the helper, are left to the caller."""
    todo = deque({recipe.folder: recipe for recipe in recipes if _gains(recipe, outputs)}.values())
    on_one_cpu = not (devices.gpu() or launch.mode())
    if len(todo) < 2 or not on_one_cpu or host.cores() < 2 or psutil.virtual_memory().available < _HELPERS_MEMORY:
        return
    for each in todo:
        cache_all(each.experiment, each.corpus, each.data, outputs)
    print(f"Training {len(todo)} models, two at a time. The bars are those of one of the two.", file=sys.stderr)
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(host.child_command(__name__), stdin=pipe, stdout=pipe, stderr=quiet) as helper:
        (feeder := Thread(target=_feed, args=(helper, todo, outputs))).start()
        try:
            while recipe := _take(todo.popleft):  # from opposite ends, so that a model's seeds share a compiled step
                fit_recipe(recipe, outputs)
            feeder.join()
        finally:
            todo.clear()
            helper.kill()
            feeder.join()


def is_long(recipe: Recipe, outputs: Outputs) -> bool:
    """Whether a model is still to be trained, and for long enough that a process of its own is worth starting."""
    training, captions = recipe.experiment.training, sum(len(example.captions) for example in recipe.corpus.train)
    steps = training.epochs * -(-captions // training.batch_size)
    return steps >= STEPS_TO_REPAY_XLA and must_train(recipe, outputs)


def _gains(recipe: Recipe, outputs: Outputs) -> bool:
    """The helper has none of the user's own code, so it takes only plain models."""
    experiment = recipe.experiment
    plain = isinstance(experiment.encoder, str) and not (recipe.start or recipe.earlier)
    return plain and type(experiment.decoder) is MergeConfig and is_long(recipe, outputs)


def _take(pop: Callable[[], Recipe]) -> Recipe | None:
    with suppress(IndexError):
        return pop()
    return None


def _feed(helper: "subprocess.Popen[bytes]", todo: deque[Recipe], outputs: Outputs) -> None:
    """The helper writes a line whenever it is ready for a recipe."""
    assert helper.stdin and helper.stdout
    with suppress(OSError, pickle.PicklingError), helper.stdin:
        while helper.stdout.readline() and (recipe := _take(todo.pop)):
            pickle.dump((recipe, outputs), helper.stdin)
            helper.stdin.flush()


def main() -> None:
    """The helper. A fault ends it, and so does code that a notebook has changed in memory. The caller then goes on."""
    warnings.simplefilter("ignore")
    ready, sys.stdout = sys.stdout, sys.stderr
    with suppress(EOFError):
        while True:
            print(file=ready, flush=True)
            fit_recipe(*pickle.load(sys.stdin.buffer))
