"""The ladder's top step away from Flickr8k: on COCO, on things that it never met, and beside a larger model."""

from caplib.evaluation.answering import answers_table
from caplib.evaluation.naming import naming_table
from caplib.report import exhibits
from caplib.report.answers import Answer, mean
from caplib.report.evidence import Evidence
from caplib.report.paper import APPENDIX, Paper, cite
from caplib.report.parts.ladder_tables import beside_faults, beside_table
from caplib.report.prose import listed
from caplib.studies import published
from caplib.studies.modern import ON_KARPATHY, ON_PEOPLE, PAIRS, STEPS, VISION_LANGUAGE

NAMES = (ON_PEOPLE, ON_KARPATHY, *(name for pair in PAIRS.values() for name in pair))


def write(paper: Paper, evidence: Evidence) -> None:
    _on_people(paper, evidence)
    _on_karpathy(paper, evidence)
    _naming(paper, evidence)
    _beside(paper, evidence)
    _questions(paper, evidence)


def _on_people(paper: Paper, evidence: Evidence) -> None:
    if not (systems := evidence.take([ON_PEOPLE])):
        return
    where = evidence.test_set("COCO, unseen people", systems[0])
    paper.say(
        APPENDIX,
        "Flickr8k has no labels of objects, so we also score the ladder's highest step on COCO's photos of people, "
        f"none of which it trained on. Its CIDEr there is {mean(systems[0]):.1f} "
        f"({exhibits.scores(paper, 'best_on_coco', systems, where)}). "
        f"{exhibits.diagnostics(paper, 'best_on_coco', systems, where)} counts its faults.",
        exhibits.faults(systems[0], "that step"),
    )


def _on_karpathy(paper: Paper, evidence: Evidence) -> None:
    if not (systems := evidence.take([ON_KARPATHY])):
        return
    where = evidence.test_set("COCO, Karpathy's", systems[0])
    paper.say(
        APPENDIX,
        f"On {systems[0].protocol['photos']:,} photos of Karpathy's test split of COCO {cite('karpathy')}, that step "
        f"scores CIDEr {mean(systems[0]):.1f} "
        f"({exhibits.scores(paper, 'best_on_karpathy', systems, where, published.KARPATHY)}).",
        "The published row is for scale alone: it has other training data, and its test set is the whole split.",
    )


def _naming(paper: Paper, evidence: Evidence) -> None:
    ours = [facts for name in STEPS if (facts := evidence.data(f"naming-{name}"))]
    if not ours:
        return
    table = naming_table([*ours, *filter(None, [evidence.data(f"naming-{VISION_LANGUAGE}")])])
    shares = [f"{row['Named %']}% for “{row['System']}”" for _, row in table.cells.iterrows()]
    paper.say(
        "Results",
        f"Most things in the world are in no training caption. So we caption {ours[0]['photos']:,} photos of single "
        f"things from ImageNet {cite('imagenet')}, on which no decoder trained. The share of captions that name the "
        f"thing is {listed(shares)} ({paper.table('naming', table, 'How often a caption names the subject.')}).",
    )


def _beside(paper: Paper, evidence: Evidence) -> None:
    pairs = {title: (two[0], two[1]) for title, names in PAIRS.items() if len(two := evidence.take(names)) == 2}
    if not pairs:
        return
    theirs, answers = next(iter(pairs.values()))[1], {title: Answer(*pair) for title, pair in pairs.items()}
    higher, lower = ([title for title, a in answers.items() if a.direction == sign] for sign in (1, -1))
    caption = " ".join(["Our captioner and a vision-language model.", *beside_faults(pairs)])
    table = paper.table("beside_vision_language", beside_table(pairs), caption)
    paper.say(
        APPENDIX,
        f"{table} sets that step beside {theirs.title}, a pretrained vision-language model, on the same draw of each "
        f"test set. Its prompt was “{theirs.facts['source']['prompt']}”.",
        "We chose that on validation photos." * bool(evidence.data("prompts")),
        f"Ours has the higher CIDEr on {'; '.join(higher)}." * bool(higher),
        f"Ours has the lower CIDEr on {'; '.join(lower)}." * bool(lower),
        "CIDEr rewards the wording of these data sets, which only ours was trained to match. So it does not show "
        "which model sees more. The other model may also have met these photos in its pretraining.",
    )


def _questions(paper: Paper, evidence: Evidence) -> None:
    if not (facts := evidence.data("questions")):
        return
    table = answers_table(facts)
    guess, grey, seeing = table.cells["All"]
    paper.say(
        APPENDIX,
        f"A vision-language model also answers questions. On those of VQA v2 {cite('vqa')} its accuracy is {seeing}% "
        f"({paper.table('questions', table, 'Answers to questions about photos.')}). It keeps {grey}% with a grey "
        f"picture in the photo's place, and a guess from the question's first words gets {guess}%.",
    )
