"""A study file's questions: those that it asks, those that its systems raise, and those that it cannot decide."""

from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np
from scipy.stats import zscore

from caplib.data.own.annotation import key_of
from caplib.errors import unknown
from caplib.evaluation.intervals import confidence_for, confidence_text, fewest_photos, least_margin, seed_margin
from caplib.folders.study_file import Table
from caplib.studies.study import OwnData, Study

_Pair = tuple[str, str]
_NAMED = 3  # groups in the text of a question
# Seeds often differ by a twentieth of the score, and so this many of their standard deviations are a third of it.
_HOPELESS = 6
_MOST_NAMED = 3  # questions in a sentence


def read_questions(
    top: Table, systems: Sequence[str], titles: Mapping[str, str], data: OwnData, untouched: Mapping[str, str]
) -> tuple[dict[str, _Pair], dict[str, tuple[str, ...]]]:
    """Each question's two systems by its text, and its groups if it is about some only.

    `systems` are the file's own, and `untouched` names each experiment's starting model. An experiment is always set
    against that, and one that trains on some groups against its control, on those groups. A file that asks nothing
    sets each of its systems against the first. Every question that it asks is kept, even on a pair that another has.
    """
    asked = [_question(table, titles, data) for table in top.tables("questions")]
    implied = [(name, control, data.train_on[name], "") for control, name in data.controls.items()]
    implied += [(name, start, (), "") for name, start in untouched.items() if name in systems]
    if not asked:
        implied += [(name, systems[0], (), "") for name in systems[1:]]
    questions, asked_on, done = dict[str, _Pair](), dict[str, tuple[str, ...]](), set()
    for number, (a, b, groups, given) in enumerate((*asked, *implied)):
        text = given or f"{titles[a]} against {titles[b]}{_where(groups)}"
        comparison = (frozenset((a, b)), frozenset(groups))
        already_asked = number >= len(asked) and comparison in done
        written_twice = questions.get(text) == (a, b) and asked_on.get(text, ()) == groups
        if already_asked or written_twice:
            continue
        done.add(comparison)
        if text in questions:
            raise top.error("questions", f'Two questions read "{text}". Give each a text of its own.')
        questions[text] = a, b
        if groups:
            asked_on[text] = groups
    return questions, asked_on


def named_groups(table: Table, key: str, data: OwnData) -> tuple[str, ...]:
    """The groups that a key lists, as the captions file spells them."""
    if not data.grouped_by:
        raise table.error(key, 'This needs the column that holds the groups. Name it at the top, as group = "place".')
    known = {group.casefold(): group for group in sorted(set(data.groups.values()))}
    given = {" ".join(key_of(name).split()).casefold(): name for name in table.texts(key)}
    for folded, name in given.items():
        if folded not in known:
            raise table.error(key, str(unknown("group", name, known.values())))
    return tuple(known[folded] for folded in given)


def _question(table: Table, titles: Mapping[str, str], data: OwnData) -> tuple[str, str, tuple[str, ...], str]:
    table.allow("a", "b", "on", "text", top=("title", "seeds", "group", "lang", "ratings"))
    a, b = table.text("a"), table.text("b")
    for key, name in (("a", a), ("b", b)):
        if name not in titles:
            raise table.error(key, str(unknown("system", name, titles)))
    if a == b:
        raise table.error("b", f'Both sides are "{a}". Name two different systems.')
    groups = named_groups(table, "on", data) if "on" in table else ()
    if groups and (count := len(data.in_groups(data.corpus.test, groups))) < 2:
        raise table.error("on", f"These groups have {count} of the test set's photos. Two are needed.")
    return a, b, groups, table.text("text", "")


def _where(groups: Sequence[str]) -> str:
    more = f" and {len(groups) - _NAMED} more" if groups[_NAMED:] else ""
    return f", on {', '.join(groups[:_NAMED])}{more}" if groups else ""


def undecidable(study: Study, seeds: Mapping[str, int]) -> list[str]:
    """Sentences on the questions that have too few photos or seeds for a verdict, and on what to change.

    The study has data of its own. `seeds` gives the number of seeds of each system that it trains.
    """
    assert study.data is not None
    test, confidence = study.data.corpus.test, confidence_for(len(study.questions))
    needed, sentences = fewest_photos(confidence), []
    if len(test) < needed:
        sentences.append(
            f"The test set has too few photos for a verdict: it has {len(test)}, and needs {needed}. Add photos, or "
            "make the test set larger."
        )
    else:
        for question, groups in study.asked_on.items():
            if (photos := len(study.data.in_groups(test, groups))) < needed:
                sentences.append(
                    f'"{question}" has too few photos for a verdict: its groups have {photos} test photos, and need '
                    f"{needed}. Name more groups, or make the test set larger."
                )
    trained = {question: [seeds[side] for side in pair if side in seeds] for question, pair in study.questions.items()}
    weak = {question: sides for question, sides in trained.items() if sides and _is_hopeless(sides, confidence)}
    if weak:
        sentences.append(_on_seeds(weak, len(study.questions)))
    return sentences


def _on_seeds(weak: Mapping[str, Sequence[int]], questions: int) -> str:
    """`weak` gives the seeds of each question's trained sides."""
    confidence, fewest = confidence_for(questions), min(min(sides) for sides in weak.values())
    enough = next(n for n in count(3) if not any(_is_hopeless([n] * len(sides), confidence) for sides in weak.values()))
    named = ", ".join(f'"{question}"' for question in list(weak)[:_MOST_NAMED])
    if len(weak) > _MOST_NAMED:
        named += f" and {len(weak) - _MOST_NAMED} more"
    if fewest == 1:
        return f"One seed cannot decide {named}, since it cannot measure training noise. Set seeds = {enough} or more."
    advice = f"Set seeds = {enough} or more" + (", or ask fewer questions." if questions > 1 else ".")
    level = f"each of the {questions} questions gets" if questions > 1 else "the question gets"
    return (
        f"With {fewest} seeds, only a very large difference can decide {named}: {level} a "
        f"{confidence_text(confidence)} interval, which so few seeds make very wide. {advice}"
    )


def _is_hopeless(seeds: Sequence[int], confidence: float) -> bool:
    """Whether the margin for these trained sides will be many times the standard deviation among seeds."""
    if min(seeds) == 1:
        return True
    sides = [zscore(np.arange(n), ddof=1) for n in seeds]  # scores whose standard deviation is 1
    return bool(np.maximum(seed_margin(sides, confidence), least_margin(sides, 0, confidence)) > _HOPELESS)
