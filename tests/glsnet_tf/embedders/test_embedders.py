from pathlib import Path

import numpy as np
import pytest
from conftest import hard_covers, random_bytes

import ganash_tf
from glsnet_tf.embedders import hill, juniward, lsb, make_embedder, mipod, nsf5, suniward, uerd, works_on_jpeg, wow
from pipelines.costs import payload as payloads
from pipelines.errors import StegoError, TooLongError
from pipelines.io import dct, images, jpeg
from pipelines.measure.metrics import psnr

SPECS = [
    "lsb:0.4",
    "lsbm",
    "cmd:0.4",
    "suniward:0.4",
    "hill:0.4",
    "wow:0.4",
    "mipod:0.4",
    "ganash:1.0",
    "ganash",
    "baluja",
]
JPEG_SPECS = ["juniward:0.4", "uerd:0.4", "nsf5:0.2", "jsteg:0.3", "jsteg", "ganash-jpeg:0.3", "ganash-jpeg"]


def entropy_per_pixel(rise, fall):
    chances = np.array([rise, fall, 1 - rise.astype(float) - fall])
    return -(chances * np.log2(chances + 1e-300)).sum() / rise.shape[0] / rise.shape[1]


@pytest.mark.parametrize("number", [1, 2])
def test_suniward_agrees_with_its_authors(shared_data, number):
    folder = shared_data / "suniward"
    cover, theirs = (
        images.load(folder / name).to_array() for name in (f"cover{number}.png", f"stego{number}_0.4bpp.png")
    )
    assert np.abs(suniward.costs(cover) - np.load(folder / f"cost{number}.npy")).max() < 1e-4
    ours = suniward.embed(cover, 0.4, np.random.default_rng(0))
    assert (ours != cover).mean() == pytest.approx((theirs != cover).mean(), rel=0.03)


@pytest.mark.parametrize("payload", [0.0001, 0.01, 0.2, 0.4, 0.99])
@pytest.mark.parametrize("name", ["photo", *hard_covers()])
@pytest.mark.parametrize("grey", [False, True])
def test_entropy_is_the_payload(small, payload, name, grey):
    cover = hard_covers().get(name, small)
    cover = cover[..., 0] if grey else cover
    for method in (suniward, hill, wow, mipod):
        chances = method.probabilities(cover, method.costs(cover, payload), payload)
        assert entropy_per_pixel(*chances) == pytest.approx(payload, rel=1e-3), method.name
        assert np.abs(method.sample(cover, *chances, np.random.default_rng(0)).astype(int) - cover).max() <= 1


@pytest.mark.parametrize("payload", [0.01, 0.4, 1])
@pytest.mark.parametrize("name", ["photo", "noise", "gradient", "screenshot"])
def test_jpeg_payloads_are_per_non_zero_ac_coefficient(small, payload, name):
    cover = jpeg.compress(hard_covers().get(name, small), 75)
    luma = cover.luma.coefficients
    for method in (juniward, uerd, nsf5):
        bits = entropy_per_pixel(*method.probabilities(cover, method.costs(cover), payload)) * luma.size
        assert bits == pytest.approx(payload * dct.nonzero_ac(luma), rel=1e-3), method.name


def test_suniward_reaches_its_limit_and_refuses_more(small):
    cover = small[..., 0].clip(1, 254)
    assert entropy_per_pixel(*suniward.probabilities(cover, suniward.costs(cover), 1.584)) == pytest.approx(1.584, 1e-3)
    with pytest.raises(StegoError, match=r"at most 1\.585"):
        suniward.embed(cover, 1.6, np.random.default_rng(0))


def test_suniward_changes_follow_their_chances_and_avoid_flat_areas(photo):
    cover = photo[..., 1].copy()
    cover[:, 300:] = 100
    rise, fall = suniward.probabilities(cover, suniward.costs(cover), 0.3)
    change = suniward.sample(cover, rise, fall, np.random.default_rng(0)).astype(int) - cover
    assert [(change == 1).sum(), (change == -1).sum()] == pytest.approx([rise.sum(), fall.sum()], rel=0.04)
    assert np.count_nonzero(change[:, 330:]) < 0.01 * np.count_nonzero(change)


