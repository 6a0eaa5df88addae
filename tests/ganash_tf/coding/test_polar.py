import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.coding import share_of_bound
from ganash_tf.coding import layers, polar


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


@pytest.mark.parametrize(("rate", "least"), [(0.4, 0.94), (0.1, 0.9)])
def test_layers_come_close_to_the_bound_without_a_forbidden_change(photo, rate, least):
    grey = np.pad(photo[..., 1], ((0, 512), (0, 0)), "reflect")[:512, :512]
    assert least < share_of_bound(grey, rate, np.random.default_rng(0))[0] < 1


def test_a_layer_that_needs_a_forbidden_change_says_so():
    weights = np.repeat(np.float32([[1], [1], [1], [0]]), 256, axis=1)
    with pytest.raises(layers.UnreachableError) as raised:
        layers.choose(weights, np.random.default_rng(0).integers(256, size=(1, 62), dtype=np.uint8), [31, 31])
    assert raised.value.layer == 1


def test_full_layers_need_no_weights():
    content = np.random.default_rng(0).integers(256, size=(3, 5 * 11), dtype=np.uint8)
    assert np.array_equal(layers.read(layers.filled(content, 5), [11] * 5), content)
