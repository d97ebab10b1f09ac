"""A vision-language model in PyTorch: checking that it can run, loading its weights, and generating."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from PIL import Image

from caplib.errors import CaplibError, cause_of
from caplib.inference.captions import ScoredCaption
from caplib.store import provenance
from caplib.store.model_files import CONFIG, Files
from caplib.util import extras
from caplib.vision_language.families import SUGGESTION, Family

_SAFELY = {"trust_remote_code": False, "local_files_only": True}
# A model's own settings may ask for sampling, beams or penalties. These override them.
_GREEDY = {
    "do_sample": False,
    "num_beams": 1,
    "num_return_sequences": 1,
    "repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
    "min_new_tokens": 1,
}


def _number_format(device: str) -> str:
    """16 bits wherever the hardware multiplies them natively."""
    if device == "cuda":
        generation, _ = extras.imported("torch").cuda.get_device_capability()
        return "bfloat16" if generation >= 8 else "float16" if generation == 7 else "float32"
    if device == "mps":
        return "float16"  # bfloat16 needs macOS 14
    return "bfloat16" if provenance.has_bfloat16() else "float32"


class Network:
    """Making one tries all that needs no weights, from the small files in `folder`. The first answer loads the rest."""

    def __init__(self, files: Files, folder: Path, family: Family) -> None:
        self.files, self.family = files, family
        self._torch, self._transformers = extras.imported("torch"), extras.imported("transformers")
        # Naming the attention keeps transformers from fetching code for it. BLIP and GIT have only the plain kind.
        self._attention = "sdpa" if family.prompt_role == "instruction" else "eager"
        self._device = extras.torch_device()
        self._dtype = getattr(self._torch, _number_format(self._device))
        self._model: Any = None
        with self._explaining("load"):
            self._check_architecture(folder)
            self._processor = self._load_processor(folder)
            family.inputs(self._processor, [Image.new("RGB", (224, 224))], [family.default_prompt])

    def answers(self, asked: Sequence[tuple[Image.Image, str]], max_tokens: int) -> list[ScoredCaption]:
        """One answer for each pair of an image and its prompt."""
        for token in self._processor.tokenizer.all_special_tokens:
            if any(token in prompt for _, prompt in asked):
                raise CaplibError(f'The prompt holds "{token}", which {self.files} reads as a command. Leave it out.')
        # Only chat models allow for padding before a prompt. The others get a batch for each prompt.
        batches: dict[str, list[int]] = {}
        for number, (_, prompt) in enumerate(asked):
            batches.setdefault("" if self.family.prompt_role == "instruction" else prompt, []).append(number)
        found: dict[int, ScoredCaption] = {}
        for numbers in batches.values():
            answers = self._finite_answers([asked[number] for number in numbers], max_tokens)
            found.update(zip(numbers, answers, strict=True))
        return [found[number] for number in range(len(asked))]

    def _finite_answers(self, asked: Sequence[tuple[Image.Image, str]], max_tokens: int) -> list[ScoredCaption]:
        """A model that was trained in bfloat16 may overflow in float16. It then goes on in float32."""
        if self._model is None:
            self._model = self._load_model()
        with self._explaining("run"):
            answers = self._generate(asked, max_tokens)
        if all(math.isfinite(answer.log_probability) for answer in answers):
            return answers
        if self._dtype != self._torch.float16:
            raise CaplibError(f"{self.files} computes values that are not numbers. Download or save the model again.")
        self._model, self._dtype = None, self._torch.float32
        return self._finite_answers(asked, max_tokens)

    def _generate(self, asked: Sequence[tuple[Image.Image, str]], max_tokens: int) -> list[ScoredCaption]:
        model, tokenizer = self._model, self._processor.tokenizer
        inputs = self.family.inputs(self._processor, [image for image, _ in asked], [prompt for _, prompt in asked])
        output = model.generate(
            **inputs.to(model.device, self._dtype),
            **_GREEDY,
            max_new_tokens=max_tokens,
            output_logits=True,
            return_dict_in_generate=True,
        )
        steps = len(output.logits)
        given, written = output.sequences[:, :-steps], output.sequences[:, -steps:]  # written is (B, T)
        log_probabilities = self._torch.cat(
            [logits.log_softmax(dim=1).gather(1, written[:, [step]]) for step, logits in enumerate(output.logits)], 1
        )  # (B, T)

        ends = tokenizer.sep_token_id if self.family.ends_at_separator else model.generation_config.eos_token_id
        is_end = (written[..., None] == written.new_tensor([] if ends is None else ends).flatten()).any(dim=-1).long()
        is_padding = is_end.cumsum(dim=1) > is_end  # all that follows the first end token
        totals = log_probabilities.masked_fill(is_padding, 0).sum(dim=1).tolist()

        answers = []
        for row, total in enumerate(totals):
            tokens = written[row][~is_padding[row]].tolist()
            if self.family.prompt_role == "prefix":
                tokens = given[row, 1:].tolist() + tokens  # the prefix, without the start token
            answers.append(ScoredCaption(" ".join(tokenizer.decode(tokens, skip_special_tokens=True).split()), total))
        return answers

    def _check_architecture(self, folder: Path) -> None:
        transformers, settings = self._transformers, self.files.settings(CONFIG)
        if (kind := settings.get("model_type")) not in transformers.CONFIG_MAPPING:
            if "auto_map" in settings:
                raise CaplibError(f"{self.files} needs its own code, and caplib runs no code of a model. {SUGGESTION}")
            raise CaplibError(
                f"{self.files} is of the type {kind}, which transformers {transformers.__version__} does not know. "
                "Upgrade transformers, or choose another model."
            )
        config = transformers.AutoConfig.from_pretrained(folder, **_SAFELY)
        with self._torch.device("meta"):  # the layers take no memory there
            transformers.AutoModelForImageTextToText.from_config(
                config, attn_implementation=self._attention, trust_remote_code=False
            )

    def _load_processor(self, folder: Path) -> Any:
        processor = getattr(self._transformers, self.family.processor).from_pretrained(folder, **_SAFELY)
        if self.family.prompt_role == "instruction":
            if not getattr(processor, "chat_template", None):
                raise CaplibError(
                    f"{self.files} has no chat template. Of such models, caplib runs BLIP, BLIP-2, GIT, PaliGemma and "
                    "encoder-decoders like ViT-GPT2. Choose one of those, or an instruct model."
                )
            processor.tokenizer.padding_side = "left"
            processor.image_processor.do_image_splitting = False  # with tiles, SmolVLM encodes 17 pictures a photo
        if not processor.tokenizer.get_vocab().keys() - processor.tokenizer.get_added_vocab().keys():
            raise CaplibError(f"{self.files} has no tokenizer. Save the tokenizer in the same folder as the model.")
        return processor

    def _load_model(self) -> Any:
        folder = self.files.download()
        with self._explaining("load"):
            model, loading = self._transformers.AutoModelForImageTextToText.from_pretrained(
                folder,
                use_safetensors=True,
                dtype=self._dtype,
                attn_implementation=self._attention,
                use_kernels=False,
                output_loading_info=True,
                **_SAFELY,
            )
            # transformers fills absent weights with random numbers. No decoder reads the encoder's pooling layer.
            if absent := sorted(name for name in loading["missing_keys"] if not name.startswith("encoder.pooler.")):
                raise CaplibError(f"The weights of {self.files} lack {absent[0]}. Download or save the model again.")
            return model.to(self._device).eval()

    @contextmanager
    def _explaining(self, action: str) -> Iterator[None]:
        """Within the block transformers is quiet, and an error of another library becomes one line."""
        try:
            with extras.without_bars():
                yield
        except CaplibError:
            raise
        except ImportError as error:
            raise CaplibError(
                f"{self.files} needs a package that is not installed ({cause_of(error)}). Install it with pip, or "
                "choose another model."
            ) from error
        except Exception as error:  # of transformers, PyTorch or a file format's library
            raise CaplibError(f"Cannot {action} the vision-language model {self.files} ({cause_of(error)}).") from error
