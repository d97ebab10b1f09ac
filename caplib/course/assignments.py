"""What the assignments share: their data, and numeric checks that fail with a short message."""

import linecache
import os
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from caplib import host, plots
from caplib.config import Experiment, MergeConfig, TextConfig, VectorsConfig
from caplib.course.profiles import choose_profile
from caplib.data import Example
from caplib.errors import unknown
from caplib.evaluation import score
from caplib.studies import modern, people
from caplib.text import Vocabulary, clean
from caplib.text.vocabulary import PAD
from caplib.util.arrays import Floats, Ints
from caplib.workspace import Workspace

__all__ = [
    "SCENES",
    "CheckFailed",
    "Split",
    "choose_data",
    "expect",
    "expect_close",
    "expect_compiles",
    "expect_gradient",
    "load_scenes",
    "load_splits",
    "run_check",
    "set_up",
]

#: The photos, the encoder and the words of every assignment in the demo profile, whose photos are drawn scenes.
SCENES = Experiment(
    name="assignments",
    corpus="flickr8k",
    encoder="resnet18",
    text=TextConfig(cleaning="standard", vectors="learned", min_count=2),
    vectors=VectorsConfig(width=64),
    decoder=MergeConfig(train_words=True),
)
MARKING = "CAPLIB_MARKING"  # an environment variable, which is set while notebooks are marked

_REAL = replace(SCENES, text=replace(SCENES.text, min_count=3))
_PEOPLE = people.SIZES["small"]
# The photos and encoders of two lessons in the small profile, so that the features which they cached are reused.
_OF_LESSON = {
    "40": replace(_REAL, corpus="coco-all", split=_PEOPLE.split, encoder=_PEOPLE.encoder),
    "84": replace(_REAL, encoder=modern.SIZES["small"].encoder),
}
_MOST_WORDS = 20  # every batch is padded to the longest caption, so a few long ones would slow all training
_STEP = 1e-6


def set_up() -> None:
    """Choose TensorFlow on the CPU, quietly, and caplib's style of figures. Call it before Keras loads.

    Many GPUs round matrix products too coarsely for the checks, and the assignments' models are too small to need one.

    >>> set_up()  # doctest: +SKIP
    """
    os.environ.update(KERAS_BACKEND="tensorflow", CUDA_VISIBLE_DEVICES="-1")
    host.configure()
    import caplib.training.devices  # noqa: F401  (loads Keras without TensorFlow's notices)

    plots.use_style()


def choose_data(lesson: str, profile: str = "auto", data: str | Path | None = None) -> tuple[Workspace, Experiment]:
    """The workspace and the experiment of an assignment that uses the photos and the encoder of lesson "40" or "84".

    The profile is chosen as that lesson chooses it, and one line says which. Marking always gets the drawn scenes.

    >>> workspace, experiment = choose_data("40", "demo")
    Profile "demo": drawn scenes. For real photos, run `caplib fetch core` in a terminal, and set profile = "auto".
    >>> experiment == SCENES
    True
    """
    if lesson not in _OF_LESSON:
        raise unknown("lesson", lesson, _OF_LESSON)
    if os.environ.get(MARKING):
        print("Marking always uses the drawn scenes.")
        profile, data = "demo", None
    else:
        profile = choose_profile(lesson, profile, data)
    return Workspace(profile, data, name="assignments"), SCENES if profile == "demo" else _OF_LESSON[lesson]


@dataclass(frozen=True)
class Split:
    """N photos with their M captions.

    Args:
        examples: The photos' files, and their captions as they were written.
        features: One vector for each photo, (N, D). Each column is standardised on the training photos, and scaled.
        references: For each photo, its captions as lists of clean words.
        tokens: Every caption's start token, first 20 words and end token, padded with zeros, (M, T + 1).
        owners: For each caption, the number of its photo, (M,).

    Example:
        >>> _, train, _ = load_scenes()
        >>> len(train.features) == len(train.references) and len(train.tokens) == len(train.owners)
        True
    """

    examples: tuple[Example, ...]
    features: Floats
    references: list[list[list[str]]]
    tokens: Ints
    owners: Ints

    def cider(self, captions: list[str]) -> float:
        """The official CIDEr, times 100, of one caption for each photo."""
        references = {number: example.captions for number, example in enumerate(self.examples)}
        return 100 * score(dict(enumerate(captions)), references, meteor=False)["CIDEr"]

    def chance_cider(self, captions: list[str]) -> float:
        """The same with the captions given to the wrong photos: the score of good sentences that ignore the photo."""
        shifts = range(1, min(6, len(captions)))
        return float(np.mean([self.cider(captions[shift:] + captions[:shift]) for shift in shifts]))


