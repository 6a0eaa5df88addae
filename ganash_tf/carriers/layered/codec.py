"""A payload into a medium and out again: lead, witness and body, in layers of polar codes. See docs/format.md."""

import functools
import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ganash_tf.carriers.layered import leads
from ganash_tf.carriers.layered.leads import Header, KeysFor
from ganash_tf.carriers.layered.medium import Canvas, Medium
from ganash_tf.carriers.layered.plan import Grid, Stage
from ganash_tf.coding import layers
from ganash_tf.coding.symbols import Symbols
from ganash_tf.envelope import frame, keys
from ganash_tf.envelope.frame import Message
from ganash_tf.envelope.keys import Keys
from pipelines.data.keyed_order import Positions
from pipelines.errors import StegoError
from pipelines.parallel import map_on_all_cores, start_beside

_PUBLIC_KEY = b"stego ganash lead"
_BLOCKS_AT_ONCE = 4
_SURVEYED_BITS, _LEAST_SURVEYED = 600, 2048
_ATTEMPTS = 12
_RELIEF = 0.75  # What is left of a layer's share each time that it proves too full.
# Past this share of a large medium's room nothing is hard to detect, and whole blocks are filled, which is far quicker.
_DENSE, _LEAST_DENSE_ROUNDS = 0.6, 8


@dataclass(frozen=True)
class _Piece:
    """Blocks of one stage that are coded side by side."""

    positions: Positions  # (blocks, length)
    sizes: tuple[int, ...]
    lead: int  # Bytes at its start that are not the body's.

    @property
    def total(self) -> int:
        return len(self.positions) * sum(self.sizes)


def room(medium: Medium) -> int:
    """The largest payload in bytes, if no symbol is forbidden. It is negative if the medium is too small."""
    grid = _grid(medium)
    return -1 if grid is None else grid.room(grid.full, grid.most_rounds) - frame.BODY_TAG_BYTES


def embed(canvas: Canvas, packing: int, payload: bytes, password: bytes | None, salt: bytes | None = None) -> None:
    """Write a payload of at most `room` bytes, and read it back.

    Pass a `salt` only for repeatable experiments: two messages with the same salt and password share a key stream,
    which breaks the encryption of both.
    """
    grid = _grid(canvas)
    if grid is None or len(payload) > room(canvas):
        raise ValueError("The payload does not fit.")
    salts = hashlib.shake_256(salt or os.urandom(32)).digest(leads.SALT_BYTES + leads.WITNESS_SALT_BYTES)
    salt, witness_salt = salts[: leads.SALT_BYTES], salts[leads.SALT_BYTES :]
    keys_for = functools.cache(functools.partial(keys.derive, password=password))
    wait_for_keys = start_beside(lambda: (keys_for(salt), leads.seal_witness(witness_salt, keys_for, canvas.label)))
    body_size = len(payload) + frame.BODY_TAG_BYTES
    rounds, shares = _survey(canvas, grid, body_size)
    derived, witness = wait_for_keys()
    for _ in range(_ATTEMPTS):
        header = Header(packing, len(payload), grid.full if shares is None else grid.divide(shares, body_size, rounds))
        body = frame.encrypt(payload, header.pack(), derived)
        try:
            written = _write(
                canvas, grid, header, derived, [leads.seal_lead(salt, header, derived, canvas.label), witness], body
            )
        except layers.UnreachableError as error:
            if shares is not None:
                shares[error.layer] *= _RELIEF
            continue
        if written:
            return
        break
    raise StegoError("This message could not be hidden exactly in this cover, so nothing was written. Use another.")


def extract(medium: Medium, password: bytes | None) -> Message | None:
    """The exact message, or None if there is no lead for this password. Then see `is_witnessed`."""
    grid = _grid(medium)
    if grid is None or (opened := _open(medium, grid, _keys_for(password))) is None:
        return None
    header, derived = opened
    size = header.length + frame.BODY_TAG_BYTES
    if max(header.sizes) > grid.longest // 8 or grid.rounds(header.sizes, size) is None:
        raise frame.damaged()
    body = bytearray()
    for stage, pieces in _pieces(medium, grid, header, derived):
        for piece, content in zip(
            pieces, map_on_all_cores(functools.partial(_read, medium, stage), pieces), strict=True
        ):
            body += content[piece.lead :]
    payload = frame.decrypt(memoryview(body)[:size], header.pack(), derived)
    if payload is None:
        raise frame.damaged()
    return frame.decompress(header.packing, payload)


def is_witnessed(medium: Medium, password: bytes | None) -> bool:
    """Whether a message was written under this password. If `extract` finds none, it is damaged."""
    grid = _grid(medium)
    return grid is not None and leads.is_witness(_lead(medium, grid, 1), _keys_for(password), medium.label)


def holds_message(medium: Medium, password: bytes | None) -> bool:
    """Whether there is an authentic lead for this password. The body is not read."""
    grid = _grid(medium)
    try:
        return grid is not None and _open(medium, grid, _keys_for(password)) is not None
    except StegoError:  # It is authentic, but from a newer release.
        return True


