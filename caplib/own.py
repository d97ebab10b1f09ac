"""A captioner from a user's own photos and captions."""

import math
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

from caplib import store
from caplib.config import (
    DECODERS,
    AttentionConfig,
    DecoderConfig,
    Experiment,
    MergeConfig,
    SelfCriticalConfig,
    override,
)
from caplib.data import Corpus
from caplib.data.own.splitting import own_corpus
from caplib.encoders.weights import View
from caplib.errors import CaplibError, unknown
from caplib.evaluation.results import FILES
from caplib.model_folder import MODEL_FILES, ModelFolder, pretrained_folder
from caplib.plots import curves, pictures, style
from caplib.profiles import MODERN_PROFILES
from caplib.text.cleaning import LANGUAGES
from caplib.workspace import Workspace

__all__ = ["train_captioner"]

_NAME, _STEPS, _SHOWN = "own", 1000, 9
_WRITTEN = (*MODEL_FILES, *FILES, "split.json", "curves.png", "curves.pdf", "gallery.png", "gallery.pdf")
_DECODERS: dict[str, DecoderConfig] = {
    "merge": MergeConfig(width=256, word_dropout=0.2, photo_dropout=0.3, train_words=True),
    "attention": AttentionConfig(side=4, convolutions=0, filters=256, width=256, attention_width=128),
    "transformer": MODERN_PROFILES["mini"].decoder,
}


class _OwnWorkspace(Workspace):
    """One corpus, whose results stay apart from the studies'."""

    def __init__(self, corpus: Corpus, images: Path, folder: Path) -> None:
        super().__init__("mini", images)
        self.profile, self._corpus = "own", corpus
        self.folder, self.results = folder, folder / "results"

    def corpus(self, experiment: Experiment) -> Corpus:
        return self._corpus


def train_captioner(
    captions: str | Path,
    images: str | Path,
    out: str | Path,
    *,
    lang: str | None = None,
    decoder: str | None = None,
    start_from: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    skip_missing: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """What `caplib train` does. Leaves a model, its results and two figures in `out`, and gives its test scores.

    `start_from` is a model's folder. Where no model has that name, "en" and "ar" are caplib's own captioners.
    """
    if start_from in LANGUAGES and not Path(start_from, store.MANIFEST).exists():
        start_from = pretrained_folder(str(start_from))
    captions, images, out = (Path(path).expanduser() for path in (captions, images, out))
    start, settings = ModelFolder(start_from) if start_from else None, settings or {}
    if not 0 <= seed < 2**31:
        raise CaplibError(f"seed is {seed}, but it must be at least 0 and below {2**31}.")
    experiment = override(_experiment(lang, decoder, start), settings)
    if start:
        _check_fit(experiment, start)
    _check_out(out, overwrite)
    corpus = own_corpus(captions, images, experiment.lang, skip_missing=skip_missing, seed=experiment.split.seed)
    experiment = override(experiment, {**_for_size(corpus, experiment), **settings})
    with store.locked(out):  # also shows, before any training, that it can be written
        _check_out(out, overwrite)
        from caplib.runs import Run

        folder = store.home() / "runs" / f"own-{store.fingerprint(str(out.resolve()))[:6]}"
        run = Run(_OwnWorkspace(corpus, images, folder), experiment, seed, start_from=start.path if start else None)
        scores = run.score()
        _write(run, out)
    return scores


def _experiment(lang: str | None, decoder: str | None, start: ModelFolder | None) -> Experiment:
    base = replace(MODERN_PROFILES["mini"], name=_NAME, title="Own model", self_critical=SelfCriticalConfig())
    if decoder and decoder not in _DECODERS:
        raise unknown("decoder", decoder, _DECODERS)
    if (lang := lang or (start.lang if start else "en")) not in LANGUAGES:
        raise unknown("language", lang, LANGUAGES)
    changes: dict[str, Any] = {"training.batch_size": 32, "training.mirror": False, "search.length_penalty": 0.5}
    base = replace(base, corpus="own-arabic" if lang == "ar" else "own", decoder=_DECODERS[decoder or "transformer"])
    if start:
        if not decoder or isinstance(start.decoder, DECODERS[decoder]):
            base = replace(base, decoder=start.decoder)
        changes |= {"encoder": start.encoder[0], "vectors.width": start.word_width, "training.learning_rate": 3e-4}
    return override(base, changes)


def _check_fit(experiment: Experiment, start: ModelFolder) -> None:
    """Any language fits: the words that the model lacks are added."""
    ours, theirs = (
        {key: value for key, value in vars(decoder).items() if not key.endswith("dropout")}
        for decoder in (experiment.decoder, start.decoder)
    )
    if (ours, View.of(experiment).key, experiment.vectors.width) != (theirs, start.encoder[1], start.word_width):
        raise CaplibError(
            f"To go on from {start.path}, its decoder, its sizes and its frozen encoder must stay. Drop --from, or "
            "drop --decoder and the settings that change those. A model on a fine-tuned encoder cannot be used."
        )


def _check_out(out: Path, overwrite: bool) -> None:
    if out.exists() and not out.is_dir():
        raise CaplibError(f"--out {out} is a file. Name a folder.")
    unfinished = (out / ".unfinished").exists() and not (out / store.MANIFEST).exists()
    if not overwrite and not unfinished and (there := [name for name in _WRITTEN if (out / name).exists()]):
        raise CaplibError(f"{out} already holds {there[0]}. Name another --out, or pass --overwrite to replace it.")


def _for_size(corpus: Corpus, experiment: Experiment) -> dict[str, int]:
    """A small set keeps its rare words, and gets more epochs to make up enough steps."""
    count = sum(len(example.captions) for example in corpus.train)
    epochs = min(60, max(experiment.training.epochs, _STEPS // math.ceil(count / experiment.training.batch_size)))
    return {"text.min_count": 1 if count < 2_000 else 2 if count < 10_000 else 5, "training.epochs": epochs}


def _write(run: Any, out: Path) -> None:
    """The manifest goes first and comes back last, so that a kill never leaves one model's parts with another's."""
    said, test = run.captions("test"), run.corpus.test[:_SHOWN]
    model, yours = ("النموذج", "المرجع") if run.experiment.lang == "ar" else ("Model", "Yours")  # so lines read one way
    shown = [(e.photo.name, e.photo, [f"{model}: {said[e.id]}", f"{yours}: {e.captions[0]}"]) for e in test]
    figures = {"curves": curves.training_curves({"Own model": [run.history()]}), "gallery": pictures.captioned(shown)}
    results = run.workspace.results / _NAME / f"seed{run.seed}"
    with tempfile.TemporaryDirectory(dir=out, prefix=".") as scratch:  # a full disk stops here, with `out` as it was
        for name, figure in figures.items():
            style.save(figure, Path(scratch, name))
            plt.close(figure)
        sets = {split: [example.id for example in examples] for split, examples in run.corpus.splits.items()}
        store.write_json(Path(scratch, "split.json"), sets)
        for file in (*(results / name for name in FILES), *(run.folder / name for name in MODEL_FILES)):
            store.write_bytes(Path(scratch, file.name), file.read_bytes())
        (out / ".unfinished").touch()
        (out / store.MANIFEST).unlink(missing_ok=True)
        for name in sorted(_WRITTEN, key=lambda name: name == store.MANIFEST):
            Path(scratch, name).replace(out / name)
        (out / ".unfinished").unlink()
