"""Writing into a user's folder: only what caplib wrote is replaced, and only once all the new files are complete.

A hidden ledger in the folder holds a digest of each file that caplib wrote there. A file that does not match it
belongs to the user, who made or edited it, whatever its name. Names are relative to the folder, with "/" in them.
"""

import shutil
import tempfile
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from caplib import store
from caplib.errors import CaplibError

LEDGER = ".caplib-files.json"
_NAMED = 10  # files in one message


@dataclass(frozen=True)
class Destination:
    """A folder that caplib writes into.

    `vouch` is asked about each file that the ledger does not list, and says whether it may be replaced: caplib's
    first release kept no ledger. `exempt` marks files that may be replaced whatever the ledger says, because caplib
    also changes them in other ways. `advice` ends the message of a refusal.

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

    def written(self) -> list[str]:
        """The names that caplib has written under."""
        return list(self._ledger())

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
        if foreign := self.foreign(names):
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
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder, prefix=".staging-") as scratch:
            stage = Path(scratch)
            yield stage
            files = {file.relative_to(stage).as_posix(): file for file in sorted(stage.rglob("*")) if file.is_file()}
            self._swap(files, [name for name in remove if name not in files], last)

    def _swap(self, files: dict[str, Path], gone: list[str], last: Collection[str]) -> None:
        digests = {name: store.digest(file) for name, file in files.items()}
        changed = [name for name in files if self._digest(name) != digests[name]]
        self.check([*changed, *gone])
        ledger = self._ledger()
        # Until the swap is over, both the old and the new content of a file count as caplib's.
        during = {name: [self._digest(name), digests.get(name)] for name in (*files, *gone)}
        after = {name: kept for name, kept in ledger.items() if name not in gone}
        after |= {name: [digest] for name, digest in digests.items()}
        touched = {Path(name).parent for name in (*changed, *gone)}
        markers = [name for name in (*files, *gone) if Path(name).name in last and Path(name).parent in touched]
        order = [name for name in changed if name not in markers] + [name for name in markers if name in files]
        ready = {name: (self.folder / name).with_name(f".{uuid.uuid4().hex[:8]}.{Path(name).name}") for name in order}
        try:
            for name, beside in ready.items():  # a subfolder may be a link to another disk
                beside.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(files[name], beside)
            with store.atomic(self.folder / LEDGER) as final:
                store.write_manifest(final, files=dict(sorted(after.items())))
                store.write_manifest(self.folder / LEDGER, files=ledger | during)
                for name in (*markers, *gone):  # from here on, nothing needs space on the disk
                    (self.folder / name).unlink(missing_ok=True)
                for name, beside in ready.items():
                    beside.replace(self.folder / name)
        finally:
            for beside in ready.values():
                beside.unlink(missing_ok=True)

    def _digest(self, name: str) -> str | None:
        file = self.folder / name
        return store.digest(file) if file.is_file() else None

    def _ledger(self) -> dict[str, list[str | None]]:
        return store.cached_manifest(self.folder / LEDGER).get("files", {})
