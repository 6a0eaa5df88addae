"""The costs, the solver and the sampler. The embedders' tests compare whole methods with conseal."""

import numpy as np
import pytest
from conftest import hard_covers

from pipelines.costs import filters, hill, juniward, mipod, payload, suniward, uerd, wow
from pipelines.io import jpeg


def of_jpeg(method):
    def costs(pixels):
        luma = jpeg.compress(pixels, 85).luma
        return method.costs(luma.coefficients, luma.table)

    return costs


METHODS = {
    "suniward": suniward.costs,
    "hill": hill.costs,
    "wow": wow.costs,
    "mipod": lambda pixels: mipod.costs(pixels, 0.4),
    "juniward": of_jpeg(juniward),
    "uerd": of_jpeg(uerd),
}


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("size", [(1, 1), (3, 40), (64, 80)])
def test_costs_are_positive_and_finite_on_any_cover(name, size):
    for cover in hard_covers(*size).values():
        cover.flags.writeable = False
        cost = METHODS[name](cover)
        assert cost.shape == (
            tuple(-(-side // 8) * 8 for side in size) if name in ("juniward", "uerd") else cover.shape
        )
        assert cost.dtype == np.float32
        assert ((cost > 0) & (cost < np.inf)).all()


@pytest.mark.parametrize("name", METHODS)
def test_tiles_leave_no_seams(small, name, monkeypatch):
    whole = METHODS[name](small)
    monkeypatch.setattr(filters, "TILE", 32)
    monkeypatch.setattr(mipod, "TILE", 32)
    assert np.allclose(METHODS[name](small), whole, rtol=0.01)


@pytest.mark.parametrize("size", [(40, 40), (96, 72)])
def test_single_blocks_cost_what_they_do_among_all(small, size):
    luma = jpeg.compress(small[: size[0], : size[1]], 85).luma
    rows, columns = size[0] // 8, size[1] // 8
    found = juniward.costs_of_blocks(luma.coefficients, luma.table, np.indices((rows, columns)).reshape(2, -1))
    plane = found.reshape(rows, columns, 8, 8).swapaxes(1, 2).reshape(size)
    assert plane == pytest.approx(juniward.costs(luma.coefficients, luma.table), rel=1e-3)


@pytest.mark.parametrize("share", [1e-4, 0.05, 0.5])
@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_the_solver_meets_bits_or_changes(share, unit):
    random = np.random.default_rng(0)
    costs = (unit * random.lognormal(0, 2, (4, 70_000))).astype(np.float32)
    costs[random.random(costs.shape) < 0.2] = np.inf
    target = share * costs.shape[1]

    assert payload.chances(costs, payload.solve(costs, changes=target)).sum() == pytest.approx(target, rel=1e-3)
    chances = payload.chances(costs, payload.solve(costs, bits=target)).astype(float)
    assert not chances[np.isinf(costs)].any()
    outcomes = np.vstack([chances, 1 - chances.sum(axis=0)])
    assert -(outcomes * np.log2(outcomes + 1e-300)).sum() == pytest.approx(target, rel=1e-3)


@pytest.mark.parametrize("start", [1e-3, 1, 1e3])
def test_weights_of_any_form_are_fitted_as_the_solver_does(start):
    costs = np.random.default_rng(0).lognormal(0, 1, (2, 5000)).astype(np.float32)

    def weights_at(scale):
        return np.vstack([np.ones(5000), np.exp(-scale * costs)])

    assert payload.fit(weights_at, 1000, start, 1e-3) == pytest.approx(payload.solve(costs, bits=1000), rel=0.01)


def test_a_target_out_of_reach_gives_the_nearest_chances():
    costs = np.ones((2, 100), np.float32)
    assert payload.chances(costs, payload.solve(costs, bits=1000)) == pytest.approx(1 / 3)
    assert not payload.chances(costs, payload.solve(costs, bits=0)).any()


def test_the_sampler_draws_each_value_at_its_chance():
    chances = np.repeat(np.float32([[0.1], [0], [0.3], [0.05]]), 100_000, axis=1)
    changes = payload.sample(chances, [1, -1, 2, -7], np.random.default_rng(0))
    values, counts = np.unique(changes, return_counts=True)
    assert values.tolist() == [-7, 0, 1, 2]
    assert counts / len(changes) == pytest.approx([0.05, 0.55, 0.1, 0.3], abs=0.005)
