"""A payload into a canvas: lead, witness and body, in layers of polar codes. See docs/format-layered.md."""

import functools
import hashlib
import itertools
import operator
import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ganash_tf.carriers.layered import leads
from ganash_tf.carriers.layered.leads import Header
from ganash_tf.carriers.layered.medium import Canvas, Medium
from ganash_tf.carriers.layered.pieces import Piece, grid_of, pieces_in_use, public_block
from ganash_tf.carriers.layered.plan import Grid
from ganash_tf.coding import layers, mending
from ganash_tf.coding.layers import Bytes
from ganash_tf.coding.symbols import Symbols
from ganash_tf.envelope import frame, keys
from pipelines.data.keyed_order import Positions
from pipelines.errors import StegoError
from pipelines.parallel import map_on_all_cores, start_beside

_SURVEYED_BITS, _LEAST_SURVEYED = 600, 2048
_SURVEYED_SHARE = 0.06  # Of a short message, whose survey would otherwise take as long as writing it.
_ATTEMPTS = 12
_RELIEF = 0.75  # What is left of a layer's share each time that it proves too full.
# Past this share of a large medium's room nothing is hard to detect, and whole blocks are filled, which is far quicker.
_DENSE, _LEAST_DENSE_ROUNDS = 0.6, 8


def room(medium: Medium) -> int:
    """The largest payload in bytes, if no symbol is forbidden. It is negative if the medium is too small."""
    grid = grid_of(medium)
    return -1 if grid is None else grid.room(grid.full, grid.most_rounds) - frame.BODY_TAG_BYTES


def embed(canvas: Canvas, packing: int, payload: bytes, password: bytes | None, salt: bytes | None = None) -> None:
    """Write a payload of at most `room` bytes, and read it back.

    Pass a `salt` only for repeatable experiments: two messages with the same salt and password share a key stream,
    which breaks the encryption of both.
    """
    grid = grid_of(canvas)
    if grid is None or len(payload) > room(canvas):
        raise ValueError("The payload does not fit.")
    salts = hashlib.shake_256(salt or os.urandom(32)).digest(leads.SALT_BYTES + leads.WITNESS_SALT_BYTES)
    salt, witness_salt = salts[: leads.SALT_BYTES], salts[leads.SALT_BYTES :]
    keys_for = functools.cache(functools.partial(keys.derive, password=password))
    wait_for_keys = start_beside(lambda: (keys_for(salt), keys_for(witness_salt)))
    header = Header(packing, len(payload), grid.full)
    rounds, shares = _survey(canvas, grid, header.body_size)
    derived, _ = wait_for_keys()
    for _ in range(_ATTEMPTS):
        if shares:
            header = replace(header, sizes=grid.divide(shares, header.body_size, rounds))
        pieces = pieces_in_use(canvas, grid, header, derived)
        contents = _dealt(frame.encrypt(payload, header.pack(), derived), pieces, derived)
        check = functools.reduce(operator.xor, map(mending.check, contents))
        lead = leads.seal_lead(salt, replace(header, check=check), derived, canvas.label)
        records = iter([lead, leads.seal_witness(witness_salt, lead, keys_for)])
        for piece, content in zip(pieces, contents, strict=True):
            if piece.lead:
                content[0, : piece.lead] = list(next(records))
        jobs = list(zip(pieces, contents, strict=True))
        try:
            _write(canvas, jobs)
        except layers.UnreachableError as error:
            if shares:
                shares[error.layer] *= _RELIEF
        else:
            if all(map_on_all_cores(lambda job: np.array_equal(job[0].read(canvas), job[1]), jobs)):
                return
            break
    raise StegoError("This message could not be hidden exactly in this cover, so nothing was written. Use another.")


def _survey(canvas: Canvas, grid: Grid, body_size: int) -> tuple[int, list[float] | None]:
    """How many rounds to use, and each layer's share of the bytes; None where every layer is to be full."""
    bits = 8 * (body_size + sum(leads.lengths(grid.depth)))
    if bits > _DENSE * grid.depth * grid.samples(grid.most_rounds) and grid.most_rounds >= _LEAST_DENSE_ROUNDS:
        return grid.most_rounds, None
    rounds = min(-(-canvas.spread * bits // grid.samples(1)), grid.most_rounds)
    rate = bits / grid.samples(rounds)
    stage = max(grid.stages, key=lambda stage: stage.length)
    few = public_block(canvas, stage)[: max(int(min(_SURVEYED_BITS, _SURVEYED_SHARE * bits) / rate), _LEAST_SURVEYED)]
    shares = layers.shares(canvas.weights(stage.number, few, rate * len(few)))
    return rounds, (shares + 1e-3 * shares.max()).tolist()


def _dealt(body: bytes, pieces: Sequence[Piece], derived: keys.Keys) -> list[Bytes]:
    """Each piece's part of the body, with zeros where a record will go, and pseudo-random bytes after its end."""
    counts = [len(piece.positions) * sum(piece.sizes) - piece.lead for piece in pieces]
    filled = body + hashlib.shake_256(b"filling" + derived.placement).digest(sum(counts) - len(body))
    parts = np.split(np.frombuffer(filled, np.uint8), np.cumsum(counts)[:-1])
    return [
        np.pad(part, (piece.lead, 0)).reshape(len(piece.positions), -1)
        for piece, part in zip(pieces, parts, strict=True)
    ]


def _write(canvas: Canvas, jobs: Sequence[tuple[Piece, Bytes]]) -> None:
    """Write the stages in turn. If a layer cannot take its bytes, all changes are undone."""

    def changes(job: tuple[Piece, Bytes]) -> tuple[Piece, Symbols, Positions, Symbols]:
        """The piece and its present symbols; then the samples that must change, and their new symbols."""
        piece, wanted = job[0], _choose(canvas, *job).ravel()
        present = canvas.read(piece.stage, piece.positions.ravel())
        changed = np.flatnonzero(present != wanted)
        return piece, present, piece.positions.take(changed), wanted.take(changed)

    before: list[tuple[Piece, Symbols]] = []
    try:
        for stage, group in itertools.groupby(jobs, lambda job: job[0].stage):
            for piece, present, positions, symbols in map_on_all_cores(changes, list(group)):
                before.append((piece, present))
                canvas.write(stage, positions, symbols)
    except layers.UnreachableError:
        for piece, symbols in before:
            canvas.write(piece.stage, piece.positions.ravel(), symbols)
        raise


def _choose(canvas: Canvas, piece: Piece, content: Bytes) -> Symbols:
    if 8 * min(piece.sizes) == piece.positions.shape[1]:
        return layers.filled(content, len(piece.sizes))
    return layers.choose(canvas.weights(piece.stage, piece.positions.ravel(), 8 * content.size), content, piece.sizes)
