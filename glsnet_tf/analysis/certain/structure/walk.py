"""What a walk through one file has learned so far."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from glsnet_tf.analysis.certain import payloads
from glsnet_tf.analysis.evidence import Finding, Suspect

PADDING = b"\0\xff"
MOST_PARTS = 2**20  # Chunks, segments or tags. Each takes far longer to read than its few bytes would suggest.
MOST_FINDINGS = 20


@dataclass
class Walk:
    suspect: Suspect
    content: bytes
    end: int | None = None  # Where the image ends, if that is known.
    coded: range = range(0)  # Where its compressed pixels lie. They are most of the file, and are not searched.
    camera: bytes | None = None  # The maker's name, if the file still has the notes that a camera writes.
    extra_images: list[int] = field(default_factory=list)  # The sizes of those that a JPEG's header lists.
    xmp: bytes = b""
    findings: list[Finding] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    _reported: list[tuple[int, int]] = field(default_factory=list)

    def report(self, test: str, lead: str, start: int, end: int, content: bytes | None = None) -> None:
        """Add a finding for the bytes between two offsets, or for the `content` that they stand for."""
        if len(self.findings) < MOST_FINDINGS:
            content = self.content[start:end] if content is None else content
            text, place = f"{lead} {payloads.describe(content)}.", f"from byte {start:,}"
            self.findings.append(Finding(test, "certain", text, place=place, size=len(content), content=content))
            self._reported.append((start, end))
        elif (
            note := f"Only the first {MOST_FINDINGS} findings in the file's structure are listed."
        ) not in self.unchecked:
            self.unchecked.append(note)

    def report_stray(self, lead: str, start: int, end: int) -> None:
        """Bytes that no reader looks at, unless they are padding or very few."""
        if len(self.content[start:end].strip(PADDING)) >= 8:
            self.report("stray-data", lead, start, end)

    def unexplained(self) -> Iterator[tuple[int, int]]:
        """The spans that are neither pixels nor part of a finding."""
        position, size = 0, len(self.content)
        for start, end in sorted([*self._reported, (self.coded.start, self.coded.stop), (size, size)]):
            if start > position:
                yield position, start
            position = max(position, end)
