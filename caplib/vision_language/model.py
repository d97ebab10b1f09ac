"""A pretrained vision-language model as a captioner: its files, its prompt and its cached answers."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from PIL import Image

from caplib import store
from caplib.errors import CaplibError
from caplib.images import Photo, load_photo
from caplib.inference.captions import ScoredCaption, listed_photos, unreadable
from caplib.store.model_files import (
    CONFIG,
    PROCESSORS,
    TOKENIZER,
    FolderFiles,
    HubFiles,
    is_for_transformers,
    is_hub_name,
)
from caplib.util import extras
from caplib.util.progress import progress
from caplib.versions.library import code_of
from caplib.vision_language.families import PROMPT, family_of
from caplib.vision_language.network import Network

_BATCH = 8  # photos
_LONGEST_SIDE = 1024  # pixels. The models shrink a photo further, and a batch of whole ones may not fit in memory
_MOST_TOKENS, _LONGEST_PROMPT = 1000, 5000
# All that transformers may read beside the weights. A model has only some of them.
_SMALL_FILES = (
    *PROCESSORS,
    *"generation_config.json video_preprocessor_config.json chat_template.json chat_template.jinja".split(),
    *"tokenizer.json tokenizer_config.json tokenizer.model special_tokens_map.json added_tokens.json".split(),
)
_OLDER_TOKENIZER_FILES = ("vocab.txt", "vocab.json", "merges.txt", "spiece.model", "sentencepiece.bpe.model")


class VisionLanguageModel:
    """A model that writes about a photo, such as SmolVLM, BLIP or GIT. It always takes the likeliest next token.

    Each answer is kept in `$CAPLIB_HOME`, so a stopped job goes on where it was. A photo is seen whole, not in tiles.
    It runs on a GPU if PyTorch finds one, and in 16 bits on hardware that has them.

    Args:
        model: OWNER/NAME on the Hugging Face hub, such as "HuggingFaceTB/SmolVLM-256M-Instruct", or a folder.
        prompt: An instruction for a chat model, a task such as "caption es" for PaliGemma, or the caption's first
            words for BLIP and GIT. ViT-GPT2 takes none. By default, each is asked for a plain caption in its own way.
        max_tokens: An answer is cut off at this length.

    Example:
        >>> smolvlm = VisionLanguageModel("HuggingFaceTB/SmolVLM-256M-Instruct")  # doctest: +SKIP
        >>> smolvlm.caption(["cat.jpg"], prompt="What colour is the cat?")  # doctest: +SKIP
    """

    def __init__(self, model: str | Path, prompt: str | None = None, max_tokens: int = 48) -> None:
        if not 1 <= max_tokens <= _MOST_TOKENS:
            raise CaplibError(f"max_tokens is {max_tokens}, but it must be from 1 to {_MOST_TOKENS:,}.")
        if prompt is not None:
            _check_length(prompt)
        self.name, self.max_tokens = str(model), max_tokens
        if not (is_hub_name(self.name) or is_for_transformers(model)):
            raise CaplibError(f"{model} is neither a folder with a {CONFIG}, nor a name of the form OWNER/NAME.")
        extras.require(f"The vision-language model {model}", "transformers")
        path = Path(model).expanduser()
        self._files = FolderFiles(path.resolve()) if path.exists() else HubFiles.pinned(self.name, family_of)
        self._family = family_of(self._files)
        self.prompt_role = self._family.prompt_role
        self.prompt = self._accepted(PROMPT if prompt is None else prompt)

    @property
    def title(self) -> str:
        """Its name, without the path of a folder."""
        return self._files.repository if isinstance(self._files, HubFiles) else self._files.folder.name

    @cached_property
    def version(self) -> str:
        """The hub's commit, or a digest of the folder's files."""
        if isinstance(self._files, HubFiles):
            return self._files.commit
        return store.fingerprint(self._files.digest(), [store.digest(file) for file in self._small_files()])

    def download(self) -> Path:
        """Get the model's files unless they are on this computer, and give their folder.

        A model that cannot run is refused before its weights are fetched.
        """
        if self._files.is_cached():
            self._fetch_small_files()
        else:
            self._new_network()
        return self._files.download()

    def caption(self, photos: Iterable[Photo], prompt: str | None = None) -> list[str]:
        """One answer for each photo. `photos` are as `Captioner` takes them, and `prompt` replaces the model's own."""
        prompt = self.prompt if prompt is None else self._accepted(prompt)
        return self._texts([(photo, prompt) for photo in listed_photos(photos, "caption")])

    def answer(self, asked: Sequence[tuple[Photo, str]]) -> list[str]:
        """One answer for each pair of a photo and its own prompt."""
        return self._texts([(photo, self._accepted(prompt)) for photo, prompt in asked])

    def iter_captions(
        self, photos: Iterable[Photo], prompt: str | None = None
    ) -> Iterator[list[ScoredCaption] | CaplibError]:
        """For each photo, a list of its one answer, or the error if the photo cannot be read."""
        prompt = self.prompt if prompt is None else self._accepted(prompt)
        return self._kept_or_new([(photo, prompt) for photo in listed_photos(photos, "iter_captions")])

    def _accepted(self, prompt: str) -> str:
        """The text that the model gets. The default instruction stands for a plain caption in every family."""
        if prompt == PROMPT:
            return self._family.default_prompt
        _check_length(prompt)
        if self.prompt_role == "none":
            raise CaplibError(f"{self.name} writes from the photo alone, and takes no prompt. Leave the prompt out.")
        return prompt

    def _texts(self, asked: Sequence[tuple[Photo, str]]) -> list[str]:
        answers = []
        for found in self._kept_or_new(asked):
            if isinstance(found, CaplibError):
                raise found
            answers.append(found[0].caption)
        return answers

    def _kept_or_new(self, asked: Sequence[tuple[Photo, str]]) -> Iterator[list[ScoredCaption] | CaplibError]:
        code = code_of("prompt")
        with progress("Captioning", len(asked), "photo") as bar:
            for start in range(0, len(asked), _BATCH):
                found: dict[int, list[ScoredCaption] | CaplibError] = {}
                unanswered: dict[int, tuple[tuple[Image.Image, str], Path]] = {}
                for number, (photo, prompt) in enumerate(asked[start : start + _BATCH], start):
                    try:
                        image = _shrunk(photo)
                    except CaplibError as error:
                        found[number] = unreadable(error, photo, number)
                        continue
                    folder = store.home() / "answers" / store.fingerprint(self.version, prompt, self.max_tokens, code)
                    file = folder / f"{store.fingerprint(image.size, hashlib.sha256(image.tobytes()).hexdigest())}.json"
                    if kept := store.cached_manifest(file):
                        found[number] = [ScoredCaption(kept["caption"], kept["log_probability"])]
                    else:
                        unanswered[number] = (image, prompt), file
                pairs = [pair for pair, _ in unanswered.values()]
                answers = self._network.answers(pairs, self.max_tokens) if pairs else []
                for (number, (_, file)), answer in zip(unanswered.items(), answers, strict=True):
                    store.write_manifest(file, **answer._asdict())
                    found[number] = [answer]
                bar.update(len(found))
                yield from (found[number] for number in sorted(found))

    @cached_property
    def _network(self) -> Network:
        return self._new_network()

    def _new_network(self) -> Network:
        self._fetch_small_files()
        config = self._files.find(CONFIG)
        assert config is not None  # the family was read from it
        return Network(self._files, config.parent, self._family)

    def _fetch_small_files(self) -> None:
        """Also where the weights are cached: `en-large` and fine-tuning download them without transformers' files."""
        if isinstance(self._files, FolderFiles):
            return
        note = store.home() / "encoders" / "files" / f"{store.fingerprint(self._files)}.json"
        fetched = store.cached_manifest(note).get("names")
        if fetched and self._files.is_cached(*fetched):
            return
        try:
            store.write_manifest(note, names=[file.name for file in self._small_files()])
        except CaplibError:
            if not self._files.is_cached():  # offline, nobody can tell a file that a model lacks from one not fetched
                raise

    def _small_files(self) -> list[Path]:
        """Those that the model has. Finding a file of the hub downloads it."""
        names = _SMALL_FILES if self._files.find(TOKENIZER) else _SMALL_FILES + _OLDER_TOKENIZER_FILES
        return list(filter(None, map(self._files.find, names)))


def _check_length(prompt: str) -> None:
    if not prompt.strip() or len(prompt) > _LONGEST_PROMPT:
        raise CaplibError(f"The prompt has {len(prompt.strip()):,} characters. Write from 1 to {_LONGEST_PROMPT:,}.")


def _shrunk(photo: Photo) -> Image.Image:
    image = Image.fromarray(load_photo(photo, None))
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return image
