"""A checkout stays light enough for a slow connection."""

import shutil
import subprocess
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[1]
LIMIT = 45_000_000  # bytes
LARGE, LARGE_LIMIT = "/en-large", 14_000_000  # that captioner and its results have a limit of their own


@pytest.mark.skipif(not ((PROJECT / ".git").exists() and shutil.which("git")), reason="needs a git checkout")
def test_the_tracked_files_are_under_the_limit():
    listing = subprocess.run(["git", "ls-files", "-z"], cwd=PROJECT, capture_output=True, encoding="utf-8", check=True)
    names = [name for name in listing.stdout.split("\0") if (PROJECT / name).is_file()]
    sizes = {name: (PROJECT / name).stat().st_size for name in names}
    assert sum(sizes.pop(name) for name in names if LARGE in name) < LARGE_LIMIT
    largest = sorted(sizes, key=sizes.get, reverse=True)[:5]
    assert 0 < sum(sizes.values()) < LIMIT, f"The largest files are {', '.join(largest)}."
