"""From a recipe to a trained model in the recipe's folder."""

import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd

from caplib import host, store
from caplib.captioner import Captioner, write_model
from caplib.config import CustomConfig, Experiment, LanguageConfig, SearchConfig
from caplib.data.examples import photos_of, references_of
from caplib.data.seen import SEEN
from caplib.decoders import Decoder, new_decoder, new_decoder_with_blocks
from caplib.decoders.custom import check_decoder
from caplib.decoders.with_encoder import without_blocks
from caplib.encoders.cache import Features
from caplib.encoders.specs import View, encoder_spec, own_encoder
from caplib.evaluation import score
from caplib.evaluation.objects import claims
from caplib.evaluation.results import HISTORY
from caplib.folders.outputs import Outputs
from caplib.store import provenance
from caplib.systems.trained.features import cache_all, features_of
from caplib.systems.trained.recipe import Recipe
from caplib.systems.trained.saved import is_trained
from caplib.training import compiled, devices, jobs
from caplib.training.batches import CaptionBatches, GroupedBatches
from caplib.training.checkpoint import learned
from caplib.training.classifiers import SideTasks
from caplib.training.loop import CHECKPOINT, fit, log_to_tensorboard
from caplib.training.objectives import caption_objective
from caplib.training.self_critical import SampledBatches, fit_self_critical
from caplib.versions.reuse import say_why_again

_VALIDATION_BATCH = 128  # at most. Without gradients, four times the training batch fits in the same memory

# A decoder, its history by epoch, and the metadata about its training that results keep.
_Fitted = tuple[Decoder, pd.DataFrame, dict[str, Any]]


def fit_recipe(recipe: Recipe, outputs: Outputs) -> None:
    """Train the model, and any that it starts from, unless that is done."""
    if not is_trained(recipe, outputs):
        recipe.check_code()
        if not outputs.saved:  # a study says so before it starts
            say_why_again(f"{_label(recipe)} is trained again", recipe.base_folder, recipe.code)
        if recipe.previous:
            fit_recipe(recipe.previous, outputs)
        cache_all(recipe.experiment, recipe.corpus, recipe.data, outputs)
        stage = _last_stage(recipe)
        jobs.train_once(
            recipe.folder,
            recipe.fingerprint,
            train=lambda: stage(recipe, outputs),
            save=lambda fitted: _save(recipe, *fitted),
            on_one_device=stage is not _cross_entropy,
        )
        host.free_memory()
    if not (recipe.folder / SEEN).exists():  # the first release kept none
        recipe.seen.write(recipe.folder / SEEN)


def trained_model(recipe: Recipe, outputs: Outputs) -> Captioner:
    fit_recipe(recipe, outputs)
    experiment = recipe.experiment
    captioner = _load(recipe.folder, experiment)
    captioner.search = experiment.search
    return captioner


def training_history(recipe: Recipe, outputs: Outputs) -> pd.DataFrame:
    fit_recipe(recipe, outputs)
    history = pd.read_csv(recipe.folder / HISTORY)
    log_to_tensorboard(_logs(recipe, outputs), history.to_dict("records"))
    return history


def _last_stage(recipe: Recipe) -> Callable[[Recipe, Outputs], _Fitted]:
    """The work that leads from the recipe's previous model to its own."""
    if recipe.before_new_nouns:
        return _with_new_nouns
    if (config := recipe.experiment.self_critical).epochs:
        return _reverted if config.revert else _self_critical
    return _cross_entropy


def _load(folder: Path, experiment: Experiment) -> Captioner:
    """A folder holds no code, so the experiment gives the user's own decoder and encoder."""
    decoder = getattr(experiment.decoder, "model", None)
    return Captioner.load(folder, decoder=decoder, encoder=own_encoder(experiment))


