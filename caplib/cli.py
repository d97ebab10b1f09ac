"""The command line: parse, call, print. Each command imports what it needs, so that `--help` answers at once."""

import argparse
import json
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from caplib import __version__
from caplib.config import CLEANINGS, DISTRIBUTE, DISTRIBUTIONS, TRANSLATION_LANGUAGES
from caplib.errors import CaplibError

__all__ = ["main"]

_PUBLISHED = Path("report", "results")


def main(argv: Sequence[str] | None = None) -> int:
    """Exit 0 on success, 2 on a user's mistake, 1 when a notebook fails otherwise, and 130 on Ctrl-C."""
    try:
        arguments = _parser().parse_args(argv)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"caplib: note: {message}", file=sys.stderr)
            return arguments.command(arguments) or 0
    except CaplibError as error:
        print(f"caplib: {error}", file=sys.stderr)
    except OSError as error:
        print(f"caplib: {error}. Check the path, its permissions and the free disk space.", file=sys.stderr)
    except KeyboardInterrupt:
        print("\ncaplib: stopped. Finished work is kept, and the same command goes on from it.", file=sys.stderr)
        return 130
    return 2


def _run(arguments: argparse.Namespace) -> int:
    from caplib.pipeline.execute import LessonError, run_lessons
    from caplib.pipeline.lessons import find_lessons, select
    from caplib.workspace import Workspace

    workspace = Workspace(arguments.profile, arguments.data, arguments.seeds, dict(arguments.set))
    if arguments.distribute:
        os.environ[DISTRIBUTE] = arguments.distribute
    try:
        if not run_lessons(workspace, select(find_lessons(), arguments.profile, arguments.study, arguments.only)):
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
    print()
    for label, place in places.items():
        if (workspace.folder / place).exists():
            print(f"{label + ':':20}{workspace.folder / place}")
    return 0


def _score(arguments: argparse.Namespace) -> None:
    from caplib.evaluation.scoring import score, summary_text

    options = {"lang": arguments.lang, "cleaning": arguments.cleaning, "meteor": not arguments.no_meteor}
    scores = score(arguments.results, arguments.references, **options)
    _print(scores if arguments.json else summary_text(scores))


def _compare(arguments: argparse.Namespace) -> None:
    from caplib.evaluation.comparing import compare, comparison_text

    found = compare(arguments.a, arguments.b, arguments.references, lang=arguments.lang, cleaning=arguments.cleaning)
    _print(found if arguments.json else comparison_text(found))


def _translate(arguments: argparse.Namespace) -> None:
    from caplib.translation.job import translate_file

    def approve(bill: str) -> bool:
        print(bill, flush=True)
        if not arguments.yes and sys.stdin.isatty():
            print("Send them? [y/N] ", end="", flush=True)
            return sys.stdin.readline().strip().lower() in ("y", "yes")
        return bool(arguments.yes)

    translate_file(arguments.captions, arguments.out, arguments.translator or ["helsinki"], arguments.to, approve)
    print(f"Wrote {arguments.out}. Its captions are machine translations.")


def _publish(arguments: argparse.Namespace) -> None:
    from caplib.pipeline.publish import publish
    from caplib.workspace import run_folder

    source = run_folder(arguments.profile, dict(arguments.set)) / "results"
    names = publish(source, arguments.results, with_photos=arguments.with_photos)
    print(f"Copied {', '.join(names)} from {source} to {arguments.results}.")


def _report(arguments: argparse.Namespace) -> None:
    os.environ["MPLBACKEND"] = "agg"  # no window, whatever the desktop
    from caplib.report import build_report

    pdf = build_report(arguments.results, arguments.out)
    print(f"Report:  {pdf}\nTables:  {pdf.parent / 'tables'}\nFigures: {pdf.parent.parent / 'figures'}")


