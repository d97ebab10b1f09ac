"""Further photos of COCO, in the layout and the splits of Karpathy and Fei-Fei (2015). A data folder may lack them."""

from pathlib import Path

from caplib import store
from caplib.data.examples import Corpus, Example
from caplib.errors import CaplibError

CAPTIONS = Path("coco-more", "dataset_coco.json")
_SPLITS = {"train": "train", "restval": "train", "val": "validation", "test": "test"}


def is_in(data: Path) -> bool:
    return (data / CAPTIONS).is_file()


def corpus(data: Path) -> Corpus:
    """The photos are in coco-more/images, or in the folders below it that the file names."""
    file, splits = data / CAPTIONS, {name: list[Example]() for name in _SPLITS.values()}
    try:
        for image in store.read_json(file, without="tokens")["images"]:
            photo = file.parent / "images" / image.get("filepath", "") / image["filename"]
            captions = tuple(sentence["raw"].strip() for sentence in image["sentences"])
            splits[_SPLITS[image["split"]]].append(Example(image["cocoid"], photo, captions))
    except (KeyError, TypeError, AttributeError) as error:
        raise CaplibError(f"{file} is not in Karpathy's layout ({error!r}). Download it again.") from error
    return Corpus(tuple(splits["train"]), tuple(splits["validation"]), tuple(splits["test"]), (file,))
