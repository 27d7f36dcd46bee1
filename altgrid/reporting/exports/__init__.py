"""A part of the product in the formats that other programs read."""
