"""The checks of the lessons' exercises. The worked answers are in the lessons."""

from caplib.exercises.checking import check, solved

__all__ = ["check", "solved"]
