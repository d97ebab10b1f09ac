"""The commands that run the course and turn its results into a report."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from caplib.cli.parsing import MANY, add_keep, add_settings, command, user_path
from caplib.training import launch

_PUBLISHED = Path("report", "results")


def _run(arguments: argparse.Namespace) -> int:
    from caplib.course.execute import LessonError, run_lessons
    from caplib.course.lessons import find_lessons, select
    from caplib.course.needs import runnable
    from caplib.course.settings import settings_checked
    from caplib.versions.reuse import keeping
    from caplib.workspace import Workspace

    workspace = Workspace(arguments.profile, arguments.data, arguments.seeds, dict(arguments.set))
    launch.choose(arguments.launch)
    lessons, skipped = runnable(workspace, select(find_lessons(), arguments.profile, arguments.study, arguments.only))
    print(f"{skipped}\n" if skipped else "", end="")
    try:
        with settings_checked(workspace, lessons), keeping(arguments.keep):
            if not run_lessons(workspace, lessons):
                return 0
    except LessonError as error:
        print(f"caplib: {error}", file=sys.stderr)
        return 1
    places = {
        "Report": "report/report.pdf",
        "Results": "results",
        "Figures": "figures",
        "Executed notebooks": "notebooks",
    }
    print(f"\n{skipped}" if skipped else "")
    for label, place in places.items():
        if (workspace.folder / place).exists():
            print(f"{label + ':':20}{workspace.folder / place}")
    return 0


def _reproduce(arguments: argparse.Namespace) -> None:
    from caplib.course.reproduce import reproduce
    from caplib.evaluation.tables import score_table
    from caplib.versions.reuse import keeping
    from caplib.workspace import Workspace

    workspace = Workspace(arguments.profile, arguments.data, arguments.seeds, dict(arguments.set))
    with keeping(arguments.keep):
        table = score_table(list(reproduce(workspace, arguments.study, arguments.only).values()))
    print(table.cells.to_string(index=False), *table.notes, f"Results: {workspace.results}", sep="\n")


def _publish(arguments: argparse.Namespace) -> None:
    from caplib.config.settings import checked_settings
    from caplib.course.publish import publish
    from caplib.folders.outputs import run_folder

    source = run_folder(arguments.profile, checked_settings(dict(arguments.set)), arguments.data) / "results"
    names, discarded = publish(source, arguments.results, with_photos=arguments.with_photos, replace=arguments.replace)
    print(f"Copied {', '.join(names)} from {source} to {arguments.results}.")
    if discarded:
        print(f"Discarded the earlier {', '.join(discarded)}.")


def _report(arguments: argparse.Namespace) -> None:
    os.environ["MPLBACKEND"] = "agg"  # no window, whatever the desktop
    from caplib.report import build_report

    pdf = build_report(arguments.results, arguments.out)
    print(f"Report:  {pdf}\nTables:  {pdf.parent / 'tables'}\nFigures: {pdf.parent.parent / 'figures'}")


def add_commands(commands: Any) -> None:
    run = command(commands, _run, "Run the notebooks through papermill, reusing finished work.")
    run.add_argument("--profile", default="demo", help="demo (the default), small, mini or full")
    run.add_argument("--data", metavar="DIR", help="the data folder of real photos (default: `caplib fetch`'s)")
    run.add_argument(
        "--study", metavar="NAME", help="people, arabic or modern; by default all for the demo, else people", **MANY
    )
    run.add_argument("--only", metavar="NN", help="run just the lessons with these numbers", **MANY)
    run.add_argument("--seeds", metavar="N", type=int, default=1, help="how many times to train each model (default 1)")
    add_settings(run)
    add_keep(run)
    launch.add_option(run)

    reproduce = command(commands, _reproduce, "Train and score a study's experiments, without its lessons.")
    reproduce.add_argument("study", metavar="STUDY", help="a built-in study, such as thesis or ladder")
    reproduce.add_argument("--profile", default="mini", help="demo, small, mini (the default) or full")
    reproduce.add_argument("--data", metavar="DIR", help="the data folder (default: `caplib fetch`'s)")
    reproduce.add_argument("--only", metavar="NAME", help="run just the experiments with these names", **MANY)
    reproduce.add_argument("--seeds", metavar="N", type=int, default=1, help="default 1; thesis always has 8")
    add_settings(reproduce)
    add_keep(reproduce)

    publish = command(commands, _publish, "Copy a run's finished results into a results folder.")
    publish.add_argument(
        "--profile", default="mini", choices=("demo", "small", "mini", "full"), help="the run's profile (default mini)"
    )
    publish.add_argument("--data", metavar="DIR", help="the run's data folder, if the profile was run on several")
    add_settings(publish, "the settings that the run was given")
    publish.add_argument(
        "--with-photos", action="store_true", help="also copy the gallery of test photos; do not share it"
    )
    publish.add_argument("--replace", action="store_true", help="discard published results that differ from the run's")

    report = command(commands, _report, "Build figures, tables and a PDF from a results folder.")
    report.add_argument(
        "--out",
        metavar="DIR",
        type=user_path,
        help="gets figures/ and report/ (default: . for report/results, otherwise RESULTS-report)",
    )
    for each in (publish, report):
        each.add_argument("--results", metavar="DIR", type=user_path, default=_PUBLISHED, help=f"default {_PUBLISHED}")
