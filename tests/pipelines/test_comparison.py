"""`compare` and its measures."""

import json
import math
import os
import shutil

import numpy as np
import pytest
from conftest import refused, stego
from PIL import ExifTags, Image
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from glsnet_tf import make_pairs
from pipelines.comparison import compare
from pipelines.errors import StegoError
from pipelines.measure import metrics


def test_measures_agree_with_the_libraries_across_strips(photo, monkeypatch):
    monkeypatch.setattr(metrics, "_STRIP_SAMPLES", 1)
    cover = photo[:131, :150]
    other = (cover + np.random.default_rng(0).integers(-9, 10, cover.shape)).clip(0, 255).astype(np.uint8)
    other[32:64, 64:96] = 255 - other[32:64, 64:96]
    found = compare(cover, other)[0].difference
    assert found.mse == pytest.approx(np.mean((cover.astype(float) - other) ** 2))
    assert found.psnr == pytest.approx(peak_signal_noise_ratio(cover, other))
    assert found.worst_tile_psnr == pytest.approx(peak_signal_noise_ratio(cover[32:64, 64:96], other[32:64, 64:96]))
    assert found.ssim == pytest.approx(structural_similarity(cover, other, channel_axis=2))
    assert found.correlation == pytest.approx(np.corrcoef(cover.ravel(), other.ravel())[0, 1])
    assert found.changed == pytest.approx((cover != other).mean())


def test_equal_and_flat_images(cover):
    flat = np.zeros((4, 4), np.uint8)
    found = compare(flat, flat, plot="flat.png")[0].difference
    assert (found.psnr, math.isnan(found.ssim), math.isnan(found.correlation)) == (math.inf, True, True)
    line = json.loads(stego("compare", "--cover", cover, "--stego", cover, "--json").stdout)
    assert (line["mse"], line["psnr"], line["ssim"]) == (0, None, 1)


def test_changes_in_alpha_count(small):
    cover = np.dstack([small, np.full(small.shape[:2], 255, np.uint8)])
    other = cover.copy()
    other[:48, :, 3] = 254
    assert compare(cover, small)[0].difference.changed == 0
    assert compare(cover, other, plot="alpha.png")[0].difference.changed == 1 / 8
    assert compare(small, other)[0].difference.changed == 1 / 8


def test_a_rotated_jpeg_matches_a_stego_that_dropped_its_tag(small):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(small).save("cover.jpg", exif=exif)
    assert compare("cover.jpg", np.asarray(Image.open("cover.jpg")) ^ 1)[0].difference.mse == 1


@pytest.mark.filterwarnings("error::UserWarning")  # A missing glyph.
def test_a_plot_takes_any_file_name(cover):
    name = os.fsdecode(b"caf\xe9 $\\bad$ " + "写真.png".encode())
    shutil.copy(cover, name)
    compare(cover, name, plot="plot.png")
    assert Image.open("plot.png").width > 1000


def test_folders_are_matched_by_stem(photos):
    make_pairs(photos, "lsbm", "out", count=3)
    done = stego("compare", "--cover", photos, "--stego", "out/stego", "--plot", "plot.png")
    header, *rows, mean = done.stdout.decode().splitlines()
    assert (header.split()[0], len(rows), mean.split()[-1]) == ("MSE", 3, "mean")
    assert float(mean.split()[1]) == pytest.approx(51.1, abs=0.2)
    assert done.stderr.count(b"no partner") == 21
    assert Image.open("plot.png").width > 1000


def test_mismatches_are_named(photos, cover):
    assert "128×96 but" in refused("compare", "--cover", cover, "--stego", photos / "00.png")
    assert "two folders" in refused("compare", "--cover", cover, "--stego", photos)
    assert "shares its name" in refused("compare", "--cover", ".", "--stego", photos)
    shutil.copy(cover, "cover.jpg")
    with pytest.raises(StegoError, match="only in their extension"):
        compare(".", ".")


def test_auc():
    assert metrics.auc([0, 1, 2], [2, 3]) == pytest.approx(5.5 / 6)
