"""What a chat model puts around its answer is removed with a note, and a person's own words stay."""

import json
import warnings

import pytest

from caplib.data.own import read_captions
from caplib.errors import CaplibError, InputWarning
from caplib.evaluation import score
from caplib.evaluation.files import read_results

KNOWN = {
    "a.jpg": ["An owl sits in a barn.", "A pale owl rests on a beam."],
    "b.jpg": ["Three cyclists climb a hill.", "Cyclists ride up a steep road."],
    "c.jpg": ["Smoke rises from a chimney.", "A brick chimney gives off smoke."],
}
SAID = {"a.jpg": "An owl rests in a barn.", "b.jpg": "Cyclists climb a steep hill.", "c.jpg": "Smoke from a chimney."}
RIGHT = score(SAID, KNOWN, meteor=False)
ASK = "Describe the scene."

WRAPPINGS = [
    "<think>\nIt could be a bird.\n</think>\n\n@",
    "It could be a bird.</think>@",
    "@ <reasoning>It could be a bird.</reasoning>",
    "[THINK]It could be a bird.[/THINK]@",
    "<think>" + "Or a cat? " * 900 + "</think>@",
    "<think>Perhaps.</think> <answer><|begin_of_box|>@<|end_of_box|></answer>",
    "<SUMMARY>I will look.</SUMMARY><REASONING>So.</REASONING><CONCLUSION>@</CONCLUSION>",
    "<|channel|>analysis<|message|>Look.<|end|><|start|>assistant<|channel|>final<|message|>@<|return|>",
    "analysisWe need a caption.assistantfinal@",
    f"<|im_start|>system\nHi.<|im_end|>\n<|im_start|>user\n<|image|>{ASK}<|im_end|>\n<|im_start|>assistant\n@",
    f"system\nYou are a helpful assistant.\nuser\n{ASK}\nassistant\n@",
    f"<|start_header_id|>user<|end_header_id|>\n\n{ASK}<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n@",
    f"user\n\n{ASK}assistant\n\n@",
    f"<bos><start_of_turn>user\n<start_of_image>{ASK}<end_of_turn>\n<start_of_turn>model\n@<end_of_turn>",
    f"user\n\n\n{ASK}\nmodel\n@",
    f"<|user|>\n<|image_1|>\n{ASK}<|end|>\n<|assistant|>\n@<|end|>",
    f"<｜User｜>{ASK}<｜Assistant｜>@<｜end▁of▁sentence｜>",
    f"[INST] <image>\n{ASK} [/INST] @</s>",
    f"A chat between a user and an assistant. USER: <image>\n{ASK} ASSISTANT: @",
    "User:<image>one line please<end_of_utterance>\nAssistant: @",
    "USER: one line please ASSISTANT: @",
    f"### Instruction:\n{ASK}\n\n### Response:\n@",
    "@\nUSER: And the weather?\nASSISTANT: It is dry.",
    "Question: what is shown? Answer: @",
    "caption en\n@",
    f"{ASK} @",
    f"user {ASK} assistant @",
    "@<|eot_id|><|start_header_id|>assistant<|end_header_id|>",
    "Beschreibe das Foto.\n@",
    "Sure! @",
    "# @",
    "**@**",
    "*@*",
    "`@`",
    "## Description\n\n- __@__ 🦉",
    "**Caption:** @",
    'Sure! Here is a short caption for the photo:\n\n> "@"\n\nLet me know if you want another.',
    '```json\n{"caption": "@", "confidence": 0.9}\n```',
    '<think>So.</think>{"alt": "@"}',
    "</s><s><MORE_DETAILED_CAPTION>@<loc_12></s>",
]


def saved(folder, captions, **more):
    entries = [{"image": photo, "caption": caption, **more} for photo, caption in captions.items()]
    (path := folder / "captions.json").write_text(json.dumps(entries))
    return path


@pytest.mark.parametrize("wrapping", WRAPPINGS, ids=lambda text: ascii(text[:30]))
def test_a_wrapped_answer_scores_as_the_answer_alone(tmp_path, wrapping):
    path = saved(tmp_path, {photo: wrapping.replace("@", caption) for photo, caption in SAID.items()})
    with pytest.warns(InputWarning, match="entry 1: removed .* from 3 captions"):
        assert score(path, KNOWN, meteor=False) == RIGHT


def test_a_result_loses_the_prompt_that_its_row_gives(tmp_path):
    path = saved(tmp_path, {p: f"In ten words {c}" for p, c in SAID.items()}, prompt="<image>\nIn ten words")
    with pytest.warns(InputWarning, match="echoed prompt"):
        assert score(path, KNOWN, meteor=False) == RIGHT


def test_reasoning_that_never_ends_leaves_no_caption(tmp_path):
    with pytest.warns(InputWarning, match="reasoning from 1 caption"):
        found = read_captions(saved(tmp_path, SAID | {"b.jpg": "<think>Wheels, so perhaps"}))
    assert [each.caption for each in found] == [SAID["a.jpg"], "", SAID["c.jpg"]]


def test_peoples_own_words_and_signs_stay(tmp_path):
    captions = [
        "Assistant referee raises a flag.",
        "A shop assistant: tired, but smiling",
        "user manual beside an assistant",
        "A screen that says USER: guest",
        "Model poses beside a 2*3*4 cm box",
        "A: the left lung. B: the right lung (*)",
        "# 5 passes to #7",
        "A file named my_best_photo on a screen",
        "A 5* hotel and a 3* inn",
        "<PERSON> waves 🙂",
        "Here is a harbour at dusk: boats and gulls",
        "A ``quiet'' sign [left] (top)",
        "- 4 degrees on a thermometer",
    ]
    with warnings.catch_warnings(action="error"):
        found = read_captions(saved(tmp_path, {f"{n}.jpg": caption for n, caption in enumerate(captions)}))
    assert [each.caption for each in found] == captions


def test_a_first_sentence_that_all_captions_share_stays(tmp_path):
    reports = {photo: f"The lungs are clear.\n{caption}" for photo, caption in SAID.items()}
    assert all(each.caption.startswith("The lungs") for each in read_captions(saved(tmp_path, reports)))


def test_a_looping_result_is_shortened_and_a_reference_of_that_length_is_refused(tmp_path):
    path = saved(tmp_path, SAID | {"c.jpg": "smoke and " * 600})
    with pytest.warns(InputWarning, match=r'"c.jpg" has 5,999 characters'):
        found = score(path, KNOWN, meteor=False)
    assert found["CIDEr"] == pytest.approx(score(SAID | {"c.jpg": ""}, KNOWN, meteor=False)["CIDEr"])
    with pytest.raises(CaplibError, match=r"entry 3.*limit"):
        score(SAID, path, meteor=False)


def test_caplibs_own_predictions_are_read_back_exactly(tmp_path):
    written = {"1": "**an  owl** <end>", "2": "['a', 'b']", "3": "Assistant: 7", "4": ""}
    path = tmp_path / "predictions.json"
    path.write_text(json.dumps([{"image_id": int(key), "caption": caption} for key, caption in written.items()]))
    assert read_results(path) == written
