"""Whether stored work may be used: if today's code did it, or if the user has asked to keep what other code did."""

import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from caplib import store
from caplib.errors import InputWarning, Option, Part
from caplib.versions.library import Code

KEEP = "CAPLIB_KEEP"  # in the environment, so that it reaches the lessons' kernels and other child processes
_KEPT_PART = "kept"  # a key in the code of work that builds on kept work


@contextmanager
def keeping(keep: bool = True) -> Iterator[None]:
    """What `--keep` does, within this block."""
    before = os.environ.get(KEEP, "")
    os.environ[KEEP] = "1" if keep else before
    try:
        yield
    finally:
        os.environ[KEEP] = before


def keeps() -> bool:
    return os.environ.get(KEEP) == "1"


def accepts(stored: Mapping[str, str] | None, current: Code) -> bool:
    """Whether work that the `stored` code did may be used."""
    return stored == current or keeps()


def folder_for(base: Path, code: Code, is_done: Callable[[Path], bool]) -> Path:
    """The folder of the work that `base` names, as done by this code. Each version of the code has its own.

    With `--keep`, and unless this code has done the work, it is the newest folder in which other code has.
    """
    own = versioned(base, code)
    if not keeps() or is_done(own):
        return own
    return next(filter(is_done, other_versions(base)), own)


def versioned(base: Path, code: Mapping[str, str] | None) -> Path:
    """Work that records no code lies in `base` itself."""
    return base.with_name(f"{base.name}_{store.fingerprint(code)[:8]}") if code else base


def other_versions(base: Path) -> list[Path]:
    """The folders of this work by any code, newest first."""
    found = [folder for folder in (base, *base.parent.glob(f"{base.name}_*")) if folder.is_dir()]
    return sorted(found, key=lambda folder: -folder.stat().st_mtime_ns)


def what_changed(stored: Mapping[str, str] | None, current: Code) -> str:
    """A clause for a message."""
    if not stored:
        return "it comes from an earlier version of caplib"
    if _KEPT_PART in stored:
        return "it builds on work that was kept from other code"
    changed = sorted(name for name in {*stored, *current} if stored.get(name) != current.get(name))
    return f"the code of {', '.join(f'caplib.{name}' for name in changed)} has changed"


def say_why(doing: str, stored: Mapping[str, str] | None, current: Code, *, can_keep: bool = True) -> None:
    """Tell the user why work is done again. `doing` is a clause such as "Model 3 is trained again"."""
    advice: list[Part] = [" To use the stored work, ", Option("keep", verb="pass"), "."] if can_keep else []
    warnings.warn(InputWarning(f"{doing}, because {what_changed(stored, current)}.", *advice), stacklevel=1)


def say_why_again(doing: str, base: Path, code: Code) -> None:
    """`say_why`, if other code has finished the work that `base` names."""
    for folder in other_versions(base):
        manifest = store.cached_manifest(folder / store.MANIFEST)
        if manifest and manifest.get("code") != code:
            say_why(doing, manifest.get("code"), code)
            return
