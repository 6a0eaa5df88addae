"""Commands say what becomes of something that the cover holds already, and name the command that reads it."""

import pytest
from PIL import Image

from ganash_tf import NoMessageError, decode, encode, hide, reveal
from ganash_tf.carriers.protocol import InputImage
from ganash_tf.contents import holds_public_message


@pytest.fixture(params=["colour", "grey"])
def holding(request, small):
    cover = small if request.param == "colour" else small[..., 1]
    return {
        "nothing": cover,
        "message": encode(cover, "old"),
        "private message": encode(cover, "old", password="p"),
        "picture": hide(cover, cover[::-1]).stego,
    }


def test_covers_that_hold_something(holding, caplog):
    def notices(function, held, *arguments, **options):
        caplog.clear()
        result = function(holding[held], *arguments, **options)
        return result, caplog.text

    for held, password in (("message", None), ("message", "p"), ("private message", "p")):
        stego, said = notices(encode, held, "new", password=password)
        assert "holds a message, which the output loses" in said
        assert decode(stego, password=password) == b"new"
    assert "picture, which anyone may still recover" in notices(encode, "picture", "new", password="p")[1]
    assert "message, which the output loses" in notices(hide, "message", holding["nothing"])[1]
    assert "picture, which the output loses" in notices(hide, "picture", holding["nothing"])[1]
    assert "holds" not in notices(encode, "nothing", "new", password="p")[1]
    assert "holds" not in notices(hide, "nothing", holding["nothing"])[1]


def test_the_wrong_command_names_the_right_one(holding):
    with pytest.raises(NoMessageError, match="but a message: use `stego decode`"):
        reveal(holding["message"])
    with pytest.raises(NoMessageError, match="with a password, use `stego decode`"):
        reveal(holding["private message"])
    with pytest.raises(NoMessageError, match="use `stego reveal`"):
        decode(holding["picture"])
    with pytest.raises(NoMessageError, match="give no password"):
        decode(holding["message"], password="p")


def test_a_robust_mark_is_seen_in_a_glimpse_of_a_large_jpeg(photo):
    marked = Image.fromarray(encode(photo, "old", robust=True))
    for name, image in (("marked.jpg", marked), ("clean.jpg", Image.fromarray(photo))):
        image.resize((1801, 1201)).save(name)
        cover = InputImage(name)
        assert cover.glimpse(500_000).stored.pixels.shape == (601, 901, 1)
        assert holds_public_message(cover, quick=True) == (image is marked)
