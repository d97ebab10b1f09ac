"""What the commands share."""

import argparse
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from caplib.errors import CaplibError

MANY: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)  # an abbreviation would break when a flag is added

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Before Python 3.12.7, argparse loses a positional argument that may be left out if an option precedes it."""
        found, rest = super().parse_known_args(args, namespace)
        optional = next((action.dest for action in self._get_positional_actions() if action.nargs == "?"), None)
        if optional and getattr(found, optional) is None and rest and not rest[0].startswith("-"):
            setattr(found, optional, rest.pop(0))
        return found, rest

    def error(self, message: str) -> NoReturn:
        raise CaplibError(f"{message}. See `{self.prog} --help`.")


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f'"{text}" is not KEY=VALUE, as in training.epochs=5')
    return key.strip(), value


def user_path(text: str) -> Path:
    """Windows's shells leave `~` to the program."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises on odd text)


def command(commands: Any, function: Callable[[argparse.Namespace], Any], summary: str) -> argparse.ArgumentParser:
    added = commands.add_parser(function.__name__.lstrip("_"), help=summary.replace("%", "%%"), description=summary)
    added.set_defaults(command=function)
    return added


def add_settings(parser: argparse.ArgumentParser, summary: str = "change a setting, such as training.epochs=5") -> None:
    parser.add_argument("--set", metavar="KEY=VALUE", type=_setting, help=summary, **MANY)


def add_keep(parser: argparse.ArgumentParser) -> None:
    summary = "use models and captions that another version of caplib's code made, and record that in the results"
    parser.add_argument("--keep", action="store_true", help=summary)


def add_paper_options(parser: argparse.ArgumentParser) -> None:
    summary = "also write the paper as latex, a project to edit, or as docx, a Word file, which needs Pandoc"
    parser.add_argument("--format", metavar="NAME", choices=("pdf", "latex", "docx"), help=summary, **MANY)
    summary = "the language of figures and tables: en (the default), es, ar, or a file of your own"
    parser.add_argument("--labels", metavar="CODE", help=summary)


def _language_code(text: str) -> str:
    from caplib.text.languages import language

    try:
        return language(text).code
    except CaplibError as error:
        raise argparse.ArgumentTypeError(str(error).removesuffix(".")) from error


def add_language(parser: argparse.ArgumentParser, default: str | None = "en") -> None:
    summary = "the captions' language as an ISO 639-1 code, such as ar, de or zh"
    summary += " (default en)" if default else " (default: that of the model or the results, or else en)"
    parser.add_argument("--lang", metavar="CODE", type=_language_code, default=default, help=summary)


def add_fields(parser: argparse.ArgumentParser, whose: str, prefix: str = "") -> None:
    for role, holds in (("photo", "names the photo"), ("caption", "holds the caption")):
        parser.add_argument(
            f"--{prefix}{role}-field",
            metavar="NAME",
            help=f"the column or key of {whose} that {holds}; a column may be given by its number, from 1",
        )


def fields_of(arguments: argparse.Namespace) -> dict[str, Any]:
    """The options that `add_fields` adds, as keywords."""
    return {name: value for name, value in vars(arguments).items() if name.endswith("_field")}


def show(value: Any) -> None:
    print(value if isinstance(value, str) else json.dumps(value, indent=1))
