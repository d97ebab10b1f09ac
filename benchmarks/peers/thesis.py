"""The thesis's way, in today's Keras: one padded example for each prefix, and one `predict` for each word."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers

from benchmarks import generated
from benchmarks.generated import END, SPECIAL, START, WORDS
from benchmarks.worker import Job

_TRAINED_ON, _CAPTIONED, _MAX_WORDS = 640, 12, 20  # captions and photos a turn: samples, since both are slow


def _model(length: int, precision: str) -> keras.Model:
    l2, policy = keras.regularizers.L2(1e-8), precision if precision == "float32" else f"mixed_{precision}"
    photo, prefix = keras.Input((generated.FEATURE_WIDTH,)), keras.Input((length,), dtype="int32")
    seen = layers.Dense(128, activation="relu", kernel_regularizer=l2, name="photo")(photo)
    words = layers.Embedding(WORDS, generated.WORD_WIDTH, mask_zero=True, trainable=False, name="words")(prefix)
    read = layers.LSTM(128, name="lstm")(layers.Dropout(0.5)(words))
    mixed = layers.Dense(128, activation="relu", name="mix")(layers.add([seen, read]))
    logits = layers.Dense(WORDS, kernel_regularizer=l2, dtype=policy, name="next_word")(mixed)
    model = keras.Model([photo, prefix], layers.Softmax(dtype="float32")(logits))
    model.get_layer("words").set_weights([generated.word_vectors()])
    return model


def train(folder: Path, precision: str) -> Job:
    features, captions = generated.training_set()
    pairs = [(photo, caption) for photo, some in enumerate(captions) for caption in some]
    length, rng = max(len(caption) for _, caption in pairs) - 1, np.random.default_rng(0)
    model = _model(length, precision)
    model.compile(optimizer="adam", loss="categorical_crossentropy", metrics=["accuracy"])

    def job() -> tuple[int, Any]:
        losses = []
        for batch in rng.permutation(len(pairs))[:_TRAINED_ON].reshape(-1, 32):
            examples = [(photo, c[:n], c[n]) for photo, c in (pairs[row] for row in batch) for n in range(1, len(c))]
            photos, prefixes, targets = zip(*examples, strict=True)
            one_hot = np.zeros((len(targets), WORDS), "float32")
            one_hot[np.arange(len(targets)), targets] = 1
            inputs = [features[list(photos)], keras.utils.pad_sequences(prefixes, length)]
            losses.append(model.train_on_batch(inputs, one_hot, return_dict=True)["loss"])
        return _TRAINED_ON, float(np.mean(losses))

    return job


def greedy(folder: Path, precision: str) -> Job:
    model, saved = _model(_MAX_WORDS + 1, "float32"), iter(np.load(folder / "decoder.npz").values())
    for name in ("photo", "words", "lstm", "mix", "next_word"):
        model.get_layer(name).set_weights([next(saved) for _ in model.get_layer(name).weights])

    def caption(photo: Any) -> str:
        tokens = [START]
        while len(tokens) <= _MAX_WORDS:
            odds = model.predict([photo[None], keras.utils.pad_sequences([tokens], _MAX_WORDS + 1)], verbose=0)[0]
            odds[[token for token in range(SPECIAL) if token != END]] = 0
            if odds.argmax() == END:
                break
            tokens.append(int(odds.argmax()))
        return " ".join(map(str, tokens[1:]))

    photos = generated.test_features()[:_CAPTIONED]
    return lambda: (len(photos), [caption(photo) for photo in photos])
