"""`en-large`, the English captioner that comes with caplib: SmolVLM, fine-tuned with LoRA on COCO and Flickr8k."""

from dataclasses import replace

from caplib.config import Experiment, LanguageConfig, SearchConfig, TextConfig, TrainingConfig, VectorsConfig
from caplib.data import flickr8k
from caplib.data.union import unseen_test_photos
from caplib.studies.study import Study, TestSet, Tuning
from caplib.workspace import Workspace

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"

LARGE = Experiment(
    name="en-large",
    title="Fine-tuned SmolVLM",
    corpus="coco-flickr8k-draw",
    encoder=SMOLVLM,
    text=TextConfig(cleaning="standard", vectors="learned"),
    vectors=VectorsConfig(width=1),
    decoder=LanguageConfig(model=SMOLVLM, side=8, connector=False, window=24),
    training=TrainingConfig(epochs=1, batch_size=20, learning_rate=1e-3, anneal=True, warmup=0.03),
    search=SearchConfig(max_words=24),
)
# The names of its results on two more test sets.
ON_KARPATHY, ON_FLICKR8K = f"{LARGE.name}-on-karpathy", f"{LARGE.name}-on-flickr8k"


def _tuning(workspace: Workspace, _: str) -> Tuning:
    typical = replace(LARGE, training=replace(LARGE.training, typical_captions=2, batch_size=12))
    candidates = {"All five captions": LARGE, "The two most typical": typical}
    searches = [{"length_penalty": penalty} for penalty in (0.0, 1.0)]
    return Tuning({label: workspace.changed(each) for label, each in candidates.items()}, searches)


#: Its own test set is COCO's photos of people, whose labelled objects show what a caption invents.
STUDY = Study(
    "the large English captioner",
    lambda workspace: {LARGE.name: workspace.changed(LARGE)},
    tuning=_tuning,
    other_tests=(
        TestSet("on-karpathy", lambda workspace, model: unseen_test_photos(workspace.data, workspace.corpus(model))),
        TestSet("on-flickr8k", lambda workspace, _: flickr8k.corpus(workspace.data).test),
    ),
)
