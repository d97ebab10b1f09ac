"""How much an encoder's features say about a photo, measured without any decoder."""

import numpy as np

from caplib.config import Experiment
from caplib.runs.run import Run
from caplib.systems.baselines import nearest_rows
from caplib.workspace import Workspace

_SAMPLE = 2000  # training photos


def probe_features(workspace: Workspace, experiment: Experiment) -> dict[str, float]:
    """For a COCO experiment: the features' "width", the principal "directions" that hold 90% of their variance, and
    "objects_found": the share of validation photos' labelled objects, people apart, that the nearest training photo
    has too.

    >>> from caplib.studies import people
    >>> workspace = Workspace("demo")
    >>> model3 = people.models(workspace)["model3"]
    >>> probe_features(workspace, model3)["width"]
    512
    """
    run = Run(workspace, experiment)
    train, validation = run.features("train")[:_SAMPLE], run.features("validation")
    vectors = train.mean(axis=(1, 2))
    variances = np.linalg.svd(vectors - vectors.mean(axis=0), compute_uv=False) ** 2
    found = [
        kind in (run.corpus.train[row].objects or ())
        for example, row in zip(run.corpus.validation, nearest_rows(train, validation), strict=True)
        for kind in example.objects or ()
        if kind != "person"
    ]
    return {
        "width": vectors.shape[1],
        "directions": int(np.searchsorted(np.cumsum(variances), 0.9 * variances.sum())) + 1,
        "objects_found": sum(found) / max(1, len(found)),
    }
