"""Each numeric check of the assignments fails for a blank answer, and for the slips that students often make."""

from types import SimpleNamespace

import keras
import pandas as pd
import pytest
from assignment_cells import ANSWER, NOTEBOOKS, code_of, needs_tensorflow, new_namespace, solved

from caplib.course.assignments import CheckFailed

pytestmark = [pytest.mark.slow, needs_tensorflow]

DROPPED = "self.dropout(self.words(tokens), training=training)"
FORWARD = DROPPED + code_of(2)["a2-model"].partition(DROPPED)[2].partition("### END")[0]
# The check that must notice, the right code, and the slip.
SLIPS = [
    ("a1-check-numerical-gradient", "function(x - step)) / (2 * h)", "function(x)) / h"),
    ("a1-check-affine", "d_rows.sum(axis=0)", "d_rows.mean(axis=0)"),
    ("a1-check-embedding", "np.add.at(d_table, tokens, d_out)", "d_table[tokens] += d_out"),
    ("a1-check-log-softmax", "logits - logits.max(axis=-1, keepdims=True)", "logits"),
    ("a1-check-log-softmax", "logits.max(axis=-1, keepdims=True)", "logits.max()"),
    ("a1-check-cross-entropy", "real / real.sum()", "real / real.size"),
    ("a1-check-cross-entropy", "weights * (np.exp(log_probs) - one_hot)", "(np.exp(log_probs) - one_hot) / real.sum()"),
    ("a1-check-step-forward", "a_i, a_f, a_g, a_o = np", "a_i, a_f, a_o, a_g = np"),
    ("a1-check-step-backward", "d_next_c + d_next_h * o", "d_next_h * o"),
    ("a1-check-step-backward", "f * (1 - f)", "f"),
    ("a1-check-lstm-forward", "h, c, cache = lstm_step_forward", "h, _, cache = lstm_step_forward"),
    ("a1-check-lstm-backward", "d_states[:, t] + d_h", "d_states[:, t]"),
    ("a1-check-lstm-backward", "d_w_h + step_w_h", "step_w_h"),
    ("a1-check-captioner", "d_h0 * (1 - h0**2)", "d_h0"),
    ("a1-check-captioner", "captions[:, :-1], captions[:, 1:]", "captions[:, 1:], captions[:, 1:]"),
    ("a1-check-adam", "m / (1 - 0.9**t), v / (1 - 0.999**t)", "m, v"),
    ("a1-check-adam", "np.sqrt(v_hat) + 1e-8", "np.sqrt(v_hat + 1e-8)"),
    ("a1-check-adam", "v[name], t, learning_rate", "v[name], 1, learning_rate"),
    ("a1-check-adam", "weights[name], m[name], v[name] = ", "weights[name], _, _ = "),
    ("a1-check-lstm-forward", "range(x.shape[1])", "range(min(10, x.shape[1]))"),
    ("a2-check-state", "layers.Dropout(dropout)", "layers.Dropout(0.5)"),
    ("a2-check-state", "return_state=True", "return_state=True, dropout=dropout"),
    *(
        (
            "a2-check-state",
            FORWARD,
            FORWARD.replace(DROPPED, "self.words(tokens)").replace(place, f"self.dropout({place}, training=training)"),
        )
        for place in ("read + memory[:, None, :]", "memory[:, None, :]", "self.mix(read + memory[:, None, :])")
    ),
    ("a2-check-state", "self.mix(read + ", "self.mix(self.dropout(read, training=training) + "),
    (
        "a2-check-greedy",
        "features]\n    for step in range(max_words + 1)",
        "features]\n    for step in range(max_words + 1)[:10]",
    ),
    ("a2-check-greedy", "step == max_words)\n        words =", "step == 6)\n        words ="),
    ("a2-check-epoch", "rng.permutation(", "np.random.default_rng(0).permutation("),
    ("a2-check-epoch", "np.mean(losses)", "np.median(losses)"),
    ("a2-check-epoch", "range(0, len(order), batch_size)", "range(0, len(order) + 1, batch_size)"),
    ("a3-check-attention", "keys.shape[-1] ** 0.5", "(keys.shape[-1] * 0.5)"),
    ("a2-check-model", "Dense(vocabulary_size)", 'Dense(vocabulary_size, activation="softmax")'),
    ("a2-check-state", ", initial_state=list(state)", ""),
    ("a2-check-state", "self.dropout(self.words(tokens), training=training)", "self.words(tokens)"),
    ("a2-check-loss", "-ops.sum(log_probs * real) / ops.sum(real)", "-ops.mean(log_probs * real)"),
    ("a2-check-loss", "ops.log_softmax(logits)", "ops.log(ops.softmax(logits))"),
    ("a2-check-step", "training=True", "training=False"),
    ("a2-check-step", "masked_loss(logits, captions[:, 1:])", "masked_loss(logits, captions[:, :-1])"),
    ("a2-check-greedy", "ended |= words == END", "ended = words == END"),
    ("a2-check-wide-beam", "part[parents] for", "part[0 * parents] for"),
    ("a2-check-wide-beam", "totals[:, None] + log_probs", "log_probs"),
    ("a2-check-narrow-beam", "if ends.all():", "if ends.any():"),
    ("a2-check-narrow-beam", "(step + 1) ** length_penalty", "max(1, step) ** length_penalty"),
    ("a2-check-ngrams", "len(words) - n + 1", "len(words) - n"),
    ("a2-check-bleu", "limits |= ", "limits += "),
    ("a2-check-bleu", "(abs(len(other) - len(caption)), len(other))", "(0, len(other))"),
    ("a2-check-bleu", "min(1, math.exp(1 - wanted_length / said[0]))", "math.exp(1 - wanted_length / said[0])"),
    ("a2-check-bleu", "return brevity * ", "return "),
    (
        "a2-check-frequencies",
        "{gram for other in others for n in range(1, 5) for gram in ngrams(other, n)}",
        "[gram for other in others for n in range(1, 5) for gram in ngrams(other, n)]",
    ),
    ("a2-check-cider", "min(said[gram], wanted[gram])", "said[gram]"),
    ("a2-check-cider", "penalty * overlap", "overlap"),
    ("a2-check-epoch", "rng.permutation(len(captions))", "np.arange(len(captions))"),
    ("a2-check-epoch", "range(0, len(order), batch_size)", "range(0, len(order) - batch_size + 1, batch_size)"),
    ("a3-check-attention", " / keys.shape[-1] ** 0.5", ""),
    ("a3-check-attention", "ops.softmax(scores, axis=-1)", "ops.softmax(scores, axis=-2)"),
    ("a3-check-masking", "scores, -1e9)", "scores, 0.0)"),
    ("a3-check-heads", "ops.reshape(ops.swapaxes(vectors, 1, 2),", "ops.reshape(vectors,"),
    ("a3-check-multi-head", "allowed[:, None]", "allowed[None]"),
    ("a3-check-positions", "-2 * np.arange", "-1 * np.arange"),
    ("a3-check-mask", "(q >= 0) & ", ""),
    ("a3-check-mask", "(q <= p)", "(q < p)"),
    ("a3-check-mask", " & (p - q <= slots)", ""),
    ("a3-check-cache", "keys[:, -slots:], values[:, -slots:]", "keys[:, :slots], values[:, :slots]"),
    ("a3-check-norm", "ops.sqrt(variance + 1e-5)", "(ops.sqrt(variance) + 1e-5)"),
    (
        "a3-check-block",
        "words + self.down(self.up(self.feed_norm(words)))",
        "self.down(self.up(self.feed_norm(words)))",
    ),
    ("a3-check-decoder", "already_read + length, new_caches", "already_read, new_caches"),
    ("a4-check-unit-length", "vectors**2, axis=-1, keepdims=True", "vectors**2"),
    ("a4-check-encoder", "ops.sum(real, axis=1)", "tokens.shape[1]"),
    ("a4-check-softmax-loss", "to_texts + to_photos", "to_texts + to_texts"),
    ("a4-check-softmax-loss", "/ temperature  # (B, B)", "* temperature"),
    ("a4-check-sigmoid-loss", "labels * logits), axis=1))", "labels * logits), axis=1)) / len(photos)"),
    ("a4-check-recall", ".any(axis=1).mean()", ".sum(axis=1).mean()"),
    (
        "a4-check-contrastive-step",
        "photos(features), encoder.embed_texts(tokens)",
        "texts(tokens), encoder.embed_photos(features)",
    ),
    ("a4-check-contrastive-step", "optimizer.apply(tape.gradient(loss, encoder", "(tape.gradient(loss, encoder"),
    ("a4-check-contrastive-step", "encoder.embed_texts(tokens)", "ops.stop_gradient(encoder.embed_texts(tokens))"),
    ("a4-check-contrastive-step", "    loss = loss_function(", "    pass\n    loss = loss_function("),
    ("a4-check-zero-shot", "classes / np.linalg.norm(classes, axis=1, keepdims=True)", "classes"),
    ("a4-check-log-probability", "samples != PAD", "samples > END"),
    ("a4-check-advantages", "rewards - others", "rewards - rewards.mean(axis=1, keepdims=True)"),
    ("a4-check-policy-loss", "-ops.mean(advantage", "ops.mean(advantage"),
    ("a4-check-policy-loss", "-ops.mean(advantage", "-ops.sum(advantage"),
    ("a4-check-policy-step", "model((features, inputs))", "model((features, samples))"),
    ("a5-check-patches", "ops.swapaxes(pieces, 2, 3)", "pieces"),
    ("a5-check-patches", "ops.swapaxes(pieces, 2, 3)", "ops.transpose(pieces, (0, 1, 3, 5, 2, 4))"),
    ("a5-check-patches", "ops.swapaxes(pieces, 2, 3)", "ops.transpose(pieces, (0, 3, 1, 2, 4, 5))"),
    ("a5-check-patches", "height // size, width // size", "width // size, height // size"),
    ("a5-check-embedding", " + self.positions", ""),
    ("a5-check-embedding", "ops.reshape(grid, (-1,", "ops.reshape(ops.swapaxes(grid, 1, 2), (-1,"),
    ("a5-check-embedding", "cut_patches(images, self.size))", "ops.average_pool(images, self.size, self.size))"),
    ("a5-check-block", "x = x + self.attention(", "x = self.attention("),
    ("a5-check-block", "x = x + self.attention(", "x = normalised + self.attention("),
    ("a5-check-block", "(normalised, normalised)", "(normalised, x)"),
    ("a5-check-block", "(normalised, normalised)", "(normalised, normalised, use_causal_mask=True)"),
    ("a5-check-block", "self.feed_norm(x)", "self.attention_norm(x)"),
    ("a5-check-block", "self.up(self.feed_norm(x))", "ops.gelu(self.up(self.feed_norm(x)))"),
    ("a5-check-block", "x + self.down(self.up(self.feed_norm(x)))", "self.feed_norm(x + self.down(self.up(x)))"),
    (
        "a5-check-block",
        "x = x + self.attention(normalised, normalised)\n        return x + ",
        "return x + self.attention(normalised, normalised) + ",
    ),
    ("a5-check-connector", "cut_patches(grid, 2)", "ops.reshape(regions, (batch, count // 4, -1))"),
    ("a5-check-connector", "cut_patches(grid, 2)", "ops.average_pool(grid, 2, 2)"),
    ("a5-check-connector", "self.projection(self.hidden(joined))", "self.projection(joined)"),
    ("a5-check-connector", "self.hidden(joined)", "ops.gelu(self.hidden(joined))"),
    ("a5-check-logits", "[prefix, language_model.words(tokens)]", "[language_model.words(tokens), prefix]"),
    ("a5-check-logits", "[:, prefix.shape[1] :]", "[:, prefix.shape[1] - 1 : -1]"),
    ("a5-check-logits", "[:, prefix.shape[1] :]", "[:, : tokens.shape[1]]"),
    ("a5-check-logits", "[:, prefix.shape[1] :]", ""),
    ("a5-check-step", "make_prefix(inputs), captions)", "make_prefix(inputs), captions[:, :-1])"),
    ("a5-check-step", "make_prefix(inputs)", "ops.stop_gradient(make_prefix(inputs))"),
    ("a5-check-step", "    optimizer.apply(", "    variables = language_model.weights\n    optimizer.apply("),
    ("a5-check-step", "optimizer.apply(tape", "(tape"),
    ("a5-check-lora-start", "dense.trainable = False", "pass"),
    ("a5-check-lora-start", "dense.trainable = False", "dense.trainable = self.trainable = False"),
    ("a5-check-lora-start", '(rank, outputs), "zeros"', '(rank, outputs), "glorot_uniform"'),
    ("a5-check-lora-start", "keras.initializers.RandomNormal(stddev=inputs**-0.5)", '"zeros"'),
    ("a5-check-lora-start", "stddev=inputs**-0.5", "stddev=1 / inputs"),
    ("a5-check-lora-start", 'self.add_weight((rank, outputs), "zeros")', "ops.zeros((rank, outputs))"),
    ("a5-check-lora", "self.dense(x) + self.scale * ", "self.dense(x) + "),
    ("a5-check-lora", "self.dense(x)", "ops.matmul(x, self.dense.kernel)"),
    ("a5-check-lora", "self.dense(x)", "ops.stop_gradient(self.dense(x))"),
    ("a5-check-lora", "ops.matmul(x, self.down)", "ops.relu(ops.matmul(x, self.down))"),
    ("a5-check-merging", "self.dense.kernel + self.scale * ", "self.dense.kernel + "),
    ("a5-check-merging", "self.dense.kernel + self.scale * ", "self.scale * "),
    (
        "a5-check-merging",
        "self.dense.kernel + self.scale * ops.matmul(self.down, self.up)",
        "self.dense.kernel.assign_add(self.scale * ops.matmul(self.down, self.up))",
    ),
]
# The same, for code that gives the right numbers until it is compiled.
EAGER_ONLY = [
    ("a2-check-model", "(ops.zeros_like(photo), ", "(ops.zeros(photo.shape), "),
    ("a2-check-state", "list(state)", "list(state) if ops.any(state[0] != 0) else None"),
    ("a2-check-loss", 'ops.cast(targets != PAD, "float32")', "np.float32(targets != PAD)"),
    ("a2-check-step", "return loss\n", "return loss.numpy()\n"),
    ("a3-check-attention", "ops.swapaxes(keys, -1, -2)", "np.swapaxes(keys, -1, -2)"),
    ("a3-check-masking", "allowed, scores, -1e9)", "allowed, scores, -1e9) if ops.any(~allowed) else scores"),
    ("a3-check-heads", "width = ops.shape(vectors)", "width = vectors.shape"),
    ("a3-check-multi-head", "heads, width // heads)", "heads, -1)"),
    ("a3-check-positions", "ops.sin(angles)", "np.sin(angles)"),
    ("a3-check-mask", "ops.shape(positions)[1]", "positions.shape[1]"),
    ("a3-check-cache", "ops.concatenate([old_keys, new_keys]", "np.concatenate([old_keys, new_keys]"),
    ("a3-check-norm", "ops.sqrt(variance", "np.sqrt(variance"),
    ("a3-check-block", "words = words + attended", "words = words + np.array(attended)"),
    ("a3-check-decoder", "ops.shape(tokens)[1]", "tokens.shape[1]"),
    ("a4-check-unit-length", "ops.sqrt(ops.sum(vectors", "np.sqrt(ops.sum(vectors"),
    ("a4-check-encoder", 'ops.cast(tokens != PAD, "float32")', "np.float32(tokens != PAD)"),
    ("a4-check-softmax-loss", "-ops.mean(to_texts", "-np.mean(to_texts"),
    ("a4-check-sigmoid-loss", "ops.transpose(texts)) / temperature + bias", "np.array(texts).T) / temperature + bias"),
    ("a4-check-contrastive-step", "encoder.trainable_variables)\n", "encoder.trainable_variables)\n    float(loss)\n"),
    ("a4-check-log-probability", 'ops.cast(samples != PAD, "float32")', "np.float32(samples != PAD)"),
    ("a4-check-policy-loss", "-ops.mean(advantage", "-ops.mean(np.array(advantage)"),
    ("a4-check-policy-step", "ops.concatenate([ops.full_like", "np.concatenate([ops.full_like"),
    ("a5-check-patches", "ops.swapaxes(pieces", "np.swapaxes(pieces"),
    ("a5-check-embedding", "ops.reshape(grid, (-1,", "np.reshape(grid, (-1,"),
    ("a5-check-block", "normalised = self.attention_norm(x)", "normalised = np.array(self.attention_norm(x))"),
    ("a5-check-connector", "ops.reshape(regions", "np.reshape(regions"),
    ("a5-check-logits", "ops.concatenate([prefix", "np.concatenate([prefix"),
    ("a5-check-step", "variables)\n    return loss", "variables)\n    return float(loss)"),
    ("a5-check-lora", "ops.matmul(x, self.down)", "np.matmul(x, self.down)"),
]