@pytest.mark.parametrize("matching", [False, True])
@pytest.mark.parametrize("name", ["noise", "saturated"])
def test_lsb_really_embeds_and_extracts(matching, name):
    cover, signs = hard_covers()[name], np.random.default_rng(0) if matching else None
    for size in (0, 17, lsb.capacity(cover)):
        stego = lsb.embed(cover, random_bytes(size), b"key", matching=signs)
        assert lsb.extract(stego, b"key") == random_bytes(size)
    assert np.abs(stego.astype(int) - cover).max() == 1
    assert np.array_equal(stego >> 1, cover >> 1) != matching
    with pytest.raises(TooLongError):
        lsb.embed(cover, bytes(lsb.capacity(cover) + 1))


@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize("grey", [False, True])
def test_one_interface_with_explicit_randomness(small, photos, spec, grey):
    cover, embed = small[..., 0] if grey else small, make_embedder(spec, secrets=sorted(photos.iterdir()))
    first, again, other = (embed(cover, np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert (first.shape, first.dtype) == (cover.shape, np.uint8)
    assert 35 < psnr(cover, first) < 70
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_ganash_in_a_jpeg_can_be_decoded(small, tmp_path):
    cover = jpeg.compress(small, 85)
    jpeg.save(make_embedder("ganash-jpeg:0.3")(cover, np.random.default_rng(0)), tmp_path / "stego.jpg")
    assert len(ganash_tf.decode(tmp_path / "stego.jpg")) == int(0.3 * dct.nonzero_ac(cover.luma.coefficients) / 8)


def test_payloads_are_bits_per_pixel(photo):
    random, pixels = np.random.default_rng(0), 400 * 600
    assert len(ganash_tf.decode(make_embedder("ganash:0.5")(photo, random))) == pixels / 16
    assert (make_embedder("lsb:0.4")(photo, random) != photo).sum() == pytest.approx(0.2 * pixels, rel=0.02)


@pytest.mark.parametrize(
    "spec", ["hugo:0.4", "nsf5", None, "lsb:much", "lsb:0", "lsb:-1", "lsb:nan", "suniward", "baluja:1"]
)
def test_bad_specs_are_refused(spec):
    with pytest.raises(StegoError, match="Use lsb"):
        make_embedder(spec)


def test_embedding_in_pieces_is_the_same_as_in_steps(photo, monkeypatch):
    cover = photo[:90, :130]
    whole = suniward.sample(cover, *suniward.probabilities(cover, suniward.costs(cover), 0.4), np.random.default_rng(0))
    monkeypatch.setattr(payloads, "_PIECE", 2000)
    assert np.mean(suniward.embed(cover, 0.4, np.random.default_rng(0)) != whole) < 1e-3


def test_lsb_images_of_format_1_still_extract():
    """The positions that release 0.2.0 gave the set bits of this message."""
    stego = np.zeros((6, 5, 3), np.uint8)
    stego.flat[[12, 20, 21, 23, 29, 36, 39, 47, 49, 59, 60, 61, 73, 76, 84]] = 1
    assert lsb.extract(stego, b"k") == b"old"


@pytest.mark.parametrize("spec", JPEG_SPECS)
def test_jpeg_embedders_change_only_luma_by_one(small, spec):
    cover, embed = jpeg.compress(small, 85), make_embedder(spec)
    first, again, other = (embed(cover, np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert np.abs(first.luma.coefficients - cover.luma.coefficients).max() == 1
    assert first.components[1:] == cover.components[1:]
    assert jpeg.to_bytes(first) == jpeg.to_bytes(again) != jpeg.to_bytes(other)
    with pytest.raises(StegoError, match=r"too (flat|plain)"):
        embed(jpeg.compress(hard_covers()["white"], 75), np.random.default_rng(0))
    with pytest.raises(StegoError, match="at most"):
        make_embedder(spec.split(":")[0] + ":1e308")(cover, np.random.default_rng(0))


def test_each_embedder_names_the_cover_it_takes(small):
    assert [spec for spec in SPECS + JPEG_SPECS if works_on_jpeg(spec)] == JPEG_SPECS
    random = np.random.default_rng(0)
    for spec, cover in (("uerd:0.4", small), ("hill:0.4", jpeg.compress(small, 75)), ("lsb", small / 255)):
        with pytest.raises(StegoError, match="hides in a"):
            make_embedder(spec)(cover, random)
    with pytest.raises(StegoError, match="NumPy generator"):
        make_embedder("lsb")(small, 0)


def test_jsteg_replaces_low_bits_from_the_top_and_spares_zeros_ones_and_dc(photo):
    cover = jpeg.compress(photo, 85)
    before = cover.luma.coefficients
    after = make_embedder("jsteg:0.2")(cover, np.random.default_rng(0)).luma.coefficients
    changed = before != after
    assert np.array_equal(before >> 1, after >> 1)
    assert not (changed[np.isin(before, (0, 1))].any() or changed[::8, ::8].any() or changed[250:].any())
    assert changed.sum() == pytest.approx(0.1 * dct.nonzero_ac(before), rel=0.03)


def test_pixel_chances_agree_with_conseal(small):
    conseal = pytest.importorskip("conseal")
    cover = small[..., 1].clip(1, 254)
    expected = {mipod: conseal.mipod.probability(cover, 0.4)[0]}
    for method, theirs in ((suniward, conseal.suniward), (hill, conseal.hill), (wow, conseal.wow)):
        cost = theirs.compute_cost_adjusted(cover)
        expected[method] = conseal.simulate._ternary.probability(cost, 0.4, cover.size)[0]
    for method, chances in expected.items():
        assert np.allclose(method.probabilities(cover, method.costs(cover, 0.4), 0.4), chances, atol=2e-3), method.name


def test_jpeg_chances_agree_with_conseal(small):
    conseal = pytest.importorskip("conseal")
    cover = jpeg.compress(small, 85)
    luma, as_blocks = cover.luma, conseal.tools.dct.jpegio_to_jpeglib
    blocks, pixels = as_blocks(luma.coefficients), np.rint(dct.decompress(luma.coefficients, luma.table)).clip(0, 255)
    costs = {
        juniward: conseal.juniward.compute_cost_adjusted(pixels, blocks, luma.table),
        uerd: conseal.uerd.compute_cost_adjusted(blocks, luma.table),
    }
    count = conseal.tools.dct.nzAC(blocks)
    expected = {method: conseal.simulate._ternary.probability(cost, 0.4, count)[0] for method, cost in costs.items()}
    for method, chances in (expected | {nsf5: conseal.nsF5.probability(blocks, 0.4)[0]}).items():
        ours = [as_blocks(chance) for chance in method.probabilities(cover, method.costs(cover), 0.4)]
        assert np.allclose(ours, chances, atol=2e-3), method.name


def test_clustered_changes_go_the_way_of_their_neighbours(small):
    cover = small[..., 0]

    def agreement(spec):
        changes = make_embedder(spec)(cover, np.random.default_rng(0)).astype(int) - cover
        products = changes[1:] * changes[:-1]
        return products.sum() / np.count_nonzero(products)

    assert agreement("cmd:0.4") > 0.5 > 0.2 > abs(agreement("hill:0.4"))
    with pytest.raises(StegoError, match="at most"):
        make_embedder("cmd:1.6")(cover, np.random.default_rng(0))


@pytest.mark.parametrize("model", ["paper", Path(__file__).parents[2] / "vectors" / "runs" / "dense"])
def test_ganash_takes_a_model_that_changes_every_pixel(small, model):
    first, again = (make_embedder("ganash:0.25", model=model)(small, np.random.default_rng(0)) for _ in range(2))
    assert np.array_equal(first, again)
    assert len(ganash_tf.decode(first, model=model)) == small[..., 0].size // 32
