"""Other people's captioners, such as SmolVLM, BLIP and GIT. They run through transformers and PyTorch."""

from caplib.vision_language.families import PROMPT as PROMPT
from caplib.vision_language.model import VisionLanguageModel

__all__ = ["VisionLanguageModel"]
