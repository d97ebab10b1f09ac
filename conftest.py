"""Keeps the notebooks and the tests out of the user's own CAPLIB_HOME."""

import os
import tempfile

collect_ignore = ["caplib/serve"]  # it needs the serve extra, and has no examples for --doctest-modules


def pytest_configure(config):
    scratch = tempfile.TemporaryDirectory(prefix="caplib-tests-", ignore_cleanup_errors=True)
    config.add_cleanup(scratch.cleanup)
    os.environ["CAPLIB_HOME"] = os.environ.get("CAPLIB_TEST_HOME", scratch.name)  # set that to keep work between runs
