"""The numbers and tables of Flickr8k's study: the merge model, the ladder of later methods, and its highest step."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import pandas as pd

from caplib.evaluation import tables
from caplib.evaluation.answering import answers_table
from caplib.evaluation.comparing import compare_systems
from caplib.evaluation.invented import invented_table
from caplib.evaluation.objects import naming_table
from caplib.evaluation.results import System
from caplib.evaluation.scoring import Scores
from caplib.evaluation.system_faults import fault_notes
from caplib.report.answers import Answer, mean
from caplib.report.evidence import Evidence, titled
from caplib.report.templating import macro_text
from caplib.studies import arabic, captioners, modern
from caplib.studies.flickr8k import NAME as MERGE
from caplib.studies.modern import ARABIC_BEST, ARABIC_ON_COCO, ON_KARPATHY, ON_PEOPLE, PAIRS, STEPS, VISION_LANGUAGE

__all__ = ["beside_table", "ladder_table", "not_human_text"]

PAPER = "later-methods"
BEST = modern.BEST
NAMES = (MERGE, *STEPS, ARABIC_BEST)
# The results of the fine-tuned vision-language model and of the highest step, on each test set.
LARGE_PAIRS = {
    "Flickr8k": (captioners.ON_FLICKR8K, BEST),
    "COCO": (captioners.ON_KARPATHY, ON_KARPATHY),
    "COCO, people": (captioners.LARGE.name, ON_PEOPLE),
}
BESIDE = (
    ARABIC_ON_COCO,
    ON_PEOPLE,
    ON_KARPATHY,
    *(name for pair in PAIRS.values() for name in pair),
    *(large for large, _ in LARGE_PAIRS.values()),
)


def steps_in(evidence: Evidence) -> list[System]:
    return [evidence.systems[name] for name in STEPS if name in evidence.systems]


def arabic_attention_baseline(evidence: Evidence) -> list[System]:
    """The Arabic study's baseline model, if it was run, to stand beside the transformer."""
    model = evidence.all_systems.get(arabic.BASELINE)
    return [titled(model, "Attention baseline")] if model else []


def gains(steps: Sequence[System], changes: Mapping[str, str]) -> dict[str, Answer | None]:
    """Each step against the one below, by the `changes` between them, those of steps that were not run included."""
    names, answers = list(STEPS), {}
    for lower, upper in pairwise(steps):
        between = names[names.index(lower.name) + 1 : names.index(upper.name) + 1]
        answers[" with ".join(changes[name] for name in between)] = Answer.of(upper, lower)
    return answers


def by_outcome(answers: Mapping[str, Answer | None]) -> dict[str, list[str]]:
    """The changes with a clear gain or loss, those that move the score of one seed, and those with no clear effect."""
    outcomes: dict[str, list[str]] = {"gain": [], "loss": [], "one_seed": [], "unclear": []}
    for change, answer in answers.items():
        if answer is None:
            continue
        outcomes[answer.pick("gain", "loss", "unclear", "one_seed")].append(change)
    return outcomes


def reaches(model: System, published: Mapping[str, float]) -> bool:
    return all(mean(model, metric) >= 100 * published[metric] for metric in ("Bleu_4", "CIDEr"))


def naming(evidence: Evidence) -> tuple[tables.Table | None, int]:
    """The table of how often captions name a photo's subject, and its number of photos."""
    ours = [result for name in (*STEPS, captioners.LARGE.name) if (result := evidence.data(f"naming-{name}"))]
    if not ours:
        return None, 0
    theirs = evidence.data(f"naming-{VISION_LANGUAGE}")
    return naming_table([*ours, theirs] if theirs else ours), ours[0]["photos"]


def invented(evidence: Evidence) -> tables.Table | None:
    """How often the Arabic model names a person or a dog that is not there."""
    result = evidence.data(f"invented-{ARABIC_BEST}")
    return invented_table([result]) if result else None


def is_penalised(system: System) -> bool:
    """Whether its reward punished the very faults that the tables count."""
    return bool(system.facts["settings"].get("self_critical", {}).get("unsupported_penalty"))


def beside_vision_language(
    evidence: Evidence, by_test_set: Mapping[str, tuple[str, str]] = PAIRS
) -> dict[str, tuple[System, System]]:
    """Our captioner and a vision-language model, for each test set on which both were scored."""
    pairs = {}
    for test_set, (first, second) in by_test_set.items():
        if first in evidence.systems and second in evidence.systems:
            pairs[test_set] = (evidence.systems[first], evidence.systems[second])
    return pairs


def leads(pairs: Mapping[str, tuple[System, System]], direction: int) -> list[str]:
    """The test sets on which the first system's lead has this direction."""
    return [test_set for test_set, pair in pairs.items() if Answer(*pair).direction == direction]


def question_answering(evidence: Evidence) -> tables.Table | None:
    result = evidence.data("questions")
    return answers_table(result) if result else None