def _cross_entropy(recipe: Recipe, outputs: Outputs) -> _Fitted:
    experiment, config, commit = recipe.experiment, recipe.experiment.training, provenance.commit()
    train = _batches(recipe, outputs, "train", config.batch_size)
    larger = min(_VALIDATION_BATCH, 4 * config.batch_size)
    validation = _batches(recipe, outputs, "validation", config.batch_size if config.encoder_layers else larger)
    if isinstance(experiment.decoder, CustomConfig):
        width = encoder_spec(experiment.encoder).architecture.width if config.encoder_layers else None
        check_decoder(experiment.decoder, recipe.vectors.matrix, width or train.features.shape[-1])
    start = recipe.start
    from_start = _weights(_load(start.path, experiment)) if start and not start.untouched else []
    from_earlier = _weights(trained_model(recipe.earlier, outputs)) if recipe.earlier else []
    tasks = {task: recipe.data.task_photos(task) for task in experiment.side_tasks}
    options: dict[str, Any] = {"label": _label(recipe), "logs": _logs(recipe, outputs), "seed": recipe.seed}

    with jobs.training():
        decoder = _untrained(recipe, train.features, devices.number_format(experiment.precision))
        alone = without_blocks(decoder)
        if hasattr(alone, "load_pretrained"):
            alone.load_pretrained()
        _copy_all_but_words(from_earlier, decoder)
        _copy_with_room_for_new_words(from_start, decoder if start and start.trained_blocks else alone)
        side = SideTasks(experiment, decoder, tasks, lambda photos: _features(recipe, outputs, photos))
        side.before_captions(recipe.folder / "tasks", **options)
        objective = caption_objective(decoder, config, len(train), experiment.precision, experiment.losses)
        # A user's code may draw a constant from the seed, and side tasks hold layers of this very decoder.
        # A large model's step takes gigabytes, which the search that follows needs.
        if isinstance(experiment.decoder, CustomConfig) or _is_large(experiment) or experiment.losses or tasks:
            compiled.release()
        else:
            objective = compiled.reused(objective, store.fingerprint(recipe.inputs, recipe.code))
        options |= {"epochs": config.epochs, "patience": config.patience, "beside": side.beside_captions}
        history = fit(objective, train, validation, recipe.folder, **options)
        side.after_captions()

    metadata = {
        "best_epoch": int(history["epoch"][history["val_loss"].idxmin()]),
        "seconds": round(float(history["seconds"].sum()), 1),
        "vector_coverage": recipe.vectors.coverage,
        "side_tasks": side.accuracies,
        "commit": commit,
    }
    return objective.model, history, metadata


def _self_critical(recipe: Recipe, outputs: Outputs) -> _Fitted:
    """Goes on from the model that cross-entropy left, and keeps the epoch whose greedy captions validate best."""
    experiment, corpus, before = recipe.experiment, recipe.corpus, recipe.before_self_critical
    config, commit = experiment.self_critical, provenance.commit()
    features, held_out = (_features(recipe, outputs, photos_of(split)) for split in (corpus.train, corpus.validation))
    weights = _weights(trained_model(before, outputs))
    decoder = _untrained(recipe, features)  # in float32, since it must sample as the saved model does
    _set_weights(decoder, weights)
    captioner = _captioner(recipe, decoder)
    greedy = SearchConfig(beams=1, max_words=config.max_words)

    def validation_cider() -> float:
        wanted = references_of(corpus.validation)
        captions = dict(zip(wanted, captioner.caption_features(held_out, greedy), strict=True))
        return score(captions, wanted, lang=corpus.lang, cleaning=experiment.text.cleaning, meteor=False)["CIDEr"]

    first = slice(config.references or None)
    references = [[recipe.words(caption) for caption in example.captions[first]] for example in corpus.train]
    mirrored = _mirrored(recipe, outputs)
    batches = SampledBatches(decoder, recipe.vocabulary, features, references, config, mirrored, claims)
    options: dict[str, Any] = {
        "label": _label(recipe),
        "logs": _logs(recipe, outputs) / "self-critical",
        "seed": recipe.seed,
    }
    cider_before = validation_cider()
    options |= {"precision": experiment.precision, "encoder_rate": experiment.training.encoder_rate}
    rewards = fit_self_critical(decoder, batches, validation_cider, recipe.folder, **options)

    metadata = store.read_manifest(before.folder / store.MANIFEST)["training"]
    metadata |= {"seconds": round(metadata["seconds"] + float(rewards["seconds"].sum()), 1), "commit": commit}
    metadata["self_critical"] = {"val_score_before": cider_before, "history": rewards.to_dict("records")}
    return decoder, training_history(before, outputs), metadata


def _with_new_nouns(recipe: Recipe, outputs: Outputs) -> _Fitted:
    """The same weights, with the whole list of nouns."""
    trained = recipe.before_new_nouns
    assert trained is not None
    return _with_weights(recipe, outputs, trained, _weights(trained_model(trained, outputs)))


def _reverted(recipe: Recipe, outputs: Outputs) -> _Fitted:
    """A weighted mean of the weights before and after self-critical training (Wortsman et al., 2022)."""
    stages, share = (recipe.before_self_critical, recipe.before_reverting), recipe.experiment.self_critical.revert
    before, after = (_weights(trained_model(stage, outputs)) for stage in stages)
    weights = [share * old + (1 - share) * new for old, new in zip(before, after, strict=True)]
    return _with_weights(recipe, outputs, recipe.before_reverting, weights)


def _with_weights(recipe: Recipe, outputs: Outputs, trained: Recipe, weights: Sequence[Any]) -> _Fitted:
    """The recipe's decoder with these weights, and the history of the training that they came from."""
    decoder = _untrained(recipe, _features(recipe, outputs, photos_of(recipe.corpus.validation)))
    _set_weights(decoder, weights)
    return decoder, training_history(trained, outputs), store.read_manifest(trained.folder / store.MANIFEST)["training"]


