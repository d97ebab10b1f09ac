"""A command loads only the libraries that it needs, since loading them can take longer than its work."""

import json
import subprocess
import sys

SLOW_TO_LOAD = {"keras", "matplotlib", "pandas", "pycocotools", "scipy", "sklearn", "tensorflow", "torch"}


def loaded_by(program, *arguments):
    command = [sys.executable, "-c", f"import sys; {program}; print(*sys.modules)", *arguments]
    return set(subprocess.check_output(command, encoding="utf-8").splitlines()[-1].split())


def test_the_command_line_and_a_models_folder_load_no_large_library():
    assert not SLOW_TO_LOAD & loaded_by("import caplib.cli, caplib.folders.model")


def test_scoring_loads_no_large_library(tmp_path):
    results, references = tmp_path / "results.json", tmp_path / "references.json"
    results.write_text(json.dumps({1: "a dog runs", 2: "the red bus"}))
    references.write_text(json.dumps({1: ["a dog runs on grass"], 2: ["the red bus stops here"]}))
    program = "from caplib.cli import main; assert main() == 0"
    assert not SLOW_TO_LOAD & loaded_by(program, "score", results, references, "--no-meteor")
