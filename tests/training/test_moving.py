"""A run goes on in another number format, and after the device's memory has run out."""

import weakref

import keras
import numpy as np
import pytest

from caplib.encoders.networks import compiled, in_batches_that_fit
from caplib.errors import CaplibError, InputWarning
from caplib.training import devices
from caplib.training.batches import PhotoBatches
from caplib.training.compiled import Compiled
from caplib.training.loop import fit
from caplib.training.objectives import CrossEntropy

FEATURES = np.random.default_rng(0).normal(size=(32, 6)).astype("float32")
LABELS = FEATURES[:, :3].argmax(axis=1)
FORMATS = ("float32", "bfloat16", "float16")


def train(folder, number_format, epochs, batches=None, seed=0, classes=3):
    policy = devices.policy_of(number_format)
    start = keras.initializers.GlorotUniform(seed)
    model = keras.Sequential([keras.Input((6,)), keras.layers.Dense(classes, kernel_initializer=start, dtype=policy)])
    objective = CrossEntropy(model, policy)
    objective.compile(keras.optimizers.Adam(0.05), jit_compile=devices.uses_xla())
    usual = PhotoBatches(FEATURES, LABELS, 8)
    return fit(objective, batches or usual, usual, folder, label="Test", logs=folder, epochs=epochs, seed=0)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return train(tmp_path_factory.mktemp("unbroken"), "float32", 4)


@pytest.mark.filterwarnings("error::caplib.errors.InputWarning")
@pytest.mark.parametrize(("first", "second"), [(a, b) for a in FORMATS for b in FORMATS if "float16" in (a, b)])
def test_a_checkpoint_resumes_in_any_number_format(tmp_path, unbroken, first, second):
    before = train(tmp_path, first, 2)
    after = train(tmp_path, second, 4, seed=1)  # other starting weights, which the checkpoint must replace
    assert after[:2].equals(before)
    np.testing.assert_allclose(after["loss"], unbroken["loss"], rtol=0.02)


def test_another_networks_checkpoint_is_not_taken(tmp_path):
    train(tmp_path, "float32", 1, classes=4)
    with pytest.warns(InputWarning, match="another network"):
        assert len(train(tmp_path, "float32", 1)) == 1


class Failing(PhotoBatches):
    def __init__(self, errors):
        super().__init__(FEATURES, LABELS, 8)
        self.errors = iter(errors)

    def epoch(self, rng):
        if error := next(self.errors):
            raise error
        return super().epoch(rng)


@pytest.mark.parametrize(
    "error",
    [
        type("ResourceExhaustedError", (Exception,), {})("OOM when allocating tensor with shape[512,20,9000]"),
        RuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8589934592 bytes."),
        RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB."),
        RuntimeError("MPS backend out of memory (MPS allocated: 8.9 GB)"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 8589934592 bytes."),
        RuntimeError("[ONNXRuntimeError] : 1 : FAIL : Exception during initialization: std::bad_alloc"),
        MemoryError(),
    ],
)
def test_running_out_of_memory_names_the_batch_size_and_loses_no_epoch(tmp_path, unbroken, error):
    with pytest.raises(CaplibError, match=r"in epoch 3, with a batch size of 8.* up to epoch 2.*training.batch_size=4"):
        train(tmp_path, "float32", 4, Failing([None, None, error]))
    resumed = train(tmp_path, "float32", 4, Failing([None, None]))
    assert resumed["loss"].tolist() == unbroken["loss"].tolist()


def test_another_error_is_not_blamed_on_memory(tmp_path):
    with pytest.raises(ZeroDivisionError):
        train(tmp_path, "float32", 1, Failing([ZeroDivisionError()]))


def test_running_out_of_memory_in_a_search_names_the_batch():
    class Large(keras.Model):
        def start(self, features):
            raise RuntimeError("CUDA out of memory.")

    with pytest.raises(CaplibError, match="out of memory while captioning a batch of 32 photos"):
        Compiled(Large()).start(FEATURES)


def doubling(most_rows):
    def double(rows):
        if (rows.shape[0] or 0) > most_rows:
            raise RuntimeError("CUDA out of memory.")
        return 2 * rows

    return keras.Sequential([keras.Input((6,)), keras.layers.Lambda(double, output_shape=(6,))])


def test_an_encoders_batch_shrinks_until_it_fits():
    np.testing.assert_array_equal(compiled(doubling(most_rows=5), batch=32)(FEATURES[:31]), 2 * FEATURES[:31])
    with pytest.raises(CaplibError, match="even with a batch size of 1"):
        compiled(doubling(most_rows=0), batch=4)(FEATURES[:4])


def test_a_batch_that_did_not_fit_is_freed_before_a_smaller_one_is_tried():
    failed = []

    def run(rows, size):
        tensors = rows.copy()
        if size > 4 or any(held() is not None for held in failed):
            failed.append(weakref.ref(tensors))
            error = RuntimeError("CUDA out of memory.")  # as in Keras, the error and its frame refer to each other
            raise error
        return tensors

    np.testing.assert_array_equal(in_batches_that_fit(run, 16)(FEATURES), FEATURES)
