"""The jobs that encode experiments' photos. None of it needs Keras until they run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from caplib import store
from caplib.config import Experiment
from caplib.data import Corpus
from caplib.data.corpora import DataFolder
from caplib.encoders import cache
from caplib.encoders.specs import View, cache_key, encoder_spec
from caplib.folders.outputs import Outputs
from caplib.systems.plan import Job
from caplib.systems.trained.needs import photos_to_encode

_WORTH_A_PROCESS = 5e12  # operations, which take a laptop about half a minute
# An experiment, with its photos by the suffix of their features' key.
_Wanted = tuple[Experiment, Mapping[str, Sequence[Path]]]


def encoding_jobs(experiments: Iterable[tuple[Experiment, Corpus]], data: DataFolder, outputs: Outputs) -> list[Job]:
    """A job for each encoder, whose experiments share the frozen layers' work. A download comes first if needed."""
    by_encoder: dict[str, list[_Wanted]] = defaultdict(list)
    for experiment, corpus in experiments:
        by_encoder[encoder_spec(experiment.encoder).key].append(
            (experiment, photos_to_encode(experiment, corpus, data))
        )
    jobs = []
    for key, wanted in by_encoder.items():
        encoder = wanted[0][0].encoder
        spec, (photos, disk) = encoder_spec(encoder), _missing_features(wanted, data)
        operations = photos * spec.architecture.operations
        in_worker = isinstance(encoder, str) and operations > _WORTH_A_PROCESS  # a worker has no function of the user's
        encode = partial(_encode, wanted, data, outputs)
        if disk:
            jobs.append(Job("download", key, spec.download))
        jobs.append(Job("encode", key, encode, partial(float, operations), disk, photos, key if in_worker else ""))
    return jobs


def _encode(wanted: Sequence[_Wanted], data: DataFolder, outputs: Outputs) -> None:
    from caplib.systems.trained.features import cache_features

    cache_features(wanted, data, outputs)


def _missing_features(wanted: Sequence[_Wanted], data: DataFolder) -> tuple[int, float]:
    """How many photos one encoder has yet to encode, and the bytes that this adds, at two for each value."""
    frozen: dict[tuple[str, int, int], set[Path]] = defaultdict(set)
    fine_tuned: dict[object, tuple[Experiment, set[Path]]] = {}
    for experiment, by_suffix in wanted:
        view = View.of(experiment)
        for suffix, photos in by_suffix.items():
            if experiment.fine_tuned:
                fine_tuned.setdefault((experiment.finetune, suffix), (experiment, set()))[1].update(photos)
            else:
                frozen[cache_key(view.key + suffix, experiment.precision), view.values, view.trained_blocks].update(
                    photos
                )
    by_cut, disk = defaultdict[int, int](int), 0.0  # each place where the encoder is cut needs a pass of its own
    for (key, values, blocks), some in frozen.items():
        has_cache = (store.home() / "features" / key).is_dir()  # without one, no photo need be read
        count = len(cache.missing(key, list(some), any_code=True)) if has_cache else len(some)
        by_cut[blocks], disk = max(by_cut[blocks], count), disk + 2 * values * count
    if fine_tuned:
        needed = sum(_fine_tuning_bytes(experiment, len(some), data) for experiment, some in fine_tuned.values())
        disk += max(0, needed - _fine_tuned_so_far(wanted[0][0]))
    return sum(by_cut.values()), disk


def _fine_tuning_bytes(experiment: Experiment, photos: int, data: DataFolder) -> float:
    """The frozen layers' cached output, the weights and their momentum in two checkpoints, and the new features."""
    sizes, width = encoder_spec(experiment.encoder).architecture.tuning, experiment.finetune.width
    pictures = sum(len(split.photos) for split in data.task_photos("people"))
    weights = sizes.weights + (sizes.entering + width) * width
    return 2 * sizes.trunk_values * pictures + 4 * 4 * weights + 2 * width * photos


def _fine_tuned_so_far(experiment: Experiment) -> int:
    """The bytes that fine-tuning this encoder has already left on the disk."""
    spec, home = encoder_spec(experiment.encoder), store.home()
    folders = {*home.glob(f"*/{spec.prefix}-people-*"), *home.glob(f"features/{spec.key}-trunk*")}
    return sum(file.stat().st_size for folder in folders for file in folder.glob("[!.]*") if file.exists())
