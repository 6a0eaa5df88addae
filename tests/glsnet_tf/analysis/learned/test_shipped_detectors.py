"""The shipped detectors by themselves, on scikit-image's photos, none of which they were trained on."""

from pathlib import Path

import numpy as np
import pytest
from conftest import hard_covers
from PIL import Image

from glsnet_tf import detect
from glsnet_tf.analysis import learned
from glsnet_tf.analysis.evidence import Suspect
from glsnet_tf.analysis.learned import shipped
from glsnet_tf.analysis.learned.survey import survey
from glsnet_tf.embedders import make_embedder
from pipelines.data.samples import sample_photo
from pipelines.errors import StegoError
from pipelines.io import images, jpeg


def judged(source, **options):
    (check,) = learned.checks(**options)
    return check(Suspect(source))


def embedded(spec, cover):
    return make_embedder(spec)(cover, np.random.default_rng(0))


def with_white_noise(pixels, strength, seed=0):
    return np.rint(pixels + np.random.default_rng(seed).normal(0, strength, pixels.shape)).clip(0, 255).astype(np.uint8)


def saved(folder, pictures):
    Path(folder).mkdir()
    for index, pixels in enumerate(pictures):
        Image.fromarray(pixels).save(f"{folder}/{index}.png")
    return folder


@pytest.fixture(scope="module")
def rocket():
    return sample_photo("rocket.jpg")


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(("spec", "seen"), [("ganash", "one level"), ("lsbm", "one level"), ("baluja", "stego hide")])
def test_dense_hiding_is_found_and_named(rocket, channels, spec, seen):
    cover = images.with_channels(rocket, channels)
    clean, dirty = judged(cover), judged(embedded(spec, cover))
    assert (clean.findings, clean.unchecked, clean.familiar) == ((), (), True)
    (finding,) = dirty.findings
    assert (finding.test, finding.region, seen in finding.text) == ("pixel-detector", None, True)
    assert clean.score < 0.5 < dirty.score


def test_a_changed_part_is_found_and_placed(rocket):
    stego = rocket.copy()
    stego[:224, :260] = embedded("ganash", rocket[:224, :260])
    outcome = judged(stego)
    left, top, right, bottom = outcome.findings[0].region
    assert (left, top, abs(right - 260) < 64, abs(bottom - 224) < 64) == (0, 0, True, True)
    assert outcome.heat[0, 0] > 0.5 > outcome.heat[-1, -1]


@pytest.mark.parametrize("quality", [75, 90])
def test_a_jpeg_is_judged_by_its_coefficients(photo, quality):
    cover = jpeg.compress(photo, quality)
    jpeg.save(cover, "cover.jpg")
    jpeg.save(embedded("nsf5:0.6", cover), "stego.jpg")
    assert judged("cover.jpg").findings == ()
    (finding,) = judged("stego.jpg").findings
    assert (finding.test, "nsF5" in finding.text) == ("jpeg-detector", True)


@pytest.mark.parametrize("name", ["white", "black", "noise", "saturated", "gradient", "screenshot"])
def test_made_up_images_are_not_flagged(name):
    pixels = hard_covers(200, 300)[name]
    Image.fromarray(pixels).save("made.jpg")
    assert [judged(source).findings for source in (pixels, pixels[..., 0], "made.jpg")] == [(), (), ()]


def test_an_unfamiliar_image_has_no_score():
    outcome = judged(hard_covers(200, 300)["saturated"])
    assert (outcome.score, outcome.familiar, "cannot tell" in outcome.unchecked[0]) == (None, False, True)


def test_heavy_grain_is_neither_flagged_nor_cleared(rocket):
    outcome = judged(with_white_noise(rocket // 2 + 64, 6))
    assert (outcome.findings, "grain" in outcome.unchecked[0]) == ((), True)


def test_film_scans_are_not_flagged(shared_data):
    assert [judged(file).findings for file in shared_data.glob("cases/clean-film-*.png")] == [(), (), ()]


def test_what_cannot_be_judged_is_corrections(photo):
    Image.fromarray(photo).save("lossy.avif", quality=80)
    small, lossy = (" ".join(verdict.unchecked) for verdict in detect([photo[:60], "lossy.avif"]))
    assert ("at least 64×64" in small, "no lossy format but JPEG" in lossy) == (True, True)


def test_a_reference_makes_its_own_noise_no_finding(rocket):
    """Faint white noise is just what hiding adds, unless the source is known to have it."""
    *known, suspect = (with_white_noise(rocket[: 128 + 8 * seed, :256], 0.65, seed) for seed in range(13))
    assert judged(suspect).findings
    assert not judged(suspect, reference=saved("known", known)).findings


def test_a_calm_reference_lowers_the_threshold(rocket):
    known = saved("known", [rocket[8 * index :][:128, :256] for index in range(12)])
    assert judged(rocket[:128, 256:512], reference=known).score > judged(rocket[:128, 256:512]).score
    assert judged(rocket[..., 0], reference=known).score == judged(rocket[..., 0]).score


def test_a_reference_widens_what_is_familiar():
    saturated = hard_covers(128, 1400)["saturated"]
    known = saved("known", np.hsplit(saturated[:, :1280], 10))
    outcome = judged(saturated[:, -128:], reference=known)
    assert (outcome.familiar, outcome.findings) == (True, ())


def test_a_reference_needs_enough_usable_images(photo):
    with pytest.raises(StegoError, match="at least 10"):
        learned.checks(reference=saved("known", [photo[:64, :64]] * 9 + [photo[:20]] * 3))


@pytest.mark.parametrize("shape", [(64, 64), (131, 250), (3000, 4000), (70, 60000), (60000, 70)])
def test_the_survey_is_bounded_and_reaches_the_corners(shape):
    plane = np.zeros(shape, np.uint8)
    plane[0, 0] = plane[-8, -8] = 1
    tiles = survey(plane, 128)
    assert tiles.size <= 3 * 2**20
    assert tiles[0, 0].any()
    assert tiles[-1, -1].any()


def test_the_shipped_files_are_small():
    assert 0 < sum(file.stat().st_size for file in shipped.FOLDER.iterdir()) < 2.2e6


def test_a_reference_sets_the_threshold_of_an_own_model_too(rocket):
    run = Path(__file__).parents[3] / "vectors" / "runs" / "glsnet"
    *known, suspect = (with_white_noise(rocket[:96, :96, 1], 2, seed) for seed in range(11))
    assert judged(suspect, model=run).findings
    assert not judged(suspect, model=run, reference=saved("known", known)).findings
