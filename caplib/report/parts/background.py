"""What a reader needs before any study."""

from caplib.report.evidence import Evidence
from caplib.report.paper import Paper, cite

__all__: list[str] = []

_CLASSIC = {
    "classic_canny": "Canny's edge detector, stage by stage. Photo: Lav Varshney, CC0.",
    "classic_harris": "The Harris response, and the corners at its peaks.",
    "classic_sift": "SIFT matches after a known rotation or scaling. Solid lines are right and dashed lines wrong.",
}


def write(paper: Paper, evidence: Evidence) -> None:
    paper.paragraph(
        "Background",
        "Early computer vision described a photo by designed features: edges ",
        cite("canny"),
        ", corners ",
        cite("harris"),
        " and keypoints that survive turning and scaling ",
        cite("sift"),
        ". They find the same thing again in another view, but cannot say what kind of thing it is. A caption needs "
        "kinds, so captioners take their features from a network trained to classify ImageNet, such as VGG16 ",
        cite("vgg"),
        " or a ResNet ",
        cite("resnet"),
        ".",
    )
    for name, caption in _CLASSIC.items():
        paper.picture("Background", evidence.picture(name), caption, width=0.72)
    for name in ("classic_thresholds", "classic_keypoints", "pretrained_samples"):
        paper.copy(evidence.picture(name))
    paper.paragraph(
        "Background",
        "A decoder turns those features into a sentence, one word at a time. In the merge architecture ",
        cite("tanti"),
        " a recurrent network reads only the words so far, and the photo joins its output just before the next word "
        "is chosen. It is small enough to train many times, which a sound comparison needs.",
    )
