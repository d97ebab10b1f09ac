import json
import shutil
from pathlib import Path

import loopback_hub
import matplotlib
import pytest
from hypothesis import settings

from caplib.cli import main
from caplib.workspace import Workspace

collect_ignore = ["slow/job.py", "slow/killed.py"]  # programs that tests start; --doctest-modules would import them
matplotlib.use("agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = (Path(__file__).parents[2] / "shared" / "data").resolve()
    if not folder.is_dir():
        pytest.skip("needs the real data sets in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def demo():
    """The demo profile in the session's home, where the notebooks have left their work if they ran."""
    workspace = Workspace()
    assert workspace.data.is_dir()
    return workspace


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty CAPLIB_HOME."""
    monkeypatch.setenv("CAPLIB_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def hub(tmp_path, home, monkeypatch):
    """Takes the place of the Hugging Face hub. It serves its `folder`, and lists each request in `asked`."""
    with loopback_hub.serving(tmp_path, monkeypatch) as server:
        yield server


@pytest.fixture
def forbid_training(monkeypatch):
    """Call it, and from then on the test fails if this process trains a model."""
    import keras

    return lambda: monkeypatch.setattr(keras.Model, "compile", lambda *_, **__: pytest.fail("a model was trained"))


@pytest.fixture
def caplib(capsys):
    """Runs the command line, and gives its exit code, standard output and standard error."""

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return code, *capsys.readouterr()

    return run


@pytest.fixture
def refused(caplib):
    """Runs a command that must exit 2 with one message, and gives the message."""

    def run(*arguments):
        code, out, error = caplib(*arguments)
        assert (code, out) == (2, "")
        messages = [line for line in error.splitlines(keepends=True) if not line.startswith("caplib: read ")]
        assert len(messages) == 1, error
        return messages[0]

    return run


@pytest.fixture
def json_file(tmp_path):
    def write(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture(scope="module")
def launch_chromium():
    """Starts Chromium with further flags."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield lambda *flags: driver.chromium.launch(executable_path=chromium, args=list(flags))


@pytest.fixture(scope="module")
def browser(launch_chromium):
    return launch_chromium("--disable-quic")


@pytest.fixture(scope="module")
def without_meteor():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("caplib.evaluation.meteor.available", lambda: False)
        yield
