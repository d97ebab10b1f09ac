"""JupyterLab's settings for the lessons of a checkout: `jupyter lab --config tools/lab/config.py`."""

from pathlib import Path

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]

config = get_config()  # type: ignore[name-defined]  # noqa: F821  (Jupyter provides it)
# The lessons link to docs/, and JupyterLab opens nothing above its root. Its file browser starts at the lessons.
config.ServerApp.root_dir = str(CHECKOUT)
config.FileContentsManager.preferred_dir = str(CHECKOUT / "notebooks")
# The assignments' files hold their solutions, so their folder is not listed. It can still be opened by its path.
config.ContentsManager.hide_globs.append("assignments")
# overrides.json shows the manual's pages formatted, wraps long lines of code, and turns off the question about news.
config.LabApp.app_settings_dir = str(HERE)
