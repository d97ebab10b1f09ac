"""Work that is done once, however many processes, devices or machines ask for it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Any, TypeVar

from caplib import store
from caplib.training import distribution

_Trained = TypeVar("_Trained")
_Job = TypeVar("_Job")


def train_once(
    folder: Path,
    fingerprint: str,
    train: Callable[[], _Trained],
    save: Callable[[_Trained], None],
    *,
    on_one_device: bool = False,
) -> None:
    """Unless `folder` is finished, call `train`, and `save` what it gives. Other runs wait, and then find it done."""
    if store.is_finished(folder, fingerprint):
        return
    with distribution.together(folder):
        unfinished, leads = not store.is_finished(folder, fingerprint), distribution.leads()
        distribution.wait()  # every machine must look before the leader writes
        if unfinished and (leads or not on_one_device):
            with distribution.alone() if on_one_device else nullcontext():
                trained = train()
                if leads:
                    save(trained)


def write_once(write: Callable[[], object]) -> None:
    """Call `write` in only one of a job's processes."""
    if distribution.leads():
        write()


def training() -> AbstractContextManager[Any]:
    """Build a model and train it within this."""
    return distribution.scope()


def work_through(
    folders: Iterable[Path], plan: Callable[[], Sequence[_Job]], work: Callable[[Sequence[_Job]], None]
) -> None:
    """With other runs locked out of the `folders`, ask `plan` which jobs are left, and hand them to `work`."""
    with ExitStack() as locks:
        for folder in sorted(set(folders)):  # in one order, so that no two runs deadlock
            locks.enter_context(distribution.together(folder))
        mine = distribution.my_turns(plan())
        distribution.wait()  # every machine must plan before any writes
        work(mine)
