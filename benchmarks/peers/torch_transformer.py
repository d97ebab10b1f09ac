"""The shipped copying decoder in eager PyTorch, with autocast and fused AdamW.

Attention and dropout are written out: on a CPU, PyTorch's own are several times slower at these sizes.
"""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from benchmarks import generated
from benchmarks.worker import Job


def dropout(values: Any, rate: float) -> Any:
    """Each random number of 64 bits decides four values."""
    bits = torch.empty(values.numel() // 4, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    return values * (bits.view(values.shape) >= round(2**16 * (rate - 0.5))).to(values.dtype).div_(1 - rate)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.query, self.key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.projection, self.heads = nn.Linear(width, width), heads

    def forward(self, words: Any, sources: Any, mask: Any = None) -> Any:
        parts = self.query(words), *self.key_value(sources).chunk(2, dim=-1)
        queries, keys, values = (part.float().unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        with torch.autocast("cpu", enabled=False):
            scores = queries @ keys.transpose(2, 3) / queries.shape[-1] ** 0.5
            attended = (scores if mask is None else scores.masked_fill(~mask, -1e9)).softmax(dim=-1) @ values
        return self.projection(attended.transpose(1, 2).flatten(2))


class Block(nn.Module):
    def __init__(self, width: int, heads: int, inner_width: int, rate: float) -> None:
        super().__init__()
        self.norms, self.dropout = nn.ModuleList(nn.LayerNorm(width) for _ in range(3)), partial(dropout, rate=rate)
        self.own, self.cross = Attention(width, heads), Attention(width, heads)
        self.feed = nn.Sequential(nn.Linear(width, inner_width), nn.ReLU(), nn.Linear(inner_width, width))

    def forward(self, words: Any, photo: Any, mask: Any) -> Any:
        words = words + self.dropout(self.own(normed := self.norms[0](words), normed, mask))
        words = words + self.dropout(self.cross(self.norms[1](words), photo))
        return words + self.dropout(self.feed(self.norms[2](words)))


class Copying(nn.Module):
    """In training no noun is new, so there are no boosts."""

    def __init__(self, config: dict[str, Any], words: int, nouns: Any) -> None:
        super().__init__()
        self.config, width, seen = config, config["width"], nouns["vectors"].shape[1]
        self.vectors, self.offset, self.mean = (
            torch.from_numpy(nouns[k]).float() for k in ("vectors", "offset", "mean")
        )
        self.noun_tokens = torch.from_numpy(nouns["tokens"]).long()
        self.photo, self.meaning, self.score = nn.Linear(seen, width), nn.Linear(seen, width), nn.Linear(2, width)
        self.as_word, self.as_key = nn.Linear(width, width), nn.Linear(width, width)
        self.photo_norm, self.noun_norm, self.last_norm = (nn.LayerNorm(width) for _ in range(3))
        self.region_positions = nn.Parameter(0.02 * torch.randn(1 + config["side"] ** 2, width))
        self.words, self.bias = (
            nn.Parameter(torch.randn(words, width) / 2 / width**0.5),
            nn.Parameter(torch.zeros(words)),
        )
        sizes = [config[name] for name in ("width", "heads", "inner_width", "dropout")]
        self.blocks = nn.ModuleList(Block(*sizes) for _ in range(config["layers"]))
        angles = torch.arange(128)[:, None] * 1e-4 ** torch.arange(0, 1, 2 / width)
        self.positions = torch.cat([angles.sin(), angles.cos()], dim=1)
        self.mask = torch.ones(128, 128, dtype=torch.bool).tril().triu(-config["window"])

    def forward(self, features: Any, tokens: Any, real: Any) -> Any:
        """The logits of the real tokens alone."""
        config, (batch, length), width = self.config, tokens.shape, self.config["width"]
        with torch.autocast("cpu", enabled=False):
            scores = (functional.normalize(features[:, 0].float()) - self.offset) @ self.vectors.T
        scores, chosen = scores.topk(config["nouns"])
        vectors = dropout((self.vectors[chosen] - self.mean) * len(self.mean) ** 0.5, config["noun_dropout"])
        nouns = self.noun_norm(
            self.meaning(vectors) + self.score(30 * torch.stack([scores, scores - scores[:, :1]], -1))
        )
        regions = config["side"] ** 2
        kept = torch.rand(batch, regions).topk(round(regions * (1 - config["region_dropout"]))).indices + 1
        kept = functional.pad(kept, (1, 0))
        seen = self.photo(features[torch.arange(batch)[:, None], kept].float())
        photo = torch.cat([self.photo_norm(seen + functional.embedding(kept, self.region_positions)), nouns], dim=1)

        is_noun = tokens[:, :, None] == self.noun_tokens[chosen][:, None]
        words = functional.embedding(tokens, self.words) * width**0.5
        words = torch.where(is_noun.any(-1, keepdim=True), is_noun.float() @ self.as_word(nouns), words)
        words = dropout(words + self.positions[:length], config["dropout"])
        for block in self.blocks:
            words = block(words, photo, self.mask[:length, :length])
        outputs = self.last_norm(words)
        pointed = (outputs @ self.as_key(nouns).transpose(1, 2) / width**0.5)[real]
        places = self.noun_tokens[chosen][:, None].expand(-1, length, -1)[real]
        return functional.linear(outputs[real], self.words, self.bias).scatter_(1, places, pointed)


def train(folder: Path, precision: str) -> Job:
    shipped, nouns = json.loads((folder / "shipped.json").read_text(encoding="utf-8")), np.load(folder / "nouns.npz")
    training, model = shipped["training"], Copying(shipped["decoder"], shipped["words"], nouns)
    regions, captions = generated.region_training_set(shipped["words"])
    features, rng = torch.from_numpy(regions[:, 0]), np.random.default_rng(0)
    photos = np.array([photo for photo, some in enumerate(captions) for _ in some])
    rows = [torch.tensor(caption) for some in captions for caption in some]
    lengths, weights = np.array([len(row) for row in rows]), list(model.parameters())
    groups = [
        {"params": [w for w in weights if w.ndim > 1]},
        {"params": [w for w in weights if w.ndim < 2], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, training["learning_rate"], weight_decay=training["weight_decay"], fused=True)

    def job() -> tuple[int, Any]:
        order, logs = rng.permutation(len(rows)), []
        for batch in rng.permutation(
            order[np.argsort(lengths[order], kind="stable")].reshape(-1, training["batch_size"])
        ):
            tokens = nn.utils.rnn.pad_sequence([rows[row] for row in batch], batch_first=True)
            real = tokens[:, 1:] != 0
            with torch.autocast("cpu", getattr(torch, precision), enabled=precision != "float32"):
                logits, targets = model(features[photos[batch]], tokens[:, :-1], real).float(), tokens[:, 1:][real]
            loss = functional.cross_entropy(logits, targets, label_smoothing=training["label_smoothing"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            with torch.no_grad():
                right = logits.gather(1, targets[:, None])[:, 0] >= logits.amax(dim=1)
            logs.append((loss.item(), right.float().mean().item()))
        return len(rows), float(np.mean(logs, axis=0)[0])

    return job
