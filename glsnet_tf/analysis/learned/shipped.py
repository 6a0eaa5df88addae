"""The detectors that ship: one each for colour pixels, grey pixels and JPEG coefficients."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np

from glsnet_tf.analysis.evidence import Finding, Outcome, Region, Suspect
from glsnet_tf.analysis.learned.classifier import Classifier, Reading
from glsnet_tf.analysis.learned.subjects import COLOUR, GREY, JPEG, Subject, describe
from glsnet_tf.analysis.learned.survey import survey
from glsnet_tf.analysis.learned.thresholds import Thresholds, to_score
from pipelines.errors import StegoError

FOLDER = Path(__file__).parents[2] / "models" / "shipped"

_SEEN = {
    "dense": "changes of about one level in most pixels, as a full `stego encode` or LSB matching leaves",
    "sparse": "changes of one level in some pixels, as LSB matching or an adaptive method leaves",
    "deep": "noise of a few levels in every pixel, as `stego hide` or overwritten low bit planes leave",
    "steganogan": "a fine coloured pattern, as SteganoGAN or `stego encode --model paper` leaves",
    "steghide": "changed JPEG coefficients, as steghide leaves",
    "outguess": "flipped lowest bits of JPEG coefficients, as OutGuess or JSteg leaves",
    "shrinking": "JPEG coefficients moved towards zero, as F5 or nsF5 leaves",
    "adaptive": "changed JPEG coefficients, as J-UNIWARD or UERD leaves",
    "encode": "changed JPEG coefficients, as a full `stego encode` leaves",
}
_UNFAMILIAR = (
    "The trained detectors cannot tell: the image is unlike those that they were validated on. "
    "Give clean images from its source with --reference."
)
_GRAINY = "The trained detectors cannot rule out changes of one level: the image's own grain is as strong."
_UNSURE = "The trained detectors cannot rule out changed coefficients: this JPEG gives them too little to go on."


@dataclass(frozen=True)
class Shipped:
    classifier: Classifier
    classes: Sequence[str]  # Of hiding, in the order of the classifier's outputs.
    thresholds: Thresholds

    def save(self, file: Path) -> None:
        def smallest(array: np.ndarray) -> np.ndarray:
            return half if np.array_equal(half := array.astype(np.float16), array) else array

        arrays = {name: smallest(array) for name, array in asdict(self.classifier).items()}
        np.savez_compressed(file, allow_pickle=False, classes=self.classes, **arrays, **asdict(self.thresholds))


@functools.cache
def load(subject: Subject) -> Shipped:
    with np.load(FOLDER / f"{subject.name}.npz") as stored:
        classifier = Classifier(*(stored[field.name].astype(np.float32) for field in fields(Classifier)))
        thresholds = Thresholds(*(stored[field.name].tolist() for field in fields(Thresholds)))
        return Shipped(classifier, stored["classes"].tolist(), thresholds)


def read(suspect: Suspect) -> tuple[Subject, Reading]:
    """What the detector for this kind of image makes of it. A `StegoError` says why there is none."""
    plane: np.ndarray
    if suspect.jpeg is not None:
        subject, plane, table = JPEG, suspect.jpeg.luma.coefficients, suspect.jpeg.luma.table
    elif suspect.picture.lossy:
        raise StegoError("The trained detectors know no lossy format but JPEG.")
    else:
        subject, plane, table = COLOUR if suspect.pixels.shape[2] == 3 else GREY, suspect.pixels, None
    if min(plane.shape[:2]) < subject.least_side:
        raise StegoError(f"The trained detectors need at least {subject.least_side}×{subject.least_side} pixels.")
    return subject, load(subject).classifier.read(describe(survey(plane, subject.side), table))


def check(fitted: Mapping[Subject, Thresholds], suspect: Suspect) -> Outcome:
    """`fitted` has the thresholds that were set on reference images."""
    subject, reading = read(suspect)
    thresholds = fitted.get(subject, load(subject).thresholds)
    if not thresholds.knows(reading):
        return Outcome(unchecked=(_UNFAMILIAR,), familiar=False)
    overall, regional = thresholds.margins(reading)
    score = float(to_score(max(overall, regional)))
    heat = (to_score(reading.tiles - thresholds.overall[0]) * (reading.weights > 0)).astype(np.float32)
    if not thresholds.flags(reading):
        doubts = (_UNSURE if subject is JPEG else _GRAINY,) if reading.is_doubtful else ()
        return Outcome(score=score, unchecked=doubts, heat=heat, familiar=True)
    # A strong part can carry the mean as well, so what counts is how much of the image looks changed.
    is_partial = overall <= 0 or (regional > 0 and np.average(heat > 0.5, weights=reading.weights) < 0.75)
    marked = reading.paired > thresholds.regional
    odds = reading.odds[marked].mean(axis=0) if is_partial else reading.by_class
    region = _around(marked, suspect) if is_partial else None
    place = region and f"about rows {region.top} to {region.bottom - 1}, columns {region.left} to {region.right - 1}"
    text = f"A trained detector sees {_SEEN[load(subject).classes[int(odds.argmax())]]}."
    finding = Finding("jpeg-detector" if subject is JPEG else "pixel-detector", "learned", text, score, place, region)
    return Outcome((finding,), score, heat=heat, familiar=True)


def _around(marked: np.ndarray, suspect: Suspect) -> Region:
    """The rectangle around the marked cells of a grid over the picture."""
    size = suspect.pixels.shape[:2] if suspect.jpeg is None else (suspect.jpeg.height, suspect.jpeg.width)
    cells = np.argwhere(marked)
    (top, left), (bottom, right) = (
        np.array([cells.min(axis=0), cells.max(axis=0) + 1]) * size // marked.shape
    ).tolist()
    return Region(left, top, right, bottom)
