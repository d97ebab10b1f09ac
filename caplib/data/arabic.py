"""The Arabic corpora: Flickr8k with the captions that people corrected, and its unions with translated sets.

All test on Flickr8k's official photos, against the three references of ElJundi et al.
"""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from caplib import store
from caplib.data import coco, flickr8k
from caplib.data.examples import Corpus, Example
from caplib.data.union import flickr_id, held_out_ids, unmatched, without_duplicates
from caplib.errors import CaplibError, first_of
from caplib.text import clean
from caplib.text.arabic import has_diacritics, mostly_arabic

__all__ = ["FILES", "file_faults"]

REFERENCES, REVISED = "Flickr8k.arabic.full.txt", "flickr8k-rev.txt"
#: Flickr8k's two files of Arabic captions.
FILES = (REFERENCES, REVISED)
TRANSLATED = Path("arabic")  # what `caplib translate` wrote, under the names of the English files
SENTENCES = Path("vectors", "arabic_sentences.txt.gz")  # text to train word2vec on
COCO = Path("languages", "coco.ar.csv")  # COCO's captions as a model translated them. A data folder may lack it
SHARE = 0.7  # of the combined training photos, as published


def flickr8k_corpus(data: Path) -> Corpus:
    """Training photos have the captions of both files. A caption that is in both counts once."""
    corpus = flickr8k.corpus(data, REFERENCES)
    _check_language(data / flickr8k.TEXT / REFERENCES, (c for example in corpus.train for c in example.captions))
    revised = _read_captions(flickr8k.text_file(data, REVISED))
    if absent := [example.id for example in corpus.train if example.id not in revised]:
        raise CaplibError(f"{REVISED} has no caption of the training photo {first_of(absent)}. Download it again.")
    train = tuple(_with_captions(example, revised[str(example.id)]) for example in corpus.train)
    return replace(corpus, train=train, files=tuple(flickr8k.text_file(data, name) for name in FILES), lang="ar")


def has_coco(data: Path) -> bool:
    return (data / COCO).is_file()


def coco_corpus(data: Path) -> Corpus:
    """The file has the columns image, caption and split. A photo's path is from `data`, and its name gives its id."""
    from caplib.data.own import read_captions  # it loads slowly, and every command imports this module
    from caplib.data.own.annotation import SPLITS

    file, by_split = data / COCO, {split: dict[str, list[str]]() for split in SPLITS}
    for row in read_captions(file, lang="ar"):
        if row.split not in SPLITS or not _coco_id(row.photo):
            raise CaplibError(
                f"{file}, {row.place}: wanted a photo under COCO's name for it, its caption, and train, val or test."
            )
        by_split[row.split].setdefault(row.photo, []).append(row.caption)
    train, validation, test = (
        tuple(Example(_coco_id(photo), data / photo, tuple(captions)) for photo, captions in photos.items())
        for photos in by_split.values()
    )
    _check_language(file, (caption for example in train for caption in example.captions))
    return Corpus(train, validation, test, (file,), "ar")


def _coco_id(photo: str) -> int:
    """The number that ends the name of one of COCO's photos, or else 0."""
    number = Path(photo).stem.rpartition("_")[2]
    return int(number) if number.isdecimal() else 0


def flickr8k_with_coco(data: Path) -> Corpus:
    """Flickr8k, whose training and validation sets gain COCO's. A photo that is in both data sets stays Flickr8k's."""
    base, more = flickr8k_corpus(data), coco_corpus(data)
    train = (*base.train, *without_duplicates(more.train, (*base.validation, *base.test)))
    validation = (*base.validation, *without_duplicates(more.validation, (*base.train, *base.test)))
    return replace(base, train=train, validation=validation, files=(*base.files, *more.files))


def combined_corpus(data: Path, seed: int) -> Corpus:
    """A draw of 70% from the three sets' training photos, each once, and none that Flickr8k validates or tests on."""
    base = flickr8k_corpus(data)
    held_out = held_out_ids(base)
    translated = _read_captions(_translated(data, "Flickr8k.token.txt"))
    from_flickr8k = []
    for example in base.train:
        name = str(example.id)
        from_flickr8k.append((flickr_id(name), _with_captions(example, translated.get(name, ()))))
    union: dict[str, Example] = {}
    for photo, example in (*from_flickr8k, *_flickr30k(data), *_coco(data)):
        if photo not in held_out:
            union[photo] = _with_captions(union.get(photo, example), example.captions)
    drawn = sorted(union, key=lambda photo: store.fingerprint(seed, photo))[: round(SHARE * len(union))]
    names = ("Flickr8k.token.txt", "results_20130124.token", coco.captions_file(data, "train").name)
    files = (*base.files, *(_translated(data, name) for name in names))
    return replace(base, train=tuple(union[photo] for photo in drawn), files=files)


def file_faults(path: str | Path) -> dict[str, int]:
    """Count the faults that reading a token file corrects.

    >>> from caplib.data.demo import demo_data
    >>> faults = file_faults(flickr8k.text_file(demo_data(), FILES[0]))
    >>> all(count >= 0 for count in faults.values())
    True
    """
    path = Path(path).expanduser()
    with warnings.catch_warnings(record=True) as joined:
        warnings.simplefilter("always", flickr8k.BrokenLineWarning)
        captions = [caption for some in _read_captions(path).values() for caption in some]
    return {
        "captions": len(captions),
        "broken_lines": sum(each.category is flickr8k.BrokenLineWarning for each in joined),
        "with_diacritics": sum(map(has_diacritics, captions)),
        "crlf_lines": path.read_bytes().count(b"\r\n"),
    }


def _flickr30k(data: Path) -> Iterator[tuple[str, Example]]:
    for name, captions in _read_captions(_translated(data, "results_20130124.token")).items():
        yield flickr_id(name), Example(name, data / "flickr30k" / "flickr30k-images" / name, captions)


def _coco(data: Path) -> Iterator[tuple[str, Example]]:
    """The first training pool. A COCO id is no Flickr id, so a photo is matched by the address that it came from."""
    pool = coco.first_pool(data, "train")
    path = _translated(data, f"captions_{pool}.json")
    try:
        index = coco.open_coco(path)
        _check_language(path, (note["caption"] for note in index.anns.values()))
        for number, notes in sorted(index.imgToAnns.items()):
            image, captions = index.imgs[number], tuple(note["caption"] for note in notes)
            yield flickr_id(image["flickr_url"]), Example(number, data / "coco" / pool / image["file_name"], captions)
    except (KeyError, TypeError, AttributeError) as error:
        raise unmatched(path) from error


def _translated(data: Path, name: str) -> Path:
    if not (path := data / TRANSLATED / name).is_file():
        raise CaplibError(f"{path} is missing. Make it from the English file: caplib translate {name} --out {path}")
    return path


def _read_captions(path: Path) -> dict[str, tuple[str, ...]]:
    captions = {photo: tuple(some.values()) for photo, some in flickr8k.read_tokens(path).items()}
    _check_language(path, (caption for some in captions.values() for caption in some))
    return captions


def _check_language(path: Path, captions: Iterable[str]) -> None:
    if not mostly_arabic(captions):
        raise CaplibError(f"Most captions in {path} are not Arabic. Is it the right file?")


def _with_captions(example: Example, more: Iterable[str]) -> Example:
    """The example with further captions. Those with the same words count once, and those with none not at all."""
    distinct: dict[tuple[str, ...], str] = {}
    for caption in (*example.captions, *more):
        distinct.setdefault(tuple(clean(caption, lang="ar")), caption)
    return replace(example, captions=tuple(caption for words, caption in distinct.items() if words))