def _weights(model: Captioner) -> list[Any]:
    return [weight.numpy() for weight in learned(model.decoder.weights)]


def _set_weights(decoder: Decoder, weights: Sequence[Any]) -> None:
    for variable, value in zip(learned(decoder.weights), weights, strict=True):
        variable.assign(value)


def _copy_all_but_words(weights: Sequence[Any], decoder: Decoder) -> None:
    """Those with a row or a column for each word differ in shape."""
    for variable, value in zip(learned(decoder.weights), weights, strict=bool(weights)):
        if variable.shape == value.shape:
            variable.assign(value)


def _copy_with_room_for_new_words(weights: Sequence[Any], decoder: Decoder) -> None:
    """The new words come last, and keep their fresh weights."""
    for variable, value in zip(learned(decoder.weights), weights, strict=bool(weights)):
        grown = np.array(variable.numpy())
        grown[tuple(map(slice, value.shape))] = value
        variable.assign(grown)


def _batches(recipe: Recipe, outputs: Outputs, split: str, size: int) -> CaptionBatches:
    examples, vocabulary, cleaning = recipe.corpus.splits[split], recipe.vocabulary, recipe.experiment.text.cleaning
    texts = recipe.training_captions if split == "train" else [each.captions for each in examples]
    captions = [[vocabulary.encode_caption(caption, cleaning) for caption in some] for some in texts]
    mirrored = _mirrored(recipe, outputs) if split == "train" else None
    features = _features(recipe, outputs, photos_of(examples)).as_stored()
    kind = GroupedBatches if _is_large(recipe.experiment) else CaptionBatches
    return kind(features, captions, size, mirrored and mirrored.as_stored(), vocabulary.special_tokens.pad)


def _is_large(experiment: Experiment) -> bool:
    """Whether reading a photo is so much work that its captions should share it."""
    return isinstance(experiment.decoder, LanguageConfig) or experiment.training.encoder_layers > 0


def _features(recipe: Recipe, outputs: Outputs, photos: Sequence[Path]) -> Features:
    return features_of(recipe.experiment, photos, recipe.data, outputs)


def _mirrored(recipe: Recipe, outputs: Outputs) -> Features | None:
    if not recipe.experiment.training.mirror:
        return None
    return features_of(recipe.experiment, photos_of(recipe.corpus.train), recipe.data, outputs, mirrored=True)


def _label(recipe: Recipe) -> str:
    return f"{recipe.experiment.name}, seed {recipe.seed}"


def _logs(recipe: Recipe, outputs: Outputs) -> Path:
    return outputs.logs / recipe.experiment.name / f"seed{recipe.seed}"


def _untrained(recipe: Recipe, features: Any, number_format: str = "float32") -> Decoder:
    keras.utils.set_random_seed(recipe.seed)
    config, vectors = recipe.experiment.decoder, recipe.vectors.matrix
    if recipe.experiment.training.encoder_layers:
        decoder = new_decoder_with_blocks(config, vectors, View.of(recipe.experiment), number_format)
    else:
        decoder = new_decoder(config, vectors, features.shape[-1], number_format)
    decoder.special_tokens = recipe.vocabulary.special_tokens
    if recipe.nouns:
        decoder.offer(recipe.nouns, recipe.vocabulary)
    return decoder


def _captioner(recipe: Recipe, decoder: Decoder) -> Captioner:
    encoder = (encoder_spec(recipe.experiment.encoder), recipe.encoder_key)
    return Captioner(decoder, recipe.vocabulary, encoder, recipe.experiment.search, recipe.nouns)


def _save(recipe: Recipe, decoder: Decoder, history: pd.DataFrame, metadata: dict[str, Any]) -> None:
    where = {
        "device": devices.device(),
        "backend": devices.backend(),
        "precision": devices.number_format(recipe.experiment.precision),
        "hardware": provenance.hardware(),
        "finished": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
    }
    metadata = where | metadata if recipe.before_new_nouns else metadata | where  # adding nouns is not training
    folder = recipe.folder
    shutil.rmtree(folder / "captions", ignore_errors=True)  # those of a model that was damaged
    recipe.seen.write(folder / SEEN)
    store.write_csv(folder / HISTORY, history)
    details = {"code": recipe.code_to_record, "text": recipe.experiment.text, "training": metadata}
    details["made_from"] = recipe.made_from
    write_model(_captioner(recipe, decoder), folder, fingerprint=recipe.fingerprint, **details)
    recipe.write_card()
    (folder / CHECKPOINT).unlink(missing_ok=True)
    shutil.rmtree(folder / "tasks", ignore_errors=True)
