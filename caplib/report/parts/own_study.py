"""The paper of a user's study: its question, its data and systems, and what they add in their own words."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from caplib.encoders.specs import encoder_title
from caplib.evaluation.intervals import CONFIDENCE
from caplib.evaluation.results import System
from caplib.evaluation.tables import Table, kept_notes
from caplib.report import bibliography
from caplib.report.answers import mean
from caplib.report.evidence import Evidence
from caplib.report.findings import Findings, groups_text
from caplib.report.methods import flat_settings, method, search_text
from caplib.report.paper import Paper, cite
from caplib.report.parts import background, measurement, own_discussion, own_results
from caplib.report.prose import counted, listed, spelled
from caplib.text.languages import language

_FLICKR_AND_COCO = f"the everyday photos of Flickr8k {cite('flickr8k')} and COCO {cite('coco')}"
# What caplib's own captioners have learned from, by their language.
_PRETRAINING = {
    "en": f"English captions of {_FLICKR_AND_COCO}",
    "ar": f"English captions of {_FLICKR_AND_COCO}, and then on Arabic ones of Flickr8k {cite('eljundi', 'alsayed')}",
}
_SEAMS = {"Introduction": "This study", "Related work": "The methods that we use"}
_SEAMS |= {"Method": "Further details", "Results": "Further remarks"}
_IN_ABSTRACT = 4  # questions
_FEW_CHANGES = 6  # settings


def write(paper: Paper, evidence: Evidence) -> None:
    findings = Findings(evidence)
    facts = findings.facts
    paper.title, paper.byline = facts["title"], facts["author"] or paper.byline
    where = evidence.test_set(facts["data"], findings.best)
    background.write(paper, evidence)
    _introduction(paper, findings)
    _data(paper, findings)
    _systems(paper, findings, evidence)
    own_results.write(paper, findings, evidence, where)
    own_discussion.write(paper, findings)
    measurement.write(paper, evidence, questions=len(findings.questions), rated=bool(facts.get("ratings")))
    _summaries(paper, findings)
    paper.bibliography = bibliography.relabelled(facts.get("bibliography", ""))
    for part, text in facts["text"].items():
        _own_text(paper, part, text)


def _introduction(paper: Paper, findings: Findings) -> None:
    facts, systems = findings.facts, findings.systems.values()
    paper.say(
        "Introduction",
        f"We measure {counted(len(systems), 'captioner')} on the data set “{facts['data']}”, whose captions are in "
        f"{language(findings.best.lang).name}: {listed(system.title for system in systems)}.",
        f"We ask {counted(len(findings.questions), 'question')}." if findings.questions else "",
        *(_asked(findings, text, asked) for text, asked in findings.questions.items()),
    )
    if prompted := [source for s in systems if (source := s.facts.get("source", {})).get("kind") == "vision-language"]:
        paper.say(
            "Related work",
            "A vision-language model joins an encoder to a language model, and is trained on very many photos and "
            "texts to follow a written prompt. It can then caption photos with no further training.",
            f"SmolVLM {cite('smolvlm')} is a family of such models that is small enough for a laptop."
            * any("smolvlm" in source["name"].lower() for source in prompted),
        )


def _asked(findings: Findings, text: str, asked: Mapping[str, Any]) -> str:
    if text.endswith(("?", "؟", "？")):
        return text
    first, second = (findings.sides[asked[side]].title for side in "ab")
    return f"Is {first} better than {second}" + (f" on {groups_text(asked['on'])}?" if asked["on"] else "?")


def _data(paper: Paper, findings: Findings) -> None:
    facts = findings.facts
    rows = [
        {"Set": name.capitalize(), "Photos": f"{sizes['photos']:,}", "Captions": f"{sizes['captions']:,}"}
        for name, sizes in facts["sizes"].items()
    ]
    table = paper.table("data", Table(pd.DataFrame(rows)), f"The three sets of “{facts['data']}”.")
    groups = len(set(facts["groups"].values()))
    paper.heading("Method", "Data")
    paper.say(
        "Method",
        f"We use {sum(sizes['photos'] for sizes in facts['sizes'].values()):,} photos of “{facts['data']}”, in three "
        f"sets ({table}). Models learn from the training set, every choice is made on the validation set, and all "
        "systems are scored on the one test set. No photo is in two sets, even at another size.",
        f"By the column “{facts['grouped_by']}”, the test photos fall into {counted(groups, 'group')}." * bool(groups),
        findings.repeats(),
    )


def _systems(paper: Paper, findings: Findings, evidence: Evidence) -> None:
    paper.heading("Method", "Systems")
    first: System | None = None
    for name, system in findings.systems.items():
        if name in findings.facts["controls"]:
            continue
        if not system.trained:
            paper.say("Method", _untrained(system))
            continue
        tried = len(evidence.data(f"tuning-{name}").get("trials", ()))
        paper.say(
            "Method",
            *_start_and_photos(findings, name),
            _how_it_is_made(system, first),
            f"These settings are the best of {spelled(tried)} that we tried on the validation set." * bool(tried),
            _control(findings, name),
        )
        first = first or system
    paper.say("Method", *kept_notes(list(findings.systems.values())))


def _how_it_is_made(system: System, first: System | None) -> str:
    """In full for the first system, and for one that has little in common with it."""
    if first is None:
        return method(system)
    ours, theirs = flat_settings(system), flat_settings(first)
    changed = [f"{key} is {value}" for key, value in ours.items() if theirs.get(key) != value]
    if ours.keys() != theirs.keys() or len(changed) > _FEW_CHANGES:
        return method(system)
    return f"It is built and trained like {first.title}" + (f", except that {listed(changed)}." if changed else ".")


def _start_and_photos(findings: Findings, name: str) -> list[str]:
    facts, system = findings.facts, findings.systems[name]
    start = "random weights"
    if name in facts["starts"]:
        start = f"the weights and words of {findings.systems[facts['starts'][name]].facts['source']['name']}"
    photos = "the whole training set"
    if name in facts["train_on"]:
        count = facts["subsets"][name]["train"]["photos"]
        photos = f"the {count:,} training photos of {groups_text(facts['train_on'][name])}"
    return [
        f"{system.title} starts from {start}, and trains on {photos}, with {counted(len(system.runs), 'seed')}.",
        "It validates on the same groups." * (name in facts["train_on"]),
    ]


def _control(findings: Findings, name: str) -> str:
    control = next((control for control, of in findings.facts["controls"].items() if of == name), None)
    if control is None:
        return ""
    return (
        f"{findings.systems[control].title} has as many photos, drawn from all the groups in proportion. It has the "
        "same settings, so that the kind of photo can be told apart from their number."
    )


def _untrained(system: System) -> str:
    source = system.facts["source"]
    if source["kind"] == "predictions":
        return f"{system.title} was not run by us. We score its captions as the file {source['name']} gives them."
    if source["kind"] == "vision-language":
        return (
            f"{system.title} is the vision-language model {source['name']}, which we do not train. It gets each photo "
            f"with the prompt “{source['prompt']}”, and writes the likeliest next token, {source['max_tokens']} times "
            "at most."
        )
    learned = _PRETRAINING.get(source["pretrained"], source["trained_on"] or "other photos")
    return (
        f"{system.title} is {source['name']} as it was before this study, on the encoder "
        f"{encoder_title(source['encoder'])}. Its {source['decoder']} decoder was trained on {learned}. None of its "
        f"training photos is in our validation or test set. {search_text(source['search'])}"
    )


def _summaries(paper: Paper, findings: Findings) -> None:
    facts, best, count = findings.facts, findings.best, len(findings.systems)
    verdicts = [findings.verdict(question) for question in findings.questions]
    figures = f"CIDEr {mean(best):.1f} and BLEU-4 {mean(best, 'Bleu_4'):.1f}"
    others = [mean(system) for system in findings.systems.values() if system is not best]
    scored = f"{best.title} scores {figures}."
    if others and round(max(others), 1) < round(mean(best), 1):
        scored = f"{best.title} has the highest mean, with {figures}."
    scored = " ".join([scored, *findings.faults])
    unlabelled = findings.confidence == CONFIDENCE and any(", interval" in verdict for verdict in verdicts)
    paper.abstract += [
        f"We measure {counted(count, 'image captioner')} on {facts['sizes']['test']['photos']:,} held-out photos of "
        f"“{facts['data']}”, by how well their captions match the reference captions.",
        "A system that trains on some groups of photos has a control, which trains on as many from all groups."
        * bool(facts["controls"]),
        *verdicts[:_IN_ABSTRACT],
        "That is a 95% interval." * unlabelled,
        scored,
        f"{findings.repeats()} So a high score may come from memory." * findings.many_repeats,
    ]
    paper.say("Conclusion", *(own_discussion.in_words(findings, question) for question in findings.questions), scored)


def _own_text(paper: Paper, part: str, text: str) -> None:
    """Blank lines part the paragraphs, and a line that begins with "# " is a heading."""
    if part == "Abstract":
        paper.abstract.insert(0, " ".join(text.split()))
        return
    blocks = re.split(r"\n\s*\n|^(#+ .*)$", text, flags=re.MULTILINE)
    blocks = [" ".join(block.split()) for block in blocks if block and block.strip()]
    opens = part in ("Introduction", "Related work")  # there, their text comes before ours
    headed = [bool(re.match("#+ ", block)) for block in blocks]
    if opens and any(headed):  # or our paragraphs would stand under their last heading
        blocks.append(f"# {_SEAMS[part]}")
    elif part in _SEAMS and not opens and headed[:1] == [False]:  # or theirs under ours
        blocks.insert(0, f"# {_SEAMS[part]}")
    for block in reversed(blocks) if opens else blocks:
        if heading := re.fullmatch(r"#+ (.*)", block):
            paper.heading(part, heading[1], first=opens)
        else:
            paper.say(part, bibliography.with_citations(block) if paper.bibliography else block, first=opens)
