"""The site's menu: the core path, the optional lessons, and then the manual by task."""

from collections.abc import Collection

from caplib.course.lessons import find_lessons

MANUAL = {
    "Start": "install results-chapter running data glossary",
    "Your own work": "own-data sharing caption-files fine-tuning own-study scoring report encoders languages "
    "translation extending",
    "The studies": "reproduction arabic modern model-card",
    "Teaching": "teaching assignments",
    "Reference": "clusters performance architecture site/reference",
}


def contents(pages: Collection[str]) -> str:
    """The menu of these pages, in MyST. Sphinx warns of a page that has no place in it."""
    lessons = sorted(page for page in pages if page.startswith("notebooks/"))
    core = {f"notebooks/{lesson.path.stem}" for lesson in find_lessons() if lesson.core}
    groups = {
        "The core path": [page for page in lessons if page in core],
        "Optional lessons": [page for page in lessons if page not in core],
    }
    for caption, names in MANUAL.items():
        groups[caption] = [f"docs/{name}" for name in names.split() if f"docs/{name}" in pages]
    groups["Reference"].append("CHANGELOG")
    lines = [""]
    for caption, entries in groups.items():
        if entries:
            lines += ["```{toctree}", f":caption: {caption}", ":hidden:", *entries, "```", ""]
    return "\n".join(lines)
