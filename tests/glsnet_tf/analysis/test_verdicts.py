"""From the tests' outcomes to verdicts, the table, JSON, the report and extracted files."""

import hashlib
import json
import os
from html.parser import HTMLParser
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from conftest import stego
from PIL import Image

from glsnet_tf import Finding, detect
from glsnet_tf.analysis import extraction, learned, statistical
from glsnet_tf.analysis.evidence import Outcome, Region, Suspect
from glsnet_tf.analysis.table import table
from pipelines.errors import StegoError

TEXT = b"Meet at the old bridge at noon."
RUN = Path(__file__).parents[2] / "vectors" / "runs" / "glsnet"


@pytest.fixture
def only_certain(monkeypatch):
    monkeypatch.setattr(statistical, "CHECKS", ())
    monkeypatch.setattr(learned, "checks", lambda *_: ())


def with_appended(name, payload):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(Path("cover.png").read_bytes() + payload)
    return name


def test_only_findings_flag_and_the_score_agrees(small, only_certain, monkeypatch):
    def refuses(_):
        raise StegoError("It is too small.")

    weak = Finding("weak", "statistical", "Something.", 0.5)
    monkeypatch.setattr(statistical, "CHECKS", (lambda _: Outcome(score=0.2), lambda _: Outcome(score=0.9), refuses))
    (verdict,) = detect(small)
    assert (verdict.stego, verdict.score, verdict.familiar, verdict.error) == (False, 0.5, False, None)
    assert "It is too small." in verdict.unchecked
    monkeypatch.setattr(statistical, "CHECKS", (lambda _: Outcome((weak,)),))
    (verdict,) = detect(small)
    assert (verdict.stego, verdict.score > 0.5, verdict.findings) == (True, True, (weak,))


def test_a_users_detector_gives_the_score_unless_something_else_is_found(cover, monkeypatch):
    monkeypatch.setattr(statistical, "CHECKS", ())
    (alone,) = detect(cover, model=RUN)
    monkeypatch.setattr(statistical, "CHECKS", (lambda _: Outcome(score=0.4999),))
    clean, dirty = detect([cover, with_appended("dirty.png", TEXT)], model=RUN)
    assert (clean, dirty.score, dirty.familiar) == (alone, 1, alone.familiar)
    assert "too small" in detect(np.zeros((4, 4), np.uint8), model=RUN)[0].error


def test_a_suspect_is_read_once(cover):
    suspect = Suspect(cover)
    os.remove(cover)
    assert suspect.picture is suspect.picture
    assert suspect.jpeg is None


def test_pipes_endless_devices_and_huge_files(cover, only_certain):
    piped = stego("detect", "/dev/stdin", "--json", stdin=Path(cover).read_bytes() + TEXT).stdout
    assert json.loads(piped)["findings"][0]["test"] == "appended-data"
    os.truncate(cover, 2**30 + 1)
    assert [verdict.error for verdict in detect(["/dev/zero", cover])] == [
        "/dev/zero is not an image.",
        "cover.png is larger than 1 GiB, which is the limit.",
    ]


def test_a_file_whose_pixels_cannot_be_read_keeps_its_findings(cover):
    content = bytearray(Path(cover).read_bytes())
    content[23] = 60
    Path(cover).write_bytes(content)
    (verdict,) = detect(cover)
    assert (verdict.stego, verdict.error, verdict.findings[0].place) == (True, None, "rows 60 to 95")
    assert any("Cannot read" in note for note in verdict.unchecked)


def test_json_has_a_row_for_every_file_and_equals_python(cover):
    Path("cut.png").write_bytes(Path(cover).read_bytes()[:500])
    names = [cover, with_appended("dirty.png", TEXT), "cut.png", "missing.png"]
    rows = [json.loads(line) for line in stego("detect", *names, "--json", status=1).stdout.splitlines()]
    assert rows == json.loads(json.dumps([verdict.to_json() for verdict in detect(names)]))
    assert [row["path"] for row in rows] == names
    assert [row["sha256"] for row in rows[:3]] == [hashlib.sha256(Path(n).read_bytes()).hexdigest() for n in names[:3]]
    assert [(row["stego"], bool(row["error"])) for row in rows[1:]] == [(True, False), (None, True), (None, True)]
    assert rows[1]["findings"][0]["size"] == len(TEXT)


