"""The commands for a user's own photos and captions."""

import argparse
import csv
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from caplib.cli.parsing import (
    add_fields,
    add_keep,
    add_language,
    add_paper_options,
    add_settings,
    command,
    fields_of,
    show,
    user_path,
)
from caplib.config.decoders import DECODERS, MOST_CAPTIONS, check_caption_count
from caplib.errors import CaplibError
from caplib.util.escaping import for_spreadsheet

_FORMATS = "CSV, TSV, xlsx, Parquet, JSON, JSON lines, a Flickr8k token file, or a folder with a .txt for each photo"
_MANY_PHOTOS = 200  # the large captioner takes about a minute for these
_CSV_HEADER = "\ufeffimage_id,rank,caption,log_probability"  # the byte-order mark makes Excel read it as UTF-8


def _caption(arguments: argparse.Namespace) -> int:
    from caplib.images import expand_wildcards, named_photos
    from caplib.store.model_files import is_for_transformers

    n = 1 if arguments.n is None else arguments.n
    check_caption_count(n, "--n")
    photos = named_photos(expand_wildcards(arguments.photos))  # a slip is refused before Keras loads
    captions_by = _prompted if arguments.model and is_for_transformers(arguments.model) else _trained
    found = captions_by(arguments, photos.values(), n)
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
                _print_csv_row([for_spreadsheet(name), rank, for_spreadsheet(caption), round(log_probability, 4)])
            else:
                print(*entry.values(), sep="\t", flush=True)
    if arguments.json:
        show(entries)
    return int(failed)


def _trained(arguments: argparse.Namespace, photos: Collection[Path], n: int) -> Iterator[Any]:
    from caplib.captioner import Captioner
    from caplib.folders.model import LARGE, ModelFolder, named_model, pretrained_folder
    from caplib.text.nouns import check_takes_words, read_words

    lang = arguments.lang
    is_default = arguments.model is None and lang in (None, "en") and not arguments.words
    if arguments.model is None:
        model = ModelFolder(pretrained_folder(LARGE if is_default else lang or "en"))
    else:
        model = named_model(arguments.model)
    if lang not in (None, model.lang):
        raise CaplibError(f"The model in {model.location} writes {model.lang}, not {lang}. Drop --lang or --model.")
    if arguments.prompt is not None:
        raise CaplibError("Only a vision-language model takes a prompt. Name one with --model, or drop --prompt.")
    if is_default and len(photos) >= _MANY_PHOTOS:
        print(f"caplib: for {len(photos):,} photos, the smaller --model en is several times as fast.", file=sys.stderr)
    words, precision = read_words(arguments.words) if arguments.words else [], _precision(arguments)
    if words:  # before a large model is loaded
        check_takes_words(model.nouns, model.vocabulary)
    captioner = Captioner.load(model, precision=precision)
    return (captioner.with_words(words) if words else captioner).iter_captions(photos, n)


def _precision(arguments: argparse.Namespace) -> str:
    from caplib.portable.cache import check_precision

    settings = dict(arguments.set)
    check_precision(precision := settings.pop("precision", "auto").strip())
    if settings:
        raise CaplibError(f"A trained model's {next(iter(settings))} cannot be set here. Only precision can.")
    return precision


def _export(arguments: argparse.Namespace) -> None:
    from caplib.portable.export import SCRIPT, export_model

    export_model(arguments.model, arguments.out, precision=_precision(arguments))
    print(f"The model is in {arguments.out}. Its README.md says how to run {SCRIPT} without caplib.")


def _prompted(arguments: argparse.Namespace, photos: Iterable[Path], n: int) -> Iterator[Any]:
    from caplib.vision_language import VisionLanguageModel

    if n > 1:
        raise CaplibError("A vision-language model gives one caption per photo. Drop --n.")
    if arguments.set:
        raise CaplibError("A vision-language model has no settings. Drop --set.")
    if arguments.words:
        raise CaplibError(
            "A vision-language model takes no list of words. Drop --words. A chat model can get them in --prompt."
        )
    if arguments.lang not in (None, "en"):
        raise CaplibError("A vision-language model takes no --lang. Ask a chat model for the language in --prompt.")
    model = VisionLanguageModel(arguments.model, arguments.prompt)
    return model.iter_captions(photos)


def _print_csv_row(cells: list[Any]) -> None:
    csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerow(cells)
    sys.stdout.flush()


def _inspect(arguments: argparse.Namespace) -> None:
    from caplib.data.own.inspection import inspect_captions, inspection_text

    found = inspect_captions(arguments.captions, arguments.images, arguments.lang, **fields_of(arguments))
    show(found if arguments.json else inspection_text(found))


def _train(arguments: argparse.Namespace) -> None:
    os.environ["MPLBACKEND"] = "agg"  # no window, whatever the desktop
    from caplib.evaluation.scoring import summary_text
    from caplib.own.training import comparisons_text, train_captioner

    names = ("lang", "decoder", "start_from", "skip_missing", "overwrite", "keep", "seed", "seeds")
    options = {name: getattr(arguments, name) for name in names}
    options |= {"settings": dict(arguments.set), **fields_of(arguments)}
    scores = train_captioner(arguments.captions, arguments.images, arguments.out, **options)
    print(summary_text(scores), *comparisons_text(scores), sep="\n")
    print(f"The model, its scores, its figures and browse.html are in {arguments.out}.")


