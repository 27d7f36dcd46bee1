"""Reading a product: by tile, at points, along routes, and into other formats."""
