"""CatBoost's oblivious trees as arrays.

Every level of such a tree asks one question, so six comparisons give 64 rows their leaves.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from altgrid.model.compiled.lanes import (
    LANES,
    above,
    add,
    add_looked_up,
    add_where,
    load,
    repeat,
    store,
)

DEPTH = 6
BORDERS = 256  # For each feature, padded with infinity.


class Oblivious(NamedTuple):
    borders: NDArray[np.float32]  # (feature, BORDERS), ascending
    features: NDArray[np.uint32]  # (tree, DEPTH)
    limits: NDArray[np.int8]  # (tree, DEPTH): which border, less 128 to suit signed bytes
    leaves: NDArray[np.float32]  # (tree, 2 ** DEPTH)
    start: NDArray[np.float64]

    @classmethod
    def from_estimator(cls, estimator: Any, weight: float = 1.0) -> "Oblivious":
        """From a fitted CatBoostRegressor, with its predictions multiplied by `weight`."""
        with TemporaryDirectory() as folder:
            estimator.save_model(f"{folder}/trees.json", format="json")
            exported = json.loads(Path(folder, "trees.json").read_bytes())
        trees, (scale, (bias,)) = exported["oblivious_trees"], exported["scale_and_bias"]
        shape = (len(trees), DEPTH)
        features, cuts = np.zeros(shape, np.uint32), np.full(shape, np.inf, np.float32)
        leaves = np.zeros((len(trees), 2**DEPTH), np.float32)
        for number, tree in enumerate(trees):
            leaves[number, : len(tree["leaf_values"])] = (
                np.array(tree["leaf_values"]) * scale * weight
            )
            for level, split in enumerate(tree["splits"] or ()):
                features[number, level] = split["float_feature_index"]
                cuts[number, level] = split["border"]
        borders = np.full((len(estimator.feature_names_), BORDERS), np.inf, np.float32)
        limits = np.empty(shape, np.int8)
        for feature, row in enumerate(borders):
            used, order = np.unique(cuts[features == feature], return_inverse=True)
            row[: len(used)], limits[features == feature] = used, order - 128
        return cls(borders, features, limits, leaves, np.array(bias * weight))

    def is_sound(self, features: int) -> bool:
        """Whether the kernel, which checks no index, can walk it."""
        trees = len(self.leaves)
        shapes = [(features, BORDERS), (trees, DEPTH), (trees, DEPTH), (trees, 2**DEPTH), ()]
        found = [(array.shape, array.dtype) for array in self]
        expected = list(zip(shapes, map(np.dtype, ["f4", "u4", "i1", "f4", "f8"]), strict=True))
        return found == expected and bool((self.features < features).all())


@njit(inline="always")
def _bin(values: NDArray, borders: NDArray, bins: NDArray) -> None:
    """Count the borders below each value. Only the few within the block's range need comparing."""
    for feature in range(len(borders)):
        lanes, cuts = load(values, feature * LANES), borders[feature]
        first, step = 0, BORDERS // 2
        while step:
            first += step * (above(lanes, cuts[first + step - 1]) == ~np.uint64(0))
            step //= 2
        count = repeat(np.int8(first - 128))
        for border in range(first, BORDERS):
            beyond = above(lanes, cuts[border])
            if not beyond:
                break
            count = add_where(count, beyond, np.int8(1))
        store(bins, feature * LANES, count)


@njit(nogil=True, cache=True)
def add_oblivious(
    total: NDArray,
    blocks: NDArray,
    borders: NDArray,
    features: NDArray,
    limits: NDArray,
    leaves: NDArray,
) -> None:
    """Add the trees to `total` (block, 64), for `blocks` of (block, feature, 64)."""
    bins = np.empty((len(borders), LANES), np.int8)
    for block in range(len(blocks)):
        _bin(blocks[block], borders, bins)
        sums = repeat(np.float32(0))
        for tree in range(len(leaves)):
            leaf = repeat(np.int8(0))
            for level in range(DEPTH):
                right = above(load(bins, features[tree, level] * LANES), limits[tree, level])
                leaf = add_where(leaf, right, np.int8(1 << level))
            sums = add_looked_up(sums, leaves, tree * 2**DEPTH, leaf)
        store(total, block * LANES, add(load(total, block * LANES), sums))
