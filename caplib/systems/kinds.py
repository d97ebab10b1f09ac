"""The kinds of system that a study file may name, beside those that it trains."""

from caplib.systems.predictions import Predictions
from caplib.systems.prompted_model import PromptedModel
from caplib.systems.saved_model import SavedModel
from caplib.systems.system import OutsideSystem

# A system is of the first kind that reads its table.
KINDS: tuple[type[OutsideSystem], ...] = (PromptedModel, SavedModel, Predictions)
