"""Each data set, read from its publisher's layout into one `Example` type."""

from caplib.data.examples import Corpus, Example

__all__ = ["Corpus", "Example"]
