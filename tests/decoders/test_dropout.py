import numpy as np
import pytest

from caplib.decoders.dropout import HashedDropout

ONES = np.ones((32, 12, 100), "float32")


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_it_drops_its_share_independently_and_keeps_the_mean(rate):
    dropout = HashedDropout(rate, seed=0)
    steps = np.array([dropout(ONES, training=True) for _ in range(20)])
    np.testing.assert_allclose(np.unique(steps), [0, 1 / (1 - rate)], rtol=1e-6)
    assert (steps == 0).mean() == pytest.approx(rate, abs=0.003)
    for axis in range(4):
        for gap in (1, 2, 8):
            assert abs(np.corrcoef(steps.ravel(), np.roll(steps, gap, axis).ravel())[0, 1]) < 0.005


def test_a_seed_repeats_it_and_it_rests_outside_training():
    first, again, other = (np.asarray(HashedDropout(0.5, seed=seed)(ONES, training=True)) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()
    np.testing.assert_array_equal(HashedDropout(0.5)(ONES), ONES)
