"""The Arabic study."""

from collections.abc import Mapping, Sequence

from caplib.encoders.specs import encoder_title
from caplib.evaluation import tables
from caplib.evaluation.results import System
from caplib.plots import words as pictures
from caplib.report import exhibits
from caplib.report.answers import Answer, Claim, effects, mean
from caplib.report.evidence import Evidence
from caplib.report.methods import method
from caplib.report.paper import APPENDIX, Paper, cite
from caplib.report.parts import arabic_tables
from caplib.report.prose import listed, spelled
from caplib.studies import published
from caplib.studies.arabic import BASELINE, BOTH, CONTROL, ENGLISH, NAMES, PUBLISHED, QUESTIONS, SIZES

BESIDE = (ENGLISH,)
_SOURCE = "Za'ter and Talafha"


def write(paper: Paper, evidence: Evidence) -> None:
    systems = evidence.take(NAMES)
    if not (models := {system.name: system for system in systems if system.name in NAMES}):
        return
    leads = not paper.title
    paper.title = paper.title or "Do side tasks give better Arabic captions?"
    where = evidence.test_set("Arabic Flickr8k", systems[0])
    answers = {question: Answer.of(models.get(a), models.get(b)) for question, (a, b) in QUESTIONS.items()}
    gain = Answer.of(models.get(BOTH), models.get(CONTROL))
    _introduce(paper, leads, controlled=bool(gain))
    _method(paper, models)
    compared = _results(paper, evidence, systems, answers, where)
    _claims(paper, models)
    _discuss(paper, models, gain)
    _appendix(paper, evidence, systems, compared, where)
    if gain:
        outcome = gain.pick("confirm the gain", "find a loss instead", "cannot tell the gain from chance")
        paper.abstract.append(
            f"We {'' if leads else 'also '}repeat a study of Arabic captioning, which reported a gain from first "
            f"learning to name actions and objects. Against a fair control, we {outcome}."
        )
        paper.say(
            "Conclusion",
            effects("In Arabic, against a fair control, learning side tasks first", {"": gain}),
        )
    elif leads:
        paper.abstract.append(
            f"We train an Arabic captioner with attention, which scores CIDEr {mean(systems[0]):.1f}."
        )
        paper.abstract.append(missing := "The question stays open, since it needs the side tasks and their control.")
        paper.say("Conclusion", missing)


def _introduce(paper: Paper, leads: bool, *, controlled: bool) -> None:
    paper.say(
        "Introduction",
        "A second study also hopes to gain from labelled photos that have no captions." * (not leads),
        f"Few photos have Arabic captions. Za'ter and Talafha {cite('zater')} therefore teach a captioner two side "
        "tasks first, naming actions and naming objects, and report a gain. But they measure it against a model "
        "that also lacks their pretrained word vectors.",
        "We compare models that differ in the side tasks alone, and ask whether the gain remains." * controlled,
    )
    paper.say(
        "Related work",
        f"In multi-task learning, one network learns several tasks in the hope that each helps the others "
        f"{cite('caruana')}. For Arabic, ElJundi et al. {cite('eljundi')} gave Flickr8k three captions a photo, and "
        f"trained a first model on them. Later models use transformers {cite('emami', 'alsayed')}. Arabic joins "
        "articles and prepositions to its words, so a word has many forms, and exact matches are rarer than in "
        "English.",
    )


