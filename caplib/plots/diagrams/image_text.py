"""Diagrams of image-text pretraining, of copying its nouns, of a score made from it, and of a vision-language model."""

from matplotlib.figure import Figure

from caplib.plots.diagrams.sheet import ACCENT, Sheet
from caplib.plots.style import styled


@styled
def contrastive() -> Figure:
    """A batch of three photos and their texts, and the answer that SigLIP must give for each of the nine pairs.

    >>> sum(text.get_text() == "yes" for text in contrastive().axes[0].texts)
    3
    """
    sheet, things = Sheet(3.0), ("cat", "rocket", "cup")
    text_tower = sheet.box(4.3, 2.2, 2.7, 0.26, "Text encoder", "Trained")
    image_tower = sheet.box(1.85, 1.0, 0.75, 1.3, "Image\nencoder", "Trained")
    for place, thing in enumerate(things):
        x, y = 3.4 + 0.9 * place, 1.44 - 0.44 * place
        text = sheet.box(x, 2.72, 0.8, 0.3, f"“a {thing}”", "Data")
        photo = sheet.box(0.65, y, 1.1, 0.32, f"Photo of a {thing}", "Data", fontsize=7.5)
        sheet.wire(text.bottom, (x, text_tower.top[1]))
        sheet.wire((x, text_tower.bottom[1]), (x, 1.66))
        sheet.text(x + 0.14, 1.88, f"$t_{place + 1}$", fontsize=9)
        sheet.wire(photo.right, (image_tower.left[0], y))
        sheet.wire((image_tower.right[0], y), (2.95, y))
        sheet.text(2.58, y + 0.11, f"$p_{place + 1}$", fontsize=9)
        for column in range(len(things)):
            matches, middle = column == place, 3.4 + 0.9 * column
            sheet.box(middle, y, 0.86, 0.4, "", "Data")
            sheet.text(middle, y + 0.08, rf"$p_{place + 1} \cdot t_{column + 1}$", fontsize=8.5)
            style = {"color": ACCENT, "weight": "bold"} if matches else {}
            sheet.note(middle, y - 0.1, "yes" if matches else "no", **style)
    sheet.note(4.3, 0.17, "For each pair: do these two belong together?")
    sheet.note(
        1.25,
        2.45,
        "Each encoder gives one vector.\nTraining raises the cosines on the\ndiagonal, and lowers the others.",
    )
    return sheet.figure


@styled
def copying() -> Figure:
    """How the copying decoder gets its nouns, and the two ways in which it can say a word.

    >>> "Point at\\na noun" in [text.get_text() for text in copying().axes[0].texts]
    True
    """
    sheet = Sheet(2.55)
    photo = sheet.box(0.4, 1.0, 0.6, 0.4, "Photo", "Data")
    image_tower = sheet.box(1.45, 1.0, 0.95, 0.4, "SigLIP's image\nencoder", "Fixed", fontsize=7.5)
    nouns = sheet.box(0.4, 2.1, 0.6, 0.4, "List of\nnouns", "Data")
    text_tower = sheet.box(1.45, 2.1, 0.95, 0.4, "SigLIP's text\nencoder", "Fixed", fontsize=7.5)
    best = sheet.box(2.75, 2.1, 1.0, 0.4, "The six with the\nhighest scores", "Fixed", fontsize=7.5)
    decoder = sheet.box(3.55, 1.0, 0.9, 0.4, "Transformer", "Trained")
    point = sheet.box(4.5, 2.1, 0.75, 0.4, "Point at\na noun", "Trained", fontsize=7.5)
    choose = sheet.box(4.75, 1.0, 0.85, 0.4, "Choose a\ntrained word", "Trained", fontsize=7.5)
    said = sheet.box(5.42, 1.55, 0.62, 0.4, "Next\nword", "Data")
    for start, end in ((photo, image_tower), (image_tower, decoder), (decoder, choose)):
        sheet.wire(start.right, end.left)
    for start, end in ((nouns, text_tower), (text_tower, best), (best, point)):
        sheet.wire(start.right, end.left, accent=True)
    sheet.wire(sheet.fork(best.x, decoder.y), best.bottom)
    sheet.wire(sheet.fork(decoder.x, best.y, accent=True), decoder.top, accent=True)
    sheet.wire(sheet.fork(4.14, decoder.y), (4.14, 1.55), (point.x, 1.55), point.bottom)
    sheet.wire(point.right, (said.x, point.y), said.top, accent=True)
    sheet.wire(choose.right, (said.x, choose.y), said.bottom)
    sheet.wire((decoder.x, 0.55), decoder.bottom)
    sheet.note(decoder.x, 0.45, "The words so far")
    sheet.key({"Trained": "Trained on captions", "Fixed": "Not changed"})
    return sheet.figure