def load_scenes() -> tuple[Vocabulary, Split, Split]:
    """`load_splits` for the drawn scenes.

    >>> vocabulary, train, validation = load_scenes()
    >>> len(train.examples)
    240
    """
    return load_splits(Workspace("demo"), SCENES)


def load_splits(workspace: Workspace, experiment: Experiment, scale: float = 1.0) -> tuple[Vocabulary, Split, Split]:
    """The vocabulary, the training set and the validation set. It encodes any photos whose features are not cached.

    The features are standardised, and then multiplied by `scale`. Words that the vocabulary lacks are left out of the
    tokens, and stay in the references.

    >>> vocabulary, train, validation = load_splits(Workspace("demo"), SCENES)
    >>> "woman" in vocabulary, validation.features.shape[1]
    (True, 512)
    """
    from caplib.runs import Run  # it loads Keras, which must wait for `set_up`

    run = Run(workspace, experiment)
    features = {name: run.features(name)[:][:, 0, 0] for name in ("train", "validation")}
    mean, deviation = features["train"].mean(axis=0), features["train"].std(axis=0) + 1e-2
    train, validation = (
        _split(run.corpus.splits[name], scale * (vectors - mean) / deviation, run.vocabulary)
        for name, vectors in features.items()
    )
    return run.vocabulary, train, validation


def _split(examples: tuple[Example, ...], features: Floats, vocabulary: Vocabulary) -> Split:
    references = [[list(clean(caption, "standard")) for caption in example.captions] for example in examples]
    shortened = [words[:_MOST_WORDS] for captions in references for words in captions]
    encoded = [vocabulary.encode(words, drop_unknown=True) for words in shortened]
    tokens = np.full((len(encoded), max(map(len, encoded))), PAD, "int32")
    for row, caption in zip(tokens, encoded, strict=True):
        row[: len(caption)] = caption
    owners = np.repeat(np.arange(len(examples)), [len(captions) for captions in references])
    return Split(examples, features, references, tokens, owners)


class CheckFailed(AssertionError):
    """A check's finding. A notebook shows its message and no traceback.

    >>> expect(1 > 2, "One is not more than two.")
    Traceback (most recent call last):
    caplib.course.assignments.CheckFailed: One is not more than two.
    """

    def _render_traceback_(self) -> list[str]:
        return [f"Not yet. {self}"]


def run_check(check: Callable[[np.random.Generator], None], cases: int = 3) -> None:
    """Call a check with each of several seeded random generators, and say so if it never fails.

    >>> def check_order(rng):
    ...     expect(rng.random() < 1, "It is too large.")
    >>> run_check(check_order)
    Right: check_order passed.
    """
    for seed in range(cases):
        try:
            check(np.random.default_rng(seed))
        except NotImplementedError as error:
            name = traceback.extract_tb(error.__traceback__)[-1].name
            raise CheckFailed(f"`{name}` is not written. Write it, run its cell, and run this check again.") from None
        except ValueError as error:
            if "No gradients provided" not in str(error):  # the words of Keras's optimisers
                raise
            raise CheckFailed("No weight got a gradient. Run the model and the loss inside the tape's block.") from None
    print(f"Right: {check.__name__} passed.")


def expect(condition: Any, message: str) -> None:
    """Fail with the message unless the condition holds.

    >>> expect(2 > 1, "Two is not more than one.")
    """
    if not condition:
        raise CheckFailed(message)


