"""The commands that prepare a machine."""

import argparse
from functools import partial
from typing import Any

from caplib.cli.parsing import command, user_path
from caplib.course.lessons import CORE, EXAMPLE_STUDY, MANUAL, lay_out
from caplib.data.fetch.sources import DATASETS
from caplib.errors import unknown


def _fetch(arguments: argparse.Namespace) -> None:
    from caplib.data.fetch.job import fetch

    if wrong := [name for name in arguments.names if name not in (CORE, *DATASETS)]:
        raise unknown("data set", wrong[0], (CORE, *DATASETS))
    data_sets, log = [name for name in arguments.names if name != CORE], partial(print, flush=True)
    if CORE in arguments.names:
        from caplib.course.fetching import fetch_core

        fetch_core(data_sets, arguments.data, log, dry_run=arguments.dry_run)
    else:
        fetch(data_sets, arguments.data, log, dry_run=arguments.dry_run)


def _init(arguments: argparse.Namespace) -> None:
    copied, kept = lay_out(arguments.folder)
    notebooks = [name for name in copied if name.endswith(".ipynb")]
    print(f"Copied {len(notebooks)} notebooks to {arguments.folder}. Open that folder with: jupyter lab")
    if any(name.startswith(f"{MANUAL}/") for name in copied):
        print(f"The manual, which the lessons link to, is in {arguments.folder / MANUAL}.")
    if EXAMPLE_STUDY in copied:
        print(f"{EXAMPLE_STUDY} is an example for `caplib study`, to edit for your own photos.")
    if kept:
        print(f"These files exist, and were not replaced: {', '.join(kept)}. Delete one to get a new copy of it.")


def _doctor(arguments: argparse.Namespace) -> int:
    from caplib.course.doctor import examine

    broken = False
    for finding in examine(arguments.data):
        print(finding, flush=True)
        broken |= finding.state == "problem"
    return int(broken)


def add_commands(commands: Any) -> None:
    fetch = command(commands, _fetch, "Download data sets, or all that the core lessons need.")
    summary = f"{CORE} (the core lessons' data sets and pretrained models), or a data set: {', '.join(DATASETS)}"
    fetch.add_argument("names", metavar="NAME", nargs="+", help=summary)
    fetch.add_argument("--data", metavar="DIR", type=user_path, help="the data folder (default: data in CAPLIB_HOME)")
    fetch.add_argument("--dry-run", action="store_true", help="show sizes and terms, and download nothing")

    init = command(commands, _init, "Copy the notebooks, the manual and an example study file to a folder.")
    init.add_argument("folder", metavar="DIR", type=user_path, help="a file that is already there is left alone")

    doctor = command(commands, _doctor, "Check this machine, and say how to fix what is wrong.")
    doctor.add_argument("--data", metavar="DIR", type=user_path, help="the data folder (default: data in CAPLIB_HOME)")
