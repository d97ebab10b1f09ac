"""The checks of the lessons' exercises. The worked answers are in the lessons."""

from caplib.exercises.checking import check

__all__ = ["check"]
