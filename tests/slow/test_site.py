import subprocess
import sys
from pathlib import Path

import pytest

from caplib.course.lessons import find_lessons

pytestmark = pytest.mark.slow
PROJECT = Path(__file__).parents[2]


def test_the_site_has_every_lesson_and_public_name_and_no_broken_link(tmp_path):
    pytest.importorskip("myst_nb")
    site = tmp_path / "site"
    subprocess.run([sys.executable, "-m", "sphinx", "-qW", "-c", "docs/site", ".", site], cwd=PROJECT, check=True)
    front, reference = ((site / page).read_text("utf-8") for page in ("index.html", "docs/site/reference.html"))
    assert all(f"notebooks/{lesson.path.stem}.html" in front for lesson in find_lessons())
    names = (line.partition(":")[0] for line in (PROJECT / "tests/stored/interface.txt").read_text().splitlines())
    assert [name for name in names if name.startswith("caplib.") and f'id="{name}"' not in reference] == []
    assert "capsul" in (site / "searchindex.js").read_text("utf-8")
