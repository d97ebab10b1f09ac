"""Diagrams of image-text pretraining, of copying its nouns, of a score made from it, and of a vision-language model."""

from matplotlib.figure import Figure

from caplib.plots.diagrams.canvas import ACCENT, Canvas
from caplib.plots.style import styled


@styled
def contrastive() -> Figure:
    """A batch of three photos and their texts, and the answer that SigLIP must give for each of the nine pairs.

    >>> sum(text.get_text() == "yes" for text in contrastive().axes[0].texts)
    3
    """
    canvas, things = Canvas(3.0), ("cat", "rocket", "cup")
    text_tower = canvas.box(4.3, 2.2, 2.7, 0.26, "Text encoder", "Trained")
    image_tower = canvas.box(1.85, 1.0, 0.75, 1.3, "Image\nencoder", "Trained")
    for place, thing in enumerate(things):
        x, y = 3.4 + 0.9 * place, 1.44 - 0.44 * place
        text = canvas.box(x, 2.72, 0.8, 0.3, f"“a {thing}”", "Data")
        photo = canvas.box(0.65, y, 1.1, 0.32, f"Photo of a {thing}", "Data", fontsize=7.5)
        canvas.wire(text.bottom, (x, text_tower.top[1]))
        canvas.wire((x, text_tower.bottom[1]), (x, 1.66))
        canvas.text(x + 0.14, 1.88, f"$t_{place + 1}$", fontsize=9)
        canvas.wire(photo.right, (image_tower.left[0], y))
        canvas.wire((image_tower.right[0], y), (2.95, y))
        canvas.text(2.58, y + 0.11, f"$p_{place + 1}$", fontsize=9)
        for column in range(len(things)):
            matches, middle = column == place, 3.4 + 0.9 * column
            canvas.box(middle, y, 0.86, 0.4, "", "Data")
            canvas.text(middle, y + 0.08, rf"$p_{place + 1} \cdot t_{column + 1}$", fontsize=8.5)
            style = {"color": ACCENT, "weight": "bold"} if matches else {}
            canvas.note(middle, y - 0.1, "yes" if matches else "no", **style)
    canvas.note(4.3, 0.17, "For each pair: do these two belong together?")
    canvas.note(
        1.25,
        2.45,
        "Each encoder gives one vector.\nTraining raises the cosines on the\ndiagonal, and lowers the others.",
    )
    return canvas.figure


@styled
def copying() -> Figure:
    """How the copying decoder gets its nouns, and the two ways in which it can say a word.

    >>> "Point at\\na noun" in [text.get_text() for text in copying().axes[0].texts]
    True
    """
    canvas = Canvas(2.55)
    photo = canvas.box(0.4, 1.0, 0.6, 0.4, "Photo", "Data")
    image_tower = canvas.box(1.45, 1.0, 0.95, 0.4, "SigLIP's image\nencoder", "Fixed", fontsize=7.5)
    nouns = canvas.box(0.4, 2.1, 0.6, 0.4, "List of\nnouns", "Data")
    text_tower = canvas.box(1.45, 2.1, 0.95, 0.4, "SigLIP's text\nencoder", "Fixed", fontsize=7.5)
    best = canvas.box(2.75, 2.1, 1.0, 0.4, "The six with the\nhighest scores", "Fixed", fontsize=7.5)
    decoder = canvas.box(3.55, 1.0, 0.9, 0.4, "Transformer", "Trained")
    point = canvas.box(4.5, 2.1, 0.75, 0.4, "Point at\na noun", "Trained", fontsize=7.5)
    choose = canvas.box(4.75, 1.0, 0.85, 0.4, "Choose a\ntrained word", "Trained", fontsize=7.5)
    said = canvas.box(5.42, 1.55, 0.62, 0.4, "Next\nword", "Data")
    for start, end in ((photo, image_tower), (image_tower, decoder), (decoder, choose)):
        canvas.wire(start.right, end.left)
    for start, end in ((nouns, text_tower), (text_tower, best), (best, point)):
        canvas.wire(start.right, end.left, accent=True)
    canvas.wire(canvas.fork(best.x, decoder.y), best.bottom)
    canvas.wire(canvas.fork(decoder.x, best.y, accent=True), decoder.top, accent=True)
    canvas.wire(canvas.fork(4.14, decoder.y), (4.14, 1.55), (point.x, 1.55), point.bottom)
    canvas.wire(point.right, (said.x, point.y), said.top, accent=True)
    canvas.wire(choose.right, (said.x, choose.y), said.bottom)
    canvas.wire((decoder.x, 0.55), decoder.bottom)
    canvas.note(decoder.x, 0.45, "The words so far")
    canvas.legend({"Trained": "Trained on captions", "Fixed": "Not changed"})
    return canvas.figure


