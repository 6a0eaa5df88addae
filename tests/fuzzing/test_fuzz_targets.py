"""Each target runs on its seeds, so that none goes stale; and what the fuzzers found stays mended."""

import contextlib

import pytest

from fuzzing import bundles, files, headers
from pipelines.errors import StegoError
from pipelines.io import images


@pytest.mark.parametrize(
    ("module", "name"), [(module, name) for module in (headers, bundles, files) for name in module.SEEDS]
)
def test_seeds_reach_the_parser(module, name):
    # These have noise behind a true header.
    ending = pytest.raises(StegoError, match="damaged") if name in ("layered", "paper") else contextlib.nullcontext()
    for seed in module.SEEDS[name]():
        with ending:
            getattr(module, name)(seed)


def test_a_gif_that_stops_inside_its_second_frame_is_damaged():
    content = files.saved("GIF", save_all=True)
    with pytest.raises(StegoError, match="damaged"):
        images.from_bytes(content[:-1].rpartition(b"\x21\xf9")[0] + b"\x21", "cut.gif")


def test_a_bigtiff_with_an_impossible_number_of_tags_is_damaged():
    with pytest.raises(StegoError, match="damaged"):
        images.from_bytes(b"II+\0\x08\0\0\0\x10" + bytes(7) + b"\xff" * 8 + bytes(40), "huge.tif")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_orientation_whose_value_lies_past_the_end_is_passed_over():
    exif = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x38\x4c\x1e\0\0\0\0\0\0"
    assert images.from_bytes(files.saved("WEBP", exif=exif), "photo.webp").orientation == 1


def test_a_box_of_an_impossible_size_is_damage():
    with pytest.raises(StegoError, match="damaged"):
        files.containers(b"\0\0\0\1ftyp\xff\xff\xff\xffavif\0")
