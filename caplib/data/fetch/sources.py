"""Where each data set is published, how large it is and on what terms. A checksum is given where one is published."""

from dataclasses import dataclass
from pathlib import Path

from caplib.errors import Setting


@dataclass(frozen=True)
class Download:
    """A file that goes `into` a folder below the data folder.

    Of a zip, the entries that match `keep` are unpacked, and `proof` is a pattern that one of them must match.
    Without a proof, the file is kept as it is. The `mirrors` are tried in turn when `url` fails.
    """

    url: str
    megabytes: int
    into: str
    proof: str = ""
    keep: str = "*"
    md5: str = ""
    mirrors: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


@dataclass(frozen=True)
class Dataset:
    """`sign` is a pattern of a path that a data folder has when it holds the set."""

    terms: str
    sign: str
    downloads: tuple[Download, ...] = ()
    afterwards: str = ""

    @property
    def megabytes(self) -> int:
        return sum(download.megabytes for download in self.downloads)

    def is_in(self, data: Path) -> bool:
        return any(data.glob(self.sign))


def _coco(year: int, **megabytes: int) -> Dataset:
    site, keep = "http://images.cocodataset.org", f"annotations/[ci]*_*{year}.json"  # captions and instances
    notes = Download(f"{site}/annotations/annotations_trainval{year}.zip", 253, "coco", keep, keep)
    pools = {f"{pool}{year}": size for pool, size in megabytes.items()}
    photos = (Download(f"{site}/zips/{pool}.zip", size, "coco", f"{pool}/*.jpg") for pool, size in pools.items())
    terms = "Annotations under CC BY 4.0; the photos keep their Flickr owners' terms. cocodataset.org/#termsofuse"
    return Dataset(terms, f"coco/{next(iter(pools))}", (notes, *photos))


_FLICKR8K = "https://github.com/jbrownlee/Datasets/releases/download/Flickr8k"
_GITHUB, _TEXT = "https://raw.githubusercontent.com", "flickr8k/Flickr8k_text"
_ELJUNDI = f"{_GITHUB}/ObeidaElJundi/Arabic-Image-Captioning/b423ed82cbaee92e67da55a3c5912f5c4cae8492/data"
_ALSAYED = f"{_GITHUB}/AshwagAlsayed/aic-flickr8k-rev/81e707c4a63446d10ac5d1f3d6d1ec6aa2d6dedf/data"
_STANFORD = "http://vision.stanford.edu/Datasets"
_CIFAR = "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz"  # the Python version is a pickle

DATASETS = {
    "coco-val2017": _coco(2017, val=816),
    "coco2017": _coco(2017, train=19_337, val=816),
    "coco2014": _coco(2014, train=13_511, val=6_645),
    "flickr8k": Dataset(
        "For research and teaching; the photos keep their Flickr owners' terms. Cite Hodosh et al. 2013.",
        f"{_TEXT}/Flickr8k.token.txt",
        (
            Download(
                f"{_FLICKR8K}/Flickr8k_Dataset.zip",
                1_116,
                "flickr8k",
                "Flicker8k_Dataset/*.jpg",
                md5="f18a1e2920de5bd84dae7cf08ec78978",
            ),
            Download(
                f"{_FLICKR8K}/Flickr8k_text.zip", 3, _TEXT, "Flickr8k.token.txt", md5="bf6c1abcb8e4a833b7f922104de18627"
            ),
        ),
    ),
    "flickr8k-arabic": Dataset(
        "Captions alone, for flickr8k's photos. Cite ElJundi et al. 2020 and Alsayed et al. 2023.",
        f"{_TEXT}/flickr8k-rev.txt",
        (
            Download(f"{_ELJUNDI}/Flickr8k_text/Flickr8k.arabic.full.txt", 3, _TEXT),
            Download(f"{_ALSAYED}/Flickr8k_text/flickr8k-rev.txt", 4, _TEXT),
        ),
    ),
    "cifar100": Dataset(
        "No licence is stated. Cite Krizhevsky 2009.",
        "cifar100/train",
        (Download(_CIFAR, 169, "cifar100", md5="03b5dce01913d631647c71ecec9e9cb8"),),
    ),
    "stanford40": Dataset(
        "For research; the photos keep their owners' terms. Cite Yao et al. 2011.",
        "stanford40/ImageSplits/train.txt",
        (
            Download(f"{_STANFORD}/Stanford40_JPEGImages.zip", 790, "stanford40", "JPEGImages/*.jpg"),
            Download(f"{_STANFORD}/Stanford40_ImageSplits.zip", 1, "stanford40", "ImageSplits/train.txt"),
        ),
    ),
    "glove": Dataset(
        "Public Domain Dedication and License 1.0. Cite Pennington et al. 2014.",
        "vectors/glove.*",
        (
            Download(
                "https://nlp.stanford.edu/data/glove.6B.zip",
                863,
                "vectors",
                "*.50d.txt",
                "glove.6B.[15]*0d.txt",
                mirrors=("https://huggingface.co/stanfordnlp/glove/resolve/main/glove.6B.zip",),
            ),
        ),
    ),
    "aravec": Dataset(
        "Free to use, say its authors. Cite Soliman et al. 2017. It holds a pickle, and loading one can run any code.",
        "vectors/full_uni_*.zip",
        (Download("https://bakrianoo.ewr1.vultrobjects.com/aravec/full_uni_sg_300_twitter.zip", 3_000, "vectors"),),
        f"To use it, pass {Setting('vectors.width', 300)} vectors.aravec={{data}}/vectors/full_uni_sg_300_twitter.zip",
    ),
    "flickr30k": Dataset(
        "For non-commercial research and teaching. Cite Young et al. 2014.",
        "flickr30k/flickr30k-images",
        afterwards="It needs a sign-up, at shannon.cs.illinois.edu/DenotationGraph. Unpack its photos so that they are "
        "in {data}/flickr30k/flickr30k-images, and translate its results_20130124.token as docs/translation.md says.",
    ),
}
