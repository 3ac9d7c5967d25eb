"""The contingency table of one feature against the class, for the rows of one node, and its p-value.

The table is sparse, so that its cost follows the node's rows and not the number of levels times classes.
With weights, a number of rows is the sum of their weights. Kernels are compiled separately for that case, in which
counts are floats, so that a fit without weights pays nothing for them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mcpbench.learners.encoding import MAX_CODES
from mcpbench.utils.jit import kernel

_FEW_ROWS = 48  # below this, sorting a node's codes beats scanning their range


class CodedRows(NamedTuple):
    """The training rows, with their features as codes."""

    codes: np.ndarray  # uint16, features by rows
    nominal: np.ndarray  # bool, one per feature
    y: np.ndarray  # int32
    n_classes: int
    weights: np.ndarray | None = None  # positive, and with exact sums


class Crosstab(NamedTuple):
    """A reusable sparse table. A bin is a code that occurs in the node; bins ascend, so missing comes first."""

    code: np.ndarray  # of each bin
    size: np.ndarray  # rows in each bin
    first: np.ndarray  # the cells of bin b are first[b] to first[b + 1]
    label: np.ndarray  # class of each cell
    tally: np.ndarray  # rows in each cell, never 0
    bin: np.ndarray  # of each row of the node
    slot: np.ndarray  # scratch by code or by class, all 0 between calls
    scratch: np.ndarray
    weights: np.ndarray | None  # of the sample's rows


def new_table(n_rows: int, weights: np.ndarray | None = None) -> Crosstab:
    code, size, first, slot = np.zeros((4, MAX_CODES + 1), np.int64)
    label, count, row_bin = np.zeros((3, n_rows), np.uint32)
    if weights is not None:
        size, count = size.astype(float), count.astype(float)
    return Crosstab(code, size, first, label, count, row_bin, slot, np.zeros(2 * n_rows, np.uint32), weights)


@kernel
def weight_of(weights: np.ndarray | None, row: int) -> Any:
    if weights is None:
        return 1
    return weights[row]


@kernel
def node_classes(y: np.ndarray, n_classes: int, rows: np.ndarray, table: Crosstab) -> tuple[np.ndarray, np.ndarray]:
    """Renumber the classes that occur in these rows. Return each row's new class and each class's total."""
    counts = np.zeros(n_classes, table.size.dtype)
    for row in rows:
        counts[y[row]] += weight_of(table.weights, row)
    number = np.zeros(n_classes, np.int64)
    present = 0
    for label in range(n_classes):
        if counts[label]:
            number[label] = present
            counts[present] = counts[label]
            present += 1
    labels = np.empty(len(rows), np.uint32)
    for i in range(len(rows)):
        labels[i] = number[y[rows[i]]]
    return labels, counts[:present]


@kernel
def tabulate(column: np.ndarray, rows: np.ndarray, labels: np.ndarray, n_labels: int, table: Crosstab) -> int:
    """Fill the table and return its number of bins. `labels` has one entry for each of `rows`."""
    code, size, first, cell_label, cell_count, row_bin, slot, scratch, weights = table
    n = len(rows)

    bins = 0
    if n < _FEW_ROWS:
        for i in range(n):
            value = column[rows[i]]
            row_bin[i] = value
            if not slot[value]:
                slot[value] = 1
                at = bins
                while at and code[at - 1] > value:
                    code[at] = code[at - 1]
                    at -= 1
                code[at] = value
                bins += 1
    else:
        highest = 0
        for i in range(n):
            value = column[rows[i]]
            row_bin[i] = value
            slot[value] = 1
            highest = max(highest, value)
        for candidate in range(highest + 1):
            code[bins] = candidate
            bins += slot[candidate]
    for b in range(bins):
        slot[code[b]] = b
        size[b] = 0
    for i in range(n):
        row_bin[i] = slot[row_bin[i]]
    for b in range(bins):
        slot[code[b]] = 0

    cells = 0
    if bins * n_labels <= 2 * n:  # a dense table is small: count into it
        for i in range(bins * n_labels):
            scratch[i] = 0
        for i in range(n):
            scratch[row_bin[i] * n_labels + labels[i]] += 1
        for b in range(bins):
            first[b] = cells
            for label in range(n_labels):
                count = scratch[b * n_labels + label]
                if count:
                    cell_label[cells] = label
                    cell_count[cells] = count
                    size[b] += count
                    cells += 1
    else:  # sort the labels by bin, then count within each
        for i in range(n):
            size[row_bin[i]] += 1
        end = 0
        for b in range(bins):
            first[b] = end
            end += int(size[b])
        for i in range(n):
            scratch[first[row_bin[i]]] = labels[i]
            first[row_bin[i]] += 1
        for b in range(bins):
            end = first[b]
            first[b] = cells
            for i in range(end - int(size[b]), end):
                if not slot[scratch[i]]:
                    cell_label[cells] = scratch[i]
                    cells += 1
                slot[scratch[i]] += 1
            for cell in range(first[b], cells):
                cell_count[cell] = slot[cell_label[cell]]
                slot[cell_label[cell]] = 0
    first[bins] = cells
    _weigh(weights, rows, labels, bins, table)
    return bins


@kernel
def _weigh(weights: np.ndarray | None, rows: np.ndarray, labels: np.ndarray, bins: int, table: Crosstab) -> None:
    """Replace the table's counts of rows by the sums of their weights, if they have any."""
    if weights is None:
        return
    _, size, first, label, tally, row_bin, _, _, _ = table
    for b in range(bins):
        size[b] = 0
    for cell in range(first[bins]):
        tally[cell] = 0
    for i in range(len(rows)):
        cell = first[row_bin[i]]
        while label[cell] != labels[i]:
            cell += 1
        tally[cell] += weights[rows[i]]
        size[row_bin[i]] += weights[rows[i]]


@kernel
def total_of(counts: np.ndarray) -> Any:
    total = 0
    for count in counts:
        total += count
    return total


@kernel
def count_classes(table: Crosstab, some_bins: np.ndarray, totals: np.ndarray) -> None:
    """Write the rows of each class in these bins to `totals`."""
    for c in range(len(totals)):
        totals[c] = 0
    for b in some_bins:
        for cell in range(table.first[b], table.first[b + 1]):
            totals[table.label[cell]] += table.tally[cell]


@kernel
def log_tail(statistic: float, df: int) -> float:
    """Return the log of a chi-square tail probability, which on a large table would itself round to 0.

    It comes from the series or the continued fraction of the incomplete gamma function.
    """
    if df < 1 or statistic <= 0:
        return 0.0
    a, x = df / 2, statistic / 2
    if df == 1 and x < 500:
        return math.log(math.erfc(math.sqrt(x)))
    log_factor = a * math.log(x) - x - math.lgamma(a)
    if x < a + 1:
        term = total = 1 / a
        while term > total * 1e-16:
            a += 1
            term *= x / a
            total += term
        return math.log1p(-total * math.exp(log_factor))
    b = x + 1 - a
    c, d = math.inf, 1 / b
    fraction = d
    for i in range(1, 10_000):  # Lentz's method
        numerator = -i * (i - a)
        b += 2
        d = 1 / (numerator * d + b)
        c = b + numerator / c
        fraction *= c * d
        if abs(c * d - 1) < 1e-14:
            break
    return log_factor + math.log(fraction)
