"""From a `Jpeg` to a file with the headers, in the order, that it was read with."""

from pipelines.io.files import StrPath, atomic_write
from pipelines.io.jpeg import huffman
from pipelines.io.jpeg.encoding import encode
from pipelines.io.jpeg.grid import Grid
from pipelines.io.jpeg.image import HuffmanTables, Jpeg
from pipelines.io.jpeg.markers import DHT, EOI, SOI, SOS, Segment


def save(image: Jpeg, path: StrPath, *, sync: bool = True) -> None:
    content = to_bytes(image)
    with atomic_write(path, sync=sync) as file:
        file.write(content)


def to_bytes(image: Jpeg) -> bytes:
    grid = Grid(image.height, image.width, [component.sampling for component in image.components])
    flat = grid.join(image.components)
    parts = [Segment(SOI, b""), *image.metadata]
    in_force: HuffmanTables = {}
    for scan in image.scans:
        tables, coded = encode(scan, grid, flat)
        for part in scan.preamble:
            if part.marker == DHT:
                defined = {slot: tables.get(slot, table) for slot, table in huffman.parse(part.body).items()}
                in_force |= defined
                part = huffman.to_segment(defined)
            parts.append(part)
        parts += [huffman.to_segment({slot: table}) for slot, table in tables.items() if in_force.get(slot) != table]
        in_force |= tables
        parts.append(Segment(SOS, scan.header, coded))
    return b"".join(part.to_bytes() for part in [*parts, Segment(EOI, b"")])
