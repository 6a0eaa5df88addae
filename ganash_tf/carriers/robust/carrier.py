"""The robust mark as a `Carrier`: it writes a PNG or a JPEG, and checks what that survives."""

import functools
import io
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from ganash_tf.carriers.protocol import InputImage, Stego
from ganash_tf.carriers.robust import apps, search, trust
from ganash_tf.carriers.robust import grid as grids
from ganash_tf.carriers.robust.apps import App
from ganash_tf.carriers.robust.layout import Key
from ganash_tf.carriers.robust.marking import Canvas
from ganash_tf.carriers.robust.planning import Mark, Planner
from ganash_tf.carriers.robust.search import Sighting
from ganash_tf.carriers.robust.view import View, on_white
from ganash_tf.coding import correction
from ganash_tf.envelope import frame
from ganash_tf.envelope.frame import Message
from pipelines.arrays import Floats
from pipelines.errors import StegoError, TooLongError
from pipelines.io import images
from pipelines.io.images import Picture, Pixels, luma_of
from pipelines.parallel import map_on_all_cores

_MOST_READINGS = 6  # Of sightings in one image.
_LONGEST_JPEG_SIDE = 65500
_LARGEST_PROFILE = 255 * 65519  # That a JPEG's segments hold.
_PROFILE_NOISE = 2.5  # In levels. A profile whose conversion moves the coefficients by more is applied at once.
_MOTTLE = 2  # What smooth areas add to a plan's visible error, where the mark begins to show in them.

# An image is asked about more than once: with its password and without, or before and after it is marked.
_views: WeakKeyDictionary[InputImage, View] = WeakKeyDictionary()
_marks_in: WeakKeyDictionary[InputImage, dict[bytes | None, bool]] = WeakKeyDictionary()


@dataclass(frozen=True)
class _RobustStego:
    picture: Picture
    jpeg: bytes | None
    notes: Sequence[str] = ()

    def to_array(self) -> Pixels:
        return self.picture.to_array()

    def to_file(self) -> bytes | memoryview:
        return self.jpeg or images.to_checked_png(self.picture)


class RobustCarrier:
    def __init__(self, suffix: str = ".png", *, keep_metadata: bool = False, learned: bool = True) -> None:
        """Without `learned`, plain rules take the networks' place. Either reads the other's marks."""
        self._as_jpeg, self._keep_metadata, self._learned = suffix != ".png", keep_metadata, learned
        self._key = functools.cache(Key)

    def capacity(self, cover: InputImage) -> int:
        """The bytes that fit in both a PNG and a JPEG, which may lose the cover's transparency or colour tags."""
        differ = cover.stored.alpha is not None or cover.stored.colour_tags.keys() - {"icc_profile"}
        canvases = (_canvas(cover, as_jpeg)[0] for as_jpeg in ((False, True) if differ else (self._as_jpeg,)))
        return min(Planner(canvas, learned=self._learned).capacity() or 0 for canvas in canvases)

    def discreet_capacity(self, cover: InputImage) -> int:
        return 0  # The mark is made to be invisible, not to escape a detector.

    def embed(self, cover: InputImage, message: Message, password: bytes | None) -> Stego:
        canvas, notes = _canvas(cover, self._as_jpeg)
        planner = Planner(canvas, learned=self._learned)
        if (room := planner.capacity()) is None:
            raise TooLongError(f"{cover.name} is too small or too transparent for a robust mark. Use a larger photo.")
        key = self._key(password)
        sealed = key.seal(*frame.compress_to_fit(message, room, cover.name))
        for earlier in {password, None}:
            erased = self._without_mark(canvas, self._key(earlier))
            _marks_in.setdefault(cover, {})[earlier] = erased is not canvas
            if erased is not canvas:
                canvas, planner = erased, Planner(erased, learned=self._learned)
        for demand in planner.demands(len(sealed)):
            for boost in (1.0, 1.5):
                if (mark := planner.faintest(key, sealed, demand, boost)) is None:
                    break
                stego = self._written(canvas.marked(mark.change), mark, cover)
                survived = self._survived(stego.picture, mark, key, sealed)
                if set(demand.checks) <= set(survived):
                    return replace(stego, notes=[*notes, *_report(survived, mark)])
                if mark.margin < 0.7:  # It was the strongest that is allowed.
                    break
        raise StegoError(
            f"The message would not survive a chat app in {cover.name}. Shorten it, or use a larger or busier photo."
        )

    def extract(self, stego: InputImage, password: bytes | None) -> Message | None:
        if _is_tiny(stego):
            return None
        key, best = self._key(password), 0.0
        for _, found in zip(range(_MOST_READINGS), search.anywhere(_view_of(stego), key), strict=False):
            # Moving the edges costs a little accuracy, and is needed only if a resize or a crop has moved them.
            exact = found
            for with_window in (False, True, True):
                if (message := self._read(exact := search.refined(exact, with_window=with_window), key)) is not None:
                    return message
            best = max(best, found.score)
        _marks_in.setdefault(stego, {})[password] = best >= search.CERTAIN
        if best >= search.CERTAIN:
            raise StegoError(
                f"{stego.name} holds a robust mark, but too little of it is left to read. "
                "Ask for a larger copy, with no crop or filter."
            )
        return None

    def holds_message(self, image: InputImage, password: bytes | None) -> bool:
        if _is_tiny(image):
            return False
        known = _marks_in.setdefault(image, {})
        if password not in known:
            sightings = search.whole(_view_of(image), self._key(password))
            known[password] = any(found.score >= search.CERTAIN for found in sightings)
        return known[password]

    def _read(self, found: Sighting, key: Key) -> Message | None:
        layout = found.layout
        if 8 * found.size > correction.room(layout.room):
            return None
        log_odds = trust.log_odds(found, learned=self._learned).flat[layout.body]
        guesses = correction.guesses(log_odds, 8 * found.size)
        return next(filter(None, (key.open(np.packbits(bits).tobytes()) for bits in guesses)), None)

    def _without_mark(self, canvas: Canvas, key: Key) -> Canvas:
        """The canvas with any mark under this key wiped, so that it is not read in place of the new one."""
        for least_trust in (0.6, 0.2, 0.0):
            sightings = (search.refined(found, with_window=False) for found in search.whole(canvas.view, key))
            real = (found for found in sightings if found.score >= search.CERTAIN or self._read(found, key))
            if (found := next(real, None)) is None:
                break
            trusted = np.abs(trust.log_odds(found, learned=self._learned)).mean(axis=2, keepdims=True) >= least_trust
            # Halfway between its places for 0 and for 1, a coefficient says nothing.
            offset = 2 * (found.layout.dither + 0.25 - found.in_steps())
            moves = trusted * found.step / 2 * (offset - np.rint(offset))
            canvas = Canvas(canvas.marked(_change_as_seen(canvas, found, moves)))
        return canvas

    def _written(self, picture: Picture, mark: Mark, cover: InputImage) -> _RobustStego:
        if not self._as_jpeg:
            return _RobustStego(picture, None)
        if max(picture.pixels.shape) > _LONGEST_JPEG_SIDE:
            raise StegoError(f"A JPEG has at most {_LONGEST_JPEG_SIDE} pixels a side. Write a PNG.")
        # The file's own error must stay well below the mark's.
        quality, file = 100 if mark.plan.error < 2 else 98, io.BytesIO()
        tags = dict(picture.colour_tags)
        if self._keep_metadata:
            from ganash_tf.carriers.jpeg import exif

            tags["exif"] = exif.kept(cover) or b""
        images.to_pillow(picture.pixels).save(file, "JPEG", quality=quality, subsampling=0, **tags)
        return _RobustStego(images.from_bytes(content := file.getvalue(), picture.name), content)

    def _survived(self, stego: Picture, mark: Mark, key: Key, sealed: bytes) -> list[App]:
        """The apps after which the message can be read. Empty if it cannot be read from the stego itself."""
        luma, message = luma_of(on_white(stego))[..., None], key.open(sealed)
        view, layout = View(luma[..., 0]), key.layout(mark.plan.grid)

        def readable(arrived: View) -> bool:
            found = Sighting(arrived, layout, len(sealed), mark.plan.step)
            visible = search.fits(layout.grid, arrived.luma.shape) and search.score(found) >= search.WORTH_READING
            return visible and self._read(search.refined(found, with_window=False), key) == message

        if not readable(view):
            return []
        every = (*apps.TYPICAL, *apps.HARSH, apps.THUMBNAIL)
        passed = map_on_all_cores(
            lambda app: readable(View(app.compress(app.resize(luma, view.luma[..., None]), {}))), every
        )
        return list(itertools.compress(every, passed))