@styled
def two_scores() -> Figure:
    """What CIDEr and SigLIPScore each compare a caption with.

    >>> {"CIDEr", "SigLIPScore"} <= {text.get_text() for text in two_scores().axes[0].texts}
    True
    """
    canvas = Canvas(2.0)
    photo = canvas.box(0.45, 1.0, 0.7, 0.36, "Photo", "Data")
    people = canvas.box(1.7, 1.7, 0.9, 0.36, "People", "Fixed")
    references = canvas.box(2.95, 1.7, 0.95, 0.36, "References", "Data")
    captioner = canvas.box(1.7, 1.0, 0.9, 0.36, "Captioner", "Trained")
    caption = canvas.box(2.95, 1.0, 0.95, 0.36, "Caption", "Data")
    counting = canvas.box(4.2, 1.7, 0.95, 0.36, "Count shared\nn-grams", "Fixed", fontsize=7.5)
    siglip = canvas.box(4.2, 0.3, 0.95, 0.36, "SigLIP's\ncosine", "Fixed", fontsize=7.5)
    for start, end in ((photo, captioner), (captioner, caption), (people, references), (references, counting)):
        canvas.wire(start.right, end.left)
    canvas.wire(photo.top, (photo.x, people.y), people.left)
    canvas.wire(photo.bottom, (photo.x, siglip.y), siglip.left, accent=True)
    canvas.wire(caption.right, (counting.x, caption.y), counting.bottom)
    canvas.wire(canvas.fork(siglip.x, caption.y), siglip.top)
    for box, name in ((counting, "CIDEr"), (siglip, "SigLIPScore")):
        canvas.wire(box.right, (4.92, box.y))
        canvas.text(4.96, box.y, name, ha="left", weight="bold")
    return canvas.figure


@styled
def vision_language() -> Figure:
    """How a photo and a prompt become one row of tokens, which a language model continues.

    >>> "Connector" in [text.get_text() for text in vision_language().axes[0].texts]
    True
    """
    canvas = Canvas(2.75)
    photo = canvas.box(0.4, 0.5, 0.6, 0.36, "Photo", "Data")
    encoder = canvas.box(1.35, 0.5, 0.8, 0.36, "Image\nencoder", "Trained", fontsize=7.5)
    connector = canvas.box(1.35, 1.2, 0.8, 0.36, "Connector", "Trained")
    picture = canvas.box(2.6, 1.2, 1.1, 0.36, "64 image tokens", "Data", fontsize=7.5)
    prompt = canvas.box(3.8, 1.2, 1.1, 0.36, "The prompt's\ntokens", "Data", fontsize=7.5)
    answer = canvas.box(5.0, 1.2, 1.1, 0.36, "The answer\nso far", "Data", fontsize=7.5)
    question = canvas.box(3.8, 0.5, 1.3, 0.36, "“What is this?”", "Data")
    model = canvas.box(3.8, 1.85, 3.5, 0.4, "Language model: a transformer with a causal mask", "Trained")
    said = canvas.box(5.0, 2.48, 1.1, 0.3, "Next token", "Data")
    canvas.wire(photo.right, encoder.left, accent=True)
    canvas.wire(encoder.top, connector.bottom, accent=True)
    canvas.wire(connector.right, picture.left, accent=True)
    canvas.wire(question.top, prompt.bottom)
    for tokens in (picture, prompt, answer):
        canvas.wire(tokens.top, (tokens.x, model.bottom[1]), accent=tokens is picture)
    canvas.wire((said.x, model.top[1]), said.bottom)
    canvas.wire(said.right, (5.75, said.y), (5.75, answer.y), answer.right)
    canvas.note(1.45, 0.85, "1,024 patches", ha="left")
    canvas.legend({"Trained": "Trained by its makers", "Data": "Data"})
    return canvas.figure
