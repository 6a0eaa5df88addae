"""What a JPEG's headers say, checked before any memory is spent on its blocks. Damage raises ValueError or EOFError."""

import struct
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pipelines.io.dct import ZIGZAG, Table
from pipelines.io.jpeg import huffman
from pipelines.io.jpeg.image import Scan
from pipelines.io.jpeg.markers import DHT, DQT, DRI, EOI, SOF0, SOF1, SOF2, SOS, Segment

_MOST_SCANS = 256  # Each can take a pass over the whole image, however short it is.
_MOST_BLOCKS_PER_UNIT = 10
_UNSUPPORTED_FRAMES = {
    0xC3: "a lossless JPEG",
    **dict.fromkeys((0xC5, 0xC6, 0xC7, 0xDE), "a hierarchical JPEG"),
    **dict.fromkeys((0xC9, 0xCA, 0xCB, 0xCD, 0xCE, 0xCF), "an arithmetic-coded JPEG"),
    0xF7: "a JPEG-LS file",
}


class UnsupportedError(Exception):
    """A valid file of a kind that is not read. The message names the kind."""


class Headers:
    def __init__(self, segments: Sequence[Segment]) -> None:
        self.height = self.width = 0
        self.identifiers: list[int] = []
        self.samplings: list[tuple[int, int]] = []
        self.tables: dict[int, Table] = {}  # By component: the one in force at its first scan.
        self.scans: list[Scan] = []

        self._progressive, self._restart_interval = False, 0
        self._table_numbers: list[int] = []
        self._quantisation: dict[int, Table] = {}
        self._huffman: dict[int, bytes] = {}
        self._preamble: list[Segment] = []
        self._lowest_bits = np.full((3, 64), -1)  # By component and mode: the lowest bit that scans gave, or -1.
        for segment in segments:
            self._take(segment)

        # A file that lacks only its last marker has lost nothing.
        if not self.scans or len(self.tables) < len(self.identifiers) or not (self.whole or segments[-1].marker == EOI):
            raise EOFError

    @property
    def whole(self) -> bool:
        """Whether the scans hold every bit of every coefficient. A progressive file may leave some out."""
        return not self._lowest_bits[: len(self.identifiers)].any()

    def sequential_scans(self) -> list[Scan]:
        """Scans that can hold any coefficients, in place of the file's own."""
        kept = [part for scan in self.scans for part in scan.preamble if part.marker in (DQT, SOF2)]
        if any(part.marker == DQT for scan in self.scans[1:] for part in scan.preamble):
            raise UnsupportedError("a partial progressive JPEG with late tables")
        preamble = tuple(part._replace(marker=SOF1) if part.marker == SOF2 else part for part in kept)
        slots = (0, huffman.FIRST_AC_SLOT)
        tables = {slot: huffman.standard_tables()[slot] for slot in slots}
        first = Scan(preamble, b"", (0,), (slots,), range(64), 0, False, False, 0, tables)
        return [
            replace(
                first, preamble=() if index else preamble, header=bytes([1, name, 0, 0, 63, 0]), components=(index,)
            )
            for index, name in enumerate(self.identifiers)
        ]

    def _take(self, segment: Segment) -> None:
        marker, body = segment.marker, segment.body
        if marker in _UNSUPPORTED_FRAMES:
            raise UnsupportedError(_UNSUPPORTED_FRAMES[marker])
        if marker in (SOF0, SOF1, SOF2):
            self._progressive = marker == SOF2
            self._take_frame(body)
        elif marker == DQT:
            self._take_quantisation(body)
        elif marker == DHT:
            self._huffman |= huffman.parse(body)
        elif marker == DRI:
            _require(len(body) == 2, "its restart interval")
            self._restart_interval = int.from_bytes(body, "big")
        else:
            if marker == SOS:
                self._take_scan(body)
            return
        self._preamble.append(segment)

    def _take_frame(self, body: bytes) -> None:
        _require(not self.identifiers and len(body) > 6 and len(body) == 6 + 3 * body[5], "its frame header")
        precision, self.height, self.width, count = struct.unpack_from(">BHHB", body)
        if precision != 8:
            raise UnsupportedError(f"a JPEG with {precision}-bit samples")
        if count not in (1, 3):
            raise UnsupportedError("a CMYK JPEG" if count == 4 else f"a JPEG with {count} components")
        if not self.height:
            raise UnsupportedError("a JPEG whose header gives no height")
        self.identifiers, self._table_numbers = list(body[6::3]), list(body[8::3])
        self.samplings = [(factors & 15, factors >> 4) for factors in body[7::3]]
        _require(self.width > 0 and all(1 <= factor <= 4 for pair in self.samplings for factor in pair), "its size")

    def _take_quantisation(self, body: bytes) -> None:
        while body:
            wide, number = divmod(body[0], 16)
            end = 129 if wide else 65
            _require(len(body) >= end and number < 4, "a quantisation table")
            table = np.empty((8, 8), np.int32)
            table[*ZIGZAG] = np.frombuffer(body[1:end], ">u2" if wide else np.uint8)
            table.flags.writeable = False
            self._quantisation[number], body = table, body[end:]

    def _take_scan(self, body: bytes) -> None:
        _require(len(body) > 4 and len(body) == 4 + 2 * body[0], "a scan header")
        if len(self.scans) == _MOST_SCANS:
            raise UnsupportedError(f"a JPEG with over {_MOST_SCANS} scans")
        components = self._components_named(body[1:-3:2])
        # Sequential scans hold everything, whatever their header says.
        first, last, bits = body[-3:] if self._progressive else (0, 63, 0)
        modes, (high_bit, low_bit) = range(first, last + 1), divmod(bits, 16)
        if self._progressive:
            _require(last == 0 if first == 0 else first <= last < 64 and len(components) == 1, "a scan header")
            _require(low_bit <= 13 and high_bit in (0, low_bit + 1), "a scan header")
        for index in components:
            given = self._lowest_bits[index]
            in_turn = (given[first : last + 1] == (high_bit or -1)).all() and (first == 0 or given[0] >= 0)
            _require(bool(in_turn), "the order of its scans")
            given[first : last + 1] = low_bit
            table = self.tables.get(index, self._quantisation.get(self._table_numbers[index]))
            if table is None or not table.all():
                raise ValueError("a quantisation table is missing or has zeros")
            self.tables[index] = table

        _require(all(numbers & 0xCC == 0 for numbers in body[2:-3:2]), "a scan header")
        slots = tuple((numbers >> 4, huffman.FIRST_AC_SLOT + numbers % 16) for numbers in body[2:-3:2])
        needed = {dc for dc, _ in slots if first == high_bit == 0} | {ac for _, ac in slots if last}
        known = self._huffman if needed <= self._huffman.keys() else huffman.standard_tables() | self._huffman
        _require(needed <= known.keys(), "a scan's choice of tables")
        coding = modes, low_bit, high_bit > 0, self._progressive, self._restart_interval
        tables = {slot: known[slot] for slot in sorted(needed)}
        self.scans.append(Scan(tuple(self._preamble), body, components, slots, *coding, tables))
        self._preamble = []

    def _components_named(self, identifiers: bytes) -> tuple[int, ...]:
        found: list[int] = []
        for identifier in identifiers:  # Some encoders give several components one name.
            free = [index for index, name in enumerate(self.identifiers) if name == identifier and index not in found]
            _require(bool(free), "a scan header")
            found.append(free[0])
        blocks = sum(self.samplings[index][0] * self.samplings[index][1] for index in found)
        _require(len(found) == 1 or blocks <= _MOST_BLOCKS_PER_UNIT, "its subsampling")
        return tuple(found)


def _require(condition: bool, part: str) -> None:
    if not condition:
        raise ValueError(f"{part} is invalid")
