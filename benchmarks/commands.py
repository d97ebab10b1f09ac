"""The time and memory of the commands and their Python calls, on few and on many real photos. Writes commands.json.

`python -m benchmarks.commands DATA [NAME ...]`, where DATA holds Flickr8k. With names, only those commands run.
captioner.py times `caption`, and course.py the lessons, which `run` and `reproduce` execute.
`translate` needs the arabic extra, and `serve` the serve extra.
"""

import csv
import functools
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import fresh
from caplib import store
from caplib.data import flickr8k
from caplib.data.examples import Example
from caplib.evaluation.results import load_results
from caplib.store import provenance

RESULTS = Path(__file__).with_name("commands.json")
_COMMITTED = Path(__file__).parents[1] / "report" / "results"
_STUDY = """title = "Two decoders"
captions = "captions.csv"
images = "images"
seeds = 1
[systems.merge]
decoder = "merge"
[systems.transformer]
"""
# Ends as soon as the page's address is printed.
_SERVE = """import subprocess, sys
server = subprocess.Popen([sys.executable, "-m", "caplib", "serve", "--port", "0", *sys.argv[1:]], stdout=-1)
is_up = b"http" in server.stdout.readline()
server.kill()
sys.exit(not is_up)
"""


class Case(NamedTuple):
    """Each side takes a `CAPLIB_HOME` and a folder to write."""

    command: Callable[[Path, Path], dict[str, float]]
    python: Callable[[Path, Path], dict[str, float]] | None = None


def write_inputs(folder: Path, examples: Sequence[Example]) -> Path:
    """Two of each photo's captions stand in for two systems' results, and the others are its references."""
    folder.mkdir()
    (folder / "images").symlink_to(examples[0].photo.parent.resolve())
    with (folder / "captions.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [(example.photo.name, caption) for example in examples for caption in example.captions[2:]]
        csv.writer(file).writerows([("image", "caption"), *rows])
    for side, name in enumerate("ab"):
        store.write_json(folder / f"{name}.json", {example.photo.name: example.captions[side] for example in examples})
    store.write_text(folder / "study.toml", _STUDY)
    return folder


def on_captions(name: str, folder: Path) -> Case:
    captions, images, a, b, study = (
        folder / each for each in ("captions.csv", "images", "a.json", "b.json", "study.toml")
    )
    return {
        "inspect": Case(
            lambda home, _: fresh.command(home, name, captions, "--images", images),
            lambda home, _: fresh.call(home, "caplib.data.own.inspect_captions", captions, images),
        ),
        "score": Case(
            lambda home, _: fresh.command(home, name, a, captions),
            lambda home, _: fresh.call(home, "caplib.evaluation.score", a, captions),
        ),
        "compare": Case(
            lambda home, _: fresh.command(home, name, a, b, "--references", captions),
            lambda home, _: fresh.call(home, "caplib.evaluation.compare", a, b, captions),
        ),
        "train": Case(
            lambda home, out: fresh.command(home, name, captions, "--images", images, "--out", out),
            lambda home, out: fresh.call(home, "caplib.own.train_captioner", captions, images, out),
        ),
        "study": Case(
            lambda home, out: fresh.command(home, name, study, "--out", out),
            lambda home, out: fresh.call(home, "caplib.own.write_study", study, out),
        ),
    }[name]


def cases(data: Path, scratch: Path) -> dict[str, dict[str, Case]]:
    examples = [example for split in flickr8k.corpus(data).splits.values() for example in split]
    inputs = functools.cache(lambda count: write_inputs(scratch / str(count), examples[:count]))
    sizes = dict.fromkeys(("inspect", "score", "compare"), (40, len(examples))) | {
        "train": (40, 400),
        "study": (40, 400),
    }
    found = {name: {f"{n} photos": on_captions(name, inputs(n)) for n in counts} for name, counts in sizes.items()}
    shutil.copytree(_COMMITTED / "model1", scratch / "one" / "model1")
    for name, system in load_results(_COMMITTED).items():
        if system.facts["profile"] == "mini":
            shutil.copytree(_COMMITTED / name, scratch / "mini" / name)

    def report(results: Path) -> Case:
        return Case(
            lambda home, out: fresh.command(home, "report", "--results", results, "--out", out),
            lambda home, out: fresh.call(home, "caplib.report.build_report", results, out),
        )

    def export(model: str) -> Case:
        return Case(
            lambda home, out: fresh.command(home, "export", model, "--out", out),
            lambda home, out: fresh.call(home, "caplib.portable.export.export_model", model, out),
        )

    def publish(results: Path) -> Case:
        def command(home: Path, out: Path) -> dict[str, float]:
            shutil.copytree(results, home / "runs" / "mini" / "results")
            return fresh.command(home, "publish", "--results", out)

        return Case(command)

    def translate(count: int) -> Case:
        lines = (f"{each.photo.name}#0\t{each.captions[0]}\n" for each in examples[:count])
        store.write_text(file := scratch / f"{count}.token.txt", "".join(lines))
        options = ("--to", "de", "--translator", "google-t5/t5-small")
        return Case(lambda home, out: fresh.command(home, "translate", file, "--out", f"{out}.txt", *options))

    return found | {
        "publish": {"one experiment": publish(scratch / "one"), "all results": publish(scratch / "mini")},
        "translate": {f"{count} captions": translate(count) for count in (10, 200)},
        "report": {"one experiment": report(scratch / "one"), "all results": report(_COMMITTED)},
        "export": {"en": export("en"), "en-large": export("en-large")},
        "serve": {"first use": Case(lambda home, _: fresh.program(home, _SERVE))},
        "init": {"": Case(lambda home, out: fresh.command(home, "init", out))},
        "doctor": {"": Case(lambda home, _: fresh.command(home, "doctor"))},
        "fetch": {"--dry-run": Case(lambda home, _: fresh.command(home, "fetch", "flickr8k", "--dry-run"))},
        "runs": {"empty": Case(lambda home, _: fresh.command(home, "runs"))},
    }


def main(data: str, *only: str) -> None:
    """Each side starts from an empty `CAPLIB_HOME`."""
    results: dict[str, Any] = store.cached_json(RESULTS) or {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, by_size in cases(Path(data), Path(scratch)).items():
            if only and name not in only:
                continue
            results[name] = {"hardware": provenance.hardware(), "commit": provenance.commit()}
            for size, case in by_size.items():
                for side, run in case._asdict().items():
                    with tempfile.TemporaryDirectory() as folder:
                        if run:
                            label = ", ".join(filter(None, (side, size)))
                            results[name][label] = run(Path(folder, "home"), Path(folder, "out"))
                            print(name, label, results[name][label], flush=True)
            store.write_json(RESULTS, results)


if __name__ == "__main__":
    main(*sys.argv[1:])