def _study(arguments: argparse.Namespace) -> None:
    os.environ["MPLBACKEND"] = "agg"
    from caplib.own.study import PAGE, PAPER, write_study

    out = arguments.out
    options = {
        "check": arguments.check,
        "keep": arguments.keep,
        "formats": arguments.format,
        "labels": arguments.labels,
    }
    write_study(arguments.file, out, say=lambda text: print(text, flush=True), **options)
    if arguments.check:
        print("The file is valid. Leave out --check to run it.")
    else:
        print(f"\nPaper:          {out / PAPER}\nPhotos:         {out / PAGE}\nYour own text:  {out / 'text'}")


def _runs(arguments: argparse.Namespace) -> None:
    from caplib.own.inventory import list_runs, runs_text

    show(list_runs() if arguments.json else runs_text(list_runs()))


def add_commands(commands: Any) -> None:
    caption = command(commands, _caption, "Caption photos.")
    caption.add_argument(
        "photos", metavar="PHOTO_OR_DIR", nargs="+", help="photos, folders of photos, or patterns like *.jpg"
    )
    model = "en-large (the default), en, ar, a trained model's folder or hub name, or a vision-language model's"
    caption.add_argument("--model", metavar="DIR_OR_HUB_NAME", help=model)
    caption.add_argument(
        "--prompt", metavar="TEXT", help="a chat model's instruction, or the first words for BLIP and GIT"
    )
    caption.add_argument(
        "--words", metavar="FILE", type=user_path, help="extra nouns that the model may use, one per line"
    )
    add_language(caption, None)
    best = f"give each photo's best N captions, at most {MOST_CAPTIONS}, with their ranks and log-probabilities"
    caption.add_argument("--n", metavar="N", type=int, help=best)
    form = caption.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print only JSON; `caplib score` reads it if N is 1")
    form.add_argument("--csv", action="store_true", help="print only CSV, for a spreadsheet")

    precision = "precision=float32 turns off 8-bit weights and 16-bit arithmetic"
    add_settings(caption, precision)

    export = command(commands, _export, "Write a model as ONNX files, with a script that runs them without caplib.")
    export.add_argument("model", metavar="MODEL", help="en-large, en, ar, or a trained model's folder or hub name")
    export.add_argument("--out", metavar="DIR", type=user_path, required=True, help="the folder for the files")
    add_settings(export, precision)

    inspect = command(commands, _inspect, "Count a captions file's photos and words, and list what is wrong with it.")
    inspect.add_argument("captions", metavar="CAPTIONS", type=user_path, help=_FORMATS)
    inspect.add_argument("--images", metavar="DIR", type=user_path, help="the photos' folder, to check them too")
    add_language(inspect)
    add_fields(inspect, "CAPTIONS")
    inspect.add_argument("--json", action="store_true", help="print only JSON")

    train = command(commands, _train, "Train a captioner on your own photos and captions.")
    train.add_argument("captions", metavar="CAPTIONS", type=user_path, help=_FORMATS)
    train.add_argument("--images", metavar="DIR", type=user_path, required=True, help="the photos' folder")
    train.add_argument(
        "--out", metavar="DIR", type=user_path, required=True, help="the folder for the model, scores and figures"
    )
    add_language(train, None)
    add_fields(train, "CAPTIONS")
    train.add_argument("--decoder", choices=list(DECODERS), help="the kind of decoder (default transformer)")
    train.add_argument(
        "--from",
        dest="start_from",
        metavar="MODEL",
        help="the model to start from: its folder, one of caplib's (en, en-large or ar), or SmolVLM's hub name",
    )
    train.add_argument(
        "--seed",
        metavar="N",
        type=int,
        default=0,
        help="the random seed of the training; split.seed sets that of the split",
    )
    train.add_argument(
        "--seeds", metavar="N", type=int, default=1, help="train N times, to get a confidence interval (default 1)"
    )
    train.add_argument("--skip-missing", action="store_true", help="leave out missing and unreadable photos")
    train.add_argument("--overwrite", action="store_true", help="replace a model that is in --out")
    add_keep(train)
    add_settings(train)

    study = command(commands, _study, "Run a study of your own from one file, and write its paper.")
    study.add_argument(
        "file", metavar="FILE.toml", type=user_path, help="the study file; `caplib init DIR` writes an example"
    )
    study.add_argument(
        "--out", metavar="DIR", type=user_path, required=True, help="the folder for the results, paper and web pages"
    )
    study.add_argument("--check", action="store_true", help="only check the file, and estimate the time and disk space")
    add_keep(study)
    add_paper_options(study)

    runs = command(commands, _runs, "List the runs and the trained models on this computer.")
    runs.add_argument("--json", action="store_true", help="print only JSON")
