"""The generator's tables: fitted to five pairs of a tool, they must name it and change new covers as it does."""

import json

import numpy as np
import pytest

from glsnet_tf.embedders import make_embedder, works_on_jpeg
from glsnet_tf.embedders.invented import invent
from glsnet_tf.imitation import bank
from glsnet_tf.imitation.description import describe
from glsnet_tf.imitation.imitator import Forecast, Imitator, fit_imitator, with_couplings
from glsnet_tf.inputs.samples import Pair, Samples, windows
from pipelines.io import jpeg


@pytest.fixture(scope="module")
def covers(photo):
    return [np.ascontiguousarray(photo[200 * row :, 200 * column :][:200, :200]) for row, column in np.ndindex(2, 3)]


def pairs_of(embed, covers, *, as_jpeg=False, colour=False):
    random = np.random.default_rng(0)
    covers = [cover if colour else cover[..., 1:2] for cover in covers]
    covers = [jpeg.compress(cover, 90) if as_jpeg else cover for cover in covers]
    return [Pair(Samples.of(cover), Samples.of(embed(cover, random))) for cover in covers]


def imitated(pairs):
    """The model from all but the last pair, its words, and its changes to the last cover."""
    imitator, pieces = fit_imitator(pairs[:-1])
    imitator = with_couplings(imitator, pieces)
    cover = pairs[-1].cover
    changes = Pair(cover, Forecast(imitator, cover).stego(np.random.default_rng(1))).changes
    return imitator, describe(imitator, pieces), changes


def overwriting(pixels, places, random):
    return np.where(places, pixels & 254 | random.integers(2, size=pixels.shape, dtype=np.uint8), pixels)


def shifted(pixels, steps):
    return (pixels + steps).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("spec", "method"),
    [
        ("suniward:0.4", "S-UNIWARD fits"),
        ("hill:0.4", "HILL fits"),
        ("wow:0.4", "WOW fits"),
        ("mipod:0.4", "MiPOD fits"),
        ("juniward:0.4", "J-UNIWARD fits"),
        ("uerd:0.4", "UERD fits"),
        ("nsf5:0.3", "nsF5"),
        ("jsteg:0.3", "JSteg"),
        ("lsb:0.2", "LSB replacement"),
        ("lsbm:0.2", "LSB matching"),
    ],
)
def test_a_known_tool_is_named_and_its_amount_matched(covers, spec, method):
    pairs = pairs_of(make_embedder(spec), covers, as_jpeg=works_on_jpeg(spec))
    _, words, changes = imitated(pairs)
    assert method in words["method"]
    assert np.count_nonzero(changes) == pytest.approx(np.count_nonzero(pairs[-1].changes), rel=0.15)
    if method.endswith("fits"):
        assert float(words["rate"].split(" bits per")[0]) == pytest.approx(0.4, abs=0.03)


def test_changes_depend_on_the_value(covers):
    pairs = pairs_of(make_embedder("nsf5:0.3"), covers, as_jpeg=True)
    changes, values = imitated(pairs)[2], pairs[-1].cover.values
    assert not changes[values == 0].any()
    assert not changes[::8, ::8].any()
    assert np.mean((changes == -np.sign(values))[changes != 0]) > 0.99


def test_without_its_own_map_a_tool_is_mixed_from_the_others(covers, monkeypatch):
    embed = make_embedder("hill:0.4")
    pairs = pairs_of(embed, covers)
    true = Forecast(imitated(pairs)[0], pairs[-1].cover).chances
    monkeypatch.delitem(bank.PIXEL_COSTS, "HILL")
    imitator, words, _ = imitated(pairs)
    assert "none fits" in words["method"]
    assert np.corrcoef(true.ravel(), Forecast(imitator, pairs[-1].cover).chances.ravel())[0, 1] > 0.85


