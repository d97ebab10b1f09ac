"""Writes the notebooks' first cells and the Colab links of the lists of lessons: `python -m tools.colab`.

Both come from the repository's address, which is `repository` under `[tool.caplib]` in pyproject.toml.
"""

import json
import re
import sys
import tomllib
from pathlib import Path

PROJECT = Path(__file__).parents[1]
_BRANCH = "main"
_ADDRESS = re.compile(r"(https?|file)://[\w.~:/%+-]+")
_GITHUB = re.compile(r"https://github\.com/([^/]+/[^/]+?)(\.git)?/?")
LISTS = ("README.md", "docs/teaching.md")  # of the core path, and of all the lessons
# A lesson's number and title as a link, with the Colab link that it may already have.
_LESSON_LINK = re.compile(
    r"(?P<lesson>\[\d\d [^]]+\]\((\.\./)?(?P<path>notebooks/[^/)]+\.ipynb)\)\**)( \(\[Colab\]\([^)]+\)\))?"
)
_CELL = """\
# On Colab and Kaggle, this cell installs caplib. Anywhere else it does nothing. On Kaggle, turn Internet on.
import os
from importlib.metadata import distributions, version

repository = "{address}"  # the address of caplib's git repository
hosted = "COLAB_RELEASE_TAG" in os.environ or "KAGGLE_KERNEL_RUN_TYPE" in os.environ
if hosted and not any(distributions(name="caplib")):
    if not repository:
        raise ValueError("Set `repository` above to the address of caplib's git repository, and run this cell again.")
    # The runtime has already loaded these, so pip must keep them.
    keep = " ".join(f"{{name}}=={{version(name)}}" for name in ("numpy", "pillow", "ipykernel", "jupyter-server"))
    %pip install --quiet "git+{{repository}}" {{keep}}\
"""


def read_address(project: Path) -> str:
    """The repository's address, or "" if it has none."""
    settings = tomllib.loads((project / "pyproject.toml").read_text("utf-8"))
    address: str = settings["tool"]["caplib"]["repository"]
    if address and not _ADDRESS.fullmatch(address):
        raise ValueError(
            f'In pyproject.toml, repository is "{address}". It must be empty, or an address that anyone can clone, '
            "such as https://github.com/OWNER/NAME."
        )
    return address


def first_cell(address: str) -> str:
    return _CELL.format(address=address)


def with_first_cell(text: str, address: str) -> str:
    """A notebook's text with its cell tagged "colab" rewritten."""
    notebook = json.loads(text)
    for cell in notebook["cells"]:
        if "colab" in cell["metadata"].get("tags", ()):
            cell["source"] = first_cell(address).splitlines(keepends=True)
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"


def with_links(page: str, address: str) -> str:
    """The page with a Colab link beside each lesson. Colab opens only GitHub's files, so other hosts get none."""
    github = _GITHUB.fullmatch(address)
    if not github:
        return _LESSON_LINK.sub(r"\g<lesson>", page)
    folder = f"https://colab.research.google.com/github/{github[1]}/blob/{_BRANCH}"
    return _LESSON_LINK.sub(rf"\g<lesson> ([Colab]({folder}/\g<path>))", page)


def outdated_files(project: Path) -> dict[Path, str]:
    """Each file that does not agree with the address, and the text that it should have."""
    address = read_address(project)
    notebooks = [*project.glob("notebooks/*.ipynb"), *project.glob("notebooks/assignments/*.ipynb")]
    wanted = {path: with_first_cell(path.read_text("utf-8"), address) for path in sorted(notebooks)}
    wanted |= {project / name: with_links((project / name).read_text("utf-8"), address) for name in LISTS}
    return {path: text for path, text in wanted.items() if text != path.read_text("utf-8")}


def update(project: Path) -> None:
    for path, text in outdated_files(project).items():
        path.write_text(text, "utf-8", newline="\n")
        print(f"Wrote {path.relative_to(project)}")


if __name__ == "__main__":
    try:
        update(PROJECT)
    except ValueError as error:
        sys.exit(str(error))
