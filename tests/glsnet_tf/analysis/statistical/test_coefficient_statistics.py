import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import hard_covers

from benchmarks.statistical_tests import by_f5, by_jsteg, by_outguess, by_steghide, saved, through_jpeg
from glsnet_tf.analysis.evidence import Suspect
from glsnet_tf.analysis.statistical import CHECKS
from glsnet_tf.analysis.statistical.coefficients.contexts import ZERO, histograms
from glsnet_tf.embedders import jsteg
from pipelines.io import dct, jpeg


def outcomes(content):
    Path("suspect.jpg").write_bytes(content)
    suspect = Suspect("suspect.jpg")
    return [check(suspect) for check in CHECKS]


def findings(content):
    return [finding for outcome in outcomes(content) for finding in outcome.findings]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def test_a_coefficient_is_counted_by_its_neighbours():
    plane = np.zeros((40, 40), np.int16)
    plane[8 * 2 + 3, 8 * 2 + 4], plane[8 * 2 + 3, 8 * 3 + 4] = -2, 1  # The same mode of two blocks side by side.
    counts = histograms(plane)
    assert counts.sum() == 25 * 63
    assert counts[3, 4, 1, ZERO - 2] == counts[3, 4, 2, ZERO + 1] == 1


@pytest.mark.parametrize("first, second", [(None, 70), (None, 95), (90, 75), (92, 80), (75, 90), (80, 85), (85, 70)])
def test_clean_jpegs_are_not_flagged(photo, first, second):
    assert findings(saved(through_jpeg(photo, first) if first else photo, second)) == []


@pytest.mark.parametrize("quality", [75, 95])
@pytest.mark.parametrize(
    "name, embed",
    [
        ("jsteg", by_jsteg),
        ("f5", by_f5),
        pytest.param("steghide", by_steghide, marks=needs("steghide")),
        pytest.param("outguess", by_outguess, marks=needs("outguess")),
    ],
)
def test_each_tool_is_named(photo, name, embed, quality):
    # steghide cannot be seeded, and about one of its stegos in sixty is missed.
    stegos = (embed(photo, quality, np.random.default_rng(0)) for _ in range(3 if name == "steghide" else 1))
    assert name in (finding.test for stego in stegos for finding in findings(stego))


def test_jsteg_is_placed_and_sized(photo):
    cover = jpeg.compress(photo, 85)
    stego = jsteg.embed(cover, 0.3, np.random.default_rng(0))
    last_row = np.nonzero(stego.luma.coefficients != cover.luma.coefficients)[0].max()
    (finding,) = [finding for finding in findings(jpeg.to_bytes(stego)) if finding.test == "jsteg"]
    assert finding.region.bottom == pytest.approx(last_row, abs=24)
    assert finding.size == pytest.approx(0.3 * dct.nonzero_ac(cover.luma.coefficients) / 8, rel=0.3)


@pytest.mark.parametrize("name", hard_covers())
@pytest.mark.parametrize("shape", [(1, 1), (9, 200), (200, 240)])
@pytest.mark.filterwarnings("error")
def test_made_up_jpegs_are_not_flagged(name, shape):
    assert findings(saved(hard_covers(*shape)[name], 85)) == []


def test_a_blank_jpeg_is_corrections_to_be_unchecked():
    assert len([note for outcome in outcomes(saved(hard_covers()["white"], 85)) for note in outcome.unchecked]) == 3
