"""The results of a user's study: scores, answers, groups and examples."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from caplib.evaluation import tables
from caplib.evaluation.intervals import fewest_photos
from caplib.evaluation.metrics import DECIDING
from caplib.evaluation.results import System
from caplib.report import exhibits
from caplib.report.answers import mean
from caplib.report.evidence import Evidence
from caplib.report.findings import EXAMPLES, Findings
from caplib.report.methods import flat_settings
from caplib.report.paper import APPENDIX, Paper
from caplib.report.parts import own_ratings
from caplib.report.prose import counted, listed

_COLUMNS = 4  # systems in one table of groups


def write(paper: Paper, findings: Findings, evidence: Evidence, where: str) -> None:
    best, rows = findings.best, findings.with_baselines
    ranked = sorted(findings.systems.values(), key=mean, reverse=True)
    paper.heading("Results", "Scores")
    paper.say(
        "Results",
        f"{exhibits.scores(paper, 'study', rows, where)} has the scores.",
        f"In CIDEr, {listed(f'{system.title} scores {mean(system):.1f}' for system in ranked)}.",
        *findings.faults,
        exhibits.against_baselines(best, rows, confidence=findings.confidence_of_best),
    )
    if findings.answers:
        asked = {findings.label(question): answer for question, answer in findings.answers.items()}
        table, chart = exhibits.comparisons(paper, "study", asked, where, list(findings.plain.values()))
        paper.heading("Results", "Answers")
        paper.say("Results", f"{chart} shows the differences.", *map(findings.verdict, findings.questions))
        paper.heading(APPENDIX, "The differences in a table")
        paper.say(APPENDIX, f"{table} gives each question's difference, in BLEU-4 too. The verdict rests on CIDEr.")
    _groups(paper, findings)
    own_ratings.write(paper, findings)
    paper.heading("Results", "The captions")
    caption = "Test photos that were drawn at random, with the captions of each system's first seed, and one reference."
    examples = paper.picture(evidence.picture(EXAMPLES), caption)
    paper.say(
        "Results",
        examples and f"{examples} shows captions that were not chosen by their score, so they are typical.",
        f"{exhibits.diagnostics(paper, 'study', rows, where)} counts faults over the whole test set.",
        exhibits.faults(best),
    )
    trained = [system for system in findings.plain.values() if system.trained]
    if curves := exhibits.training_curves(paper, "study", trained):
        paper.heading(APPENDIX, "Training curves")
        subsets = "Systems that train on different photos also validate on different ones, so their losses differ."
        paper.say(APPENDIX, curves, subsets * bool(findings.facts["subsets"]))
    _settings(paper, trained)
    sweeps = [exhibits.trials(paper, s.name, evidence.data(f"tuning-{s.name}"), s) for s in trained]
    if any(sweeps):
        paper.heading(APPENDIX, "The settings that were tried")
    for sentences in sweeps:
        paper.say(APPENDIX, sentences)


def _settings(paper: Paper, trained: Sequence[System]) -> None:
    cited = []
    for start in range(0, len(trained), _COLUMNS):
        cells = pd.DataFrame({system.title: flat_settings(system) for system in trained[start : start + _COLUMNS]})
        cells = cells.fillna(tables.ABSENT).reset_index(names="Setting", allow_duplicates=True)
        cited.append(
            paper.table(
                _part("settings", start),
                tables.Table(cells, (), len(cells.columns)),
                "The settings of the trained systems.",
            )
        )
    if cited:
        paper.heading(APPENDIX, "All settings")
        paper.say(APPENDIX, f"The settings in {listed(cited)} have the names that caplib gives them.")


def _part(name: str, start: int) -> str:
    """The name of the table that begins with this system."""
    return f"{name}_{start // _COLUMNS + 1}" if start else name


def _groups(paper: Paper, findings: Findings) -> None:
    sizes = dict(sorted(Counter(findings.facts["groups"].values()).items()))
    if len(sizes) < 2:
        return
    systems, cited = list(findings.plain.values()), []
    enough = fewest_photos()
    too_small = f"A group of fewer than {enough} photos has too few for an interval."
    caption = "CIDEr for each group of test photos, with its 95% interval."
    if min(sizes.values()) < enough:
        caption += f" {too_small}"
    notes = (
        "CIDEr ×100, mean over seeds, with its 95% interval over seeds and photos. A word's weight comes from the "
        f"whole test set. {too_small}",
        *tables.context(systems),
    )
    for start in range(0, len(systems), _COLUMNS):
        some = systems[start : start + _COLUMNS]
        rows = [[group, str(n), *(_cell(findings.on_groups(s, [group])) for s in some)] for group, n in sizes.items()]
        cells = pd.DataFrame(rows, columns=["Group", "Photos", *(system.title for system in some)])
        cited.append(
            paper.table(_part("groups", start), tables.Table(cells, notes), exhibits.with_faults(caption, some))
        )
    paper.heading(APPENDIX, "Scores by group")
    paper.say(
        APPENDIX,
        f"{listed(cited)} {'give' if cited[1:] else 'gives'} the scores by “{findings.facts['grouped_by']}”. They "
        "describe the results, and test nothing: among so many intervals, some stand apart by chance.",
    )
    best = findings.best
    scores = {group: mean(findings.on_groups(best, [group])) for group, count in sizes.items() if count >= enough}
    if len(scores) > 1:
        low, high = min(scores, key=scores.__getitem__), max(scores, key=scores.__getitem__)
        paper.heading("Results", "Groups")
        paper.say(
            "Results",
            f"Among the groups with at least {counted(enough, 'test photo')}, {best.title} scores from "
            f"{scores[low]:.1f} on “{low}” to {scores[high]:.1f} on “{high}” ({listed(cited)}). A group whose "
            "references are more alike is easier to score on, so this is not all a difference in quality.",
        )


def _cell(system: System) -> str:
    if system.protocol["photos"] < fewest_photos():
        return f"{mean(system):.0f}"
    found = system.interval(DECIDING)
    return f"{100 * found.value:.0f} [{100 * found.low:.0f}, {100 * found.high:.0f}]"