def _print(value: Any) -> None:
    print(value if isinstance(value, str) else json.dumps(value, indent=1))


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)  # an abbreviation would break when a flag is added

    def error(self, message: str) -> NoReturn:
        raise CaplibError(f"{message}. See `{self.prog} --help`.")


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f'"{text}" is not KEY=VALUE, as in training.epochs=5')
    return key.strip(), value


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="caplib", description="Run the captioning course, score captions and build the report.")
    parser.add_argument("--version", action="version", version=f"caplib {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    many: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}

    def command(function: Any, summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(function.__name__.lstrip("_"), help=summary, description=summary)
        added.set_defaults(command=function)
        return added

    run = command(_run, "Run the notebooks through papermill, reusing finished work.")
    run.add_argument("--profile", default="demo", help="demo (the default), mini or full")
    run.add_argument("--data", metavar="DIR", help="the data folder, for mini and full; it is only read")
    run.add_argument(
        "--study", metavar="NAME", help="people, arabic or modern; by default all for the demo, else people", **many
    )
    run.add_argument("--only", metavar="NN", help="run just the lessons with these numbers", **many)
    run.add_argument("--seeds", metavar="N", type=int, default=1, help="how many times to train each model (default 1)")
    run.add_argument(
        "--set", metavar="KEY=VALUE", type=_setting, help="change a setting, such as training.epochs=5", **many
    )
    run.add_argument(
        "--distribute", choices=DISTRIBUTIONS, help="train on all this machine's GPUs, or on several machines"
    )

    score = command(_score, "Score captions with BLEU, METEOR, ROUGE-L and CIDEr.")
    score.add_argument("results", metavar="RESULTS", help='JSON: [{"image_id": 42, "caption": "a dog"}, ...]')
    score.add_argument("references", metavar="REFERENCES", help="a COCO captions file or a Flickr8k token file")
    score.add_argument("--no-meteor", action="store_true", help="skip METEOR, which takes longest")

    compare = command(_compare, "Give A minus B with a 95%% interval and a verdict.")
    compare.description = "Give A minus B with a 95% interval and a verdict."
    compare.add_argument("a", metavar="A", help="a results file, or an experiment's folder of seeds")
    compare.add_argument("b", metavar="B", help="the same, on the same photos")
    compare.add_argument("--references", metavar="FILE", help="needed for results files; folders are then scored anew")
    for each in (score, compare):
        each.add_argument("--lang", choices=("en", "ar"), default="en", help="the captions' language (default en)")
        each.add_argument(
            "--cleaning",
            choices=CLEANINGS,
            default="standard",
            help="thesis drops one-letter words and numbers; unfolded leaves Arabic letters as written",
        )
        each.add_argument("--json", action="store_true", help="print only JSON, on pycocoevalcap's scale")

    translate = command(_translate, "Translate English captions, and merge several translators' output.")
    translate.add_argument("captions", metavar="CAPTIONS", type=Path, help="COCO's JSON or a Flickr8k token file")
    translate.add_argument("--out", metavar="FILE", type=Path, required=True, help="written in the format of CAPTIONS")
    translate.add_argument(
        "--translator", metavar="NAME", help="helsinki (the default), facebook, google, a hub model or a folder", **many
    )
    translate.add_argument("--to", choices=TRANSLATION_LANGUAGES, default="ar", help="the language (default ar)")
    translate.add_argument("--yes", action="store_true", help="pay Google without being asked")

    publish = command(_publish, "Copy a run's finished results into a results folder.")
    publish.add_argument("--profile", default="mini", help="the run's profile (default mini)")
    publish.add_argument(
        "--set", metavar="KEY=VALUE", type=_setting, help="the settings that the run was given", **many
    )
    publish.add_argument(
        "--with-photos", action="store_true", help="also copy the gallery of test photos; do not share it"
    )

    report = command(_report, "Build figures, tables and a PDF from a results folder.")
    report.add_argument(
        "--out",
        metavar="DIR",
        type=Path,
        help="gets figures/ and report/ (default: . for report/results, otherwise RESULTS-report)",
    )
    for each in (publish, report):
        each.add_argument("--results", metavar="DIR", type=Path, default=_PUBLISHED, help=f"default {_PUBLISHED}")
    return parser
