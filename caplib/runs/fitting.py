"""Training a run's model and saving it in the run's folder."""

import dataclasses
import shutil
import time
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import pandas as pd

from caplib import _provenance, store
from caplib.captioner import Captioner, Decoder, new_decoder
from caplib.training import devices, distribution
from caplib.config import CustomConfig, SearchConfig
from caplib.data.examples import photos_of, references_of
from caplib.data.seen import SEEN
from caplib.decoders.custom import check_decoder
from caplib.encoders.specs import MIRRORED
from caplib.evaluation import score
from caplib.training import tasks
from caplib.training.batches import CaptionBatches
from caplib.training.loop import CHECKPOINT, fit
from caplib.training.objectives import caption_objective
from caplib.training.self_critical import SampledBatches, fit_self_critical

if TYPE_CHECKING:
    from caplib.runs.run import Run

_VALIDATION_BATCH = 128


def fit_run(run: "Run") -> None:
    if not run.experiment.self_critical.epochs:
        _cross_entropy(run)
    elif distribution.leads():
        with distribution.alone():
            _self_critical(run)


def _cross_entropy(run: "Run") -> None:
    experiment, config, commit = run.experiment, run.experiment.training, _provenance.commit()
    train, validation = _batches(run, "train", config.batch_size), _batches(run, "validation", _VALIDATION_BATCH)
    coverage, options = run.vectors.coverage, _options(run)
    if isinstance(experiment.decoder, CustomConfig):
        check_decoder(experiment.decoder, run.vectors.matrix, train.features.shape[-1])
    inherited = Captioner.load(run._start_from).decoder.get_weights() if run._start_from else []
    earlier = run._earlier.train().decoder.get_weights() if run._earlier else []
    with distribution.scope():
        decoder = _untrained(run, train.features)
        for variable, weights in zip(decoder.weights, earlier, strict=bool(earlier)):
            if variable.shape == weights.shape:  # all but those that have a place for each word
                variable.assign(weights)
        for variable, weights in zip(decoder.weights, inherited, strict=bool(inherited)):
            grown = np.array(variable.numpy())  # by the new words, which come last
            grown[tuple(map(slice, weights.shape))] = weights
            variable.assign(grown)
        photos = {task: run.workspace.task_photos(task) for task in experiment.side_tasks}
        side = tasks.SideTasks(experiment, decoder, photos, run._cached)
        side.before_captions(run.folder / "tasks", **options)
        objective = caption_objective(decoder, config, len(train), experiment.precision)
        options |= {"epochs": config.epochs, "patience": config.patience, "beside": side.beside_captions}
        history = fit(objective, train, validation, run.folder, **options)
        side.after_captions()
    if distribution.leads():
        facts = {
            "best_epoch": int(history["epoch"][history["val_loss"].idxmin()]),
            "seconds": round(float(history["seconds"].sum()), 1),
            "vector_coverage": coverage,
            "side_tasks": side.accuracies,
            "commit": commit,
        }
        _save(run, decoder, history, facts)


def _self_critical(run: "Run") -> None:
    """Goes on from the model that cross-entropy left, and keeps the epoch whose greedy captions validate best."""
    experiment, before, commit = run.experiment, run._before_self_critical(), _provenance.commit()
    features, held_out, wanted = run.features("train"), run.features("validation"), references_of(run.corpus.validation)
    kept = before.train().decoder
    decoder = _untrained(run, features)
    decoder.set_weights(kept.get_weights())
    captioner, greedy = _captioner(run, decoder), SearchConfig(beams=1, max_words=experiment.self_critical.max_words)

    def cider() -> float:
        said = dict(zip(wanted, captioner.caption_features(held_out, greedy), strict=True))
        return score(said, wanted, lang=experiment.lang, cleaning=experiment.text.cleaning, meteor=False)["CIDEr"]

    first = slice(experiment.self_critical.references or None)
    references = [[run._words(caption) for caption in example.captions[first]] for example in run.corpus.train]
    batches = SampledBatches(decoder, run.vocabulary, features, references, experiment.self_critical, _mirrored(run))
    options = _options(run)
    options |= {"logs": run._logs / "self-critical", "precision": experiment.precision}
    start, rewards = cider(), fit_self_critical(decoder, batches, cider, run.folder, **options)
    facts = store.read_manifest(before.folder / store.MANIFEST)["training"]
    facts |= {"seconds": round(facts["seconds"] + float(rewards["seconds"].sum()), 1), "commit": commit}
    facts["self_critical"] = {"val_score_before": start, "history": rewards.to_dict("records")}
    kept.set_weights(decoder.get_weights())
    _save(run, kept, before.history(), facts)


def _batches(run: "Run", split: str, size: int) -> CaptionBatches:
    examples, drop = run.corpus.splits[split], run.experiment.text.cleaning == "thesis"
    captions = [[run.vocabulary.encode(run._words(c), drop_unknown=drop) for c in each.captions] for each in examples]
    return CaptionBatches(run.features(split), captions, size, _mirrored(run) if split == "train" else None)


def _mirrored(run: "Run") -> Any:
    return run._cached(photos_of(run.corpus.train), MIRRORED) if run.experiment.training.mirror else None


def _options(run: "Run") -> dict[str, Any]:
    return {"label": f"{run.experiment.name}, seed {run.seed}", "logs": run._logs, "seed": run.seed}


def _untrained(run: "Run", features: Any) -> Decoder:
    keras.utils.set_random_seed(run.seed)
    products = devices.number_format(run.experiment.precision)
    return new_decoder(run.experiment.decoder, run.vectors.matrix, features.shape[-1], products)


def _captioner(run: "Run", decoder: Decoder) -> Captioner:
    experiment = run.experiment
    return Captioner(decoder, run.vocabulary, (experiment.encoder, run._encoder_key), experiment.search)


def _save(run: "Run", decoder: Decoder, history: pd.DataFrame, facts: dict[str, Any]) -> None:
    facts |= {
        "device": devices.device(),
        "precision": devices.number_format(run.experiment.precision),
        "hardware": _provenance.hardware(),
        "finished": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
    }
    run._seen.write(run.folder / SEEN)
    store.write_csv(run.folder / "history.csv", history)
    details = {"lang": run.experiment.lang, "text": dataclasses.asdict(run.experiment.text), "training": facts}
    _captioner(run, decoder)._save(run.folder, fingerprint=run._fingerprint, **details)
    (run.folder / CHECKPOINT).unlink()
    shutil.rmtree(run.folder / "tasks", ignore_errors=True)
