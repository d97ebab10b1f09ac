"""The families of vision-language model. They differ in what a prompt means, and in how they are given one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from PIL import Image

from caplib.config.language_models import PROMPT
from caplib.errors import CaplibError
from caplib.store.model_files import CONFIG, Files

SUGGESTION = "Name a model such as HuggingFaceTB/SmolVLM-256M-Instruct or microsoft/git-base-coco."


@dataclass(frozen=True)
class Family:
    """How a kind of model is asked for a caption.

    Args:
        prompt_role: The model replies to an "instruction" in a chat, or to a "task" in the form that it was trained
            on. It continues a "prefix", which is the start of the caption. With "none" it takes only the photo.
        default_prompt: What gets a plain caption. It is empty if the photo alone does.
        inputs: From the processor, the images and their prompts to the arguments of `generate`.
        processor: The class of transformers that prepares photos and text.
        ends_at_separator: Whether a caption ends at BERT's [SEP], whatever the model's settings say.
    """

    prompt_role: Literal["instruction", "task", "prefix", "none"]
    default_prompt: str
    inputs: Callable[[Any, list[Image.Image], list[str]], Any]
    processor: str = "AutoProcessor"
    ends_at_separator: bool = False


def _chat_inputs(processor: Any, images: list[Image.Image], prompts: list[str]) -> Any:
    texts = []
    for prompt in prompts:
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": prompt}]}
        texts.append(processor.apply_chat_template([turn], add_generation_prompt=True))
    return processor(text=texts, images=[[image] for image in images], padding=True, return_tensors="pt")


def _paligemma_inputs(processor: Any, images: list[Image.Image], prompts: list[str]) -> Any:
    inputs = processor(text=[f"<image>{prompt}" for prompt in prompts], images=images, return_tensors="pt")
    inputs.pop("labels", None)  # they are for training
    return inputs


def _blip_inputs(processor: Any, images: list[Image.Image], prompts: list[str]) -> Any:
    return processor(text=prompts if any(prompts) else None, images=images, return_tensors="pt")


def _git_inputs(processor: Any, images: list[Image.Image], prompts: list[str]) -> Any:
    inputs = _photo_inputs(processor, images, prompts)
    tokens = processor.tokenizer(prompts, return_tensors="pt")["input_ids"]
    inputs["input_ids"] = tokens[:, :-1]  # without the [SEP], after which GIT would take the caption as finished
    return inputs


def _photo_inputs(processor: Any, images: list[Image.Image], prompts: list[str]) -> Any:
    return processor.image_processor(images, return_tensors="pt")


_CHAT = Family("instruction", PROMPT, _chat_inputs)
_BY_ARCHITECTURE = {
    "BlipForConditionalGeneration": Family("prefix", "", _blip_inputs, ends_at_separator=True),
    "Blip2ForConditionalGeneration": Family("task", "", _blip_inputs),
    "GitForCausalLM": Family("prefix", "", _git_inputs),
    "PaliGemmaForConditionalGeneration": Family("task", "caption en", _paligemma_inputs),
    # SmolVLM2's own processor needs torchvision and num2words, for videos. It prepares a photo as SmolVLM's does.
    "SmolVLMForConditionalGeneration": Family("instruction", PROMPT, _chat_inputs, processor="Idefics3Processor"),
    # Such a model, ViT-GPT2 for one, has no processor of its own. TrOCR's holds any image processor and tokenizer.
    "VisionEncoderDecoderModel": Family("none", "", _photo_inputs, processor="TrOCRProcessor"),
}


def family_of(files: Files) -> Family:
    """From the model's `config.json` alone, without PyTorch."""
    config = files.settings(CONFIG)
    architecture = str((config.get("architectures") or [config.get("model_type", "not stated")])[0])
    if config.get("quantization_config"):
        raise CaplibError(f"{files} is quantised, and caplib runs no such model. Name the one that it was made from.")
    if architecture in _BY_ARCHITECTURE:
        return _BY_ARCHITECTURE[architecture]
    if "vision_config" in config and "ForConditional" in architecture:
        return _CHAT
    raise CaplibError(f"{files} does not write about photos: its type is {architecture}. {SUGGESTION}")
