"""Caption photos with the model in this folder: python caption.py PHOTO_OR_FOLDER..."""

import argparse
import io
import sys
from pathlib import Path

from caplib.errors import CaplibError
from caplib.images import Photo, expand_wildcards, named_photos
from caplib.inference.batches import search_in_batches
from caplib.portable.runtime import ConvertedModel


def load_model() -> ConvertedModel:
    return ConvertedModel(Path(__file__).parent / "model")


def caption(model: ConvertedModel, photo: Photo, number: int = 0) -> str:
    """The caption of a path, a PIL image or an array. If the model samples, each `number` has its own draws."""
    encoded = model.encode(model.preprocessing.load(photo)[None])
    ((best,),) = search_in_batches(model.decoder, encoded, 1, model.search, model.rules, number)
    return str(model.rules.spell(best.tokens))


def main() -> int:
    parser = argparse.ArgumentParser(description="Print each photo's name and its caption.")
    parser.add_argument("photos", metavar="PHOTO_OR_FOLDER", nargs="+")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows would write a pipe in an encoding that lacks Arabic
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        photos = named_photos(expand_wildcards(parser.parse_args().photos))
    except (CaplibError, OSError) as error:
        parser.error(str(error))
    model, failed = load_model(), False
    for number, (name, photo) in enumerate(photos.items()):
        try:
            print(name, caption(model, photo, number), sep="\t", flush=True)
        except CaplibError as error:
            print(error, file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
