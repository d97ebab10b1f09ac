"""What the results of a user's study mean, and how far they reach."""

from caplib.report.answers import Answer, mean
from caplib.report.evidence import baseline
from caplib.report.findings import Findings, groups_text
from caplib.report.methods import changes, reading
from caplib.report.paper import Paper
from caplib.report.prose import listed
from caplib.studies.study import ASKABLE_BASELINES

_ENOUGH = 10  # photos with new captions, for a score on them alone


def write(paper: Paper, findings: Findings) -> None:
    for question in findings.questions:
        paper.say("Discussion", in_words(findings, question), *_why(findings, question))
    if setbacks := findings.setbacks():
        paper.say(
            "Discussion",
            *setbacks,
            "On few photos, or on some kinds alone, a model can forget more than it learns. "
            "Fewer epochs or a lower rate may help.",
        )
    _memory(paper, findings)
    _limits(paper, findings)


def in_words(findings: Findings, question: str) -> str:
    """A verdict without its figures."""
    answer, groups = findings.answers[question], findings.questions[question]["on"]
    first, second, where = answer.first.title, answer.second.title, f" on {groups_text(groups)}" if groups else ""
    return answer.pick(
        f"{first} scores higher than {second}{where}.",
        f"{first} scores lower than {second}{where}.",
        f"We cannot tell whether {first} is better than {second}{where}.",
    )


def _why(findings: Findings, question: str) -> list[str]:
    answer, facts = findings.answers[question], findings.facts
    a, b = answer.first.name, answer.second.name
    if {a, b} & ASKABLE_BASELINES.keys():
        return reading(answer, [])
    changed = changes(answer.first, answer.second)
    if answer.first.trained and answer.second.trained and _photos(findings, a) != _photos(findings, b):
        changed = ["its training photos", *changed]
    if facts["starts"].get(a) == b or facts["starts"].get(b) == a:
        ours, theirs = (
            side.facts["settings" if side.trained else "source"]["search"] for side in (answer.first, answer.second)
        )
        search = "Their searches differ too, which may explain a small part of a difference." * (ours != theirs)
        return ["This compares one model before and after its training on our photos.", search, *reading(answer, [])]
    sentences = reading(answer, changed)
    if facts["controls"].get(b) == a:
        sentences.append(_elsewhere(findings, a, b))
    if any(side.facts.get("source", {}).get("kind") == "vision-language" for side in (answer.first, answer.second)):
        sentences.append(
            "CIDEr rewards the wording of our references, which a prompted model has never seen. Its captions may be "
            "true and still score low."
        )
    return sentences


def _photos(findings: Findings, name: str) -> object:
    """Equal for two systems that train on the same photos."""
    return set(findings.facts["train_on"].get(name, ())), findings.facts["subsets"].get(name)


def _elsewhere(findings: Findings, name: str, control: str) -> str:
    """What training on some groups does on the others."""
    own = findings.facts["train_on"][name]
    others = [group for group in findings.facts["groups"].values() if group not in own]
    if not others:
        return ""
    first, second = (findings.on_groups(findings.systems[each], set(others)) for each in (name, control))
    return (
        f"On the {len(others):,} test photos of the other groups, {first.title} scores {mean(first):.1f} and its "
        f"control {mean(second):.1f}."
    )


def _memory(paper: Paper, findings: Findings) -> None:
    best, nearest = findings.best, baseline(findings.with_baselines, "nearest")
    new = findings.facts["photos_with_new_captions"]
    sentences = []
    if findings.many_repeats:
        sentences += [
            findings.repeats(),
            "A system can therefore score well by repeating a training caption, and these scores may overstate how "
            "well it would describe new scenes.",
        ]
        if len(new) >= _ENOUGH:
            sentences.append(
                f"On the {len(new):,} test photos that have no such caption, {best.title} scores "
                f"{mean(best.on(set(new))):.1f}, against {mean(best):.1f} on all."
            )
    if (answer := Answer.of(best, nearest, findings.confidence_of_best)) and answer.direction < 1:
        sentences.append(
            f"Copying a caption of the nearest training photo scores {mean(answer.second):.1f}, and we have not shown "
            "that any system here does better than that."
        )
    paper.say("Discussion", *sentences)


def _limits(paper: Paper, findings: Findings) -> None:
    facts, systems = findings.facts, findings.systems.values()
    unknown = [s.title for s in systems if s.facts.get("source", {}).get("kind") in ("predictions", "vision-language")]
    paper.say(
        "Limits",
        f"All results are from one split of one data set, with {facts['sizes']['test']['photos']:,} test photos.",
        "A pretrained encoder may have seen some of them." * any(s.trained for s in systems),
        f"We cannot check whether {listed(unknown, 'or')} was trained on them." if unknown else "",
        "A system that we did not train counts as fixed, so its interval covers the test photos alone."
        * any(not s.trained for s in systems),
        "A control is one draw of photos, and no interval covers the luck of that draw." * bool(facts["controls"]),
        "The preferences are those of our raters, and others may choose otherwise." * bool(facts.get("ratings")),
    )
