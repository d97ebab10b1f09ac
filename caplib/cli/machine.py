"""The commands that prepare a machine."""

import argparse
from typing import Any

from caplib.cli.parsing import command, user_path
from caplib.data.fetch.sources import DATASETS


def _fetch(arguments: argparse.Namespace) -> None:
    from caplib.data.fetch.job import fetch

    fetch(arguments.names, arguments.data, lambda text: print(text, flush=True), dry_run=arguments.dry_run)


def _init(arguments: argparse.Namespace) -> None:
    from caplib.course.lessons import EXAMPLE_STUDY, lay_out

    copied, kept = lay_out(arguments.folder)
    notebooks = [name for name in copied if name != EXAMPLE_STUDY]
    print(f"Copied {len(notebooks)} notebooks to {arguments.folder}. Open that folder with: jupyter lab")
    if EXAMPLE_STUDY in copied:
        print(f"{EXAMPLE_STUDY} is an example for `caplib study`, to edit for your own photos.")
    if kept:
        print(f"Left as they were: {', '.join(kept)}. Delete one to get it afresh.")


def _doctor(arguments: argparse.Namespace) -> int:
    from caplib.course.doctor import examine

    broken = False
    for finding in examine(arguments.data):
        print(finding, flush=True)
        broken |= finding.state == "problem"
    return int(broken)


def add_commands(commands: Any) -> None:
    fetch = command(commands, _fetch, "Download data sets into a data folder.")
    fetch.add_argument("names", metavar="NAME", nargs="+", help=", ".join(DATASETS))
    fetch.add_argument("--data", metavar="DIR", type=user_path, help="the data folder (default: data in CAPLIB_HOME)")
    fetch.add_argument("--dry-run", action="store_true", help="show sizes and terms, and download nothing")

    init = command(commands, _init, "Lay out the notebooks and an example study file in a folder, for you to edit.")
    init.add_argument("folder", metavar="DIR", type=user_path, help="a file that is already there is left alone")

    doctor = command(commands, _doctor, "Check this machine, and say how to cure what is wrong.")
    doctor.add_argument("--data", metavar="DIR", type=user_path, help="the data folder (default: data in CAPLIB_HOME)")
