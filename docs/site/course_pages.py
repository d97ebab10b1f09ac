"""What the site adds to the checkout's pages: slides and a download for each lesson, alt text, and links."""

import json
import re
from pathlib import Path, PurePosixPath
from typing import Any

from docutils import nodes
from sphinx import addnodes

_MANUAL_PAGE = re.compile(r"(?<![\w/])(docs/[\w-]+\.md)\b")
_NOT_PROSE = (nodes.reference, nodes.literal_block, nodes.doctest_block, nodes.raw, nodes.title, addnodes.pending_xref)
_WIDGET = re.compile(r"\b(explore|with_upload)\(")
_STILL_PICTURE = "This is a still picture. To use its controls, download the notebook and run it."
_SOLUTIONS = PurePosixPath("notebooks/assignments")


def _is_lesson(page: str) -> bool:
    return page.startswith("notebooks/")


def _ancestors(node: nodes.Node) -> list[nodes.Element]:
    return [node.parent, *_ancestors(node.parent)] if node.parent else []


def _unlink_solutions(app: Any, tree: nodes.document) -> None:
    """Sphinx copies any file that a page links to, and the assignments hold their solutions."""
    for link in list(tree.findall(lambda node: isinstance(node, addnodes.download_reference | addnodes.pending_xref))):
        if link.get("reftype") == "myst":
            is_page = link.get("refdomain") == "doc"  # a page is named from the root, and a file from this page
            target = link["reftarget"] if is_page else app.env.relfn2path(link["reftarget"].partition("#")[0])[0]
            if PurePosixPath(target).is_relative_to(_SOLUTIONS):
                link.replace_self(nodes.inline("", "", *link.children[0].children))


def _link_manual_pages(app: Any, tree: nodes.document) -> None:
    """Where prose names a page, such as docs/data.md, the name leads to it."""
    for text in list(tree.findall(nodes.Text)):
        parts = _MANUAL_PAGE.split(text)
        if len(parts) == 1 or any(isinstance(node, _NOT_PROSE) for node in _ancestors(text)):
            continue
        if isinstance(code := text.parent, nodes.literal):
            if parts[1] == text:
                code.parent.replace(code, _page_link(app, text, code.deepcopy()))
        else:
            pieces = [
                _page_link(app, part, nodes.Text(part)) if n % 2 else nodes.Text(part) for n, part in enumerate(parts)
            ]
            text.parent.replace(text, pieces)


def _page_link(app: Any, file: str, label: nodes.Node) -> nodes.Node:
    if (page := file.removesuffix(".md")) not in app.env.found_docs:
        return label
    return nodes.reference("", "", label, refuri=app.builder.get_relative_uri(app.env.docname, page), internal=True)


def _describe_pictures(_app: Any, tree: nodes.document) -> None:
    """A figure's alt text is the description that is stored beside it, or else its section's heading."""
    for picture in tree.findall(nodes.image):
        if picture.get("alt"):
            continue
        ancestors = _ancestors(picture)
        forms: list[Any] = next((node.children for node in ancestors if node.get("nb_element") == "mime_bundle"), [])
        stored = next((form.astext() for form in forms if form["mime_type"] == "text/plain"), "")
        if not stored or stored.startswith("<"):  # such as <Figure size 640x480>
            section = next(node for node in ancestors if isinstance(node, nodes.section))
            stored = f'A figure for the section "{section[0].astext()}"'
        picture["alt"] = stored


def _say_that_widgets_are_still(_app: Any, tree: nodes.document) -> None:
    """A notebook stores a widget as a picture, without its sliders or its button."""
    for cell in tree.findall(lambda node: isinstance(node, nodes.container) and node.get("nb_element") == "cell_code"):
        code, *outputs = cell.children
        if outputs and _WIDGET.search(code.astext()):
            outputs[-1].append(nodes.paragraph("", _STILL_PICTURE, classes=["still-picture"]))


def _offer_slides_and_notebook(app: Any, tree: nodes.document) -> None:
    if _is_lesson(app.env.docname):
        name = PurePosixPath(app.env.docname).name
        slides = nodes.reference("", "Show as slides", refuri=f"{name}.slides.html", internal=True)
        notebook = addnodes.download_reference("", "", nodes.Text("Download the notebook"), reftarget=f"{name}.ipynb")
        title = tree.next_node(nodes.title)
        links = nodes.paragraph("", "", slides, nodes.Text(" "), notebook, classes=["lesson-links"])
        title.parent.insert(title.parent.index(title) + 1, links)


def _write_slides(app: Any, page: str, _template: str, context: dict[str, Any], _tree: Any) -> None:
    """They lie beside the lesson's page and hold its body, so pictures and links are shared. slides.js cuts it up."""
    if _is_lesson(page):
        file = Path(app.outdir, f"{page}.slides.html")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(app.builder.templates.render("slides.html", context), encoding="utf-8")


def _write_notebook_as_script(app: Any, page: str, *_: Any) -> None:
    """For the download link of a site that is opened from disk: see site.js."""
    if _is_lesson(page):
        text = Path(app.srcdir, f"{page}.ipynb").read_text(encoding="utf-8")
        file = Path(app.outdir, f"{page}.download.js")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"saveFile({json.dumps(f'{PurePosixPath(page).name}.ipynb')}, {json.dumps(text)});\n")


def setup(app: Any) -> dict[str, bool]:
    changes = (_unlink_solutions, _link_manual_pages, _describe_pictures, _say_that_widgets_are_still)
    for change in (*changes, _offer_slides_and_notebook):
        app.connect("doctree-read", change, priority=100)  # before Sphinx collects the files to copy
    app.connect("html-page-context", _write_slides)
    app.connect("html-page-context", _write_notebook_as_script)
    return {"parallel_read_safe": True}
