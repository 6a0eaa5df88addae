import numpy as np
import pytest
from conftest import hard_covers, random_bytes

import ganash_tf
from glsnet_tf.embedders import lsb, make_embedder, suniward
from pipelines.errors import StegoError, TooLongError
from pipelines.io import images
from pipelines.measure.metrics import psnr

SPECS = ["lsb:0.4", "lsbm", "suniward:0.4", "ganash:1.0", "ganash", "baluja"]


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
def test_suniward_entropy_is_the_payload(small, payload, name, grey):
    cover = hard_covers().get(name, small)
    cover = cover[..., 0] if grey else cover
    chances = suniward.probabilities(cover, suniward.costs(cover), payload)
    assert entropy_per_pixel(*chances) == pytest.approx(payload, rel=1e-3)
    assert np.abs(suniward.sample(cover, *chances, np.random.default_rng(0)).astype(int) - cover).max() <= 1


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


def test_payloads_are_bits_per_pixel(photo):
    random, pixels = np.random.default_rng(0), 400 * 600
    assert len(ganash_tf.decode(make_embedder("ganash:0.5")(photo, random))) == pixels / 16
    assert (make_embedder("lsb:0.4")(photo, random) != photo).sum() == pytest.approx(0.2 * pixels, rel=0.02)


@pytest.mark.parametrize("spec", ["wow:0.4", "lsb:much", "lsb:0", "lsb:-1", "lsb:nan", "suniward", "baluja:1"])
def test_bad_specs_are_refused(spec):
    with pytest.raises(StegoError, match="Use lsb"):
        make_embedder(spec)


def test_suniward_in_pieces_is_the_same_as_whole(photo, monkeypatch):
    cover = photo[:90, :130]
    cost = suniward.costs(cover)
    whole = suniward.sample(cover, *suniward.probabilities(cover, cost, 0.4), np.random.default_rng(0))
    monkeypatch.setattr(suniward, "_TILE", 32)
    monkeypatch.setattr(suniward, "_STRIP_SAMPLES", 2000)
    assert np.allclose(suniward.costs(cover), cost, rtol=1e-4)
    assert np.mean(suniward.embed(cover, 0.4, np.random.default_rng(0)) != whole) < 1e-3