def ladder_table(steps: Sequence[System]) -> tables.Table:
    """Each step's scores, its gain over the step before, and its training time.

    >>> from caplib.evaluation.scoring import evaluate
    >>> references = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> run = evaluate({1: "a dog runs on grass", 2: "the red bus"}, references, meteor=False)
    >>> run.summary["training"] = {"seconds": 90, "hardware": "a laptop"}
    >>> table = ladder_table([System("merge", (run,)), System("attention", (run,))])
    >>> table.cells.loc[1, ["Step", "Gain", "Minutes"]].tolist()
    ['attention', '0.0', '1.5']
    """
    # Times on a GPU and on a CPU do not compare. Where there are both, the CPU's are given.
    runs = [run for step in steps for run in step.runs]
    timed = {id(run): run for run in [run for run in runs if not _on_a_gpu(run)] or runs}
    rows, precisions = [], sorted(set(map(_precision, timed.values())))
    for lower, step in pairwise([None, *steps]):
        assert step is not None
        row = {"Step": step.title, "Seeds": str(len(step.runs)), "BLEU-4": f"{mean(step, 'Bleu_4'):.1f}"}
        row |= {"CIDEr": f"{mean(step, 'CIDEr'):.1f}", "Gain": tables.ABSENT, "95% interval": tables.ABSENT}
        if lower and lower.protocol == step.protocol:
            found = compare_systems(step, lower)
            row |= {
                "Gain": f"{100 * found['difference']:z.1f}",
                "95% interval": tables.difference_interval(found, "CIDEr"),
            }
        for precision in precisions:  # times in different number formats do not compare
            alike = (run for run in step.runs if id(run) in timed and _precision(run) == precision)
            seconds = [run.summary["training"]["seconds"] for run in alike]
            column = f"Minutes, {precision}" if precisions[1:] else "Minutes"
            row[column] = tables.mean_text(seconds, 1 / 60) if seconds else tables.ABSENT
        rows.append(row)
    machines = " and ".join(dict.fromkeys(map(_machine, timed.values())))
    notes = [
        "Scores ×100, mean over seeds. Gain: in CIDEr, over the row above, with an interval over seeds and paired "
        f"photos. Minutes: training one seed from cached features, on {machines}.",
        *tables.context(steps),
    ]
    if untimed := len(runs) - len(timed):
        notes.insert(1, f"Of the {len(runs)} trainings, {untimed} ran on a GPU, and are left out of the minutes.")
    if any(len(step.runs) == 1 for step in steps):
        notes.append("With one seed, an interval does not cover training noise.")
    return tables.Table(pd.DataFrame(rows), tuple(notes))


def _on_a_gpu(run: Scores) -> bool:
    return "GPU" in run.summary["training"].get("device", "")


def _machine(run: Scores) -> str:
    return run.summary["training"]["device" if _on_a_gpu(run) else "hardware"]


def _precision(run: Scores) -> str:
    return run.summary["training"].get("precision", "")


def beside_faults(pairs: Mapping[str, tuple[System, System]]) -> list[str]:
    """The notes on failed captions for `beside_table`, whose systems go by their test sets."""
    return fault_notes({f"{s.title.rpartition('/')[2]} on {test}": s for test, pair in pairs.items() for s in pair})


def beside_table(pairs: Mapping[str, tuple[System, System]]) -> tables.Table:
    """Two systems on each of several test sets, and the first one's lead in CIDEr.

    >>> from caplib.evaluation.scoring import evaluate
    >>> references = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> run = evaluate({1: "a dog runs on grass", 2: "the red bus"}, references, meteor=False)
    >>> beside_table({"Mine": (System("ours", (run,)), System("theirs", (run,)))}).cells["Lead"].tolist()
    ['0.0', 'n/a']
    """
    rows = []
    for test, pair in pairs.items():
        found, faults = compare_systems(*pair), tables.diagnostics_table(pair).cells
        leads = (f"{100 * found['difference']:z.1f}", tables.difference_interval(found, "CIDEr")), (tables.ABSENT,) * 2
        for place, (system, lead) in enumerate(zip(pair, leads, strict=True)):
            row = {"Test photos": f"{test}: {system.protocol['photos']:,}", "System": system.title.rpartition("/")[2]}
            row |= {"BLEU-4": f"{mean(system, 'Bleu_4'):.1f}", "CIDEr": f"{mean(system, 'CIDEr'):.1f}"}
            row |= dict(zip(("Lead", "95% interval"), lead, strict=True))
            rows.append(row | {name: faults[name][place] for name in ("Length", "CHAIR-s %", "Wrong gender %")})
    notes = (
        "Scores ×100, mean over seeds. Lead: in CIDEr, over the row below, with an interval over seeds and paired "
        "photos. CHAIR-s: captions that name an object which the photo's labels lack. Wrong gender: captions with "
        '"man" or "woman" that contradict the references.',
        *tables.data_notes([system for pair in pairs.values() for system in pair]),
        *beside_faults(pairs),
    )
    return tables.Table(pd.DataFrame(rows), notes, text_columns=2)


def not_human_text(model: System, human: System) -> str:
    """Sentences on how a model's captions differ from a person's, whatever its CIDEr.

    >>> from caplib.evaluation.scoring import evaluate
    >>> references = {1: ["a dog runs on grass"], 2: ["the red bus stops here"]}
    >>> run = evaluate({1: "a dog runs on grass", 2: "the red bus"}, references, meteor=False)
    >>> run.summary["diagnostics"] = {"vocabulary": 8, "distinct": 1.0, "copied": 0.5, "unfinished": 0.0}
    >>> "use 8 against 8 different words" in not_human_text(System("model", (run,)), System("human", (run,)))
    True
    """
    return macro_text("macros/lessons.jinja", "model_against_person", model, human)
