"""The commands for a user's own photos and captions."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

from caplib.cli.parsing import add_fields, add_language, add_settings, command, fields_of, show
from caplib.config.decoders import DECODERS
from caplib.errors import CaplibError

_FORMATS = "CSV, TSV, xlsx, Parquet, JSON, JSON lines, a Flickr8k token file, or a folder with a .txt for each photo"


def _caption(arguments: argparse.Namespace) -> int:
    from caplib.images import named_photos
    from caplib.model_folder import ModelFolder, pretrained_folder

    photos = named_photos(arguments.photos)  # a slip is refused before Keras loads
    model = ModelFolder(pretrained_folder(arguments.lang or "en") if arguments.model is None else arguments.model)
    if arguments.lang not in (None, model.lang):
        raise CaplibError(
            f"The model in {model.path} writes {model.lang}, not {arguments.lang}. Drop --lang or --model."
        )
    from caplib.captioner import Captioner

    entries = []
    for name, said in zip(photos, Captioner.load(model.path)._each(list(photos.values())), strict=True):
        if not isinstance(said, str):
            print(f"caplib: {said}", file=sys.stderr)
            continue
        entries.append({"image_id": name, "caption": said})
        if not arguments.json:
            print(f"{name}\t{said}", flush=True)
    if arguments.json:
        show(entries)
    return int(len(entries) < len(photos))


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
    caption.add_argument("--json", action="store_true", help="print only JSON, which `caplib score` reads")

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
