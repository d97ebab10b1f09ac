"""Writing into a user's folder: only what caplib wrote is replaced, and only once all the new files are complete.

A ledger in the folder holds a digest of each file that caplib wrote there. A file that does not match it
belongs to the user, who made or edited it, whatever its name. Names are relative to the folder, with "/" in them.
"""

import io
import shutil
import uuid
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from caplib import store
from caplib.errors import CaplibError, InputWarning

LEDGER, VISIBLE_LEDGER = ".caplib-files.json", "caplib-files.json"
_NAMED = 10  # files in one message
_SCRATCH = ".staging-"  # begins the name of all that is only there while caplib writes
_MOVED = "moved.json"  # lists the files that have left a scratch folder, and are not yet in their places


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield a new, hidden folder within `parent`, which goes afterwards. Those that a killed run left go now."""
    parent.mkdir(parents=True, exist_ok=True)
    for other in parent.glob(f"{_SCRATCH}*/"):
        _remove_if_abandoned(other)
    # A folder from `tempfile` is private. On Windows its files would stay so after they had moved to a shared folder.
    scratch = parent / f"{_SCRATCH}{uuid.uuid4().hex[:8]}"
    scratch.mkdir()
    try:
        with FileLock(scratch / ".lock"):
            (files := scratch / "files").mkdir()
            yield files
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _remove_if_abandoned(scratch: Path) -> None:
    """A running process holds its folder's lock, and a kill releases it."""
    try:
        if not any(scratch.glob("[!.]*")):  # its process may be just about to take the lock
            return
        with FileLock(scratch / ".lock", timeout=0):
            for name in store.cached_json(scratch / _MOVED) or ():
                if Path(name).name.startswith(_SCRATCH):
                    (scratch.parent / name).unlink(missing_ok=True)
    except (Timeout, OSError):
        return
    shutil.rmtree(scratch, ignore_errors=True)


def _remove_empty_parents(folder: Path, name: str) -> None:
    for parent in Path(name).parents[:-1]:
        with suppress(OSError):  # it holds something else
            (folder / parent).rmdir()


