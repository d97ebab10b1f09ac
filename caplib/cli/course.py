"""The commands that run the course and turn its results into a report."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from caplib.cli.parsing import MANY, add_keep, add_paper_options, add_settings, command, user_path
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
    os.environ["MPLBACKEND"] = "agg"
    from caplib.course.chapter import chapter_files, check_out, collect
    from caplib.course.reproduce import reproduce, with_data
    from caplib.course.verification import against_published
    from caplib.errors import CaplibError
    from caplib.evaluation.tables import score_table
    from caplib.report.build import check_report, write_report
    from caplib.report.labels import Labels
    from caplib.versions.reuse import keeping

    out, labels = arguments.out, Labels.of(arguments.labels)
    if out:
        check_out(out, arguments.profile)
        check_report(out, arguments.format)
    elif arguments.format or arguments.labels:
        raise CaplibError("--format and --labels are for the paper. Name a folder for it with --out.")
    options = {"profile": arguments.profile, "data": arguments.data, "seeds": arguments.seeds}
    agree = (lambda _: True) if arguments.yes else _ask
    workspace = with_data(arguments.study, arguments.only, agree, settings=dict(arguments.set), **options)
    with keeping(arguments.keep):
        results = reproduce(workspace, arguments.study, arguments.only)
        if out:
            collect(workspace, arguments.study, list(results), out / "results", labels)
    documents = write_report(out / "results", out, arguments.format, labels) if out else []
    verdicts = against_published(results.values(), changed_settings=bool(workspace.settings))
    print(score_table(list(results.values())), "", verdicts, "", sep="\n")
    if out:
        _show_report(documents)
        if chapter := chapter_files(out, results.values()):
            print("Chapter: " + "\n         ".join(map(str, chapter)))
    print(f"Results: {out / 'results' if out else workspace.results}")
    if not out:
        print("For the paper, the tables and the figures, add --out DIR. Nothing is trained again.")


def _ask(question: str) -> bool:
    """Where nobody can answer, as in a batch job, the answer is no."""
    try:
        return sys.stdin.isatty() and input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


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
    from caplib.report.build import write_report
    from caplib.report.labels import Labels

    _show_report(write_report(arguments.results, arguments.out, arguments.format, Labels.of(arguments.labels)))


def _show_report(documents: Sequence[Path]) -> None:
    folder = documents[0].parent
    print("Report:  " + "\n         ".join(map(str, documents)))
    print(f"Tables:  {folder / 'tables'}\nFigures: {folder.parent / 'figures'}")


def add_commands(commands: Any) -> None:
    run = command(commands, _run, "Run the notebooks through papermill, reusing finished work.")
    run.add_argument("--profile", default="demo", help="demo (the default), small, mini or full")
    run.add_argument("--data", metavar="DIR", help="the folder of real data (default: data in CAPLIB_HOME)")
    run.add_argument(
        "--study",
        metavar="NAME",
        help="people, arabic or modern; the default is all for the demo, otherwise people",
        **MANY,
    )
    run.add_argument("--only", metavar="NN", help="run just the lessons with these numbers", **MANY)
    run.add_argument("--seeds", metavar="N", type=int, default=1, help="how many times to train each model (default 1)")
    add_settings(run)
    add_keep(run)
    launch.add_option(run)

    reproduce = command(commands, _reproduce, "Rerun one of caplib's studies, write its paper, and check its scores.")
    reproduce.add_argument(
        "study", metavar="STUDY", help="people, thesis, follow-ups, arabic, flickr8k, or ladder (the ablation study)"
    )
    reproduce.add_argument("--out", metavar="DIR", type=user_path, help="the folder for the paper, tables and figures")
    reproduce.add_argument("--yes", action="store_true", help="download any missing data without asking")
    reproduce.add_argument("--profile", default="mini", help="demo, small, mini (the default) or full")
    reproduce.add_argument("--data", metavar="DIR", help="the data folder (default: data in CAPLIB_HOME)")
    reproduce.add_argument("--only", metavar="NAME", help="run just the experiments with these names", **MANY)
    reproduce.add_argument(
        "--seeds",
        metavar="N",
        type=int,
        default=1,
        help="how many times to train each model (default 1; thesis always uses 8)",
    )
    add_settings(reproduce)
    add_keep(reproduce)
    add_paper_options(reproduce)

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
        help="the folder for figures/ and report/ (default: . for report/results, otherwise RESULTS-report)",
    )
    add_paper_options(report)
    for each in (publish, report):
        each.add_argument(
            "--results",
            metavar="DIR",
            type=user_path,
            default=_PUBLISHED,
            help=f"the results folder (default {_PUBLISHED})",
        )
