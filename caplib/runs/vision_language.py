"""Measuring a vision-language model: its prompt, its captions beside ours, and its answers to questions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from caplib.config import Experiment
from caplib.data import Example, karpathy
from caplib.data.examples import at_most, photos_of, references_of
from caplib.data.questions import Question, labelled_objects
from caplib.data.union import unseen_people, unseen_test_photos
from caplib.errors import CaplibError
from caplib.evaluation import score
from caplib.evaluation.answering import answer_accuracy, blind_guesses
from caplib.evaluation.objects import count_named
from caplib.evaluation.results import System, load_system
from caplib.runs.results import score_system
from caplib.runs.run import seeds_of
from caplib.runs.transfer import score_on
from caplib.studies.modern import PAIRS, VISION_LANGUAGE
from caplib.systems.prompted_model import PromptedModel
from caplib.systems.system import TestData
from caplib.vision_language import VisionLanguageModel
from caplib.workspace import Workspace

_BRIEFLY, _ANSWER_TOKENS = "Give a very brief answer.", 8
_GREY = np.full((224, 224, 3), 128, "uint8")


def try_prompts(
    workspace: Workspace, model: VisionLanguageModel, prompts: Sequence[str], validation: Sequence[Example]
) -> pd.DataFrame:
    """Each prompt's CIDEr on these photos and the mean length of its captions, with the best first.

    >>> trials = try_prompts(workspace, smolvlm, ["Describe this photo."], corpus.validation)  # doctest: +SKIP
    """
    rows, references = [], references_of(validation)
    for prompt in prompts:
        captions = model.caption(photos_of(validation), prompt)
        cider = score(dict(zip(references, captions, strict=True)), references, meteor=False)["CIDEr"]
        rows.append({"prompt": prompt, "CIDEr": cider, "words": np.mean([len(each.split()) for each in captions])})
    workspace.record("prompts", {"model": model.title, "photos": len(validation), "trials": rows})
    return pd.DataFrame(rows).sort_values("CIDEr", ascending=False, ignore_index=True)


def score_beside(
    workspace: Workspace, model: VisionLanguageModel, experiment: Experiment, photos: int = 250
) -> dict[str, tuple[System, System]]:
    """Score an experiment on Flickr8k and a model on the same draw of each test set. Gives the pairs by test set.

    It also records how many of the data folder's things the model names.

    >>> pairs = score_beside(workspace, smolvlm, best)  # doctest: +SKIP
    """
    data, outputs = workspace.data, workspace.outputs
    seeds = seeds_of(workspace, experiment)
    corpus, pairs = seeds[0].recipe.corpus, {}
    tests = corpus.test, unseen_test_photos(data, corpus) if karpathy.is_in(data) else (), unseen_people(data, corpus)
    for (title, (ours, theirs)), test in zip(PAIRS.items(), tests, strict=True):
        if len(drawn := at_most(test, photos)) < 2:
            continue
        for trained in seeds:
            score_on(trained, ours, drawn)
        score_system(outputs, theirs, PromptedModel(model.title, model), TestData(corpus, drawn))
        pairs[title] = load_system(outputs.results / ours), load_system(outputs.results / theirs)
    if things := labelled_objects(data):
        metadata = {"title": model.title, "trained": False, "photos": len(things)}
        named = count_named(model.caption(photos_of(things)), things)
        workspace.record(f"naming-{VISION_LANGUAGE}", metadata | {"named": [named]})
    return pairs


def answer_questions(
    model: VisionLanguageModel, asked: Sequence[Question], known: Sequence[Question]
) -> dict[str, Any]:
    """For `answers_table`: a guess from the `known` questions, the model on a grey picture, and the model on the photo.

    >>> facts = answer_questions(smolvlm, questions[:100], questions[100:])  # doctest: +SKIP
    """
    if model.prompt_role in ("prefix", "none"):
        raise CaplibError(f"{model.title} writes captions and answers no questions. Choose an instruct model.")
    brief = VisionLanguageModel(model.name, max_tokens=_ANSWER_TOKENS)
    answers = brief.answer([(photo, f"{each.text} {_BRIEFLY}") for each in asked for photo in (each.photo, _GREY)])
    answers_by_system = {
        "A guess from the question's first words": blind_guesses(asked, known),
        f"{model.title}, shown a grey picture": answers[1::2],
        model.title: answers[::2],
    }
    accuracies = {
        title: [round(answer_accuracy(answer, each.answers), 4) for answer, each in zip(some, asked, strict=True)]
        for title, some in answers_by_system.items()
    }
    return {"kinds": [each.kind for each in asked], "accuracies": accuracies}
