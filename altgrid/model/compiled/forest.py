"""Random forests and Extra Trees as arrays.

A tree starts from its leftmost leaf, and each turn to the right adds the change in leftmost leaf
that it brings. The changes are whole numbers, which add up to the same in any order, so a row's
neighbours cannot affect its result.

Like rows take nearly the same path. So the 64 boxes of a group descend together as a bit mask, and
a block's own rows are compared only at the splits that cross its box. Its rows start at the first
leaf that the box reaches. At each such split, those that are at the first leaf of the left side and
lie above the threshold move to the first leaf of the right side.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from altgrid.kernels import helper, kernel
from altgrid.model.compiled.blocks import Blocks
from altgrid.simd import (
    EVERY_LANE,
    LANES,
    above,
    empty_lanes,
    first_set,
    load,
    pick_above,
    repeat,
    replaced,
    store,
)

LEAF = 0  # Node 0 is a root, so it is nobody's child.
NODE = np.dtype(
    [("feature", "u4"), ("threshold", "f4"), ("gain", "i4"), ("left", "u4"), ("right", "u4")]
)

# Each side of a split is a further split with the code 0, or LEAF with that leaf's code.
_SPLIT = np.dtype({
    "names": ["feature", "threshold", "left", "right", "left_code", "right_code", "tree"],
    "formats": ["u4", "f4", "u4", "u4", "i4", "i4", "u4"],
})  # fmt: skip
_WAITING = np.dtype([("split", "u4"), ("place", "u4"), ("boxes", "u8")])
# Splits read before any side is queued. The processor holds back reads that follow such a write.
_BATCH = 32


class Forest(NamedTuple):
    nodes: NDArray  # Of NODE: the splits alone, every child after its parent.
    roots: NDArray[np.uint32]
    start: NDArray[np.float64]  # The sum of the leftmost leaves.
    unit: NDArray[np.float64]  # What a gain of 1 stands for.

    @classmethod
    def from_estimator(cls, estimator: Any, weight: float = 1.0) -> "Forest":
        """From a fitted scikit-learn forest, with its predictions multiplied by `weight`."""
        share = weight / len(estimator.estimators_)
        trees = [member.tree_ for member in estimator.estimators_]
        unit = max(abs(share) * sum(np.ptp(tree.value) for tree in trees), 1e-9) / 2**30
        parts, roots, start, count = [np.empty(0, NODE)], [], 0.0, 0
        for tree in trees:
            splits = np.flatnonzero(tree.children_left >= 0)
            left, right = tree.children_left[splits], tree.children_right[splits]
            leftmost = np.rint(tree.value[:, 0, 0] * (share / unit))
            for _ in range(tree.max_depth):
                leftmost[splits] = leftmost[left]
            number = np.full(tree.node_count, LEAF)
            number[splits] = count + np.arange(len(splits))
            nodes = np.empty(len(splits), NODE)
            nodes["feature"], nodes["gain"] = tree.feature[splits], leftmost[right] - leftmost[left]
            nodes["threshold"] = _rounded_down(tree.threshold[splits])
            nodes["left"], nodes["right"] = number[left], number[right]
            parts.append(nodes)
            roots += [count] * (len(splits) > 0)
            start, count = start + leftmost[0] * unit, count + len(splits)
        return cls(np.concatenate(parts), np.array(roots, "u4"), np.array(start), np.array(unit))

    def is_sound(self, features: int) -> bool:
        """Whether the kernel, which checks no index, can walk it."""
        if self.nodes.dtype != NODE or self.roots.dtype != np.uint32:
            return False
        if self.nodes.ndim != 1 or self.start.shape or self.unit.shape:
            return False
        children = np.concatenate([self.nodes["left"], self.nodes["right"]])
        entered = np.sort(np.concatenate([self.roots, children[children != LEAF]]))
        is_tree = np.array_equal(entered, np.arange(len(self.nodes)))
        return is_tree and bool((self.nodes["feature"] < features).all())


def _rounded_down(thresholds: NDArray) -> NDArray[np.float32]:
    """scikit-learn compares float32 values with float64 thresholds; this keeps every outcome."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


class CodedForest(NamedTuple):
    """A forest as the kernels read it. No two leaves of a tree have the same code."""

    splits: NDArray  # Of _SPLIT.
    roots: NDArray[np.uint32]
    starts: NDArray[np.uint32]  # How many splits come before each tree, and before the end.
    spare_bits: int  # A leaf's code is its gain, followed by these to tell equal gains apart.

    @classmethod
    def of(cls, forest: Forest) -> "CodedForest":
        nodes, level = forest.nodes, forest.roots
        sides = np.stack([nodes["left"], nodes["right"]], axis=1)
        gains, trees = np.zeros(sides.shape, np.int64), np.zeros(len(nodes), np.int64)
        trees[level] = np.arange(len(level))
        while len(level):
            gains[level, 1] = gains[level, 0] + nodes["gain"][level]
            row, side = np.nonzero(sides[level] != LEAF)
            parents, level = level[row], sides[level[row], side]
            gains[level, 0], trees[level] = gains[parents, side], trees[parents]
        spare_bits = max(0, 30 - int(np.abs(gains).max(initial=1)).bit_length())
        node, side = np.nonzero(sides == LEAF)
        keys = (trees[node] << 32) + (gains[node, side] << spare_bits)
        order, ranks = np.argsort(keys, kind="stable"), np.arange(len(keys))
        # Each key is raised to one above the last, if it is not there already. More equal leaves
        # than the spare bits can count spill into the gain, whose unit is a few nanometres.
        codes = np.zeros(sides.shape, np.int32)
        codes[node[order], side[order]] = np.maximum.accumulate(keys[order] - ranks) + ranks
        columns = [nodes["feature"], nodes["threshold"], *sides.T, *codes.T, trees]
        splits = np.asarray(np.rec.fromarrays(columns, _SPLIT)).view(_SPLIT)
        starts = np.cumsum([0, *np.bincount(trees)], dtype=np.uint32)
        return cls(splits, forest.roots, starts, spare_bits)

    def sums(self, blocks: Blocks) -> NDArray[np.int32]:
        """The gains by row."""
        size, largest = len(self.splits) + 2, int(np.diff(self.starts).max(initial=0)) + 1
        reached = _Reached(np.empty(size, _SPLIT), np.empty((size, 2), "u8"), self.starts.copy())
        room = empty_lanes(largest), np.empty(largest, np.uint32), empty_lanes(LANES)
        queue, total = np.empty(size, _WAITING), empty_lanes(len(blocks.low), LANES)
        total[:] = 0
        _over_groups(blocks, self, reached, queue, room, total)
        return total.ravel()


