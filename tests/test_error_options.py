"""A message carries the options that it names, and spells them for the command line, a notebook or a study file."""

import ast
import pickle
import re
import warnings
from pathlib import Path

import pytest

import caplib
from caplib import host
from caplib.errors import CaplibError, DivergedError, InputWarning, Option, Setting
from caplib.folders.study_file import Table

PACKAGE = Path(caplib.__file__).parent
# The options that are also a parameter in Python or a key of a study file.
FLAG = re.compile(
    r"(?<![\w-])--(data|profile|seeds|images|lang|references|skip-missing|overwrite|set|keep|from|decoder"
    r"|(results-)?(photo|caption)-field)(?![\w-])"
)


def in_study_file(error):
    with pytest.raises(CaplibError) as caught, Table(Path("study.toml"), "", {}).blaming("captions"):
        raise error
    return caught.value


@pytest.mark.parametrize(
    ("part", "command_line", "notebook", "study_file"),
    [
        (Option("images"), "--images", "`images`", "the key images"),
        (Option("lang", "de", verb="Pass"), "Pass --lang de", 'Set lang = "de"', 'Set lang = "de"'),
        (Option("skip-missing", verb="pass"), "pass --skip-missing", "set `skip_missing`", "set skip_missing = true"),
        (
            Option("results-photo-field"),
            "--results-photo-field",
            "`results_photo_field`",
            "this system's key photo_field",
        ),
        (Option("from"), "--from", "--from", "the key from"),
        (Option("data", r"C:\my photos"), r"--data C:\my photos", r'data = "C:\\my photos"', None),
        (Option("data", "DIR"), "--data DIR", "a folder as `data`", None),
        (Option("references", "FILE", verb="Pass"), "Pass --references FILE", "Set `references` to a file", None),
        (Option("keep", verb="pass"), "pass --keep", "run `%env CAPLIB_KEEP=1`", None),
        (Setting("a.b", 3, verb="Pass"), "Pass --set a.b=3", 'Set settings = {"a.b": 3}', "Use the setting a.b = 3"),
        (Setting("a.b", ""), "--set a.b=", 'settings = {"a.b": ""}', 'the setting a.b = ""'),
    ],
)
def test_an_option_is_spelled_for_its_reader_and_text_is_left_alone(part, command_line, notebook, study_file):
    text = "my --images folder/pass --lang de.csv: "
    error = CaplibError(text, part)
    assert str(error) == text + command_line
    assert error.in_notebook() == text + notebook
    assert str(in_study_file(error)) == f"study.toml, captions: {text}{study_file or command_line}"


def test_an_error_that_wraps_another_keeps_its_options():
    wrapped = in_study_file(CaplibError("Check ", Option("images"), " and ", Option("data"), "."))
    assert wrapped.in_notebook() == "study.toml, captions: Check the key images and `data`."


@pytest.mark.parametrize("kind", [CaplibError, DivergedError, InputWarning])
def test_a_message_survives_pickling(kind):
    copy = pickle.loads(pickle.dumps(kind("Check ", Option("data"), " or ", Setting("a", 1))))
    assert type(copy) is kind
    assert str(copy) == "Check --data or --set a=1"
    assert copy.in_notebook() == 'Check `data` or settings = {"a": 1}'


def test_a_note_is_shown_with_parameters():
    host.configure()
    note = InputWarning("Check ", Option("data"), ".")
    assert warnings.formatwarning(note, InputWarning, "lesson.py", 1) == "Note: Check `data`.\n"


def nodes_outside_the_command_line():
    for file in sorted(PACKAGE.rglob("*.py")):
        if file.relative_to(PACKAGE).parts[0] not in ("cli", "errors.py"):
            for node in ast.walk(ast.parse(file.read_bytes())):
                yield file.relative_to(PACKAGE), node


def has_bare_flag(node):
    if isinstance(node, ast.JoinedStr):
        text = "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.count("`") % 2 == 0:
        text = node.value
    else:
        return False
    return bool(FLAG.search(re.sub(r"`[^`]*`", "", text)))


def formats_an_option(node):
    """Whether an error or a note puts an option into an f-string, which leaves only its flag."""
    if not (isinstance(node, ast.Call) and re.search(r"(Error|Warning|warn)$", ast.unparse(node.func))):
        return False
    fields = [ast.unparse(each.value) for each in ast.walk(node) if isinstance(each, ast.FormattedValue)]
    return any(re.search(r"\b([Oo]ption|Setting)\b", field) for field in fields)


def test_no_message_outside_the_command_line_has_a_bare_flag():
    found = [
        f"{file}:{node.lineno}"
        for file, node in nodes_outside_the_command_line()
        if has_bare_flag(node) or formats_an_option(node)
    ]
    assert not found, "Name these options with errors.Option or errors.Setting, as parts of the message."
