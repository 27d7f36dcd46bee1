"""Random forests and Extra Trees as arrays.

Neighbouring rows take nearly the same path through a tree, so 64 of them descend together as a
bit mask. A tree starts from its leftmost leaf, and each turn to the right adds the change in
leftmost leaf that it brings: leaves are never visited.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from altgrid.lanes import LANES, above, add_where, load, repeat, store

LEAF = 0  # Node 0 is a root, so it is nobody's child.
NODE = np.dtype(
    [("feature", "u4"), ("threshold", "f4"), ("gain", "f4"), ("left", "u4"), ("right", "u4")]
)


class Forest(NamedTuple):
    nodes: NDArray  # Of NODE: the splits alone, every child after its parent.
    roots: NDArray[np.uint32]
    start: NDArray[np.float64]  # The sum of the leftmost leaves.

    @classmethod
    def from_estimator(cls, estimator: Any, weight: float = 1.0) -> "Forest":
        """From a fitted scikit-learn forest, with its predictions multiplied by `weight`."""
        share = weight / len(estimator.estimators_)
        parts, roots, start, count = [np.empty(0, NODE)], [], 0.0, 0
        for tree in (member.tree_ for member in estimator.estimators_):
            splits = np.flatnonzero(tree.children_left >= 0)
            left, right = tree.children_left[splits], tree.children_right[splits]
            leftmost = tree.value[:, 0, 0] * share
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
            start, count = start + leftmost[0], count + len(splits)
        return cls(np.concatenate(parts), np.array(roots, np.uint32), np.array(start))

    def is_sound(self, features: int) -> bool:
        """Whether the kernel, which checks no index, can walk it."""
        if self.nodes.dtype != NODE or self.roots.dtype != np.uint32 or self.start.shape:
            return False
        children = np.concatenate([self.nodes["left"], self.nodes["right"]])
        entered = np.sort(np.concatenate([self.roots, children[children != LEAF]]))
        is_tree = np.array_equal(entered, np.arange(len(self.nodes)))
        return is_tree and bool((self.nodes["feature"] < features).all())


def _rounded_down(thresholds: NDArray) -> NDArray[np.float32]:
    """scikit-learn compares float32 values with float64 thresholds; this keeps every outcome."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


@njit(nogil=True, cache=True)
def add_forest(total: NDArray, blocks: NDArray, nodes: NDArray, roots: NDArray) -> None:
    """Add the trees to `total`, for `blocks` of (block, feature, 64).

    A row meets its nodes in the same order whatever its neighbours, so its sum never varies.
    """
    queue = np.empty(len(nodes) + 2, np.uint32)
    masks = np.empty(len(nodes) + 2, np.uint64)
    queue[: len(roots)], masks[: len(roots)] = roots, ~np.uint64(0)
    for block in range(len(blocks)):
        values, sums = blocks[block], repeat(np.float32(0))
        head, tail = np.uint64(0), np.uint64(len(roots))
        while head < tail:
            node, mask = nodes[queue[head]], masks[head]
            head += np.uint64(1)
            right = mask & above(load(values, node.feature * LANES), node.threshold)
            left = mask ^ right
            sums = add_where(sums, right, node.gain)
            # Always write, and advance only if it counts: a branch here could not be predicted.
            queue[tail], masks[tail] = node.left, left
            tail += np.uint64(min(left, node.left) != LEAF)
            queue[tail], masks[tail] = node.right, right
            tail += np.uint64(min(right, node.right) != LEAF)
        store(total, block * LANES, load(total, block * LANES) + sums)
