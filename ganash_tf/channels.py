"""Grey images that are saved as RGB. A colour model would tint each pixel that it changes, so they count as grey."""

from dataclasses import replace

from pipelines.io import images
from pipelines.io.images import Picture
from pipelines.runs.catalogue import M, Selection


def narrowed(models: Selection[M], picture: Picture) -> Picture:
    """The picture with one channel, if its three are equal and there is a grey model for it."""
    if picture.channels == 1 or all(model.channels != 1 for model in models.models):
        return picture
    return replace(picture, pixels=images.without_idle_colour(picture.pixels))


def writer_for(models: Selection[M], cover: Picture) -> tuple[M, Picture]:
    """The model that suits a cover, and the cover as that model takes it."""
    cover = narrowed(models, cover)
    return models.writer(cover), cover


def like(cover: Picture, stego: Picture) -> Picture:
    """The stego with as many channels as its cover was saved with."""
    return replace(stego, pixels=images.with_channels(stego.pixels, cover.channels))
