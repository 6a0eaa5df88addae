"""`detect` with the shipped detectors."""

import json
from pathlib import Path

import numpy as np
import pytest
from conftest import hard_covers, stego
from PIL import Image

from glsnet_tf import detect
from glsnet_tf.embedders import make_embedder
from pipelines.data.samples import sample_photo


@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize("spec", ["baluja", "lsb", "ganash"])
def test_dense_hiding_is_caught_and_its_cover_is_not(photos, grey, spec):
    photo = sample_photo("rocket.jpg")
    cover = np.asarray(Image.fromarray(photo).convert("L")) if grey else photo
    clean, dirty = detect([cover, make_embedder(spec, secrets=[photos / "07.png"])(cover, np.random.default_rng(0))])
    assert (clean.stego, dirty.stego, clean.familiar) == (False, True, True)


@pytest.mark.parametrize("name", ["white", "black", "screenshot"])
def test_flat_images_are_not_flagged(name):
    for verdict in detect([hard_covers(200, 300)[name], hard_covers(200, 300)[name][..., 0]]):
        assert not verdict.stego


def test_the_clean_sample_photo_is_not_flagged(photo):
    assert not detect(photo)[0].stego


def test_a_jpeg_is_not_flagged(photo):
    Image.fromarray(photo).save("phone.jpg", quality=92)
    assert not detect("phone.jpg")[0].stego


def test_a_score_does_not_depend_on_company(photos):
    alone = detect(photos / "03.png")[0]
    assert detect(photos)[3] == alone
    assert json.loads(stego("detect", photos / "03.png", "--json").stdout)["score"] == pytest.approx(alone.score)


def test_one_bad_file_does_not_hide_the_others(cover):
    Path("broken.png").write_bytes(b"junk")
    Path(cover).rename("\x1b[2J.png")
    done = stego("detect", ".", "missing.png", status=1)
    header, row, *_, counts = done.stdout.decode().splitlines()
    assert header.split() == ["score", "verdict", "image"]
    assert "\\x1b[2J.png" in row
    assert counts.startswith("3 images")
    assert counts.endswith("2 unreadable.")
    assert [b"broken.png" in done.stderr, b"missing.png" in done.stderr] == [True, True]
