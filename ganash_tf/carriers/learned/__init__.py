"""The fully learned carrier: an encoder writes coded bits into every pixel of an area, and a decoder reads them."""
