import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ganash_tf.coding import layers, polar
from pipelines.costs import hill, payload

GRAY = np.array([0, 1, 3, 2], np.uint8)


@given(st.integers(1, 700), st.floats(0, 1), st.integers(1, 3), st.sampled_from([0, 1, 1000]))
def test_any_syndrome_is_met_at_any_length(length, share, blocks, sureness):
    random = np.random.default_rng(length)
    wanted = random.integers(2, size=(blocks, int(share * length)), dtype=np.uint8)
    words = polar.likeliest(sureness * random.normal(size=(blocks, length)).astype(np.float32), wanted)
    whole = polar.syndromes(words, length)
    assert np.array_equal(whole[:, : wanted.shape[1]], wanted)
    assert np.array_equal(polar.words_of(whole), words)


def test_a_word_that_has_the_syndrome_already_is_left_alone():
    words = np.random.default_rng(0).integers(2, size=(2, 1000), dtype=np.uint8)
    assert np.array_equal(polar.likeliest(3 - 6 * words.astype(np.float32), polar.syndromes(words, 300)), words)


def ternary(values, energy):
    """Weights of the Gray-coded symbols. Only steps of one within 0..255 are allowed."""
    weights, samples = np.zeros((4, len(values)), np.float32), np.arange(len(values))
    for step in (-1, 0, 1):
        weights[GRAY[(values + step) % 4], samples] = np.exp(-abs(step) * energy) * (abs(values + step - 127.5) < 128)
    return weights


@pytest.mark.parametrize(("rate", "least"), [(0.4, 0.94), (0.1, 0.9)])
def test_layers_come_close_to_the_bound_without_a_forbidden_change(photo, rate, least):
    random = np.random.default_rng(0)
    grey = np.pad(photo[..., 1], ((0, 512), (0, 0)), "reflect")[:512, :512]
    order = random.permutation(grey.size)
    values, costs = grey.ravel()[order].astype(int), hill.costs(grey).ravel()[order]
    weights = ternary(values, np.minimum(costs * payload.solve(costs[None], bits=rate * grey.size, ways=2), 60))
    shares = layers.shares(weights)
    sizes = np.round(shares / shares.sum() * rate * polar.LONGEST / 8).astype(int).tolist()
    content = random.integers(256, size=(4, sum(sizes)), dtype=np.uint8)

    symbols = layers.choose(weights, content, sizes)
    assert np.array_equal(layers.read(symbols, sizes), content)
    assert weights[symbols.ravel(), np.arange(grey.size)].all()
    # A perfect code would pay more than this for the payload that the target stands for.
    scale = payload.solve(costs[None], bits=8 * content.size / least, ways=2)
    assert costs[symbols.ravel() != GRAY[values % 4]].sum() < 2 * (payload.chances(costs[None], scale, 2) * costs).sum()


def test_a_layer_that_needs_a_forbidden_change_says_so():
    weights = ternary(np.full(256, 100), np.ones(256))
    with pytest.raises(layers.UnreachableError) as raised:
        layers.choose(weights, np.random.default_rng(0).integers(256, size=(1, 62), dtype=np.uint8), [31, 31])
    assert raised.value.layer == 1


def test_full_layers_need_no_weights():
    content = np.random.default_rng(0).integers(256, size=(3, 5 * 11), dtype=np.uint8)
    assert np.array_equal(layers.read(layers.filled(content, 5), [11] * 5), content)
