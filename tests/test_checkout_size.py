"""A checkout stays light enough for a slow connection."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[1]
LIMIT = 45_000_000  # bytes
# These have limits of their own: a captioner with its results, and the results of the follow-ups.
APART = {"/en-large": 14_000_000, "-(people-only|best-epoch)": 3_500_000}


@pytest.mark.skipif(not ((PROJECT / ".git").exists() and shutil.which("git")), reason="needs a git checkout")
def test_the_tracked_files_are_under_the_limit():
    listing = subprocess.run(["git", "ls-files", "-z"], cwd=PROJECT, capture_output=True, encoding="utf-8", check=True)
    names = [name for name in listing.stdout.split("\0") if (PROJECT / name).is_file()]
    sizes = {name: (PROJECT / name).stat().st_size for name in names}
    for pattern, limit in APART.items():
        assert sum(sizes.pop(name) for name in names if re.search(pattern, name)) < limit
    largest = sorted(sizes, key=sizes.get, reverse=True)[:5]
    assert 0 < sum(sizes.values()) < LIMIT, f"The largest files are {', '.join(largest)}."
