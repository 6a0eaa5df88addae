"""Whether a tool works on pixels or on JPEG coefficients, and reading files accordingly."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glsnet_tf.inputs.samples import Pair, Samples
from pipelines.data.batches import check_side
from pipelines.data.pairs import MismatchError, load_pair
from pipelines.errors import StegoError
from pipelines.io import images, jpeg
from pipelines.io.images import Pixels
from pipelines.terminal import notices

SMALLEST_SIDE = 32
_SURVEYED = 24


@dataclass(frozen=True)
class Domain:
    channels: int = 1
    qualities: Sequence[int] = ()  # Of the real stegos, if they are JPEGs.
    compresses: bool = False  # Whether the tool compresses its cover anew, and does not keep its coefficients.

    @property
    def quality(self) -> int | None:
        """The usual one; None for pixels."""
        return sorted(self.qualities)[len(self.qualities) // 2] if self.qualities else None

    def cover(self, path: Path, random: np.random.Generator) -> Pixels | jpeg.Jpeg:
        """A clean image, as the tool would have it before it hides anything."""
        if not self.qualities:
            return images.with_channels(images.load(path).pixels, self.channels)
        if jpeg.is_jpeg(path) and not self.compresses:
            return jpeg.read(path)
        return jpeg.compress(images.load(path).pixels, int(random.choice(self.qualities)))

    def pair(self, cover: Path, stego: Path, *, keep_colour: bool = False) -> Pair:
        if not self.qualities:
            pictures = load_pair(cover, stego)
            channels = max(self.channels, pictures[0].channels * keep_colour)
            return Pair(*(Samples.of(images.with_channels(one.pixels, channels)) for one in pictures))
        before, after, _ = _jpeg_pair(cover, stego)
        if np.array_equal(before.luma.coefficients, after.luma.coefficients):
            raise MismatchError(
                f"{stego} is {cover} in all its luma coefficients. Only changes to luma can be learned."
            )
        return Pair(Samples.of(before), Samples.of(after))

    def suspect(self, image: Pixels | jpeg.Jpeg) -> tuple[Samples, bool]:
        """What there is to judge in an image, and whether it is of the domain's kind. Colour is never made grey."""
        if isinstance(image, jpeg.Jpeg):
            samples, same_kind = Samples.of(image), _is_near(jpeg.quality(image.luma.table), self.qualities)
        elif self.qualities:
            raise StegoError("This detector judges JPEG coefficients, and the image is not a JPEG file.")
        else:
            samples = Samples.of(images.with_channels(image, max(self.channels, image.shape[2])))
            same_kind = image.shape[2] == self.channels
        check_side("The image", samples.values, SMALLEST_SIDE)
        return samples, same_kind

    def check_test_stegos(self, stegos: Sequence[Path]) -> None:
        if self.qualities and (other := next((path for path in stegos if not jpeg.is_jpeg(path)), None)):
            raise StegoError(f"The real stegos are JPEGs, but the test stego {other} is not. Test on JPEG pairs.")


def domain_of(pairs: Sequence[tuple[Path, Path]]) -> Domain:
    """JPEG coefficients if every stego is a JPEG."""
    pairs = pairs[:: -(-len(pairs) // _SURVEYED)]
    kinds = [jpeg.is_jpeg(stego) for _, stego in pairs]
    if any(kinds) and not all(kinds):
        raise StegoError("Some of the stegos are JPEGs and some are not. Train one detector for each kind.")
    if not any(kinds):
        return Domain(max(load_pair(*pair)[0].channels for pair in pairs))
    read = (_jpeg_pair(*pair) for pair in pairs)
    qualities, compressed = zip(*((jpeg.quality(after.luma.table), anew) for _, after, anew in read), strict=True)
    return Domain(1, sorted(qualities), any(compressed))


def note_differences(domain: Domain, theirs: Sequence[Path], clean: Sequence[Path]) -> None:
    """Say how the `clean` covers differ from the pairs' own covers, as a detector then does worse on real suspects."""
    clean = clean[:_SURVEYED]
    jpegs = [path for path in clean if jpeg.is_jpeg(path)]
    if domain.qualities:
        ours = _span(domain.qualities)
        if len(jpegs) < len(clean) or domain.compresses:
            notices.info("Clean covers are compressed at quality %s, as the stegos were.", ours)
        found = [] if domain.compresses else [quality for path in jpegs if (quality := _quality_of(path))]
        if found and np.mean([_is_near(quality, domain.qualities) for quality in found]) < 0.5:
            notices.warning("The clean covers have JPEG quality %s, but the pairs have %s.", _span(found), ours)
        return
    kinds = [_kind_of(paths[:_SURVEYED]) for paths in (clean, theirs)]
    if kinds[0] != kinds[1]:
        notices.warning("The clean covers are mostly %s, but the pairs' covers are %s.", *kinds)


def _jpeg_pair(cover: Path, stego: Path) -> tuple[jpeg.Jpeg, jpeg.Jpeg, bool]:
    """Both as JPEGs with one table, and whether the cover had to be compressed for that."""
    after = jpeg.read(stego)
    if jpeg.is_jpeg(cover):
        before = jpeg.read(cover)
        if (before.height, before.width) == (after.height, after.width) and (
            before.luma.table == after.luma.table
        ).all():
            return before, after, False
    before = jpeg.compress(
        load_pair(cover, images.load(stego, upright=False).pixels)[0].pixels, jpeg.quality(after.luma.table)
    )
    if (before.luma.table != after.luma.table).any():
        raise MismatchError(
            f"{stego} was compressed anew with a table of the tool's own, so {cover} cannot be compared with it. "
            "As covers, give the tool's output for an empty message."
        )
    return before, after, True


def _quality_of(path: Path) -> int | None:
    try:
        return jpeg.quality(jpeg.read(path).luma.table)
    except StegoError:  # It is named and skipped when training comes to it.
        return None


def _is_near(quality: int, qualities: Sequence[int]) -> bool:
    return min(qualities) - 2 <= quality <= max(qualities) + 2


def _span(qualities: Sequence[int]) -> str:
    return " to ".join(map(str, sorted({min(qualities), max(qualities)})))


def _kind_of(paths: Sequence[Path]) -> str:
    colour = np.mean([images.without_idle_colour(images.load(path).pixels).shape[2] == 3 for path in paths[:8]]) > 0.5
    jpegs = np.mean(list(map(jpeg.is_jpeg, paths))) > 0.5
    return f"{'colour' if colour else 'grey'} {'JPEGs' if jpegs else 'lossless images'}"