class _Reached(NamedTuple):
    """The splits that a group's boxes reach. Each tree's follow its start, parents first."""

    splits: NDArray  # Their sides count from the tree's start, with its root as 1.
    boxes: NDArray[np.uint64]  # (split, side): which boxes go there.
    ends: NDArray[np.uint32]  # By tree.


@kernel
def _over_groups(
    blocks: Blocks,
    forest: CodedForest,
    reached: _Reached,
    queue: NDArray,
    room: tuple,
    total: NDArray,
) -> None:
    for group in range(len(total)):
        low, high, values = blocks.low[group], blocks.high[group], blocks.values[group * LANES :]
        _descend(low, high, forest, reached, queue)
        _add_up(values, low, forest, reached, room, total[group])


@helper
def _descend(
    low: NDArray, high: NDArray, forest: CodedForest, found: _Reached, queue: NDArray
) -> None:
    """Take a level of all trees at a time, so that no read waits for another."""
    (splits, roots, starts, _), (reached, boxes, ends) = forest, found
    for tree in range(len(roots)):
        root = queue[tree]
        root.split, root.place, root.boxes = roots[tree], starts[tree] + 1, EVERY_LANE
        ends[tree] = starts[tree] + 2
    head, tail = np.uint64(0), np.uint64(len(roots))
    while head < tail:
        batch = range(head, min(tail, head + np.uint64(_BATCH)))
        for at in batch:
            waiting = queue[at]
            split, place = splits[waiting.split], waiting.place
            feature, threshold = split.feature * LANES, split.threshold
            boxes[place, 0] = waiting.boxes & ~above(load(low, feature), threshold)
            boxes[place, 1] = waiting.boxes & above(load(high, feature), threshold)
            reached[place] = split
        for at in batch:
            place = queue[at].place
            split, lefts, rights = reached[place], boxes[place, 0], boxes[place, 1]
            left, right, tree = split.left, split.right, split.tree
            start, end = starts[tree], ends[tree]
            on_left = np.uint64((left != LEAF) & (lefts != 0))
            on_right = np.uint64((right != LEAF) & (rights != 0))
            # Always write, and advance only if it counts: a branch could not be predicted.
            first, second = queue[tail], queue[tail + on_left]
            first.split, first.place, first.boxes = left, end, lefts
            second.split, second.place, second.boxes = right, end + on_left, rights
            split.left, split.right = (end - start) * on_left, (end - start + on_left) * on_right
            ends[tree] = end + on_left + on_right
            head, tail = head + np.uint64(1), tail + on_left + on_right


@helper
def _add_up(
    values: NDArray, low: NDArray, forest: CodedForest, found: _Reached, room: tuple, total: NDArray
) -> None:
    """Add each tree's leaves to the `total` of a group's rows."""
    (_, _, starts, spare_bits), (reached, boxes, ends), (firsts, order, leaves) = (
        forest,
        found,
        room,
    )
    store(firsts, LEAF, repeat(np.int32(0)))
    for tree in range(len(starts) - 1):
        # Upwards, find the first leaf that each box reaches from each split.
        start, count = starts[tree], np.uint64(0)
        for number in range(np.intp(ends[tree] - start) - 1, LEAF, -1):
            place = start + np.uint64(number)
            split = reached[place]
            left = load(firsts, split.left * LANES) + repeat(split.left_code)
            right = load(firsts, split.right * LANES) + repeat(split.right_code)
            least = load(low, split.feature * LANES)
            store(firsts, number * LANES, pick_above(least, split.threshold, right, left))
            order[count] = number
            count += np.uint64(boxes[place, 0] & boxes[place, 1] != 0)
        for block in range(LANES):
            store(leaves, block * LANES, repeat(firsts[1, block]))
        # Downwards, move rows at the splits that cross their box.
        while count:
            count -= np.uint64(1)
            number = order[count]
            place = start + number
            split, crossed = reached[place], boxes[place, 0] & boxes[place, 1]
            threshold, right, code = split.threshold, split.right, split.right_code
            feature = split.feature * LANES
            while crossed:
                block, crossed = first_set(crossed)
                at = np.intp(block) * LANES
                now = load(leaves, at)
                moved = replaced(now, firsts[number, block], firsts[right, block] + code)
                rows = load(values, at * values.shape[1] + feature)
                store(leaves, at, pick_above(rows, threshold, moved, now))
        for row in range(0, LANES * LANES, LANES):
            gains = load(leaves, row) >> repeat(np.int32(spare_bits))
            store(total, row, load(total, row) + gains)
