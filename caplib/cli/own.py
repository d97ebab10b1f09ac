"""The commands for a user's own photos and captions."""

import argparse
import csv
import os
import sys
from pathlib import Path
from typing import Any

from caplib.cli.parsing import add_fields, add_language, add_settings, command, fields_of, show
from caplib.config.decoders import DECODERS, MOST_CAPTIONS, check_caption_count
from caplib.errors import CaplibError

_FORMATS = "CSV, TSV, xlsx, Parquet, JSON, JSON lines, a Flickr8k token file, or a folder with a .txt for each photo"
_CSV_HEADER = "\ufeffimage_id,rank,caption,log_probability"  # the byte-order mark makes Excel read it as UTF-8
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def _caption(arguments: argparse.Namespace) -> int:
    from caplib.images import named_photos
    from caplib.model_folder import ModelFolder, pretrained_folder

    n = 1 if arguments.n is None else arguments.n
    check_caption_count(n, "--n")
    lang = arguments.lang
    photos = named_photos(arguments.photos)  # a slip is refused before Keras loads
    model = ModelFolder(pretrained_folder(lang or "en") if arguments.model is None else arguments.model)
    if lang not in (None, model.lang):
        raise CaplibError(f"The model in {model.path} writes {model.lang}, not {lang}. Drop --lang or --model.")
    from caplib.captioner import Captioner

    found = Captioner.load(model.path).iter_captions(photos.values(), n)
    entries, failed = [], False
    if arguments.csv:
        print(_CSV_HEADER)
    for name, captions in zip(photos, found, strict=True):
        if isinstance(captions, CaplibError):
            print(f"caplib: {captions}", file=sys.stderr)
            failed = True
            continue
        for rank, (caption, log_probability) in enumerate(captions, 1):
            entry: dict[str, Any] = {"image_id": name, "caption": caption}
            if arguments.n is not None:
                entry |= {"rank": rank, "log_probability": round(log_probability, 4)}
            if arguments.json:
                entries.append(entry)
            elif arguments.csv:
                _print_csv_row([_as_text(name), rank, _as_text(caption), round(log_probability, 4)])
            else:
                print(*entry.values(), sep="\t", flush=True)
    if arguments.json:
        show(entries)
    return int(failed)


def _print_csv_row(cells: list[Any]) -> None:
    csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerow(cells)
    sys.stdout.flush()


def _as_text(cell: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, even in quotes, unless an apostrophe comes first."""
    return f"'{cell}" if cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(("\t", "\r")) else cell


def _inspect(arguments: argparse.Namespace) -> None:
    from caplib.data.own.inspection import inspect_captions, inspection_text

    found = inspect_captions(arguments.captions, arguments.images, arguments.lang, **fields_of(arguments))
    show(found if arguments.json else inspection_text(found))


def _train(arguments: argparse.Namespace) -> None:
    os.environ["MPLBACKEND"] = "agg"  # no window, whatever the desktop
    from caplib.evaluation.scoring import summary_text
    from caplib.own import train_captioner

    names = ("lang", "decoder", "start_from", "skip_missing", "overwrite", "seed")
    options = {name: getattr(arguments, name) for name in names}
    options |= {"settings": dict(arguments.set), **fields_of(arguments)}
    print(summary_text(train_captioner(arguments.captions, arguments.images, arguments.out, **options)))
    print(f"The model, its scores, curves.png and gallery.png are in {arguments.out}.")


def add_commands(commands: Any) -> None:
    caption = command(commands, _caption, "Caption photos.")
    caption.add_argument("photos", metavar="PHOTO_OR_DIR", nargs="+", help="photos, and folders to search for photos")
    caption.add_argument("--model", metavar="DIR", help="a trained model's folder (default: caplib's own captioner)")
    add_language(caption, None)
    best = f"give each photo's best N captions, at most {MOST_CAPTIONS}, with their ranks and log-probabilities"
    caption.add_argument("--n", metavar="N", type=int, help=best)
    form = caption.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print only JSON; `caplib score` reads it if N is 1")
    form.add_argument("--csv", action="store_true", help="print only CSV, for a spreadsheet")

    inspect = command(commands, _inspect, "Count a captions file's photos and words, and list what is wrong with it.")
    inspect.add_argument("captions", metavar="CAPTIONS", type=Path, help=_FORMATS)
    inspect.add_argument("--images", metavar="DIR", type=Path, help="the photos' folder, to check them too")
    add_language(inspect)
    add_fields(inspect, "CAPTIONS")
    inspect.add_argument("--json", action="store_true", help="print only JSON")

    train = command(commands, _train, "Train a captioner on your own photos and captions.")
    train.add_argument("captions", metavar="CAPTIONS", type=Path, help=_FORMATS)
    train.add_argument("--images", metavar="DIR", type=Path, required=True, help="the photos' folder")
    train.add_argument("--out", metavar="DIR", type=Path, required=True, help="gets the model, scores and figures")
    add_language(train, None)
    add_fields(train, "CAPTIONS")
    train.add_argument("--decoder", choices=list(DECODERS), help="default transformer")
    train.add_argument("--from", dest="start_from", metavar="MODEL", help="a model's folder, or en or ar for caplib's")
    train.add_argument("--seed", metavar="N", type=int, default=0, help="of the training; the split is split.seed's")
    train.add_argument("--skip-missing", action="store_true", help="leave out missing and unreadable photos")
    train.add_argument("--overwrite", action="store_true", help="replace a model that is in --out")
    add_settings(train)