@pytest.mark.parametrize("number", NOTEBOOKS)
def test_each_numeric_check_names_the_function_that_is_not_written(number):
    names, checks = new_namespace(), code_of(number, "grade")
    for name, source in code_of(number).items():
        if name in checks:
            with pytest.raises(CheckFailed, match=r"`\w+` is not written"):
                exec(source, names)
        else:
            exec(ANSWER.sub("raise NotImplementedError()", source), names)


def failure_of(check, right, slip):
    """The check's message, when the answer has this slip."""
    number = int(check[1])
    names = solved(number)
    (answer,) = (source for source in code_of(number, "solution").values() if right in source)
    before = dict(names)
    try:
        exec(answer.replace(right, slip), names)
        with pytest.raises(CheckFailed) as failure:
            exec(code_of(number)[check], names)
    finally:
        names.update(before)
    return str(failure.value)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("check", "right", "slip"), SLIPS, ids=[f"{each[0]}-{n}" for n, each in enumerate(SLIPS)])
def test_a_usual_slip_fails_its_check(check, right, slip):
    assert failure_of(check, right, slip)


@pytest.mark.parametrize(("check", "right", "slip"), EAGER_ONLY, ids=[each[0] for each in EAGER_ONLY])
def test_code_that_cannot_be_compiled_fails_its_check(check, right, slip):
    message = failure_of(check, right, slip)
    assert "fails when compiled" in message and "Use keras.ops" in message and "\n" not in message


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"own": 50}, "fit their own photos"),
        ({"weight": 1.01}, "must not change"),
        ({"copied_weight": 1.01}, "must not change"),
        ({"up": 0.0}, "still zero"),
        ({"test_cider": 50}, "fit their own photos"),
    ],
)
def test_the_vision_language_models_training_checks_notice_a_failed_run(fault, said):
    def check(own=130, weight=1.0, copied_weight=1.0, up=0.1, test_cider=130):
        names = solved(5) | {
            "own": own,
            "by_chance": 45,
            "pretrained": [1.0],
            "stand_in": SimpleNamespace(weights=[weight]),
            "frozen": [copied_weight],
            "lora_layers": [SimpleNamespace(up=keras.Variable([up]))],
            "scores": pd.DataFrame({"CIDEr": [130, test_cider], "CIDEr with the wrong photo": [45, 45]}),
        }
        for name in ("a5-check-alignment", "a5-check-adaptation"):
            exec(code_of(5, without=["colab"])[name], names)

    check()
    with pytest.raises(CheckFailed, match=said):
        check(**fault)


def test_every_numeric_check_has_a_slip():
    assert {name for number in NOTEBOOKS for name in code_of(number, "grade")} == {check for check, _, _ in SLIPS}
