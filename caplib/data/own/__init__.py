"""Users' own captions and photos: one reader for every format, and the checks and the split that follow it."""

from caplib.data.own.formats import read_captions
from caplib.data.own.inspection import inspect_captions
from caplib.data.own.splitting import read_corpus

__all__ = ["inspect_captions", "read_captions", "read_corpus"]
