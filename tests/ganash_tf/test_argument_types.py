"""A wrong type is named in an error that is both a `StegoError` and a `TypeError`, and nothing is written."""

import os
from pathlib import Path

import pytest

from ganash_tf import StegoError, capacity, decode, demo, encode, hide, reveal
from pipelines.comparison import compare


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda image: encode(image, 5), "`message`"),
        (lambda image: encode(image, None), "`message`"),
        (lambda image: encode(image, Path("letter.txt")), "`message`"),
        (lambda image: encode(image, "x", password=b"bytes"), "`password`"),
        (lambda image: encode(image, "x", 5), "`output`"),
        (lambda image: encode(image, "x", "out.png", force="no"), "`force`"),
        (lambda image: encode(image.tolist(), "x"), "image"),
        (lambda image: decode(image, password=1234), "`password`"),
        (lambda image: decode(image, b"out"), "`output`"),
        (lambda image: capacity(image, model=1), "`model`"),
        (lambda image: hide(image, b"picture"), "image"),
        (lambda image: hide(image, image, 5), "`output`"),
        (lambda image: reveal(image, model=[]), "`model`"),
        (lambda image: compare(image, None), "image"),
        (lambda image: compare(image, image, plot=True), "`plot`"),
        (lambda _: demo(None), "`folder`"),
    ],
)
def test_wrong_types(small, call, named):
    with pytest.raises(StegoError, match=named) as caught:
        call(small)
    assert isinstance(caught.value, TypeError)
    assert not os.listdir()
