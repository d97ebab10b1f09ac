"""The choice to distribute training, which is made before Keras loads. It is no part of an experiment."""

import argparse
import os
from collections.abc import Callable

from caplib.errors import unknown

VARIABLE = "CAPLIB_DISTRIBUTE"
BACKENDS = {"gpus": "tensorflow", "machines": "jax"}


def add_option(parser: argparse.ArgumentParser) -> None:
    """Its value, `launch`, is for `choose`."""
    parser.add_argument(
        "--distribute", dest="launch", choices=BACKENDS, help="train on all this machine's GPUs, or on several machines"
    )


def mode() -> str | None:
    chosen = os.environ.get(VARIABLE) or None
    if chosen and chosen not in BACKENDS:
        raise unknown(VARIABLE, chosen, BACKENDS)
    return chosen


def choose(chosen: str | None) -> None:
    """For this process and the kernels that it starts."""
    if chosen:
        os.environ[VARIABLE] = chosen


def prepare(train: Callable[[], object]) -> bool:
    """Call `train` now if the lessons' kernels could not do it themselves. Tells whether this process runs them.

    A kernel can use all of one machine's GPUs. Several machines must train first, together, and only their leader
    goes on.
    """
    if mode() != "machines":
        return True
    train()
    import jax

    leads = jax.process_index() == 0
    jax.distributed.shutdown()
    del os.environ[VARIABLE]
    return leads
