"""Messages in a JPEG file's luma coefficients."""
