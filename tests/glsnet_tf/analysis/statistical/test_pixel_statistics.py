import numpy as np
import pytest
from conftest import hard_covers
from PIL import Image

from benchmarks.statistical_tests import edited, is_flagged, nudged, overwritten, retoned, through_jpeg
from benchmarks.tools import made_up_covers
from glsnet_tf.analysis.evidence import THRESHOLD, Suspect
from glsnet_tf.analysis.statistical.pixels import former_jpeg, low_bits
from pipelines.errors import StegoError


@pytest.fixture
def random():
    return np.random.default_rng(0)


def found(test, pixels):
    outcome = test.check(Suspect(pixels))
    (finding,) = outcome.findings
    assert outcome.score == finding.score >= THRESHOLD
    return finding, outcome.heat


def test_clean_photos_are_not_flagged(photo, random):
    grainy = [(photo + random.normal(0, grain, photo.shape)).clip(0, 255).astype(np.uint8) for grain in (0.7, 3, 20)]
    for pixels in [photo, photo[..., 1], photo & 254, *grainy, *(retoned(photo, random) for _ in range(5))]:
        assert not is_flagged(pixels)


@pytest.mark.parametrize("name", hard_covers())
@pytest.mark.filterwarnings("error")
def test_made_up_images_are_not_flagged(name):
    assert not is_flagged(hard_covers(200, 240)[name])


@pytest.mark.parametrize("rate", [0.05, 0.2, 0.6, 1])
def test_replacement_is_found_with_its_size(photo, random, rate):
    finding, _ = found(low_bits, overwritten(photo, random, rate))
    assert (finding.test, finding.place) == ("lsb-replacement", "the whole image")
    assert finding.size == pytest.approx(rate * photo.size / 8, rel=0.2)


@pytest.mark.parametrize("turns", range(4))
def test_a_band_is_placed(photo, random, turns):
    stego, mask = photo.copy(), np.zeros(photo.shape[:2], bool)
    np.rot90(stego, turns)[:60] = overwritten(np.rot90(photo, turns)[:60], random)
    np.rot90(mask, turns)[:60] = True
    rows, columns = np.nonzero(mask)
    finding, heat = found(low_bits, stego)
    assert finding.region == pytest.approx((columns.min(), rows.min(), columns.max() + 1, rows.max() + 1), abs=2)
    assert np.rot90(heat, turns)[0].mean() > 0.8 > 0.2 > np.rot90(heat, turns)[4:].mean()


def test_one_channel_is_named(photo, random):
    stego = photo.copy()
    stego[..., 2] = overwritten(photo[..., 2], random, 0.5)
    assert found(low_bits, stego)[0].place == "the blue channel"


@pytest.mark.parametrize("planes", range(2, 7))
def test_whole_planes_are_counted(photo, random, planes):
    finding, _ = found(low_bits, overwritten(photo[..., 1], random, planes=planes))
    assert (finding.test, finding.size) == ("random-planes", planes * photo[..., 1].size // 8)


def test_replacement_in_a_screenshot(random):
    screenshot = made_up_covers()["screenshot"]
    assert not is_flagged(screenshot)
    assert found(low_bits, overwritten(screenshot, random, 0.2))[0].test == "lsb-replacement"


def test_a_survey_keeps_places_and_sizes(photo, random):
    stego = np.tile(photo, (5, 4, 1))
    stego[-20:] = overwritten(stego[-20:], random)
    finding, heat = found(low_bits, stego)
    assert finding.region == (0, len(stego) - 20, stego.shape[1], len(stego))
    assert finding.size == stego[-20:].size // 8
    assert heat[-1].mean() > 0.5 > heat[:-1].mean()


@pytest.mark.parametrize("shape", [(32, 74001), (74001, 32)])
def test_a_very_narrow_image_is_surveyed(shape, random):
    assert found(low_bits, overwritten(np.full(shape, 200, np.uint8), random))[0].place == "the whole image"


def test_noise_is_corrections_to_hide_replacement():
    (note,) = low_bits.check(Suspect(hard_covers()["noise"])).unchecked
    assert "too noisy" in note


def test_what_cannot_be_checked_is_named(small):
    Image.fromarray(small).quantize().save("palette.png")
    Image.fromarray(small[..., 0].astype(np.uint16) * 257).save("deep.png")
    for source, reason in [("palette.png", "palette"), ("deep.png", "8-bit"), (small[:8], "under 32 pixels")]:
        with pytest.raises(StegoError, match=reason):
            low_bits.check(Suspect(source))


@pytest.mark.parametrize("quality", [70, 85, 95])
@pytest.mark.parametrize("channels, subsampling", [(1, "4:4:4"), (3, "4:4:4"), (3, "4:2:0")])
def test_changes_to_a_former_jpeg(photo, random, quality, channels, subsampling):
    cover = through_jpeg(photo[..., :channels], quality, subsampling)
    assert not is_flagged(cover)
    stego = cover.copy()
    stego[:160] = nudged(cover[:160], random, 0.02)
    assert found(former_jpeg, stego)[0].region.bottom == 160


def test_a_cropped_former_jpeg(photo, random):
    cover = through_jpeg(photo, 80)[3:, 6:]
    assert not is_flagged(cover)
    assert found(former_jpeg, nudged(cover, random, 0.01))[0].test == "former-jpeg"


def test_edits_to_a_former_jpeg_are_not_flagged(photo, random):
    cover = through_jpeg(photo, 85)
    assert not any(is_flagged(edited(cover, random)) for _ in range(18))