def _method(paper: Paper, models: Mapping[str, System]) -> None:
    first = next(iter(models.values()))
    vectors = [tables.vectors_name(model.facts["settings"]) for model in models.values()]
    pretrained = [name for name in vectors if name != "learned"]
    paper.heading("Method", "The Arabic study")
    paper.say(
        "Method",
        "We test on the captions of ElJundi et al., with letters that writers confuse folded into one.",
        f"We train on Flickr8k, with those captions and the ones of Alsayed et al. {cite('alsayed')}."
        if first.facts["settings"]["corpus"] == "flickr8k-arabic"
        else "We train on machine translations of the captions of Flickr8k, Flickr30k and COCO.",
        "The baseline model has attention and no side task."
        if first.name == BASELINE
        else f"{first.title} has attention.",
        method(first),
    )
    paper.say(
        "Method",
        f"Other models start from pretrained word vectors: {listed(pretrained)}." if pretrained else "",
        f"The side tasks are actions from Stanford 40 {cite('stanford40')} and objects from CIFAR-100 {cite('cifar')}. "
        "They share the convolutions with the captioner, and are learned before it."
        * any(map(arabic_tables.side_tasks, models.values())),
        f'Their control is "{models[CONTROL].title}", which has the same word vectors.'
        if CONTROL in models and BOTH in models
        else "",
    )


def _results(
    paper: Paper, evidence: Evidence, systems: Sequence[System], answers: Mapping[str, Answer | None], where: str
) -> str:
    """Gives the table of comparisons, which the appendix shows."""
    first = systems[0]
    subject = "The baseline model" if first.name == BASELINE else first.title
    caption = (
        f"Each row of Za'ter and Talafha's table, beside our run of it on {where}. Unfolded is BLEU-4 with letters as "
        "written, and Paper is their BLEU-4."
    )
    table = paper.table("paper_arabic", arabic_tables.paper_rows(systems), exhibits.with_faults(caption, systems))
    earliest = 100 * published.FIRST_ARABIC.scores["Bleu_4"]
    paper.heading("Results", "Do side tasks help in Arabic?")
    paper.say(
        "Results",
        f"{table} repeats the published table. {arabic_tables.NOT_COMPARABLE} Only the differences between rows can be "
        f"compared. {subject} scores BLEU-4 {mean(first, 'Bleu_4'):.1f}"
        + (f", where ElJundi et al.'s scored {earliest:.1f}." if evidence.real else "."),
        exhibits.against_baselines(first, systems, "Ours"),
    )
    compared, chart = exhibits.comparisons(paper, "arabic", answers, where)
    asked = {QUESTIONS[question]: answer for question, answer in answers.items()}
    if sizes := {question: answer for question, answer in answers.items() if answer}:
        largest = max(sizes, key=lambda question: abs(sizes[question].found["difference"]))
        paper.say(
            "Results",
            f"{chart} shows what each change is worth.",
            effects("Against the control, learning both side tasks", {"": asked[BOTH, CONTROL]}),
            effects("Starting from pretrained word vectors", {"": asked[CONTROL, BASELINE]}),
            f'The largest difference is in the row "{largest}": CIDEr is {mean(sizes[largest].first):.1f} against '
            f"{mean(sizes[largest].second):.1f} ({sizes[largest].size()})."
            * (QUESTIONS[largest] not in ((BOTH, CONTROL), (CONTROL, BASELINE))),
        )
    return compared


def _claims(paper: Paper, models: Mapping[str, System]) -> None:
    if answer := Answer.of(models.get(BOTH), models.get(CONTROL)):
        paper.claims.append(Claim(_SOURCE, "Side tasks give better Arabic captions", answer))
    if answer := Answer.of(models.get(CONTROL), models.get(BASELINE)):
        paper.claims.append(Claim(_SOURCE, "Pretrained word vectors give better Arabic captions", answer))
    if answer := Answer.of(models.get("arabic-vgg"), models.get(BASELINE)):
        vgg, other = (encoder_title(side.facts["settings"]["encoder"]) for side in (answer.first, answer.second))
        if vgg.startswith("VGG"):  # and not a stand-in
            paper.claims.append(Claim(_SOURCE, f"VGG's features are as good as those of {other}", answer, 0))
            where = answer.pick("above", "below", "not clearly apart from")
            paper.say(
                "Discussion",
                f"The Arabic paper finds VGG and ResNet nearly equal. Our model on {vgg} scores {where} the one on "
                f"{other} ({answer.size()}).",
                f"The schedule and the search were chosen with {other}, which may favour it." * (answer.direction < 0),
            )


