"""Pairs folders as users keep them."""

from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from pipelines.data.pairs import MismatchError, load_pair, pairs_in
from pipelines.errors import StegoError


def write(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4)).save(name)


@pytest.mark.parametrize(
    ("cover", "stego"),
    [
        ("cover/{}.png", "stego/{}.png"),
        ("Cover/{}.jpg", "Stego/{}.PNG"),
        ("covers/{}.png", "STEGOS/{}_stego.png"),
        ("cover/cover{}.png", "stego/stego{}.png"),
        ("cover/IMG_{}.png", "stego/img_{}-Stego.png"),
        ("{}.png", "{}_stego.png"),
        ("{}_cover.jpg", "{}_stego.png"),
        ("Train/Cover/deep/{}.png", "Train/Stego/deep/{}.png"),
    ],
)
def test_layouts_are_matched(cover, stego):
    wanted = sorted((Path("in", cover.format(number)), Path("in", stego.format(number))) for number in (1, 2, 11))
    write(*(path for pair in wanted for path in pair))
    assert pairs_in(Path("in"), "train") == wanted


def test_a_folder_of_covers_has_no_pairs():
    write("in/1.png", "in/stegosaurus.png", "in/my_stego.png")
    assert pairs_in(Path("in"), "test") == []


def test_a_file_without_a_partner_is_named(caplog):
    write("in/cover/1.png", "in/cover/2.png", "in/stego/1_stego.png")
    assert len(pairs_in(Path("in"), "train")) == 1
    assert "2.png" in caplog.text


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["stego/1_stego.png", "stego/stego-1.png"], "unclear"),
        (["stego/1.png", "stego/1.bmp"], "only in their extension"),
        (["stego/1.png", "stegos/1.png"], "same part"),
        (["stego/2.png"], "shares its name"),
    ],
)
def test_what_is_ambiguous_is_refused(names, cause):
    write("in/cover/1.png", *(f"in/{name}" for name in names))
    with pytest.raises(StegoError, match=cause):
        pairs_in(Path("in"), "train")


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("width", [96, 128])
@pytest.mark.parametrize("tag_applied", [False, True])
def test_a_rotated_jpeg_matches_its_png(small, orientation, width, tag_applied):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(small[:, :width]).save("cover.jpg", exif=exif)
    with Image.open("cover.jpg") as image:
        Image.fromarray(np.asarray(ImageOps.exif_transpose(image) if tag_applied else image) ^ 1).save("stego.png")
    cover, stego = load_pair("cover.jpg", "stego.png")
    assert np.array_equal(cover.pixels ^ 1, stego.pixels)


def test_a_resized_stego_is_refused(small):
    with pytest.raises(MismatchError, match=r"128×96 .* 128×95"):
        load_pair(small, small[1:])
