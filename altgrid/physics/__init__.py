"""Heat flow in the ground: compiled kernels on arrays, and their xarray forms."""
