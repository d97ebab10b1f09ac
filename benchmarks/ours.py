"""caplib's side of each benchmark: the functions that a run calls, with their default settings."""

import functools
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import finetuning, generated
from benchmarks.merged import write_merged
from benchmarks.worker import Job
from caplib import host, store, vision_language
from caplib.config import CopyingConfig, LanguageConfig, MergeConfig, SearchConfig, TrainingConfig
from caplib.folders.model import ModelFolder, pretrained_folder
from caplib.text import Vocabulary
from caplib.text.nouns import Nouns

_SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"

host.configure()  # as the commands and the lessons do


def prepare(folder: Path, precision: str) -> Job:
    """Write what both sides read: photos, weights, and the shipped decoder's settings."""
    from caplib.data.samples import sample_photos
    from caplib.encoders.specs import encoder_spec

    def job() -> tuple[int, Any]:
        generated.write_photos(folder, list(sample_photos().values()))
        shutil.copy(encoder_spec("resnet50").files.download() / "model.safetensors", folder / "resnet50.safetensors")
        (siglip := encoder_spec("siglip")).download()
        (folder / "siglip").symlink_to(siglip.files.download())
        (folder / "smolvlm").symlink_to(vision_language.VisionLanguageModel(_SMOLVLM).download())
        write_merged(folder / "merged")
        shipped, nouns, training = _shipped()
        store.write_json(
            folder / "shipped.json",
            {"decoder": shipped.decoder, "training": training, "words": len(shipped.vocabulary)},
        )
        arrays: dict[str, Any] = {"vectors": nouns.vectors, "offset": nouns.offset, "mean": nouns.mean}
        np.savez(folder / "nouns.npz", tokens=nouns.tokens(shipped.vocabulary), **arrays)
        from caplib.training import devices

        return 1, {"precision": devices.number_format(precision), "device": devices.device()}

    return job


def train(folder: Path, precision: str) -> Job:
    return _trainer(precision, TrainingConfig())[1]


def train_transformer(folder: Path, precision: str) -> Job:
    from caplib.decoders import CopyingDecoder
    from caplib.training import devices

    shipped, nouns, training = _shipped()
    vectors = np.random.default_rng(0).standard_normal((len(shipped.vocabulary), shipped.word_width), "float32")
    assert isinstance(shipped.decoder, CopyingConfig)
    decoder = CopyingDecoder(shipped.decoder, vectors, shipped.feature_width, devices.number_format(precision))
    decoder.offer(nouns, shipped.vocabulary)
    return _epochs(decoder, *generated.region_training_set(len(vectors)), training, precision)


def _shipped() -> tuple[ModelFolder, Nouns, TrainingConfig]:
    """The English captioner, the nouns that it trains with, and its training: at a steady rate, as the peer's is."""
    shipped = ModelFolder(pretrained_folder("en"))
    settings = store.read_manifest(shipped.path / store.MANIFEST)["made_from"]["settings"]["training"]
    assert shipped.nouns is not None
    return (
        shipped,
        shipped.nouns.known_to(shipped.vocabulary),
        TrainingConfig(**settings | {"anneal": False, "epochs": 120}),
    )


def finetune(folder: Path, precision: str) -> Job:
    """Each turn encodes the photos again, and starts from the same empty adapter."""
    from caplib.decoders import new_decoder
    from caplib.encoders import cache
    from caplib.encoders.loading import load_encoder
    from caplib.folders.untouched import starting_model
    from caplib.training import loop
    from caplib.training.batches import GroupedBatches
    from caplib.training.objectives import caption_objective

    start, splits = starting_model(_SMOLVLM), [finetuning.photos_and_captions(folder, s) for s in ("train", "val")]
    encoder, vocabulary = load_encoder(*start.encoder, precision), start.vocabulary
    assert isinstance(start.decoder, LanguageConfig)
    decoder = new_decoder(replace(start.decoder, rank=finetuning.RANK), np.ones((1, 1)), start.feature_width, precision)
    config = TrainingConfig(epochs=1, batch_size=finetuning.BATCH, learning_rate=finetuning.LEARNING_RATE, anneal=True)
    amount = sum(map(len, splits[0].values()))
    objective = caption_objective(decoder, config, -(-amount // config.batch_size), precision)
    objective.optimizer.build(objective.trainable_variables)
    at_first = [(each, each.numpy()) for each in (*objective.trainable_variables, *objective.optimizer.variables)]

    def batches(split: dict[Path, list[str]]) -> GroupedBatches:
        features = cache.Features(encoder.cache_key, list(split)).as_stored()
        captions = [[vocabulary.encode_caption(caption) for caption in some] for some in split.values()]
        return GroupedBatches(features, captions, config.batch_size, pad=vocabulary.special_tokens.pad)

    def job() -> tuple[int, Any]:
        _forget_features()
        for variable, value in at_first:
            variable.assign(value)
        cache.extract([encoder], [photo for split in splits for photo in split])
        loop.train_epoch(objective, batches(splits[0]), np.random.default_rng(0))
        return amount, loop.evaluate(objective, batches(splits[1]))["loss"]

    return job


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


def _trainer(precision: str, config: TrainingConfig) -> tuple[Any, Job]:
    from caplib.decoders import MergeDecoder
    from caplib.training import devices

    vectors, captions = generated.training_set()
    decoder = MergeDecoder(MergeConfig(), generated.word_vectors(), vectors.shape[1], devices.number_format(precision))
    return decoder, _epochs(decoder, vectors[:, None, None].astype("float16"), captions, config, precision)


def _epochs(decoder: Any, features: Any, captions: Any, config: TrainingConfig, precision: str) -> Job:
    from caplib.training import loop
    from caplib.training.batches import CaptionBatches
    from caplib.training.objectives import caption_objective

    batches = CaptionBatches(features, captions, config.batch_size)
    objective, rng = caption_objective(decoder, config, len(batches), precision), np.random.default_rng(0)
    return lambda: (len(batches.captions), loop.train_epoch(objective, batches, rng)["loss"])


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
