"""Which images there are, and the order and crops in which they are used."""
