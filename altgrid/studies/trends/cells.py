"""Slopes, the Mann-Kendall test and a change year for many series at once, compiled."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import erfc

from altgrid.kernels import helper, kernel
from altgrid.simd import LANES, above, count_set, first_set, load, pick_above, repeat, store

FEWEST_YEARS = 3
LEVEL = 0.05
MOST_PERSISTENCE = 0.95
STATISTICS = (
    "mean", "ols_slope", "sen_slope", "mann_kendall_p", "mann_kendall_p_uncorrected",
    "change_year", "change_p",
)  # fmt: skip

_FEW_ENOUGH_TO_SORT = 24
_CELLS_AT_A_TIME = 32 * LANES


def cell_statistics(years: ArrayLike, values: ArrayLike) -> dict[str, NDArray[np.float64]]:
    """Each of `STATISTICS` for every row of `values`, which is (series, year).

    Missing years are skipped. With fewer than three years only the mean is given. Values and Sen's
    slope have single precision, as in a product.

    >>> float(cell_statistics([2000, 2001, 2003], [[1.0, 1.5, 2.5]])["sen_slope"][0])
    0.5
    """
    years, values = np.asarray(years, np.float64), np.ascontiguousarray(values, np.float32)
    if values.shape[1:] != years.shape or (np.diff(years) <= 0).any():
        raise ValueError("values need one column for each year, and the years must ascend")
    starts = range(0, max(len(values), 1), _CELLS_AT_A_TIME)
    parts = [_describe(years, values[first : first + _CELLS_AT_A_TIME]) for first in starts]
    return dict(zip(STATISTICS, np.hstack(parts), strict=True))


@np.errstate(all="ignore")
def _describe(years: NDArray, values: NDArray) -> NDArray:
    """(statistic, cell). Series are ranked side by side, as (block, year, 64)."""
    cells, length = values.shape
    shape = -(-cells // LANES), length, LANES
    plain, whitened = np.full(shape, np.nan, np.float32), np.full(shape, np.nan)
    n, mean, ols, sen, carried = lines = np.full((5, cells), np.nan)
    room = np.empty((2, 2 * length)), np.empty((3, length * length + LANES), np.float32)
    _fit_lines(years, values, plain, whitened, lines, room)
    ranks, scores = np.empty(shape, np.int32), np.empty((2, shape[0] * LANES), np.int32)
    _rank(whitened, ranks, scores[1])
    _rank(plain, ranks, scores[0])
    ties, largest, change = found = np.zeros((3, cells), np.intp)
    _scan_ranks(years, values, ranks, found, np.zeros(2 * length, np.intp))

    score, whitened_score = scores[:, :cells]
    z, whitened_z = _kendall_z(score, n, ties), _kendall_z(whitened_score, n - 1, 0)
    # Whitening (Hamed, 2009) may only weaken the evidence: alone, it takes a U-shape for a trend.
    weaker = np.minimum(abs(z), abs(whitened_z)) * (z * whitened_z > 0)
    p, plain_p = erfc(np.abs([np.where(carried > 0, weaker, z), z]) / np.sqrt(2))
    change_p = np.minimum(1, 2 * np.exp(-6 * largest**2 / (n**3 + n**2)))  # Pettitt (1979).
    change_year = np.where(change_p < LEVEL, years[change], np.nan)
    results = np.array([mean, ols, sen, p, plain_p, change_year, change_p])
    results[1:, n < FEWEST_YEARS] = np.nan
    return results


def _kendall_z(score: NDArray, n: NDArray, ties: NDArray | int) -> NDArray:
    """From the number of rising pairs less that of falling ones."""
    variance = (n * (n - 1) * (2 * n + 5) - ties) / 18
    return np.where(score == 0, 0, (score - np.sign(score)) / np.sqrt(variance))


@kernel
def _fit_lines(
    years: NDArray, values: NDArray, plain: NDArray, whitened: NDArray, lines: NDArray, room: tuple
) -> None:
    """Also fill in each series without its gaps, and less what each year carries into the next."""
    t, x, wide = room[0][0], room[0][1], room[1]
    for cell in range(len(values)):
        n, t_sum, x_sum = np.intp(0), 0.0, 0.0  # A plain 0 would compile the helpers twice.
        for year in range(len(years)):
            if math.isfinite(values[cell, year]):
                t[n], x[n] = years[year], values[cell, year]
                n, t_sum, x_sum = n + 1, t_sum + t[n], x_sum + x[n]
        t_mean, x_mean = t_sum / n, x_sum / n
        lines[0, cell], lines[1, cell] = n, x_mean
        if n < FEWEST_YEARS:
            continue
        tt = tx = xx = 0.0
        for i in range(n):
            tt += (t[i] - t_mean) ** 2
            tx += (t[i] - t_mean) * (x[i] - x_mean)
            xx += (x[i] - x_mean) ** 2
        ols, residuals = tx / tt, x[n : 2 * n]
        for i in range(n):
            residuals[i] = x[i] - x_mean - ols * (t[i] - t_mean)
        carried, spread = persistence(residuals), math.sqrt(max(xx - ols * tx, 0.0) / n)
        pairs = _pair_slopes(t, x, n, wide)
        sen = _median(pairs, ols, 8 * spread / (t[n - 1] - t[0]), wide[1])
        lines[2, cell], lines[3, cell], lines[4, cell] = ols, sen, carried
        block, lane = divmod(cell, LANES)
        for i in range(n):
            plain[block, i, lane] = x[i]
        for i in range(n - 1):
            whitened[block, i, lane] = x[i + 1] - carried * x[i]


@helper
def _pair_slopes(years: NDArray, values: NDArray, n: int, room: NDArray) -> NDArray:
    """Pairs are taken round a circle, so every inner loop has the full length and vectorises."""
    slopes, t, x, pairs = room[0], room[1], room[2], n * (n - 1) // 2
    for i in range(n):
        t[i] = t[n + i] = years[i] - years[0]
        x[i] = x[n + i] = values[i]
    for lag in range(1, n // 2 + 1):
        row, later_t, later_x = slopes[(lag - 1) * n :], t[lag:], x[lag:]
        for i in range(n):
            row[i] = (later_x[i] - x[i]) / (later_t[i] - t[i])
    return _padded(slopes, pairs)


@helper
def _padded(room: NDArray, size: int) -> NDArray:
    """The first `size` values, with NaN after them for the vectors that read on past the end."""
    for i in range(size, size + LANES):
        room[np.uintp(i)] = np.nan
    return room[:size]


@helper
def _count_up_to(padded: NDArray, limit: np.float32) -> int:
    count = padded.size
    for first in range(0, padded.size, LANES):
        count -= count_set(above(load(padded, first), limit))
    return count


@helper
def _median(padded: NDArray, guess: float, spread: float, room: NDArray) -> float:
    """The exact median. Counting is far cheaper than sorting, so it is bracketed by counts first.

    `guess` and `spread` say roughly where the values lie, and affect only the speed.
    """
    size = padded.size
    left, right = (size - 1) // 2, size // 2
    low, high, to_low, to_high = np.float32(-np.inf), np.float32(np.inf), 0, size
    for _ in range(12):
        count = _count_up_to(padded, np.float32(guess))
        if count <= left:
            low, to_low = np.float32(guess), count
        elif count > right:
            high, to_high = np.float32(guess), count
        if to_high - to_low <= _FEW_ENOUGH_TO_SORT:
            break
        # Aim just past the middle, on the side where the bracket is still wide.
        aim = left - 5 if left - to_low > to_high - right else right + 5
        if math.isinf(high - low):
            guess += spread * (aim - count) / size
            spread *= 2
        else:
            guess = float(low + (high - low) * (aim - to_low) / (to_high - to_low))
    kept = np.intp(0)
    for first in range(0, size, LANES):
        lanes = load(padded, first)
        inside = above(lanes, low) & ~above(lanes, high)
        while inside:
            lane, inside = first_set(inside)
            room[kept] = padded[first + np.intp(lane)]
            kept += 1
    bracket, lower, upper = _padded(room, kept), np.inf, np.inf
    for i in range(kept):
        if bracket[i] < upper or kept <= LANES:  # A branch pays only where there are many ties.
            count = to_low + _count_up_to(bracket, bracket[i])
            lower = min(lower, bracket[i] if count > left else np.inf)
            upper = min(upper, bracket[i] if count > right else np.inf)
    return (lower + upper) / 2


@kernel
def _rank(series: NDArray, ranks: NDArray, scores: NDArray) -> None:
    """A value's rank is the smaller values less the greater. A score counts earlier ones only."""
    zero = series.dtype.type(0)
    up, level, down = repeat(np.int32(1)), repeat(np.int32(0)), repeat(np.int32(-1))
    for block in range(len(series)):
        x, rank, score = series[block], ranks[block], level
        for late in range(0, x.size, LANES):
            own, total = load(x, late), level
            for early in range(0, late, LANES):
                other = load(x, early)
                sign = pick_above(own - other, zero, up, pick_above(other - own, zero, down, level))
                store(rank, early, load(rank, early) - sign)
                total += sign
            store(rank, late, total)
            score += total
        store(scores, block * LANES, score)


