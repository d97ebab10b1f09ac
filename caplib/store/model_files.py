"""A pretrained model's files: at one commit of the Hugging Face hub, or in a folder. None of it needs Keras."""

import json
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import safe_open

from caplib import store
from caplib.errors import CaplibError, cause_of
from caplib.util.arrays import Floats
from caplib.util.progress import status

HUB_NAME = re.compile(r"(\w[\w.-]{0,95}/\w[\w.-]{0,95})(?:@(\w[\w.-]*))?", re.ASCII)
COMMIT = re.compile("[0-9a-f]{40}")
CONFIG, TOKENIZER = "config.json", "tokenizer.json"
TOKENIZER_SETTINGS = "tokenizer_config.json"
PROCESSORS = ("preprocessor_config.json", "processor_config.json")
WEIGHTS, SHARDS = "model.safetensors", "model.safetensors.index.json"
_PINNED = "CAPLIB_HUB_COMMITS"  # in the environment, so that it reaches worker processes
_MOST_BYTES = {".h5": 2_000_000_000, ".json": 100_000_000, ".npz": 100_000_000}  # in one downloaded file


class Files:
    """A model's files. Weights are read from safetensors files alone, since those cannot hold code."""

    def find(self, *names: str) -> Path | None:
        """The first of these files that the model has."""
        raise NotImplementedError

    def settings(self, *names: str) -> dict[str, Any]:
        """What the first of these JSON files holds. It is empty if the model has none of them."""
        if (file := self.find(*names)) is None:
            return {}
        if not isinstance(content := store.read_json(file), dict):
            raise CaplibError(f"{file} holds no settings of a model. Download or save the model again.")
        return content

    def weight_files(self) -> list[Path]:
        if (file := self.find(WEIGHTS, SHARDS)) is None:
            raise CaplibError(
                f"The model {self} has no {WEIGHTS}. caplib reads no other kind of weights, since a pickled file "
                "such as pytorch_model.bin can run code. Choose another model, or save this one as safetensors."
            )
        return [file] if file.name == WEIGHTS else [self._shard(name) for name in self._shard_names()]

    def download(self) -> Path:
        """Get whatever is not on this computer yet, and give the folder that holds it all."""
        self.find(CONFIG)
        return self.weight_files()[0].parent

    def _shard_names(self) -> list[str]:
        return sorted(set(self.settings(SHARDS).get("weight_map", {}).values())) or [WEIGHTS]

    def _shard(self, name: str) -> Path:
        if name != Path(name).name or not name.endswith(".safetensors") or (file := self.find(name)) is None:
            raise CaplibError(
                f'The model {self} lists "{name}" among its weights, and has no such safetensors file. '
                "Download or save the model again."
            )
        return file


@dataclass(frozen=True)
class HubFiles(Files):
    repository: str
    commit: str

    @classmethod
    def at(cls, repository: str, revision: str, marker: str = CONFIG) -> "HubFiles":
        """The commit that a branch, a tag or a commit's name stands for now. It must have the file `marker`."""
        if (file := _fetch(repository, revision, marker)) is None:
            raise _not_on_the_hub(repository if revision == "main" else f"{repository}@{revision}", marker)
        return cls(repository, file.parent.name)

    @classmethod
    def pinned(cls, name: str, check: Callable[["HubFiles"], object], marker: str = CONFIG) -> "HubFiles":
        """OWNER/NAME or OWNER/NAME@REVISION, at the commit of its first use in this `$CAPLIB_HOME`.

        A name that `check` refuses is not remembered.
        """
        repository, _, revision = name.partition("@")
        if commit := _pinned_commit(name):
            return cls(repository, commit)
        check(files := cls.at(repository, revision or "main", marker))
        note = _note_of_commit(name)
        with store.locked(note.parent):
            if "commit" not in store.cached_manifest(note):  # another job may have been first
                store.write_manifest(note, name=name, commit=files.commit)
        return cls(repository, store.read_manifest(note)["commit"])

    def __str__(self) -> str:
        return self.repository

    def find(self, *names: str) -> Path | None:
        cached = next(filter(None, map(self._cached, names)), None)  # first, so that a second run needs no network
        fetched = (_fetch(self.repository, self.commit, name) for name in names if not self._is_known_absent(name))
        return cached or next(filter(None, fetched), None)

    def is_cached(self, *others: str) -> bool:
        weights = self._shard_names() if self._cached(SHARDS) and not self._cached(WEIGHTS) else [WEIGHTS]
        return all(map(self._cached, [CONFIG, *weights, *others]))

    def _cached(self, name: str) -> Path | None:
        found = self._in_cache(name)
        return Path(found) if isinstance(found, str) else None

    def _is_known_absent(self, name: str) -> bool:
        """Whether the hub has said that the commit lacks this file. A branch may have gained it since."""
        return bool(COMMIT.fullmatch(self.commit)) and not isinstance(self._in_cache(name), str | None)

    def _in_cache(self, name: str) -> object:
        """The file's path, None if the cache knows nothing of it, or the client's mark for a file that is absent."""
        from huggingface_hub import try_to_load_from_cache  # slow to import

        try:
            return try_to_load_from_cache(self.repository, name, revision=self.commit)
        except ValueError as error:  # the hub allows no such name
            raise _not_on_the_hub(self.repository) from error


