"""CatBoost's oblivious trees as arrays.

Every level of such a tree asks one question, so six comparisons give 64 rows their leaves. Most
blocks need not even that. If the two corners of a block's box reach one leaf, all its rows do. If
they answer just one question differently, the tree is a step at that question's border, and the
steps of all such trees add up. Leaves are whole numbers, whose sum is the same in any order.
"""

import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from altgrid.kernels import helper, kernel
from altgrid.model.compiled.blocks import Blocks
from altgrid.simd import (
    LANES,
    above,
    as_tables,
    empty_lanes,
    extremes,
    first_set,
    load,
    look_up,
    pick_above,
    repeat,
    store,
    where,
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


class WholeOblivious(NamedTuple):
    """The trees as the kernels read them, with leaves that are whole numbers."""

    borders: NDArray[np.float32]
    features: NDArray[np.uint32]
    limits: NDArray[np.int8]
    tables: NDArray[np.int32]
    unit: float  # What a leaf of 1 stands for.

    @classmethod
    def of(cls, trees: Oblivious) -> "WholeOblivious":
        unit = max(float(np.abs(trees.leaves).max(axis=1).sum()), 1e-9) / 2**30
        return cls(*trees[:3], as_tables(np.rint(trees.leaves / unit).astype(np.int32)), unit)

    def sums(self, blocks: Blocks) -> NDArray[np.int32]:
        """The leaves by row."""
        total, (starts, lengths) = empty_lanes(len(blocks.values)), empty_lanes(2)
        low, high, bins = empty_lanes(3, len(self.borders), dtype=np.int8)
        steps, others = empty_lanes(*self.borders.shape), np.empty((LANES, len(self.tables)), "u4")
        _over_groups(blocks, self, _Plan(low, high, starts, steps, others, lengths), bins, total)
        return total.ravel()


class _Plan(NamedTuple):
    """What the trees come to in each block of a group. A bin counts borders below, from -128."""

    low: NDArray[np.int8]  # (feature, block): the bins of its box's corners.
    high: NDArray[np.int8]
    starts: NDArray[np.int32]  # The lower corner's leaves, but for those of the `others`.
    steps: NDArray[np.int32]  # (feature, border, block)
    others: NDArray[np.uint32]  # (block, :length): the trees with several open questions.
    lengths: NDArray[np.int32]


@kernel
def _over_groups(
    blocks: Blocks, trees: WholeOblivious, plan: _Plan, bins: NDArray, total: NDArray
) -> None:
    for group in range(len(blocks.low)):
        _bin_corners(blocks.low[group], blocks.high[group], trees.borders, plan)
        _plan(trees, plan)
        _add_up(blocks.values[group * LANES :], trees, plan, bins, total[group * LANES :])


@helper
def _bin_corners(low: NDArray, high: NDArray, borders: NDArray, plan: _Plan) -> None:
    """Also clear the steps at the borders between them."""
    one = repeat(np.int8(1))
    for feature in range(len(borders)):
        least, most = load(low, feature * LANES), load(high, feature * LANES)
        border, lowest, highest = 0, extremes(least)[0], extremes(most)[1]
        while border < BORDERS - 1 and borders[feature, border] < lowest:
            border += 1
        low_bin = high_bin = repeat(np.int8(border - 128))
        while border < BORDERS - 1 and borders[feature, border] < highest:
            low_bin += where(above(least, borders[feature, border]), one)
            high_bin += where(above(most, borders[feature, border]), one)
            store(plan.steps, (feature * BORDERS + border) * LANES, repeat(np.int32(0)))
            border += 1
        store(plan.low, feature * LANES, low_bin)
        store(plan.high, feature * LANES, high_bin)


@partial(helper, forceinline=True)
def _leaves(bins: NDArray, features: NDArray, limits: NDArray, tables: NDArray, tree: int) -> Any:
    def ask(leaf: Any, level: int) -> Any:
        right = above(load(bins, features[tree, level] * LANES), limits[tree, level])
        return leaf + leaf - where(right, repeat(np.int8(-1)))

    # Written out, because LLVM leaves a loop of such wide vectors rolled up.
    leaf = ask(ask(ask(ask(ask(ask(repeat(np.int8(0)), 5), 4), 3), 2), 1), 0)
    return look_up(tables, tree, leaf)


@helper
def _plan(trees: WholeOblivious, plan: _Plan) -> None:
    """Here the lanes are a group's blocks."""
    (_, features, limits, tables, _), (low, high, starts, steps, others, lengths) = trees, plan
    start, opens = repeat(np.int32(0)), np.empty(DEPTH, np.uint64)
    store(lengths, 0, start)
    for tree in range(len(tables)):
        some = several = np.uint64(0)
        for level in range(DEPTH):
            at, limit = features[tree, level] * LANES, limits[tree, level]
            opens[level] = above(load(high, at), limit) & ~above(load(low, at), limit)
            several |= some & opens[level]
            some |= opens[level]
        lower = _leaves(low, features, limits, tables, tree)
        start += where(~several, lower)
        if some != several:
            step = _leaves(high, features, limits, tables, tree) - lower
            for level in range(DEPTH):
                alone = opens[level] & ~several
                if alone:
                    at = (features[tree, level] * BORDERS + limits[tree, level] + 128) * LANES
                    store(steps, at, load(steps, at) + where(alone, step))
        while several:
            block, several = first_set(several)
            others[block, np.uint32(lengths[block])] = tree
            lengths[block] += 1
    store(starts, 0, start)


@helper
def _add_up(
    values: NDArray, trees: WholeOblivious, plan: _Plan, bins: NDArray, total: NDArray
) -> None:
    """Here the lanes are a block's rows."""
    borders, features, limits, tables, _ = trees
    low, high, starts, steps, others, lengths = plan
    for block in range(LANES):
        sums = repeat(starts[block])
        for feature in range(len(borders)):
            place, count = (block * len(borders) + feature) * LANES, repeat(low[feature, block])
            first, last = np.uintp(low[feature, block] + 128), np.uintp(high[feature, block] + 128)
            for border in range(first, last):
                rows, cut = load(values, place), borders[feature, border]
                count += where(above(rows, cut), repeat(np.int8(1)))
                step = repeat(steps[feature, border, block])
                sums += pick_above(rows, cut, step, repeat(np.int32(0)))
            store(bins, feature * LANES, count)
        for at in range(lengths[block]):
            sums += _leaves(bins, features, limits, tables, np.intp(others[block, at]))
        store(total, block * LANES, sums)
