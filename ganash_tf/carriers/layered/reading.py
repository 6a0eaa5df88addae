"""A message out of a medium, even if one of its samples was changed. See docs/format-layered.md."""

import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ganash_tf.carriers.layered import leads
from ganash_tf.carriers.layered.leads import Header
from ganash_tf.carriers.layered.medium import Medium
from ganash_tf.carriers.layered.pieces import Piece, grid_of, pieces_in_use, public_block
from ganash_tf.carriers.layered.plan import Grid, Stage
from ganash_tf.coding import mending
from ganash_tf.coding.layers import Bytes
from ganash_tf.envelope import frame, keys
from ganash_tf.envelope.frame import Message
from pipelines.errors import StegoError
from pipelines.parallel import map_on_all_cores

_MOST_BYTES_TRIED = 2**31  # The check does not say in which block a sample changed, so each is tried.


def extract(
    medium: Medium, password: bytes | None, other: Callable[[], Message | None] = lambda: None
) -> Message | None:
    """The exact message, or None if there is none for this password.

    If the lead does not open, `other` may read another layout. Only then does the witness cost its Argon2id call.
    """
    if (grid := grid_of(medium)) is None:
        return other()
    first, second = _with_records(grid)
    lead, keys_for = _record(medium, first), functools.partial(keys.derive, password=password)
    if message := _message(medium, grid, lead, password) or other():
        return message
    # A sample that was changed in the lead's block is still there, for the body's own check to find.
    mended = leads.mended_leads(lead, _record(medium, second), first.length, keys_for)
    return next(filter(None, (_message(medium, grid, one, password) for one in mended)), None)


def holds_message(medium: Medium, password: bytes | None) -> bool:
    """Whether there is an authentic lead for this password. The body is not read."""
    grid = grid_of(medium)
    try:
        return grid is not None and _open(medium, _record(medium, _with_records(grid)[0]), password) is not None
    except StegoError:  # It is authentic, but from a newer release.
        return True


def _with_records(grid: Grid) -> list[Stage]:
    return [stage for stage in grid.stages if stage.lead]


def _record(medium: Medium, stage: Stage) -> bytes:
    sizes = (stage.lead, *[0] * (medium.depth - 1))
    return Piece(stage.number, public_block(medium, stage)[None], sizes).read(medium).tobytes()


def _open(medium: Medium, lead: bytes, password: bytes | None) -> tuple[Header, keys.Keys] | None:
    return leads.open_lead(lead, medium.depth, functools.partial(keys.derive, password=password), medium.label)


def _message(medium: Medium, grid: Grid, lead: bytes, password: bytes | None) -> Message | None:
    if (opened := _open(medium, lead, password)) is None:
        return None
    header, derived = opened
    pieces = pieces_in_use(medium, grid, header, derived)
    for body in _bodies(pieces, map_on_all_cores(lambda piece: piece.read(medium), pieces), header.check):
        if (payload := frame.decrypt(body.data[: header.body_size], header.pack(), derived)) is not None:
            return frame.decompress(header.packing, payload)
    raise frame.damaged()


def _bodies(pieces: Sequence[Piece], contents: Sequence[Bytes], check: int) -> Iterator[Bytes]:
    """The body as it was read, and then as it would be without each changed sample that explains the check."""
    if not pieces:
        return
    body = np.concatenate([content.ravel()[piece.lead :] for piece, content in zip(pieces, contents, strict=True)])
    yield body
    for piece, content in zip(pieces, contents, strict=True):
        content[0, : piece.lead] = 0
        check ^= mending.check(content)
    suspects = functools.cache(lambda *shape: list(mending.suspects(check, *shape)))
    start, tries = 0, _MOST_BYTES_TRIED // len(body)
    for piece in pieces:
        for block in piece.positions:
            part = body[start : (start := start + sum(piece.sizes) - piece.lead)]
            for damage in suspects(len(block), piece.sizes, piece.lead):
                if (tries := tries - 1) < 0:
                    return
                part ^= damage[piece.lead :]
                yield body
                part ^= damage[piece.lead :]
