"""The profile with which a lesson runs when its reader has not chosen one."""

from pathlib import Path

from caplib import store
from caplib.course.lessons import CORE, find_lessons, select
from caplib.course.needs import holds, needs_on_real_data
from caplib.workspace import Workspace

__all__ = ["choose_profile"]

AUTO = "auto"


def choose_profile(number: str, profile: str, data: str | Path | None = None) -> str:
    """The profile for the lesson with this number. A line says which data it will use, if it uses any.

    "auto" becomes "small" if the lesson's real data has been fetched or a `data` folder is given, and otherwise "demo".

    >>> choose_profile("20", "demo")
    Profile "demo": drawn scenes. For real photos, run `caplib fetch core` in a terminal, and set profile = "auto".
    'demo'
    """
    (lesson,) = select(find_lessons(), "demo", studies=(), only=[number])
    wanted, folder = needs_on_real_data([lesson]).downloads, store.data_home()
    missing = sorted(name for name in wanted if not holds(folder, name))
    is_real = bool(data) or (folder.is_dir() and not missing)
    chosen = profile if profile != AUTO else "small" if is_real else "demo"
    Workspace(chosen, data)  # refuses an unknown profile or a wrong folder before the line below can mislead
    if wanted and chosen != "demo":
        print(f'Profile "{chosen}": real photos.')
    elif wanted:
        steps = [f"run `caplib fetch {CORE if lesson.core else ' '.join(missing)}` in a terminal"] if missing else []
        steps.append("run this notebook again" if profile == AUTO else f'set profile = "{AUTO}"')
        print(f'Profile "demo": drawn scenes. For real photos, {", and ".join(steps)}.')
    return chosen