@dataclass(frozen=True)
class Destination:
    """A folder that caplib writes into.

    `vouch` is asked about each file that the ledger does not list, and says whether it may be replaced: caplib's
    first release kept no ledger. `exempt` marks files that may be replaced whatever the ledger says, because caplib
    also changes them in other ways. `advice` ends the message of a refusal. A folder that `travels` between machines
    has a visible ledger, because many ways of copying leave out hidden files. `optional` gives the base names of
    files that users make their own, such as README.md: a user's version stays, with a warning, and stops nothing.

    >>> import tempfile
    >>> scratch = tempfile.TemporaryDirectory()
    >>> out = Destination(Path(scratch.name))
    >>> out.check(["curves.png", "manifest.json"])  # before the long work
    >>> with out.staged(last=["manifest.json"]) as stage:
    ...     store.write_bytes(stage / "curves.png", b"...")
    >>> (out.folder / "curves.png").exists()
    True
    >>> scratch.cleanup()
    """

    folder: Path
    vouch: Callable[[Path], bool] = lambda _: False
    advice: str = "Move or delete what you do not need there, or name another folder with --out."
    exempt: Callable[[Path], bool] = lambda _: False
    travels: bool = False
    optional: Collection[str] = ()

    def written(self) -> list[str]:
        """The names that caplib has written under."""
        return list(self._ledger())

    def wrote(self, name: str, content: bytes) -> bool:
        """Whether this is what caplib last wrote under the name, whatever the file holds now."""
        return store.digest_of(io.BytesIO(content)) in self._ledger().get(name, ())

    def foreign(self, names: Iterable[str]) -> list[str]:
        """Those of the names under which the folder holds something that caplib did not write."""
        ledger, found = self._ledger(), []
        for name in names:
            file = self.folder / name
            blockers = [parent.as_posix() for parent in Path(name).parents if (self.folder / parent).is_file()]
            if blockers:
                found += blockers
            elif file.is_symlink() or file.is_dir():
                found.append(name)
            elif file.exists() and not self.exempt(file):
                ours = store.digest(file) in ledger[name] if name in ledger else self.vouch(file)
                found += [] if ours else [name]
        return sorted(set(found))

    def check(self, names: Iterable[str]) -> None:
        """Refuse if writing under these names would destroy something that caplib did not write."""
        if self.folder.exists() and not self.folder.is_dir():
            raise CaplibError(f"{self.folder} is a file. Name a folder.")
        if foreign := self.foreign(name for name in names if Path(name).name not in self.optional):
            listed = ", ".join(foreign[:_NAMED]) + (f" and {len(foreign) - _NAMED} more" if foreign[_NAMED:] else "")
            raise CaplibError(
                f"{self.folder} holds files that caplib did not write, or that were edited since, and they would be "
                f"lost: {listed}. Nothing was changed. {self.advice}"
            )

    @contextmanager
    def staged(self, *, remove: Collection[str] = (), last: Collection[str] = ()) -> Iterator[Path]:
        """Yield an empty folder, whose files move to the same names in this one if the block ends well.

        `remove` names earlier files that go even though nothing replaces them. `last` gives the base names of files
        that declare their neighbours complete: they go first and come back last, so that a kill in between never
        leaves old and new parts that pass for a whole.
        """
        self.check([])
        with scratch_folder(self.folder) as stage:
            yield stage
            files = {file.relative_to(stage).as_posix(): file for file in sorted(stage.rglob("*")) if file.is_file()}
            kept = [name for name in {*files, *remove} if self._is_users_version(name)]
            outdated = [name for name in files if name in kept and self._digest(name) != store.digest(files[name])]
            gone = [name for name in remove if name not in files and name not in kept]
            self._swap({name: file for name, file in files.items() if name not in kept}, gone, last, stage.parent)
            for name in outdated:
                note = f"caplib left {self.folder / name} as it is, because you made or edited it. It may be outdated."
                warnings.warn(f"{note} To get caplib's version, move yours and run this again.", InputWarning, 1)

    def _is_users_version(self, name: str) -> bool:
        """Only the ledger can show that an optional file is caplib's."""
        return Path(name).name in self.optional and bool(Destination(self.folder).foreign([name]))

    def _swap(self, files: dict[str, Path], gone: list[str], last: Collection[str], scratch: Path) -> None:
        digests = {name: store.digest(file) for name, file in files.items()}
        changed = [name for name in files if self._digest(name) != digests[name]]
        self.check([*changed, *gone])
        ledger = self._ledger()
        ledger_file = self.folder / VISIBLE_LEDGER if self.travels else self._ledger_file()
        # Until the swap is over, both the old and the new content of a file count as caplib's.
        during = {name: [self._digest(name), digests.get(name)] for name in (*files, *gone)}
        after = {name: kept for name, kept in ledger.items() if name not in gone}
        after |= {name: [digest] for name, digest in digests.items()}
        touched = {Path(name).parent for name in (*changed, *gone)}
        markers = [name for name in (*files, *gone) if Path(name).name in last and Path(name).parent in touched]
        order = [name for name in changed if name not in markers] + [name for name in markers if name in files]
        for name in (*order, *gone):
            if (self.folder / name).exists():
                store.check_not_open(self.folder / name)
        ready = {name: (self.folder / name).with_name(f"{_SCRATCH}{uuid.uuid4().hex[:12]}") for name in order}
        store.write_json(scratch / _MOVED, [beside.relative_to(self.folder).as_posix() for beside in ready.values()])
        try:
            for name, beside in ready.items():  # a subfolder may be a link to another disk
                beside.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(files[name], beside)
            store.write_manifest(final := scratch / LEDGER, files=dict(sorted(after.items())))
            store.write_manifest(ledger_file, files=ledger | during)
            if ledger_file.name != LEDGER:
                (self.folder / LEDGER).unlink(missing_ok=True)
            for name in (*markers, *gone):  # from here on, nothing needs space on the disk
                (self.folder / name).unlink(missing_ok=True)
            for name, beside in ready.items():
                store.move(beside, self.folder / name)
            store.move(final, ledger_file)
            for name in gone:
                _remove_empty_parents(self.folder, name)
        finally:
            for beside in ready.values():
                beside.unlink(missing_ok=True)

    def _digest(self, name: str) -> str | None:
        file = self.folder / name
        return store.digest(file) if file.is_file() else None

    def _ledger(self) -> dict[str, list[str | None]]:
        return store.cached_manifest(self._ledger_file()).get("files", {})

    def _ledger_file(self) -> Path:
        visible = self.folder / VISIBLE_LEDGER
        return visible if visible.exists() else self.folder / LEDGER
