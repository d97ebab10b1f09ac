"""The merge model in eager PyTorch: length buckets and fused Adam for training, one photo at a time for search."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from benchmarks import generated
from benchmarks.generated import END, SPECIAL, START, WORDS
from benchmarks.worker import Job


class Merge(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.photo = nn.Linear(generated.FEATURE_WIDTH, 128)
        self.words = nn.Embedding.from_pretrained(torch.from_numpy(generated.word_vectors()))
        self.dropout = nn.Dropout(0.5)
        self.lstm = nn.LSTM(generated.WORD_WIDTH, 128, batch_first=True)
        self.mix, self.next_word = nn.Linear(128, 128), nn.Linear(128, WORDS)

    def mixed(self, seen: Any, tokens: Any, state: Any = None) -> tuple[Any, Any]:
        read, state = self.lstm(self.dropout(self.words(tokens)), state)
        return self.mix(read + seen[:, None]).relu(), state


def train(folder: Path, precision: str) -> Job:
    """As in caplib, 16-bit products are for the last layer. Padding never reaches that layer."""
    vectors, captions = generated.training_set()
    features, model, rng = torch.from_numpy(vectors), Merge(), np.random.default_rng(0)
    photos = np.array([photo for photo, some in enumerate(captions) for _ in some])
    rows = [torch.tensor(caption) for some in captions for caption in some]
    lengths, decayed = np.array([len(row) for row in rows]), [model.photo.weight, model.next_word.weight]
    others = [p for p in model.parameters() if p.requires_grad and all(p is not each for each in decayed)]
    optimizer = torch.optim.Adam([{"params": decayed, "weight_decay": 2e-8}, {"params": others}], fused=True)

    def job() -> tuple[int, Any]:
        order, logs = rng.permutation(len(rows)), []
        for batch in rng.permutation(order[np.argsort(lengths[order], kind="stable")].reshape(-1, 32)):
            tokens = nn.utils.rnn.pad_sequence([rows[row] for row in batch], batch_first=True)
            real = tokens[:, 1:] != 0
            mixed, targets = model.mixed(model.photo(features[photos[batch]]).relu(), tokens[:, :-1])[0], tokens[:, 1:]
            with torch.autocast("cpu", getattr(torch, precision), enabled=precision != "float32"):
                logits = model.next_word(mixed[real]).float()
            loss = nn.functional.cross_entropy(logits, targets[real])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            with torch.no_grad():
                right = logits.gather(1, targets[real][:, None])[:, 0] >= logits.amax(dim=1)
            logs.append((loss.item(), right.float().mean().item()))
        return len(rows), float(np.mean(logs, axis=0)[0])

    return job


def beam(folder: Path, precision: str, beams: int = 3, max_words: int = 20) -> Job:
    model, saved = Merge().eval(), [torch.from_numpy(array) for array in np.load(folder / "decoder.npz").values()]
    names = "photo.weight photo.bias words.weight lstm.weight_ih_l0 lstm.weight_hh_l0 lstm.bias_ih_l0 mix.weight "
    names += "mix.bias next_word.weight next_word.bias"
    weights = {n: w.T if w.ndim == 2 and n != "words.weight" else w for n, w in zip(names.split(), saved, strict=True)}
    model.load_state_dict(weights | {"lstm.bias_hh_l0": torch.zeros(512)})
    never = torch.tensor([token for token in range(SPECIAL) if token != END])

    @torch.inference_mode()
    def caption(photo: Any) -> str:
        seen, tokens, scores = model.photo(photo[None]).relu(), torch.tensor([[START]]), torch.zeros(1)
        state, best, best_score = None, [], -np.inf
        for step in range(max_words + 1):
            mixed, state = model.mixed(seen, tokens[:, -1:], state)
            totals = scores[:, None] + model.next_word(mixed[:, 0]).log_softmax(dim=1)
            totals[:, never if step < max_words else torch.arange(WORDS) != END] = -np.inf
            scores, places = totals.flatten().topk(beams)
            parents, words = places // WORDS, places % WORDS
            ended = words == END
            if ended.any() and scores[ended][0] > best_score:
                best, best_score = tokens[parents[ended][0], 1:].tolist(), scores[ended][0].item()
            parents, scores = parents[~ended], scores[~ended]
            if not len(scores) or scores[0] <= best_score:
                break
            tokens = torch.cat([tokens[parents], words[~ended, None]], dim=1)
            state = (state[0][:, parents], state[1][:, parents])
        return " ".join(map(str, best))

    photos = torch.from_numpy(generated.test_features())
    return lambda: (len(photos), [caption(photo) for photo in photos])
