"""Tree ensembles as plain arrays, and the vector kernels that apply them."""
