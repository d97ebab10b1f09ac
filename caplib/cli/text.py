"""The commands that work on caption files: scoring, comparing and translating."""

import argparse
import sys
from typing import Any

from caplib.cli.parsing import MANY, add_fields, add_language, command, fields_of, show, user_path
from caplib.text.cleaning import CLEANINGS
from caplib.translation.translator import TRANSLATION_LANGUAGES


def _score(arguments: argparse.Namespace) -> None:
    from caplib.evaluation.scoring import score, summary_text

    options = {"lang": arguments.lang, "cleaning": arguments.cleaning, "meteor": not arguments.no_meteor}
    options |= {"images": arguments.images, "per_photo": arguments.per_photo}
    scores = score(arguments.results, arguments.references, **options, **fields_of(arguments))
    show(scores if arguments.json else summary_text(scores))


def _compare(arguments: argparse.Namespace) -> None:
    from caplib.evaluation.comparing import compare, comparison_text

    options = {
        "lang": arguments.lang,
        "cleaning": arguments.cleaning,
        "images": arguments.images,
        **fields_of(arguments),
    }
    found = compare(arguments.a, arguments.b, arguments.references, **options)
    show(found if arguments.json else comparison_text(found))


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


def add_commands(commands: Any) -> None:
    score = command(commands, _score, "Score captions with BLEU, METEOR, ROUGE-L, CIDEr and SigLIPScore.")
    score.add_argument(
        "results", metavar="RESULTS", help='one caption per photo: [{"image_id": 42, "caption": "a dog"}, ...]'
    )
    references = "a captions file in any format that `inspect` reads; with --images it may be left out"
    score.add_argument("references", metavar="REFERENCES", nargs="?", help=references)
    score.add_argument("--per-photo", metavar="FILE", help="write each photo's scores to this CSV file")
    score.add_argument("--no-meteor", action="store_true", help="skip METEOR, which takes longest")

    compare = command(commands, _compare, "Compare two systems' scores, with a 95% confidence interval for A minus B.")
    compare.add_argument("a", metavar="A", help="a results file, or an experiment's folder of seeds")
    compare.add_argument("b", metavar="B", help="the other system's results, for the same photos")
    compare.add_argument(
        "--references",
        metavar="FILE",
        help="the reference captions; results files need them, and folders are scored again with them",
    )
    for each, lang, cleaning in ((score, "en", "standard"), (compare, None, None)):  # folders have their own
        each.add_argument("--images", metavar="DIR", help="the photos' folder; adds SigLIPScore, which needs photos")
        add_language(each, lang)
        add_fields(each, "the references")
        add_fields(each, "the results", "results-")
        each.add_argument(
            "--cleaning",
            choices=CLEANINGS,
            default=cleaning,
            help="thesis drops one-letter words and numbers; unfolded does not normalise Arabic spelling",
        )
        each.add_argument("--json", action="store_true", help="print only JSON, on pycocoevalcap's scale")

    translate = command(commands, _translate, "Translate English captions, and merge several translators' output.")
    translate.add_argument("captions", metavar="CAPTIONS", type=user_path, help="COCO's JSON or a Flickr8k token file")
    translate.add_argument(
        "--out", metavar="FILE", type=user_path, required=True, help="the file to write, in the format of CAPTIONS"
    )
    translate.add_argument(
        "--translator", metavar="NAME", help="helsinki (the default), facebook, google, a hub model or a folder", **MANY
    )
    translate.add_argument("--to", choices=TRANSLATION_LANGUAGES, default="ar", help="the target language (default ar)")
    translate.add_argument("--yes", action="store_true", help="use Google's paid service without asking first")
