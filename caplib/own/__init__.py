"""The work on a user's own photos and captions: one model, a whole study, and finding them again."""

from caplib.own.inventory import list_runs
from caplib.own.study import write_study
from caplib.own.training import train_captioner

__all__ = ["list_runs", "train_captioner", "write_study"]
