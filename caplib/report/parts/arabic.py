"""The numbers and verdicts of the Arabic study. Its tables are in arabic_tables.py."""

import numpy as np

from caplib.encoders.specs import encoder_title
from caplib.evaluation.results import System
from caplib.evaluation.tables import vectors_name
from caplib.report.answers import Answer, answered
from caplib.report.evidence import Evidence
from caplib.report.parts import arabic_tables
from caplib.studies.arabic import BASELINE, BOTH, CONTROL, ENGLISH, NAMES, PUBLISHED, QUESTIONS, SIZES

PAPER = "arabic"
BESIDE = (ENGLISH,)


class ArabicStudy:
    """All that was run of the study. A model or a comparison that was not run is None."""

    tables = arabic_tables
    published_epochs = SIZES["full"].training.epochs
    # In BLEU-4 times 100.
    published_gain_over_baseline = PUBLISHED[BOTH][1] - PUBLISHED[BASELINE][1]
    published_gain_over_control = PUBLISHED[BOTH][1] - PUBLISHED[CONTROL][1]

    def __init__(self, evidence: Evidence) -> None:
        self.systems = evidence.take(NAMES)
        by_name = {system.name: system for system in self.systems if system.name in NAMES}
        self.models = list(by_name.values())
        self.baseline, self.control, self.both = (by_name.get(name) for name in (BASELINE, CONTROL, BOTH))
        self.english = evidence.systems.get(ENGLISH)
        by_pair = {(a, b): Answer.of(by_name.get(a), by_name.get(b)) for a, b in QUESTIONS.values()}
        self.questions = answered({question: by_pair[pair] for question, pair in QUESTIONS.items()})
        self.side_task_gain, self.vector_gain = by_pair[BOTH, CONTROL], by_pair[CONTROL, BASELINE]
        self.alternating_gain = Answer.of(by_name.get("arabic-both-alternating"), self.control)
        self.vgg_gain = None
        if answer := Answer.of(by_name.get("arabic-vgg"), self.baseline):
            sides = (answer.first, answer.second)
            self.compared_encoders = [encoder_title(side.facts["settings"]["encoder"]) for side in sides]
            if self.compared_encoders[0].startswith("VGG"):  # and not a stand-in
                self.vgg_gain = answer

        settings = [model.facts["settings"] for model in self.models]
        self.epochs = max(each["training"]["epochs"] for each in settings)
        self.on_flickr8k_alone = all(each["corpus"] == "flickr8k-arabic" for each in settings)
        self.pretrained_vectors = [name for name in map(vectors_name, settings) if name != "learned"]
        self.has_stand_in_vectors = any("stand-in" in name for name in self.pretrained_vectors)
        self.has_side_tasks = any(arabic_tables.side_tasks(model) for model in self.models)

    @property
    def largest_other_difference(self) -> str | None:
        """The question with the largest difference, unless it is one of the two that the paper always answers."""
        largest = max(self.questions, key=lambda question: abs(self.questions[question].difference))
        return None if QUESTIONS[largest] in ((BOTH, CONTROL), (CONTROL, BASELINE)) else largest


def side_task_accuracy(system: System) -> tuple[float, float] | None:
    """The mean accuracy on the side tasks once they are learned, and after the captions."""
    seeds = [seed for task in arabic_tables.side_tasks(system).values() for seed in task if seed.get("learned")]
    if not seeds:
        return None
    return float(np.mean([seed["learned"] for seed in seeds])), float(np.mean([seed["after"] for seed in seeds]))
