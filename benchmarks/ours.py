"""caplib's side of each benchmark: the functions that a run calls, with their default settings."""

import functools
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import generated
from benchmarks.worker import Job
from caplib import store
from caplib.config import MergeConfig, SearchConfig, TrainingConfig
from caplib.evaluation import compare, score
from caplib.text import Vocabulary


def prepare(folder: Path, precision: str) -> Job:
    """Write what both sides read: photos, results files and the encoders' weights."""
    from caplib.data.samples import sample_photos
    from caplib.encoders.specs import encoder_spec

    def job() -> tuple[int, Any]:
        generated.write_photos(folder, list(sample_photos().values()))
        generated.write_scoring_files(folder)
        shutil.copy(encoder_spec("resnet50").files.download() / "model.safetensors", folder / "resnet50.safetensors")
        (siglip := encoder_spec("siglip")).download()
        (folder / "siglip").symlink_to(siglip.files.download())
        from caplib.training import devices

        return 1, {"precision": devices.number_format(precision), "device": devices.device()}

    return job


def train(folder: Path, precision: str) -> Job:
    return _trainer(precision, TrainingConfig())[1]


def greedy(folder: Path, precision: str) -> Job:
    return _search(folder, beams=1)


def beam(folder: Path, precision: str) -> Job:
    return _search(folder, beams=3)


def features(folder: Path, precision: str) -> Job:
    return _features("resnet50", sorted(folder.glob("*.jpg")), precision)


def siglip_features(folder: Path, precision: str) -> Job:
    return _features("siglip", generated.siglip_photos(folder), precision)


def siglip_scores(folder: Path, precision: str) -> Job:
    """The towers are kept between turns, as the peer's are."""
    from caplib.encoders import siglip_text
    from caplib.evaluation import learned

    for name in ("load_encoder", "_text_tower"):
        setattr(siglip_text, name, functools.cache(getattr(siglip_text, name)))
    photos = generated.siglip_photos(folder)

    def job() -> tuple[int, Any]:
        _forget_features()
        return len(photos), learned.siglip_scores(photos, generated.siglip_captions()).tolist()

    return job


def _forget_features() -> None:
    shutil.rmtree(store.home() / "features", ignore_errors=True)
    store._digest.cache_clear()


def _features(name: str, photos: list[Path], precision: str) -> Job:
    from caplib.encoders import cache
    from caplib.encoders.loading import load_encoder

    encoder = load_encoder(name, precision=precision)

    def job() -> tuple[int, Any]:
        _forget_features()
        cache.extract([encoder], photos)
        return len(photos), cache.Features(encoder.cache_key, photos[:12])[:][:, 0, 0].tolist()

    return job


def scores(folder: Path, precision: str) -> Job:
    def job() -> tuple[int, Any]:
        _forget_tokens()
        found = score(folder / "a.json", folder / "references.json", meteor=False)
        return found["protocol"]["photos"], [found[metric] for metric in ("Bleu_4", "ROUGE_L", "CIDEr")]

    return job


def comparison(folder: Path, precision: str) -> Job:
    def job() -> tuple[int, Any]:
        _forget_tokens()
        return compare(folder / "a.json", folder / "b.json", folder / "references.json")["protocol"]["photos"], None

    return job


def _forget_tokens() -> None:
    from caplib.text import ptb

    ptb._lex.cache_clear()


def _trainer(precision: str, config: TrainingConfig) -> tuple[Any, Job]:
    from caplib.decoders import MergeDecoder
    from caplib.training import devices, loop
    from caplib.training.batches import CaptionBatches
    from caplib.training.objectives import caption_objective

    vectors, captions = generated.training_set()
    batches = CaptionBatches(vectors[:, None, None], captions, config.batch_size)
    decoder = MergeDecoder(MergeConfig(), generated.word_vectors(), vectors.shape[1], devices.number_format(precision))
    objective, rng = caption_objective(decoder, config, len(batches), precision), np.random.default_rng(0)

    def epoch() -> tuple[int, Any]:
        return len(batches.captions), loop._mean_logs(objective.train_on_batch, batches.epoch(rng), lambda: None)[
            "loss"
        ]

    return decoder, epoch


def _search(folder: Path, beams: int) -> Job:
    from caplib.captioner import Captioner
    from caplib.decoders import MergeDecoder
    from caplib.encoders.specs import encoder_spec

    if not (folder / "decoder.npz").exists():  # both sides read it. It trains until its captions end by themselves
        trained, epoch = _trainer("auto", TrainingConfig(learning_rate=4e-3))
        for _ in range(6):
            epoch()
        np.savez(folder / "decoder.npz", *trained.get_weights())
    decoder = MergeDecoder(MergeConfig(), generated.word_vectors(), generated.FEATURE_WIDTH)
    decoder.set_weights(list(np.load(folder / "decoder.npz").values()))
    vocabulary = Vocabulary(map(str, range(generated.SPECIAL, generated.WORDS)))
    captioner = Captioner(decoder, vocabulary, (encoder_spec("resnet50"), "unused"), SearchConfig(beams=beams))
    photos = generated.test_features()[:, None, None]
    return lambda: (len(photos), captioner.caption_features(photos))
