import numpy as np
import pytest

from ganash_tf.coding import correction


def noisy(coded, strength, random):
    """True log-odds after Gaussian noise."""
    return ((1 - 2.0 * coded) * strength + np.sqrt(2 * strength) * random.standard_normal(len(coded))).astype("f4")


@pytest.mark.parametrize(
    ("count", "length"), [(0, 9), (1, 1), (5, 5), (64, 64), (90, 100), (40, 3000), (700, 1025), (9001, 300_001)]
)
def test_clean_bits_come_back(count, length):
    bits = np.random.default_rng(0).integers(2, size=count, dtype=np.uint8)
    coded = correction.encode(bits, length)
    assert len(coded) == length
    for paths in (1, 4):
        assert np.array_equal(correction.decode(4 - 8 * coded.astype("f4"), count, paths), bits)


@pytest.mark.parametrize(("count", "length", "strength"), [(700, 7612, 0.42), (4000, 5000, 9.5)])
def test_it_works_near_the_channels_limit(count, length, strength):
    random = np.random.default_rng(1)
    for _ in range(5):
        bits = random.integers(2, size=count, dtype=np.uint8)
        log_odds = noisy(coded := correction.encode(bits, length), strength, random)
        assert count < correction.information(log_odds * (1 - 2.0 * coded)) < 1.65 * count
        assert any(np.array_equal(guess, bits) for guess in correction.guesses(log_odds, count))


def test_more_paths_mend_more():
    random, right = np.random.default_rng(2), {1: 0, 32: 0}
    for _ in range(20):
        bits = random.integers(2, size=256, dtype=np.uint8)
        log_odds = noisy(correction.encode(bits, 1024), 1.15, random)
        for paths in right:
            right[paths] += np.array_equal(correction.decode(log_odds, 256, paths), bits)
    assert right[32] > right[1]


def test_too_many_bits_are_refused():
    assert correction.room(100) == 100
    with pytest.raises(ValueError, match="do not fit"):
        correction.encode(np.zeros(101, np.uint8), 100)