def _canvas(cover: InputImage, as_jpeg: bool) -> tuple[Canvas, list[str]]:
    """The cover as the output will show it, and notes on what that changed."""
    picture, notes = cover.upright, []
    if as_jpeg and picture.alpha is not None:
        if picture.alpha.min() < 255:
            notes.append(f"{cover.name}: its transparent parts become white in a JPEG.")
        picture = replace(picture, pixels=on_white(picture), alpha=None)
    canvas, tags = Canvas(picture), picture.colour_tags
    fits_jpeg = tags.keys() <= {"icc_profile"} and len(tags.get("icc_profile", b"")) <= _LARGEST_PROFILE
    if (as_jpeg and not fits_jpeg) or canvas.profile_noise() > _PROFILE_NOISE:
        notes.append(f"{cover.name}: converted to sRGB, as chat apps may do that and the mark must survive it.")
        canvas = Canvas(replace(picture, pixels=images.flattened(replace(picture, alpha=None)), colour_tags={}))
    return canvas, notes


def _view_of(image: InputImage) -> View:
    if image not in _views:
        _views[image] = View.of(image.stored)
    return _views[image]


def _is_tiny(image: InputImage) -> bool:
    """Whether it has fewer pixels than the smallest grid, and so is not worth a call of Argon2id."""
    return math.prod(image.stored.pixels.shape[:2]) < (grids.BLOCK * grids.SIDES[0]) ** 2


def _change_as_seen(canvas: Canvas, found: Sighting, moves: Floats) -> Floats:
    """The change for moves of a mark that may lie turned or mirrored."""
    change = grids.to_pixels(grids.from_blocks(moves), *found.view.map_size)
    change = change[:: -1 if found.window.top else 1, :: -1 if found.window.left else 1]
    return np.ascontiguousarray(change if found.view is canvas.view else change.T)


def _report(survived: list[App], mark: Mark) -> list[str]:
    lines = [f"The message survived these tests: {', '.join(map(str, survived))}."]
    if failed := [app for app in (*apps.HARSH, apps.THUMBNAIL) if app not in survived]:
        lines[0] += f" It did not survive {', '.join(map(str, failed))}."
    if mark.plan.visible_error - mark.plan.error > _MOTTLE:
        lines.append("The mark may show as mottle in smooth areas. A shorter message or a busier photo avoids that.")
    return lines