@dataclass(frozen=True)
class FolderFiles(Files):
    folder: Path

    def __str__(self) -> str:
        return str(self.folder)

    def find(self, *names: str) -> Path | None:
        return next((self.folder / name for name in names if (self.folder / name).is_file()), None)

    def is_cached(self) -> bool:
        return True

    def digest(self) -> str:
        """Of the files' bytes, so that a moved folder is recognised and a changed one is not."""
        files = [self.find(CONFIG), self.find(*PROCESSORS), *self.weight_files()]
        return store.fingerprint([store.digest(file) for file in files if file])


class Checkpoint:
    """Gives a weight by its PyTorch name, less the `prefix`, as float32.

    Weights are read one at a time, so that a tower that is not used takes no memory.
    """

    def __init__(self, files: Iterable[Path], prefix: str = "") -> None:
        self._places: dict[str, tuple[Path, str]] = {}
        for file in files:
            with safe_open(file, "np") as opened:
                names = opened.keys()
            self._places |= {name.removeprefix(prefix): (file, name) for name in names}

    def __getitem__(self, name: str) -> Floats:
        file, stored_as = self._places[name]
        with safe_open(file, "np") as opened:
            return opened.get_tensor(stored_as).astype("float32", copy=False)

    def pair(self, name: str) -> tuple[Floats, Floats]:
        """The weight and the bias of a layer."""
        return self[f"{name}.weight"], self[f"{name}.bias"]


def is_hub_name(model: str | Path) -> bool:
    """Whether to look for this on the hub. A `Path` is local, and so is a name that begins with a local folder."""
    return isinstance(model, str) and bool(HUB_NAME.fullmatch(model)) and not Path(model).parent.is_dir()


def is_for_transformers(model: str | Path) -> bool:
    """Whether this names a model that transformers saved, and not one of caplib's, on the hub or in a folder.

    It asks the hub only if none of the model's settings are cached.
    """
    if not is_hub_name(model):
        path = Path(model).expanduser()
        return (path / CONFIG).is_file() and not (path / store.MANIFEST).exists()
    repository, _, revision = str(model).partition("@")
    files = HubFiles(repository, _pinned_commit(str(model)) or revision or "main")
    if (found := files.find(store.MANIFEST, CONFIG)) is None:
        raise _not_on_the_hub(str(model))
    is_caplibs = found.name == store.MANIFEST and "decoder" in store.cached_manifest(found)
    return not is_caplibs and files.find(CONFIG) is not None  # other libraries also have a manifest.json


def note_of_folder(version: str) -> Path:
    """A model may be shared, so the place of a folder that it needs is noted on this computer alone."""
    return store.home() / "encoders" / "folders" / f"{store.fingerprint(version)}.json"


@contextmanager
def pinning(commits: Mapping[str, str]) -> Iterator[None]:
    """Within the block, these hub names stand for these commits, whatever this `$CAPLIB_HOME` has noted."""
    before = os.environ.get(_PINNED, "{}")
    valid = {name: commit for name, commit in commits.items() if COMMIT.fullmatch(commit)}
    os.environ[_PINNED] = json.dumps(valid)
    try:
        yield
    finally:
        os.environ[_PINNED] = before


def _pinned_commit(name: str) -> str | None:
    in_block = json.loads(os.environ.get(_PINNED, "{}"))
    return in_block.get(name) or store.cached_manifest(_note_of_commit(name)).get("commit")


def _note_of_commit(name: str) -> Path:
    return store.home() / "encoders" / "commits" / f"{name.replace('/', '--')}.json"


def _fetch(repository: str, revision: str, name: str) -> Path | None:
    """Download a file unless it is cached. None means that the hub has no such file."""
    from huggingface_hub import hf_hub_download  # slow to import

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # it reports each retry; we report the outcome
    try:
        if name.endswith((".safetensors", *_MOST_BYTES)):
            planned = hf_hub_download(repository, name, revision=revision, dry_run=True)
            _check_and_announce(repository, name, (planned.file_size or 0) if planned.will_download else 0)
        return Path(hf_hub_download(repository, name, revision=revision))
    except CaplibError:
        raise
    except Exception as error:  # the hub client lets through errors of several HTTP libraries
        answer = getattr(error, "response", getattr(error.__cause__, "response", None))
        status = getattr(answer, "status_code", None)
        if status == 404:
            return None
        if status in (401, 403):  # also the hub's answer about a name that does not exist
            raise _not_on_the_hub(repository) from error
        raise CaplibError(
            f"Cannot download the weights of {repository} from the Hugging Face hub ({cause_of(error)}). "
            "Check the network and that HF_HUB_OFFLINE is unset, or copy the folder "
            f"models--{repository.replace('/', '--')} from ~/.cache/huggingface/hub on a machine that has it."
        ) from error


def _check_and_announce(repository: str, name: str, size: int) -> None:
    """Say how large a download of weights is before it starts, so that a user on a slow or paid line can stop it."""
    if size > (limit := _MOST_BYTES.get(Path(name).suffix, size)):
        raise CaplibError(
            f"The file {name} of {repository} has {size / 1e6:,.0f} MB, and the limit is {limit / 1e6:,.0f} MB. If you "
            "trust its author, download the model with `hf download`, and name that folder."
        )
    if size and name.endswith((".safetensors", ".h5")):
        status(f"Downloading {repository}, {max(size / 1e6, 1):,.0f} MB. This is done once.")


def _not_on_the_hub(name: str, marker: str = f"{store.MANIFEST} or a {CONFIG}") -> CaplibError:
    return CaplibError(
        f'The model "{name}" does not exist as a folder, and the Hugging Face hub has no model of that name with a '
        f"{marker} that is open to you. Check the spelling. For a private or gated model, run: hf auth login"
    )
