"""Pieces, views, crops, and the choice between pixels and coefficients."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from glsnet_tf.embedders import make_embedder
from glsnet_tf.inputs.crops import crops_of_pair
from glsnet_tf.inputs.domain import Domain, domain_of, note_differences
from glsnet_tf.inputs.samples import Samples, windows
from glsnet_tf.inputs.texture import with_texture
from glsnet_tf.inputs.views import signed_bytes, view
from pipelines.errors import StegoError
from pipelines.io import jpeg


@pytest.mark.parametrize(("shape", "grid"), [((32, 32), 1), ((256, 257), 1), ((700, 40), 1), ((264, 776), 8)])
def test_tiles_cover_an_image_once(shape, grid):
    visits = np.zeros(shape)
    for tile in windows(visits, 256, grid):
        visits[tile] += 1
        assert 32 <= min(visits[tile].shape) <= max(visits[tile].shape) <= 256
        assert tile[0].start % grid == tile[1].start % grid == 0
    assert (visits == 1).all()


def test_a_change_that_would_leave_the_range_goes_the_other_way():
    image = Samples.of(np.array([[[0], [255], [7]]], np.uint8))
    assert image.changed(np.array([[[-1], [2], [1]]], np.int16)).values.ravel().tolist() == [1, 253, 8]


def test_large_coefficients_keep_their_sign_and_parity_in_a_view():
    values = np.arange(-1023, 1024, dtype=np.int16)
    shown = signed_bytes(values).astype(int) - 128
    assert np.array_equal(shown[np.abs(values) <= 126], values[np.abs(values) <= 126])
    assert np.array_equal([np.sign(shown), shown % 2], [np.sign(values), values % 2])


@pytest.mark.parametrize("as_jpeg", [False, True])
def test_crops_go_where_the_changes_are(photo, as_jpeg):
    pixels = photo[:256, :256, 1:2]
    cover = Samples.of(jpeg.compress(pixels, 90) if as_jpeg else pixels)
    changes = np.zeros(cover.values.shape, np.int16)
    changes[:4, 200:210] = 1
    pair = np.dstack([view(image, np.ones(changes.shape, np.float32)) for image in (cover, cover.changed(changes))])
    first, second = np.split(crops_of_pair(pair, 48, 20, np.random.default_rng(0), jpeg=as_jpeg), 2, axis=-1)
    assert first.shape == (20, 48, 48, 2 + as_jpeg)
    assert (first != second).any(axis=(1, 2, 3)).all()
    if as_jpeg:  # Whole blocks: the high modes are where the zeros are.
        assert np.mean(first[:, 7::8, 7::8, 1] == 128) > 0.95 > np.mean(first[:, ::8, 1::8, 1] == 128)


@pytest.mark.parametrize(("name", "options"), [("cover.png", {}), ("cover.jpg", {"quality": 95})])
def test_a_tool_that_compresses_is_compared_with_its_compressed_cover(small, name, options):
    Image.fromarray(small).save(name, **options)
    clean = jpeg.compress(np.asarray(Image.open(name)), 80)
    hidden = make_embedder("nsf5:0.2")(clean, np.random.default_rng(0))
    jpeg.save(hidden, "stego.jpg")
    domain = domain_of([(Path(name), Path("stego.jpg"))])
    assert domain == Domain(1, [80], compresses=True)
    changes = domain.pair(Path(name), Path("stego.jpg")).changes[..., 0]
    assert np.array_equal(changes, hidden.luma.coefficients - clean.luma.coefficients)
    assert np.array_equal(domain.cover(Path(name), np.random.default_rng(0)).luma.coefficients, clean.luma.coefficients)


def test_pairs_that_cannot_be_learned_name_the_cause(small):
    picture = Image.fromarray(small)
    picture.save("a.png")
    picture.save("a.jpg", subsampling=0)
    picture.save("chroma.jpg", subsampling=2)
    picture.save("own-table.jpg", qtables=[[7] * 64] * 2)
    with pytest.raises(StegoError, match="Some of the stegos are JPEGs"):
        domain_of([(Path("a.png"), Path("a.png")), (Path("a.jpg"), Path("a.jpg"))])
    with pytest.raises(StegoError, match="Only changes to luma"):
        Domain(1, [75]).pair(Path("a.jpg"), Path("chroma.jpg"))
    with pytest.raises(StegoError, match="table of the tool's own"):
        domain_of([(Path("a.png"), Path("own-table.jpg"))])


@pytest.mark.parametrize(
    ("domain", "clean", "said"),
    [
        (Domain(1, [75]), "95.jpg", "have JPEG quality 95, but the pairs have 75"),
        (Domain(1, [75]), "colour.png", "compressed at quality 75"),
        (Domain(1, [95]), "95.jpg", None),
        (Domain(3), "95.jpg", "mostly colour JPEGs, but the pairs' covers are colour lossless images"),
        (Domain(3), "grey.png", "mostly grey lossless images"),
        (Domain(3), "colour.png", None),
    ],
)
def test_clean_covers_that_differ_from_the_pairs_are_named(small, caplog, domain, clean, said):
    caplog.set_level("INFO", "stego")
    Image.fromarray(small).save("95.jpg", quality=95)
    Image.fromarray(small).save("colour.png")
    Image.fromarray(small).convert("L").save("grey.png")
    note_differences(domain, [Path("colour.png")], [Path(clean)])
    assert said in caplog.text if said else not caplog.text


def test_texture_is_relative_to_the_rest_of_the_tile():
    noise = np.random.default_rng(0).normal(size=(128, 128, 1))
    maps = [
        with_texture((128 + noise * np.repeat([3, other], 64)[:, None]).clip(0, 255).astype(np.uint8))[..., 1]
        for other in (0.5, 20)
    ]
    assert maps[0][:, :56].mean() > 20 * maps[1][:, :56].mean()
    assert [found.mean() for found in maps] == pytest.approx([0.08 * 255] * 2, rel=0.15)