def expect_close(what: str, found: Any, wanted: Any, hint: str = "", tolerance: float = 1e-4) -> None:
    """Fail unless two numbers, lists, arrays or tensors have one shape and nearly the same values.

    Values may differ by `tolerance` × (1 + the size of the wanted value).

    >>> expect_close("The mean", [1.0, 2.5], np.array([1, 2]), "Divide by the count.")
    Traceback (most recent call last):
    caplib.course.assignments.CheckFailed: The mean: found 2.5 at [1], and wanted 2. Divide by the count.
    """
    expect(found is not None, f"{what}: found None. Does the function end with `return`?")
    try:
        found = np.asarray(found).astype(float)
    except (TypeError, ValueError):
        raise CheckFailed(f"{what}: found a {type(found).__name__} that is not one array of numbers.") from None
    wanted = np.asarray(wanted).astype(float)
    expect(found.shape == wanted.shape, f"{what}: found shape {found.shape}, and wanted {wanted.shape}. {hint}".strip())
    close = np.isclose(found, wanted, rtol=tolerance, atol=tolerance)
    if not close.all():
        place = np.unravel_index(close.argmin(), close.shape)
        at = f" at {list(map(int, place))}" if place else ""
        raise CheckFailed(f"{what}: found {found[place]:.7g}{at}, and wanted {wanted[place]:.7g}. {hint}".strip())


def expect_compiles(
    what: str,
    function: Callable[..., Any],
    *arrays: Any,
    shapes: Sequence[Sequence[int | None]] | None = None,
    hint: str = "",
) -> None:
    """Fail unless `function(*arrays)` also runs in `tf.function`, and gives the same result there.

    As in Keras's `fit`, AutoGraph is off, so Python's `if` and `for` are not translated. The function is called twice,
    so give a training step a learning rate of zero.

    Args:
        what: The function's name in the message.
        function: It takes tensors, and gives a tensor or nested lists and tuples of them.
        arrays: Its arguments.
        shapes: One for each array, with None for a size that training leaves unknown. By default, all are known.
        hint: More advice, for the end of the message.

    Example:
        >>> expect_compiles("`double`", lambda x: 2 * x, np.ones((2, 3)), shapes=[(None, 3)])
    """
    import tensorflow as tf  # it must wait for `set_up`

    tensors = [tf.convert_to_tensor(array) for array in arrays]
    wanted = function(*tensors)  # an error here has nothing to do with compiling, so it keeps its traceback
    advice = "Use keras.ops on tensors, and not NumPy, `.numpy()`, `float`, `if` or `for`."
    if shapes is None:
        shapes = [tensor.shape for tensor in tensors]
    else:
        advice += " Get the size of a batch or a caption from `ops.shape(x)`."
    signature = [tf.TensorSpec(shape, tensor.dtype) for shape, tensor in zip(shapes, tensors, strict=True)]
    try:
        found = tf.function(lambda *given: function(*given), input_signature=signature, autograph=False)(*tensors)
    except Exception as error:  # its type depends on what met the tensor
        at = f" It stops at `{line}`." if (line := _last_line(error, function)) else ""
        raise CheckFailed(f"{what} fails when compiled for training.{at} {advice} {hint}".strip()) from None
    for compiled, plain in zip(tf.nest.flatten(found), tf.nest.flatten(wanted), strict=True):
        expect_close(f"{what}, when compiled for training", compiled, plain, advice)


def _last_line(error: Exception, function: Callable[..., Any]) -> str:
    """The last line that ran in the function's own notebook, and not in a library. It is empty if unknown."""
    notebook, line = getattr(getattr(function, "func", function), "__globals__", None), ""  # `func` is a partial's
    for frame, number in traceback.walk_tb(error.__traceback__):
        if frame.f_globals is notebook:
            line = linecache.getline(frame.f_code.co_filename, number).strip()
    return line


def expect_gradient(what: str, found: Any, loss: Callable[[], Any], array: Floats, hint: str = "") -> None:
    """Fail unless `found` is the gradient of `loss()` with respect to a float64 array that `loss` reads.

    >>> x = np.array([1.0, -3.0])
    >>> expect_gradient("d_x", 2 * x, lambda: np.sum(x**2), x)
    """
    wanted = np.zeros_like(array)
    for place, value in np.ndenumerate(array.copy()):
        array[place] = value + _STEP
        above = float(loss())
        array[place] = value - _STEP
        wanted[place] = (above - float(loss())) / (2 * _STEP)
        array[place] = value
    expect(wanted.any(), f"{what}: the forward pass does not depend on this array. Fix that first.")
    expect_close(what, found, wanted, hint, tolerance=1e-6)
