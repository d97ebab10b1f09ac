"""Which code did a piece of stored work, so that changed code never gives an old result.

`library` has the versions of caplib's own code, `user` those of a user's functions and classes, and `reuse` decides
whether stored work may be used.
"""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def read_sources() -> dict[Path, bytes]:
    """The text of each of caplib's modules, as it is now on the disk."""
    return {file: file.read_bytes() for file in sorted(PACKAGE.rglob("[!.]*.py")) if _is_module(file)}


def _is_module(file: Path) -> bool:
    """Editors keep copies under other names, such as .ipynb_checkpoints/merge-checkpoint.py."""
    return all(part.isidentifier() for part in file.relative_to(PACKAGE).with_suffix("").parts)


# Python runs a module as it was when it was imported, whatever happens to its file later.
SOURCES_AT_IMPORT = read_sources()