def test_the_table_puts_the_suspicious_first_and_keeps_text_as_text(cover, only_certain):
    lines = list(table(detect([cover, with_appended("z\n.png", "Meet at \u202e noon \x9b2J".encode())])))
    assert lines[1].startswith("1.000  stego        z\\n.png")
    assert 'the text "Meet at \\u202e noon \\x9b2J"' in lines[2]
    assert lines[-1] == "2 images: 1 flagged (1 with certain findings), 1 not flagged."


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_keeps_text_as_text(cover, only_certain, monkeypatch):
    band = Finding("band", "statistical", "A band.", 0.9, region=Region(0, 0, 128, 1))
    heated = Outcome((band,), 0.9, heat=np.eye(3, dtype=np.float32))
    monkeypatch.setattr(statistical, "CHECKS", (lambda suspect: heated if "<" in suspect.name else Outcome(),))
    name = with_appended("<img src=x onerror=alert(1)>.png", b"<script>alert('hello')</script>")
    detect([name, cover, "missing.png", np.zeros((1, 900, 2), np.uint8)], report="report.html")
    page = Page("report.html")
    for expected in (name, "<script>alert('hello')</script>", version("stego"), "missing.png", "Heat map", "Bit 0"):
        assert expected in page.text
    assert "script" not in dict(page.tags)
    sources = [attributes["src"] for tag, attributes in page.tags if tag == "img"]
    assert len(sources) == 7
    assert all(source.startswith("data:image/") for source in sources)


def test_the_report_replaces_nothing_unasked(cover, only_certain):
    Path("report.html").write_text("Mine")
    with pytest.raises(StegoError, match="already exists"):
        detect(cover, report="report.html")
    with pytest.raises(StegoError, match=r"must end in \.html"):
        detect(cover, report=cover, force=True)
    detect(cover, report="report.html", force=True)
    assert cover in Page("report.html").text


def test_extraction_uses_safe_names_and_replaces_nothing(cover, only_certain):
    names = [with_appended("a/run.exe.png", TEXT), with_appended("b/run.exe.png", TEXT * 2)]
    os.mkdir("found")
    os.symlink("../elsewhere", "found/run_exe_png-appended-data.txt")
    saved = [verdict.findings[0].saved for _ in range(2) for verdict in detect(names, extract="found")]
    assert sorted(saved) == [f"found/run_exe_png-appended-data-{number}.txt" for number in range(2, 6)]
    assert [Path(path).read_bytes() for path in saved] == [TEXT, TEXT * 2] * 2
    assert not Path("elsewhere").exists()


def test_extraction_is_bounded(cover, only_certain, monkeypatch, caplog):
    monkeypatch.setattr(extraction, "MAX_SAVED_BYTES", 2 * len(TEXT))
    verdicts = detect([with_appended(f"{number}.png", TEXT) for number in range(3)], extract="found")
    assert (len(os.listdir("found")), [verdict.stego for verdict in verdicts]) == (2, [True] * 3)
    assert "Not extracted" in caplog.text


@pytest.mark.parametrize("sources", [3, None, b"cover.png", [None]])
def test_arguments_of_the_wrong_type(sources):
    with pytest.raises(TypeError):
        detect(sources)


def test_a_tiny_image_gets_the_tests_that_can_run(small):
    Image.fromarray(small[:4, :4]).save("cover.png")
    clean, dirty = detect(["cover.png", with_appended("dirty.png", TEXT)])
    assert (clean.stego, clean.familiar, clean.error, dirty.stego) == (False, False, None, True)