@styled
def two_scores() -> Figure:
    """What CIDEr and SigLIPScore each compare a caption with.

    >>> {"CIDEr", "SigLIPScore"} <= {text.get_text() for text in two_scores().axes[0].texts}
    True
    """
    sheet = Sheet(2.0)
    photo = sheet.box(0.45, 1.0, 0.7, 0.36, "Photo", "Data")
    people = sheet.box(1.7, 1.7, 0.9, 0.36, "People", "Fixed")
    references = sheet.box(2.95, 1.7, 0.95, 0.36, "References", "Data")
    captioner = sheet.box(1.7, 1.0, 0.9, 0.36, "Captioner", "Trained")
    caption = sheet.box(2.95, 1.0, 0.95, 0.36, "Caption", "Data")
    counting = sheet.box(4.2, 1.7, 0.95, 0.36, "Count shared\nn-grams", "Fixed", fontsize=7.5)
    siglip = sheet.box(4.2, 0.3, 0.95, 0.36, "SigLIP's\ncosine", "Fixed", fontsize=7.5)
    for start, end in ((photo, captioner), (captioner, caption), (people, references), (references, counting)):
        sheet.wire(start.right, end.left)
    sheet.wire(photo.top, (photo.x, people.y), people.left)
    sheet.wire(photo.bottom, (photo.x, siglip.y), siglip.left, accent=True)
    sheet.wire(caption.right, (counting.x, caption.y), counting.bottom)
    sheet.wire(sheet.fork(siglip.x, caption.y), siglip.top)
    for box, name in ((counting, "CIDEr"), (siglip, "SigLIPScore")):
        sheet.wire(box.right, (4.92, box.y))
        sheet.text(4.96, box.y, name, ha="left", weight="bold")
    return sheet.figure


@styled
def vision_language() -> Figure:
    """How a photo and a prompt become one row of tokens, which a language model continues.

    >>> "Connector" in [text.get_text() for text in vision_language().axes[0].texts]
    True
    """
    sheet = Sheet(2.75)
    photo = sheet.box(0.4, 0.5, 0.6, 0.36, "Photo", "Data")
    encoder = sheet.box(1.35, 0.5, 0.8, 0.36, "Image\nencoder", "Trained", fontsize=7.5)
    connector = sheet.box(1.35, 1.2, 0.8, 0.36, "Connector", "Trained")
    picture = sheet.box(2.6, 1.2, 1.1, 0.36, "64 image tokens", "Data", fontsize=7.5)
    prompt = sheet.box(3.8, 1.2, 1.1, 0.36, "The prompt's\ntokens", "Data", fontsize=7.5)
    answer = sheet.box(5.0, 1.2, 1.1, 0.36, "The answer\nso far", "Data", fontsize=7.5)
    question = sheet.box(3.8, 0.5, 1.3, 0.36, "“What is this?”", "Data")
    model = sheet.box(3.8, 1.85, 3.5, 0.4, "Language model: a transformer with a causal mask", "Trained")
    said = sheet.box(5.0, 2.48, 1.1, 0.3, "Next token", "Data")
    sheet.wire(photo.right, encoder.left, accent=True)
    sheet.wire(encoder.top, connector.bottom, accent=True)
    sheet.wire(connector.right, picture.left, accent=True)
    sheet.wire(question.top, prompt.bottom)
    for tokens in (picture, prompt, answer):
        sheet.wire(tokens.top, (tokens.x, model.bottom[1]), accent=tokens is picture)
    sheet.wire((said.x, model.top[1]), said.bottom)
    sheet.wire(said.right, (5.75, said.y), (5.75, answer.y), answer.right)
    sheet.note(1.45, 0.85, "1,024 patches", ha="left")
    sheet.key({"Trained": "Trained by its makers", "Data": "Data"})
    return sheet.figure