def _grid(medium: Medium) -> Grid | None:
    return Grid.of(medium.sizes, medium.depth, leads.lengths(medium.depth))


def _keys_for(password: bytes | None) -> KeysFor:
    return functools.partial(keys.derive, password=password)


def _first_block(medium: Medium, stage: Stage) -> Positions:
    return medium.order(stage.number, _PUBLIC_KEY + bytes([stage.number])).take(stage.length)


def _lead(medium: Medium, grid: Grid, which: int) -> bytes:
    stage = [stage for stage in grid.stages if stage.lead][which]
    sizes = (stage.lead, *[0] * (grid.depth - 1))
    return _read(medium, stage, _Piece(_first_block(medium, stage)[None], sizes, stage.lead))


def _open(medium: Medium, grid: Grid, keys_for: KeysFor) -> tuple[Header, Keys] | None:
    return leads.open_lead(_lead(medium, grid, 0), grid.depth, keys_for, medium.label)


def _survey(canvas: Canvas, grid: Grid, body_size: int) -> tuple[int, list[float] | None]:
    """How many rounds to use, and each layer's share of the bytes; None where every layer is to be full."""
    bits = 8 * (body_size + sum(leads.lengths(grid.depth)))
    if bits > _DENSE * grid.depth * grid.samples(grid.most_rounds) and grid.most_rounds >= _LEAST_DENSE_ROUNDS:
        return grid.most_rounds, None
    rounds = min(-(-canvas.spread * bits // grid.samples(1)), grid.most_rounds)
    rate = bits / grid.samples(rounds)
    stage = max(grid.stages, key=lambda stage: stage.length)
    few = _first_block(canvas, stage)[: max(int(_SURVEYED_BITS / rate), _LEAST_SURVEYED)]
    shares = layers.shares(canvas.weights(stage.number, few, rate * len(few)))
    return rounds, (shares + 1e-3 * shares.max()).tolist()


def _pieces(medium: Medium, grid: Grid, header: Header, derived: Keys) -> Iterator[tuple[Stage, list[_Piece]]]:
    """Each stage's blocks that are in use, in the order of their bytes."""
    rounds = grid.rounds(header.sizes, header.length + frame.BODY_TAG_BYTES) or 0
    for stage in grid.stages:
        pieces, taken, left = [], None, min(stage.blocks, rounds)
        if stage.lead:
            taken, left = _first_block(medium, stage), left - 1
            pieces.append(_Piece(taken[None], stage.layer_sizes(header.sizes, grid.longest, first=True), stage.lead))
        if left:
            order = medium.order(stage.number, derived.placement + bytes([stage.number]), taken)
            blocks = order.take(left * stage.length).reshape(left, -1)
            sizes = stage.layer_sizes(header.sizes, grid.longest, first=False)
            pieces += [_Piece(part, sizes, 0) for part in np.array_split(blocks, -(-left // _BLOCKS_AT_ONCE))]
        yield stage, pieces


def _read(medium: Medium, stage: Stage, piece: _Piece) -> bytes:
    symbols = medium.read(stage.number, piece.positions.ravel())
    return layers.read(symbols.reshape(piece.positions.shape), piece.sizes).tobytes()


def _write(canvas: Canvas, grid: Grid, header: Header, derived: Keys, records: Sequence[bytes], body: bytes) -> bool:
    """Whether all that was written reads back. If a layer proves too full, the cover is restored."""
    spare = grid.room(header.sizes, grid.rounds(header.sizes, len(body)) or 0) - len(body)
    left, waiting = memoryview(body + hashlib.shake_256(b"filling" + derived.placement).digest(spare)), iter(records)
    done: list[tuple[Stage, _Piece, bytes, Symbols]] = []
    try:
        for stage, pieces in _pieces(canvas, grid, header, derived):
            jobs = []
            for piece in pieces:
                count = piece.total - piece.lead
                jobs.append((piece, (next(waiting) if piece.lead else b"") + left[:count]))
                left = left[count:]
            chosen = map_on_all_cores(lambda job, stage=stage: _choose(canvas, stage, *job), jobs)  # type: ignore[misc]
            for (piece, content), symbols in zip(jobs, chosen, strict=True):
                done.append((stage, piece, content, canvas.read(stage.number, piece.positions.ravel())))
                canvas.write(stage.number, piece.positions.ravel(), symbols)
    except layers.UnreachableError:
        for stage, piece, _, before in done:
            canvas.write(stage.number, piece.positions.ravel(), before)
        raise
    return all(map_on_all_cores(lambda entry: _read(canvas, entry[0], entry[1]) == entry[2], done))


def _choose(canvas: Canvas, stage: Stage, piece: _Piece, content: bytes) -> Symbols:
    rows = np.frombuffer(content, np.uint8).reshape(len(piece.positions), -1)
    if min(piece.sizes) == stage.length // 8:
        return layers.filled(rows, len(piece.sizes)).ravel()
    weights = canvas.weights(stage.number, piece.positions.ravel(), 8 * len(content))
    return layers.choose(weights, rows, piece.sizes).ravel()
