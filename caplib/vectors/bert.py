"""BERT as a table: each word is run alone, and its pieces' last-layer vectors are averaged."""

from collections.abc import Sequence

import numpy as np

from caplib.errors import CaplibError, Setting
from caplib.util import extras
from caplib.util.arrays import Floats
from caplib.util.progress import progress

_BATCH = 128


def check(source: str) -> None:
    """Fail at once, before the large download, on a model that cannot be had."""
    try:
        extras.load("AutoTokenizer", source, "BERT")
    except CaplibError as error:
        raise CaplibError(*error.args, " To go on without BERT, ", Setting("vectors.bert", "", verb="pass")) from error


def embed(source: str, words: Sequence[str]) -> dict[str, Floats]:
    """A word with a piece that the model does not know gets no vector. The mean of all is taken off each."""
    tokenizer, model = (extras.load(kind, source, "BERT") for kind in ("AutoTokenizer", "AutoModel"))
    model.requires_grad_(False)
    rows = {}
    with extras.quiet(), progress("BERT", len(words), "word") as bar:
        for start in range(0, len(words), _BATCH):
            batch = list(words[start : start + _BATCH])
            tokens = tokenizer(batch, padding=True, truncation=True, return_tensors="pt")
            states = model(**tokens).last_hidden_state.float().numpy()  # (B, pieces, width)
            for word, pieces, mask, state in zip(
                batch, tokens["input_ids"], tokens["attention_mask"], states, strict=True
            ):
                if tokenizer.unk_token_id not in pieces and (length := int(mask.sum())) > 2:
                    rows[word] = state[1 : length - 1].mean(axis=0)  # between [CLS] and [SEP]
            bar.update(len(batch))
    # BERT's vectors all lie in one narrow cone, and what tells words apart is small beside its axis.
    axis = np.mean(list(rows.values()), axis=0) if len(rows) > 1 else 0
    return {word: row - axis for word, row in rows.items()}
