"""Defaults that the kernels share with the run file, which must load without Numba."""

DAILY_SPREAD = 3.0  # K
