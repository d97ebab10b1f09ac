"""A pretrained vision-language model, such as SmolVLM, as a captioner. It runs through transformers and PyTorch."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from PIL import Image

from caplib import store
from caplib.encoders.sources import CONFIG, HUB_NAME, PROCESSORS, FolderFiles, HubFiles
from caplib.errors import CaplibError, cause_of
from caplib.images import Photo, load_photo
from caplib.inference.captions import ScoredCaption, listed_photos, unreadable
from caplib.store import provenance
from caplib.util import extras
from caplib.util.progress import progress
from caplib.versions.library import code_of

__all__ = ["VisionLanguageModel"]

PROMPT = "Write a one-sentence caption for this photo."
_BATCH = 8  # photos
_LONGEST_SIDE = 1024  # pixels. The models shrink a photo further, and a batch of whole ones may not fit in memory
_MOST_TOKENS, _LONGEST_PROMPT = 1000, 5000
# All that transformers may read beside the weights. A model has only some of them.
_SMALL_FILES = (
    *PROCESSORS,
    *"generation_config.json video_preprocessor_config.json chat_template.json chat_template.jinja".split(),
    *"tokenizer.json tokenizer_config.json tokenizer.model special_tokens_map.json added_tokens.json".split(),
)


def is_vision_language(model: str | Path) -> bool:
    """Whether `--model` names a model for transformers. A slip in a local path is not looked for on the hub."""
    path = Path(model).expanduser()
    if path.exists():
        return (path / CONFIG).is_file() and not (path / store.MANIFEST).exists()
    return bool(HUB_NAME.fullmatch(str(model))) and not path.parent.exists()


class VisionLanguageModel:
    """A model that answers a prompt about a photo. It always takes the likeliest next token.

    Each answer is kept in `$CAPLIB_HOME`, so a stopped job goes on where it was. A photo is seen whole, not in tiles.
    It computes in bfloat16 on a processor that has it, and otherwise in float32.

    Args:
        model: OWNER/NAME on the Hugging Face hub, such as "HuggingFaceTB/SmolVLM-256M-Instruct", or a folder.
        prompt: What the model is asked about each photo.
        max_tokens: An answer is cut off at this length.

    Example:
        >>> smolvlm = VisionLanguageModel("HuggingFaceTB/SmolVLM-256M-Instruct")  # doctest: +SKIP
        >>> smolvlm.caption(["cat.jpg"], prompt="What colour is the cat?")  # doctest: +SKIP
    """

    def __init__(self, model: str | Path, prompt: str = PROMPT, max_tokens: int = 48) -> None:
        if not 1 <= max_tokens <= _MOST_TOKENS:
            raise CaplibError(f"max_tokens is {max_tokens}, but it must be from 1 to {_MOST_TOKENS:,}.")
        self.name, self.prompt, self.max_tokens = str(model), _checked(prompt), max_tokens
        if not is_vision_language(model):
            raise CaplibError(f"{model} is neither a folder with a {CONFIG}, nor a name of the form OWNER/NAME.")
        extras.require(f"The vision-language model {model}", "transformers")
        path = Path(model).expanduser()
        self._files = FolderFiles(path.resolve()) if path.exists() else HubFiles.pinned(self.name, _check_kind)
        _check_kind(self._files)

    @property
    def title(self) -> str:
        """Its name, without the path of a folder."""
        return self._files.repository if isinstance(self._files, HubFiles) else self._files.folder.name

    @cached_property
    def version(self) -> str:
        """The hub's commit, or a digest of the folder's files."""
        if isinstance(self._files, HubFiles):
            return self._files.commit
        small = filter(None, map(self._files.find, _SMALL_FILES))
        return store.fingerprint(self._files.digest(), [store.digest(file) for file in small])

    def download(self) -> Path:
        """Get the model's files unless they are on this computer, and give their folder."""
        if not self._files.is_cached():  # the weights come last, so with them the rest is there
            for name in _SMALL_FILES:
                self._files.find(name)
        return self._files.download()

    def caption(self, photos: Iterable[Photo], prompt: str | None = None) -> list[str]:
        """One answer for each photo. `photos` are as `Captioner` takes them, and `prompt` replaces the model's own."""
        prompt = self.prompt if prompt is None else _checked(prompt)
        return self.answer([(photo, prompt) for photo in listed_photos(photos, "caption")])

    def answer(self, asked: Sequence[tuple[Photo, str]]) -> list[str]:
        """One answer for each pair of a photo and its own prompt."""
        answers = []
        for found in self._kept_or_new([(photo, _checked(prompt)) for photo, prompt in asked]):
            if isinstance(found, CaplibError):
                raise found
            answers.append(found[0].caption)
        return answers

    def iter_captions(
        self, photos: Iterable[Photo], prompt: str | None = None
    ) -> Iterator[list[ScoredCaption] | CaplibError]:
        """For each photo, a list of its one answer, or the error if the photo cannot be read."""
        photos, prompt = listed_photos(photos, "iter_captions"), self.prompt if prompt is None else _checked(prompt)
        return self._kept_or_new([(photo, prompt) for photo in photos])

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
                answers = self._answers([pair for pair, _ in unanswered.values()]) if unanswered else []
                for (number, (_, file)), answer in zip(unanswered.items(), answers, strict=True):
                    store.write_manifest(file, **answer._asdict())
                    found[number] = [answer]
                bar.update(len(found))
                yield from (found[number] for number in sorted(found))

    def _answers(self, asked: Sequence[tuple[Image.Image, str]]) -> list[ScoredCaption]:
        processor, network = self._loaded
        for token in processor.tokenizer.all_special_tokens:
            if any(token in prompt for _, prompt in asked):
                raise CaplibError(f'The prompt holds "{token}", which {self.name} reads as a command. Leave it out.')
        turns = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": text}]} for _, text in asked]
        texts = [processor.apply_chat_template([turn], add_generation_prompt=True) for turn in turns]
        with extras.quiet():
            inputs = processor(text=texts, images=[[image] for image, _ in asked], padding=True, return_tensors="pt")
            output = network.generate(
                **inputs.to(network.device, network.dtype),
                do_sample=False,
                num_beams=1,
                min_new_tokens=1,
                max_new_tokens=self.max_tokens,
                output_logits=True,
                return_dict_in_generate=True,
            )
        tokens = output.sequences[:, -len(output.logits) :]  # (B, T)
        log_probabilities = network.compute_transition_scores(output.sequences, output.logits, normalize_logits=True)
        ends = tokens.new_tensor(network.generation_config.eos_token_id).flatten()
        is_end = (tokens[..., None] == ends).any(dim=-1).long()
        is_padding = is_end.cumsum(dim=1) > is_end  # all that follows the first end token
        totals = log_probabilities.masked_fill(is_padding, 0).sum(dim=1).tolist()
        said = (
            processor.decode(row[~after], skip_special_tokens=True)
            for row, after in zip(tokens, is_padding, strict=True)
        )
        return [ScoredCaption(" ".join(answer.split()), total) for answer, total in zip(said, totals, strict=True)]

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        folder, torch, transformers = (
            self.download(),
            extras.imported("torch"),
            extras.imported("transformers"),
        )
        safely = {"trust_remote_code": False, "local_files_only": True}
        on_gpu = torch.cuda.is_available()
        try:
            with extras.without_bars():
                processor = transformers.AutoProcessor.from_pretrained(folder, **safely)
                network, loading = transformers.AutoModelForImageTextToText.from_pretrained(
                    folder,
                    use_safetensors=True,
                    dtype=torch.bfloat16 if provenance.has_bfloat16() and not on_gpu else torch.float32,
                    attn_implementation="sdpa",  # with the next, this keeps transformers from fetching code
                    use_kernels=False,
                    output_loading_info=True,
                    **safely,
                )
        except Exception as error:  # of transformers, PyTorch or a file format's library
            raise CaplibError(f"Cannot load the vision-language model {self.name} ({cause_of(error)}).") from error
        if absent := sorted(loading["missing_keys"]):  # transformers would fill them with random numbers
            raise CaplibError(f"The weights of {self.name} lack {absent[0]}. Download or save the model again.")
        if not getattr(processor, "chat_template", None):
            raise CaplibError(f"{self.name} has no chat template, so it takes no prompt. Choose an instruct model.")
        processor.tokenizer.padding_side = "left"
        processor.image_processor.do_image_splitting = False  # with tiles, SmolVLM encodes up to 17 pictures a photo
        return processor, network.to("cuda" if on_gpu else "cpu").eval()


def _checked(prompt: str) -> str:
    if not prompt.strip() or len(prompt) > _LONGEST_PROMPT:
        raise CaplibError(f"The prompt has {len(prompt.strip()):,} characters. Write from 1 to {_LONGEST_PROMPT:,}.")
    return prompt


def _check_kind(files: HubFiles | FolderFiles) -> None:
    config = files.settings(CONFIG)
    if "vision_config" not in config or not any("ForConditional" in name for name in config.get("architectures") or ()):
        raise CaplibError(
            f"{files} does not write about photos: its type is {config.get('model_type', 'not stated')}. Name a "
            "vision-language model, such as HuggingFaceTB/SmolVLM-256M-Instruct."
        )


def _shrunk(photo: Photo) -> Image.Image:
    image = Image.fromarray(load_photo(photo, None))
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return image