def _discuss(paper: Paper, models: Mapping[str, System], gain: Answer | None) -> None:
    if gain:
        alternating = Answer.of(models.get("arabic-both-alternating"), models[CONTROL])
        by_turns = effects("Against the control, it", {"": alternating})
        like_for_like = PUBLISHED[BOTH][1] - PUBLISHED[CONTROL][1]
        low, high = (100 * end for end in gain.found["metrics"]["Bleu_4"]["interval"])
        paper.say(
            "Discussion",
            f"In the Arabic paper's own table, the side tasks gain {PUBLISHED[BOTH][1] - PUBLISHED[BASELINE][1]:.2f} "
            f"BLEU-4 over the baseline, but only {like_for_like:.2f} over the row with the same word vectors. Our "
            f"difference in BLEU-4 is {gain.size('Bleu_4')}.",
            "That interval holds both zero and the paper's gain, so a gain of that size would need a far larger "
            "experiment to show." * (low < 0 < like_for_like < high),
            arabic_tables.forgetting_reading(models[BOTH]),
            f"Alternating the tasks batch by batch is meant to prevent forgetting. {by_turns}" * bool(by_turns),
        )
    epochs = max(model.facts["settings"]["training"]["epochs"] for model in models.values())
    published_epochs = SIZES["full"].training.epochs
    stand_ins = any("stand-in" in tables.vectors_name(model.facts["settings"]) for model in models.values())
    paper.say(
        "Limits",
        "The Arabic references began as machine translations, which people chose and corrected.",
        "The Arabic paper trained on three data sets, and we on Flickr8k alone."
        * all(model.facts["settings"]["corpus"] == "flickr8k-arabic" for model in models.values()),
        f"It trained for {published_epochs} epochs, and we for {spelled(epochs)}, so side tasks might matter more or "
        "less in a longer training." * (epochs < published_epochs),
        "Our pretrained word vectors stand in for the paper's, and say little about those." * stand_ins,
    )


def _appendix(paper: Paper, evidence: Evidence, systems: Sequence[System], compared: str, where: str) -> None:
    models = {system.name: system for system in systems if system.name in NAMES}
    paper.heading(APPENDIX, "More on the Arabic study")
    if facts := evidence.data("arabic"):
        paper.table("data_arabic", exhibits.data_table(facts["corpora"]))
    low, high = min(models.values(), key=mean), max(models.values(), key=mean)
    table = exhibits.scores(paper, "arabic", systems, where, published.ARABIC_FLICKR8K * evidence.real)
    paper.say(
        APPENDIX,
        f"{table} has every score.",
        f'CIDEr is lowest for "{low.title}" and highest for "{high.title}".' * (low is not high),
        compared and f"{compared} gives each comparison in numbers.",
        *(
            f"Trained on the English captions, the baseline scores BLEU-4 {mean(english, 'Bleu_4'):.1f}. That is "
            f"against {english.protocol['references_per_photo']:g} references, so it does not rank the languages."
            for english in evidence.take([ENGLISH])[:1]
        ),
    )
    if any(map(arabic_tables.side_tasks, systems)):
        caption = "The side tasks' accuracy, in % of their test photos. In sequence, actions come before objects."
        paper.say(
            APPENDIX,
            f"{paper.table('forgetting_arabic', arabic_tables.forgetting(systems), caption)} shows what is left of the "
            "side tasks at each stage.",
            arabic_tables.forgetting_text(models[BOTH]) if BOTH in models else "",
        )
    shown = [models[name] for name in (BASELINE, CONTROL, BOTH) if name in models]
    paper.say(APPENDIX, exhibits.training_curves(paper, "arabic", shown))
    if found := evidence.data("arabic-vectors").get("neighbours"):
        paper.chart("neighbours_arabic", pictures.neighbours(found))
