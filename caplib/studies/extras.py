"""The keys of a study file that add to its paper: further metrics, learning curves and the gallery."""

from collections.abc import Collection, Iterable, Mapping

from caplib.config import Experiment
from caplib.data import Corpus
from caplib.data.examples import ImageId
from caplib.data.own.groups import ids_by_name
from caplib.data.own.inspection import Inspection
from caplib.errors import unknown
from caplib.evaluation.metrics import PHOTO_METRICS, Metric
from caplib.evaluation.model_metrics import bert_score, clip_score
from caplib.folders.study_file import Table
from caplib.studies.study import Gallery, OwnData
from caplib.systems.saved_model import SavedModel
from caplib.systems.system import OutsideSystem
from caplib.text.languages import language

MOST_SIZES, MOST_GALLERY_PHOTOS = 10, 24
WITH_ATTENTION = ("attention", "transformer", "copying")  # the kinds of decoder that give attention maps
_METRIC_KEYS = dict.fromkeys(PHOTO_METRICS, ()) | {"BERTScore": ("model", "layer"), "CLIPScore": ("model",)}


def read_metrics(top: Table, lang: str) -> tuple[Metric, ...]:
    """An entry is a name, or a table with a `name` and the `model` to use."""
    given = top.values.get("metrics", [])
    metrics: dict[str, Metric] = {}
    for number, entry in enumerate(given if isinstance(given, list) else [given], 1):
        table = Table(top.file, f"metrics[{number}]", entry if isinstance(entry, dict) else {"name": entry})
        metric = _metric(table, lang)
        if metric.key in metrics:
            raise top.error("metrics", f"{metric.key} is given twice. Keep one.")
        metrics[metric.key] = metric
    return tuple(metrics.values())


def _metric(table: Table, lang: str) -> Metric:
    typed = table.text("name")
    name = next((name for name in _METRIC_KEYS if name.casefold() == typed.casefold()), None)
    if name is None:
        always = " BLEU, METEOR, ROUGE-L and CIDEr are always computed."
        raise table.error("", str(unknown("metric", typed, _METRIC_KEYS)) + always)
    table.allow("name", *_METRIC_KEYS[name])
    model = table.folder_or_hub_name("model") if "model" in table else None
    if name != "BERTScore" and lang != "en" and model is None:
        raise table.error(
            "", f"{name} reads English only, and the captions are in {language(lang).name}. Leave it out."
        )
    layer = table.get("layer", int, None)
    with table.blaming(""):
        if name == "BERTScore":
            return bert_score(model, layer, lang)
        return clip_score(model) if name == "CLIPScore" else PHOTO_METRICS[name]


def read_sizes(systems: Mapping[str, Table], data: OwnData, taken: Collection[str]) -> dict[str, tuple[str, int]]:
    """The points of the learning curves, as `OwnData.sizes`. A system itself is the last point of its curve."""
    points = {}
    for name, table in systems.items():
        given = table.values.get("train_size", [])
        sizes, most = given if isinstance(given, list) else [given], len(data.corpus_of(name).train)
        if "train_size" in table and (not 0 < len(sizes) <= MOST_SIZES or any(type(n) is not int for n in sizes)):
            raise table.error("train_size", f"Give up to {MOST_SIZES} whole numbers of photos, as in [100, 300, 1000].")
        for size in sorted(set(sizes) - {most}):
            if not 2 <= size < most:
                raise table.error("train_size", f"It has {size:,}, and this system can train on 2 to {most:,} photos.")
            if (point := f"{name}-size{size}").casefold() in map(str.casefold, taken):
                raise table.error("train_size", f'This needs the name "{point}", which another system has.')
            points[point] = name, size
    return points


def read_gallery(
    top: Table, corpus: Corpus, inspection: Inspection, systems: Iterable[Experiment | OutsideSystem]
) -> Gallery:
    table = top.table("gallery")
    table.allow("photos", "attention", top=("title", "seeds", "group", "lang", "ratings", "metrics"))
    names = table.texts("photos")
    if len(names) > MOST_GALLERY_PHOTOS:
        raise table.error("photos", f"There are {len(names):,}, and the limit is {MOST_GALLERY_PHOTOS}.")
    ids = ids_by_name(inspection, corpus) if names else {}
    photos = tuple(dict.fromkeys(_test_photo(table, name, ids, corpus) for name in names))
    attention = table.get("attention", bool, False)
    if attention and not any(map(has_attention, systems)):
        raise table.error("attention", f"No system has attention maps. These decoders do: {', '.join(WITH_ATTENTION)}.")
    return Gallery(photos, attention)


def has_attention(system: Experiment | OutsideSystem) -> bool:
    if isinstance(system, Experiment):
        return system.decoder.kind in WITH_ATTENTION
    return isinstance(system, SavedModel) and system.model.decoder.kind in WITH_ATTENTION


def _test_photo(table: Table, given: str, ids: Mapping[str, ImageId], corpus: Corpus) -> ImageId:
    """By its name in the captions file, its id, or its file's name with or without the ending."""
    name = given.strip().replace("\\", "/")
    exact = ids.get(given, ids.get(name))
    found = {}
    for split, examples in corpus.splits.items():
        for example in examples:
            alike = name.casefold() in (str(example.id), example.photo.name.casefold(), example.photo.stem.casefold())
            if example.id == exact or (exact is None and alike):
                found[example.id] = split
    if len(found) != 1:
        fault = f"{len(found)} photos have" if found else "No photo has"
        raise table.error("photos", f'{fault} the name "{given}". Write it as the captions file does.')
    ((photo, split),) = found.items()
    if split != "test":
        raise table.error(
            "photos",
            f'"{given}" is in the {split} set, and the gallery shows test photos alone. To get their list, leave this '
            "key out and run the study with --check.",
        )
    return photo
