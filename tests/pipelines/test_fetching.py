"""Data sets by name, fetched from a loopback server."""

import hashlib
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from conftest import refused, stego

from glsnet_tf import make_pairs
from pipelines import fetching
from pipelines.data import datasets
from pipelines.data.datasets import Archive, DataSet
from pipelines.errors import StegoError
from pipelines.fetching import fetch


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


@pytest.fixture
def serve(monkeypatch):
    """Make `bossbase` stand for the given bytes. Returns the list of requests."""
    reply, requests = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(reply["status"])
            self.send_header("Content-Length", str(len(reply["content"])))
            self.end_headers()
            self.wfile.write(reply["content"][: reply["cut"]])

    def start(content, *, sha256=None, cut=None, status=200):
        reply.update(content=content, cut=cut, status=status)
        archive = Archive(f"http://127.0.0.1:{server.server_port}/set.zip", len(content), sha256, "set")
        monkeypatch.setitem(datasets.DATA_SETS, "bossbase", DataSet("photos", "some terms", archive))
        return requests

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield start
        server.shutdown()


@pytest.fixture
def archive(photos):
    return zipped({f"set/{path.name}": path.read_bytes() for path in photos.iterdir()})


def test_a_fetched_set_is_found_by_name_and_fetched_once(serve, archive, caplog):
    requests = serve(archive, sha256=hashlib.sha256(archive).hexdigest())
    with pytest.raises(StegoError, match="stego data fetch bossbase"):
        datasets.image_files("bossbase")
    assert not requests
    Path(".cache/.bossbase.part/set").mkdir(parents=True)
    Path(".cache/.bossbase.part/set/left-by-a-kill.png").touch()
    with caplog.at_level("INFO", "stego"):
        assert fetch("bossbase") == fetch("bossbase")
    assert "GB" in caplog.text
    assert len(requests) == 1
    assert len(make_pairs("bossbase", "lsb", "out")["pairs"]) == len(datasets.image_files("bossbase")) == 24
    listed = {row["name"]: row["path"] for row in map(json.loads, stego("data", "list", "--json").stdout.splitlines())}
    assert (Path(listed["bossbase"]).is_dir(), listed["div2k"]) == (True, None)


def test_a_second_fetch_leaves_the_first_alone(serve, archive, monkeypatch):
    unpack = fetching._unpack

    def unpack_then_fetch_again(*arguments):
        unpack(*arguments)
        with pytest.raises(StegoError, match="Another command"):
            fetch("bossbase")

    serve(archive)
    monkeypatch.setattr(fetching, "_unpack", unpack_then_fetch_again)
    assert len(list(fetch("bossbase").iterdir())) == 24


@pytest.mark.parametrize(
    ("fault", "cause"),
    [({"cut": 5000}, "Could not download"), ({"status": 404}, "404"), ({"sha256": "0" * 64}, "checksum")],
)
def test_a_failed_download_leaves_nothing(serve, archive, fault, cause):
    serve(archive, **fault)
    with pytest.raises(StegoError, match=cause):
        fetch("bossbase")
    assert not list(Path(".cache").iterdir())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped({"set/../../../outside.png": b"x"}), "not safe"),
        (zipped({"set/big.png": bytes(10**6)}), "not safe"),
        (b"<html>Please log in</html>", "damaged"),
    ],
    ids=["escaping", "swelling", "web page"],
)
def test_a_bad_archive_leaves_nothing(serve, content, cause):
    serve(content)
    with pytest.raises(StegoError, match=cause):
        fetch("bossbase")
    assert list(Path().rglob("*")) == [Path(".cache")]


def test_a_refusal_after_the_download_keeps_it_for_the_next_try(serve, archive, monkeypatch, caplog):
    requests = serve(archive)
    with monkeypatch.context() as patch:
        patch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0 if requests else 10**9))
        with pytest.raises(StegoError, match="Make room"):
            fetch("bossbase")
    assert "is kept" in caplog.text
    assert len(datasets.image_files(fetch("bossbase"))) == 24
    assert (len(requests), list(Path(".cache").iterdir())) == (1, [Path(".cache/bossbase")])


def test_an_archive_with_another_layout_is_left_to_unpack_by_hand(serve):
    serve(content := zipped({"other/a.png": b"x"}))
    with pytest.raises(StegoError, match="no folder"):
        fetch("bossbase")
    assert [path.read_bytes() for path in Path(".cache").iterdir()] == [content]


def test_bossbase_needs_room_for_its_unpacked_files(monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=4 * 10**9))
    monkeypatch.setattr("pipelines.fetching._download", lambda *_: pytest.fail("The download began."))
    with pytest.raises(StegoError, match=r"needs 4\.3 GB"):
        fetch("bossbase")


def test_unknown_names_are_refused():
    assert "Choose from div2k" in refused("data", "fetch", "imagenet")
    assert "stego data list" in refused("make-pairs", "--covers", "imagenet", "--embedder", "lsb", "-o", "out")