@pytest.mark.parametrize(("edge", "quarters"), [("top", 0), ("left", 1), ("bottom", 2), ("right", 3)])
def test_a_tool_that_fills_from_an_edge_stops_where_its_message_ends(covers, edge, quarters):
    def embed(cover, random):
        places = np.arange(cover.size).reshape(cover.shape) < 5000
        return overwriting(cover, np.rot90(places, quarters), random)

    pairs = pairs_of(embed, covers, colour=True)
    imitator, words, changes = imitated(pairs)
    assert f"from the {edge}" in words["places"]
    assert np.count_nonzero(changes) == pytest.approx(2500, rel=0.1)
    assert not np.rot90(changes, -quarters)[9:].any()

    # In a large image the same message takes fewer lines, and most pieces get nothing.
    large = Samples.of(np.tile(covers[0], (5, 5, 1)))
    pieces = [large.cut(window) for window in windows(large.values, 400)]
    reached = [piece for piece in pieces if imitator.reaches(piece)]
    assert len(reached) == 3
    assert sum(Forecast(imitator, piece).chances.sum() for piece in reached) == pytest.approx(2500, rel=0.1)


def test_a_tool_that_keeps_to_one_channel_and_a_lattice(covers):
    places = np.zeros((200, 200, 3), bool)
    places[::2, ::2, 2] = True
    changes = imitated(pairs_of(lambda cover, random: overwriting(cover, places, random), covers, colour=True))[2]
    assert not changes[~places].any()
    assert np.mean(changes[places] != 0) == pytest.approx(0.5, abs=0.03)


def test_channels_that_change_together(covers):
    def embed(cover, random):
        return shifted(cover, random.choice([-1, 0, 1], (200, 200, 1), p=[0.05, 0.9, 0.05]))

    _, words, changes = imitated(pairs_of(embed, covers, colour=True))
    assert "channels change together" in words["changes"]
    assert np.corrcoef(changes.reshape(-1, 3).T).min() > 0.8


def test_neighbours_that_move_the_same_way(covers):
    def embed(cover, random):
        directions = random.choice([-1, 1], (50, 50, 1)).repeat(4, 0).repeat(4, 1)
        return shifted(cover, directions * (random.random(cover.shape) < 0.3))

    pairs = pairs_of(embed, covers)
    imitator, words, changes = imitated(pairs)
    assert "neighbours move the same way" in words["changes"]
    assert not imitator.places.slopes
    real, made = (np.mean(found[1:] * found[:-1]) for found in (pairs[-1].changes, changes))
    assert made == pytest.approx(real, rel=0.3)


def test_messages_of_many_lengths_give_stegos_of_as_many(covers):
    shares = iter([0.05, 0.1, 0.2, 0.4, 0.8, 0.1])
    pairs = pairs_of(
        lambda cover, random: overwriting(cover, random.random(cover.shape) < next(shares), random), covers
    )
    forecast, random = Forecast(imitated(pairs)[0], pairs[-1].cover), np.random.default_rng(0)
    rates = [np.mean(forecast.stego(random).values != pairs[-1].cover.values) for _ in range(30)]
    assert [min(rates), max(rates)] == pytest.approx([0.025, 0.4], rel=0.15)


@pytest.mark.parametrize("spec", ["hill:0.4", "juniward:0.4", "nsf5:0.3", "jsteg:0.3"])
def test_a_stored_model_is_the_same_and_copes_with_a_blank_image(covers, spec):
    as_jpeg = works_on_jpeg(spec)
    pairs = pairs_of(make_embedder(spec), covers[:2], as_jpeg=as_jpeg)
    imitator = imitated(pairs)[0]
    stored = Imitator.from_dict(json.loads(json.dumps(imitator.to_dict())), None)
    assert np.array_equal(*(Forecast(model, pairs[-1].cover).chances for model in (imitator, stored)))
    blank = np.full((64, 64, 1), 255, np.uint8)
    chances = Forecast(stored, Samples.of(jpeg.compress(blank, 90) if as_jpeg else blank)).chances
    assert ((chances >= 0) & (chances <= 1)).all()


@pytest.mark.parametrize("as_jpeg", [False, True])
def test_invented_tools_differ_and_make_the_changes_that_their_maps_expect(covers, as_jpeg):
    random, cover = np.random.default_rng(0), Samples.of(jpeg.compress(covers[1], 90) if as_jpeg else covers[1])
    counts = set()
    for _ in range(12):
        tool = invent(random, jpeg=as_jpeg, channels=3)
        chances = tool.chances(cover)
        counts.add(count := np.count_nonzero(tool.embed(cover, chances, random).values != cover.values))
        assert count == pytest.approx(chances.sum(), abs=5 * count**0.5)
    assert len(counts) == 12
