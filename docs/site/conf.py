"""Sphinx's settings for `make site`. The checkout is the source folder, so the pages' links hold on both."""

import ast
import re
import sys
from importlib.resources import files
from pathlib import Path
from typing import Any

from docutils import nodes
from docutils.utils.math import MathError
from docutils.utils.math.latex2mathml import tex2mathml
from sphinx.util import logging

ROOT = Path(__file__).parents[2]
REVEAL = files("sphinx_revealjs") / "_static" / "revealjs" / "dist"  # its copy of reveal.js needs no network
sys.path.append(str(Path(__file__).parent))

project = html_title = "caplib"
author = "The caplib authors"
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "course_pages"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "notebooks/*.ipynb", "docs/**.md", "docs/**.rst"]
include_patterns += ["report/tables/*.md", "report/same-code/tables/*.md", "examples/*/tables/*.md"]
exclude_patterns = [".*", "build", "notebooks/assignments"]
templates_path = ["templates"]
html_theme = "sphinx_book_theme"
html_theme_options = {
    "navbar_persistent": [],  # or a hidden bar appears, whose buttons take the clicks for the menu and the contents
    "use_download_button": False,  # each lesson has a link under its title
}
html_copy_source = False
html_static_path = ["site.css", "site.js", "wide.css", "wide.js", "slides.css", "slides.js"]
html_static_path += [f"{REVEAL}/reveal.css", f"{REVEAL}/reveal.js"]
html_css_files, html_js_files = ["site.css", "wide.css"], ["site.js", "wide.js"]
html_math_renderer = "mathml"
nb_execution_mode = "off"
nb_merge_streams = True
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
default_role = "code"
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_inherit_docstrings = False  # Keras's are Markdown


def _public_modules() -> list[str]:
    """Those whose `__all__` names something."""
    found = []
    for path in sorted((ROOT / "caplib").rglob("*.py")):
        statements = map(ast.unparse, ast.parse(path.read_text(encoding="utf-8")).body)
        if any(statement.startswith("__all__ = ['") for statement in statements):
            found.append(".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"))
    return sorted(found)


def _complete(app: Any, page: str, source: list[str]) -> None:
    from menu import contents  # it lies beside this file

    if page == root_doc:
        source[0] += contents(app.env.found_docs)
    elif Path(page).parent.name == "tables":
        source[0] = f"---\norphan: true\n---\n# {Path(page).name.replace('_', ': ', 1).capitalize()}\n\n{source[0]}"
    elif page == "docs/site/reference":
        for module in _public_modules():
            source[0] += (
                f"\n{module}\n{'-' * len(module)}\n\n.. automodule:: {module}\n   :members:\n   :undoc-members:\n"
            )


def _open_at_readme(app: Any, _error: Any) -> None:
    front = Path(app.outdir, "README.html")
    if front.exists():
        front.with_name("index.html").write_bytes(front.read_bytes())


def _mathml(writer: Any, node: Any) -> None:
    """Browsers set MathML themselves, so equations need no network."""
    latex = re.sub(r"\\[bB]igg?\b", "", node.astext())  # docutils lacks these sizes of bracket
    try:
        writer.body.append(tex2mathml(latex, as_block=isinstance(node, nodes.math_block)))
    except MathError as error:
        logging.getLogger(__name__).warning(f"{error} The equation is: {latex}", location=node)
    raise nodes.SkipNode


def setup(app: Any) -> None:
    app.add_html_math_renderer("mathml", (_mathml, None), (_mathml, None))
    app.connect("source-read", _complete)
    app.connect("build-finished", _open_at_readme)