@kernel
def _scan_ranks(
    years: NDArray, values: NDArray, ranks: NDArray, found: NDArray, seen: NDArray
) -> None:
    """Kendall's tie term, Pettitt's statistic and where the year after his change is."""
    for cell in range(len(values)):
        (block, lane), i = divmod(cell, LANES), 0
        ties = total = largest = change = 0
        for rank in range(len(seen)):
            seen[rank] = 0
        for year in range(len(years)):
            if math.isfinite(values[cell, year]):
                if abs(total) > largest:
                    largest, change = abs(total), year
                rank = ranks[block, i, lane]
                # Equal values have one rank. A tie's term, t(t - 1)(2t + 5), grows by this.
                equal = seen[rank + len(years)]
                ties += 6 * equal * (equal + 2)
                seen[rank + len(years)], total, i = equal + 1, total + rank, i + 1
        found[0, cell], found[1, cell], found[2, cell] = ties, largest, change


@kernel
def persistence(residuals: NDArray) -> float:
    """Lag-one autocorrelation about a line, corrected for the low bias that the fit gives it."""
    n, variance, covariance, before = residuals.size, 0.0, 0.0, 0.0
    for residual in residuals:
        variance += residual * residual
        covariance += residual * before
        before = residual
    if n <= 5 or variance == 0:
        return 0.0
    sample = covariance / variance
    return min(max((n * sample + 2) / (n - 5), 0.0), MOST_PERSISTENCE)
