"""A student who takes only the core lessons, in their order, meets nothing unexplained."""

import re
from pathlib import Path

import pytest

from caplib import store
from caplib.course.lessons import find_lessons
from caplib.course.needs import needs_on_real_data

PROJECT = Path(__file__).parents[2]
LESSONS = find_lessons()
CORE = [lesson for lesson in LESSONS if lesson.core]
on_the_path = pytest.mark.parametrize("lesson", CORE, ids=lambda lesson: lesson.number)


def glossary():
    """Each entry's name, a pattern for all its forms, and its lesson."""
    rows = re.findall(r"^\| (.+?) \| .+ \| (\d\d) \|$", (PROJECT / "docs/glossary.md").read_text("utf-8"), re.M)
    return [(name, pattern_of(name), number) for name, number in rows]


def pattern_of(name):
    forms = [re.escape(form.strip()).replace(r"\ ", "[ -]") for form in re.split(r"[,()]", name) if form.strip()]
    return re.compile(rf"(?<![\w-])(?:{'|'.join(forms)})(?:e?s)?(?!\w)", re.I)


def paragraphs(lesson):
    """Its prose. Titles, the opening question, code, links' addresses and the reading list may name what is to come."""
    cells = (cell for cell in store.read_json(lesson.path)["cells"] if cell["cell_type"] == "markdown")
    text = "\n\n".join("".join(cell["source"]) for cell in cells)
    text = re.sub(r"```.*?```|`.*?`|\$.*?\$|\]\(.*?\)", " ", text, flags=re.S)
    return re.sub(r"^#.*|^\*\*[^*]*\?\*\*|^\*\*Read next.*", "", text, flags=re.M).split("\n\n")


def introduces(paragraph, pattern):
    return any(pattern.search(bold) for bold in re.findall(r"\*\*(.+?)\*\*", paragraph))


def unexplained(lessons):
    """For each term whose first paragraph does not have it in bold, that paragraph's lesson."""
    prose = [(lesson.number, paragraph) for lesson in lessons for paragraph in paragraphs(lesson)]
    for name, pattern, _ in glossary():
        first = next(((number, text) for number, text in prose if pattern.search(text)), None)
        if first and not introduces(first[1], pattern):
            yield first[0], name


@on_the_path
def test_each_term_is_introduced_before_it_is_used(lesson):
    assert [name for number, name in unexplained(CORE) if number == lesson.number] == []


def test_leaving_out_a_lesson_leaves_its_terms_unexplained():
    assert "Softmax" in [name for _, name in unexplained([lesson for lesson in CORE if lesson.number != "28"])]


def test_the_glossary_names_the_first_lesson_to_introduce_each_term_and_prefers_a_core_one():
    prose = [(each.number, text) for each in sorted(LESSONS, key=lambda x: not x.core) for text in paragraphs(each)]
    first = {name: next((n for n, text in prose if introduces(text, form)), None) for name, form, _ in glossary()}
    assert len(first) > 100
    assert {name: first[name] for name, _, number in glossary() if number != first[name]} == {}


@on_the_path
def test_a_core_lesson_names_an_optional_one_only_as_optional(lesson):
    optional = {each.number for each in LESSONS if not each.core}
    sentences = [sentence for text in paragraphs(lesson) for sentence in re.split(r"(?<=[.?]) ", text)]
    naming = [s for s in sentences if re.search("[Ll]esson", s) and optional & set(re.findall(r"\b\d\d\b", s))]
    assert [sentence for sentence in naming if "optional" not in sentence.lower()] == []


def test_the_path_is_short_in_english_and_needs_no_extra():
    needs = needs_on_real_data(CORE)
    assert 0 < len(CORE) <= 12
    assert needs.downloads == {"coco-val2017", "cifar100", "flickr8k", "glove"}
    assert [lesson.number for lesson in CORE if lesson.extra or lesson.after] == []


def test_the_readme_lists_the_core_path_alone():
    listed = re.findall(r"^\| \**\[\d\d .*?\]\(notebooks/(.+?)\)", (PROJECT / "README.md").read_text("utf-8"), re.M)
    assert listed == [lesson.path.name for lesson in CORE]
