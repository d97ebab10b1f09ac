"""What a reader needs before any study."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from scipy.stats import binomtest

from caplib.evaluation.tables import Table, demo_notes
from caplib.report.evidence import Evidence
from caplib.report.paper import Paper, cite, table_ref

__all__ = ["learning_table"]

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
    for name in ("classic_thresholds", "classic_keypoints", "classic_repeatability", "pretrained_samples"):
        paper.copy(evidence.picture(name))
    if learned := evidence.data("classic-learning"):
        paper.paragraph("Background", table_ref("classic_learning"), " sets designed features beside learned ones.")
        caption = "Naming a photo's main subject from designed and from learned features."
        paper.table("Background", "classic_learning", learning_table(learned), caption)
    paper.paragraph(
        "Background",
        "A decoder turns those features into a sentence, one word at a time. In the merge architecture ",
        cite("tanti"),
        " a recurrent network reads only the words so far, and the photo joins its output just before the next word "
        "is chosen. It is small enough to train many times, which a sound comparison needs.",
    )


def learning_table(facts: Mapping[str, Any]) -> Table:
    """From lesson 25's count of right answers, for each kind of feature and each classifier.

    >>> facts = {"trained": 400, "tested": 100, "classes": ["dog", "bus"], "profile": "mini"}
    >>> learning_table(facts | {"right": {"HOG": {"SVM": 70}}}).cells.values.tolist()
    [['SVM', '70 [60, 78]']]
    """

    def accuracy(right: int) -> str:
        low, high = binomtest(right, facts["tested"]).proportion_ci(method="wilson")
        return f"{100 * right / facts['tested']:.0f} [{100 * low:.0f}, {100 * high:.0f}]"

    notes = [
        f"Accuracy in % on {facts['tested']} held-out photos, with 95% Wilson intervals, after training on "
        f"{facts['trained']}. The classes are {', '.join(facts['classes'])}; guessing gives "
        f"{100 / len(facts['classes']):.0f}. No classifier is tuned."
    ]
    notes += demo_notes(facts["profile"])
    return Table(pd.DataFrame(facts["right"]).map(accuracy).reset_index(names="Classifier"), tuple(notes))
