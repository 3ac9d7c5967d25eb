"""A tree as flat arrays: growing it a level at a time, pruning it, and finding the node that a row reaches."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mcpbench.learners.contingency import CodedRows, Crosstab, tabulate, weight_of
from mcpbench.learners.encoding import MAX_CODES, MISSING
from mcpbench.utils.jit import kernel

LEAF = -1
NO_LIMIT = MAX_CODES  # the code on the last edge of an ordered split


class Nodes(NamedTuple):
    """Some nodes of one level of a tree."""

    rows: np.ndarray  # node i holds rows[starts[i] : stops[i]]
    starts: np.ndarray
    stops: np.ndarray
    branch: np.ndarray  # written by the chooser, for each of `rows`: 0, 1, ... with no branch empty


Chooser = Callable[[Nodes], np.ndarray]  # returns each node's feature, or LEAF


class Tree(NamedTuple):
    """A tree's nodes in breadth-first order. The root is its own parent. Arrays are int32, except weighted counts.

    A node's edges ascend by code. An edge takes the rows with its code, and on an ordered feature also the values
    above the edge before it.
    """

    parent: np.ndarray
    start: np.ndarray  # where the node's rows begin, in the order that `grow` returns
    length: np.ndarray  # how many there are
    size: np.ndarray  # the same, or the sum of their weights
    majority: np.ndarray
    errors: np.ndarray  # training rows outside the majority class
    feature: np.ndarray
    fallback: np.ndarray  # for a row that no edge takes: the larger of two children, else LEAF to stop here
    first_edge: np.ndarray  # the edges of node i are first_edge[i] to first_edge[i + 1]
    edge_code: np.ndarray
    edge_child: np.ndarray


def grow(
    sample: CodedRows, rows: np.ndarray, table: Crosstab, choose: Chooser, min_leaf: int, max_depth: int | None
) -> tuple[Tree, np.ndarray]:
    """Grow a tree until the chooser splits nothing. Also return the rows, sorted so that each node's are together."""
    rows = rows.astype(np.uint32)
    branch = np.zeros(len(rows), np.uint32)
    children, edges = np.empty((len(rows), 3), np.int32), np.empty((len(rows), 2), np.int32)
    level = np.array([[0, 0, len(rows)]], np.int32)  # parent, start, length
    node_parts: list[tuple[np.ndarray, ...]] = []
    edge_parts = []
    n_nodes = 0
    while len(level):
        parent, start, length = level.T.copy()
        size, errors = np.zeros((2, len(level)), np.int32 if sample.weights is None else float)
        nodes = Nodes(rows, start, start + length, branch)
        majority = _majority_classes(sample, nodes, size, errors)
        feature = np.full(len(level), LEAF, np.int32)
        if max_depth is None or len(node_parts) < max_depth:
            is_open = (errors > 0) & (size >= 2 * min_leaf)
            feature[is_open] = choose(Nodes(rows, start[is_open], nodes.stops[is_open], branch))
        fallback, n_edges, n_children = _split_level(sample, nodes, feature, n_nodes, table, children, edges)
        node_parts.append((parent, start, length, size, majority, errors, feature, fallback, n_edges))
        edge_parts.append(edges[: n_edges.sum()].copy())
        n_nodes += len(level)
        level = children[:n_children]
    *columns, n_edges = (np.concatenate(part) for part in zip(*node_parts, strict=True))
    return Tree._make([*columns, _offsets(n_edges), *np.concatenate(edge_parts).T.copy()]), rows


def prune(tree: Tree, splits: np.ndarray) -> Tree:
    """Keep only the splits that are marked, and whose ancestors all are."""
    splits = lowest_on_path(tree.parent, (splits & (tree.feature != LEAF)).astype(np.float64)) > 0
    kept = splits[tree.parent]
    kept[0] = True
    number = np.cumsum(kept, dtype=np.int32) - 1
    n_edges = np.diff(tree.first_edge)
    kept_edges = np.repeat(splits, n_edges)
    return Tree(
        number[tree.parent[kept]],
        tree.start[kept],
        tree.length[kept],
        tree.size[kept],
        tree.majority[kept],
        tree.errors[kept],
        np.where(splits, tree.feature, LEAF)[kept],
        np.where(splits & (tree.fallback != LEAF), number[tree.fallback], LEAF)[kept],
        _offsets((n_edges * splits)[kept]),
        tree.edge_code[kept_edges],
        number[tree.edge_child[kept_edges]],
    )


def depth(tree: Tree) -> int:
    node = len(tree.parent) - 1
    steps = 0
    while node:
        node = tree.parent[node]
        steps += 1
    return steps


def _offsets(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)


@kernel
def lowest_on_path(parent: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Lower each node's value, in place, to the least between it and the root."""
    for node in range(len(parent)):
        values[node] = min(values[node], values[parent[node]])
    return values


@kernel
def descend(tree: Tree, codes: np.ndarray, nominal: np.ndarray) -> np.ndarray:
    """Return the node at which each row stops."""
    feature, fallback, first_edge, edge_code = tree.feature, tree.fallback, tree.first_edge, tree.edge_code
    ends = np.zeros(codes.shape[1], np.int64)
    for row in range(len(ends)):
        node = 0
        while feature[node] != LEAF:
            code = codes[feature[node], row]
            low, high = first_edge[node], first_edge[node + 1] - 1
            while low < high:
                middle = (low + high) // 2
                if edge_code[middle] < code:
                    low = middle + 1
                else:
                    high = middle
            if edge_code[low] == code or not (nominal[feature[node]] or code == MISSING):
                node = tree.edge_child[low]
            elif fallback[node] != LEAF:
                node = fallback[node]
            else:
                break
        ends[row] = node
    return ends


@kernel
def _majority_classes(sample: CodedRows, nodes: Nodes, size: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Return each node's most frequent class, and write its `size` and its `errors`."""
    y, weights = sample.y, sample.weights
    rows, start, stop, _ = nodes
    majority = np.zeros(len(start), np.int32)
    counts = np.zeros(sample.n_classes, size.dtype)
    for node in range(len(start)):
        node_rows = rows[start[node] : stop[node]]
        total, most = 0, 0
        for row in node_rows:
            counts[y[row]] += weight_of(weights, row)
            total += weight_of(weights, row)
        for row in node_rows:
            label = y[row]
            if counts[label] > most or (counts[label] == most and label < majority[node]):
                most, majority[node] = counts[label], label
            counts[label] = 0
        size[node], errors[node] = total, total - most
    return majority


@kernel
def _split_level(
    sample: CodedRows,
    nodes: Nodes,
    feature: np.ndarray,
    first_node: int,
    table: Crosstab,
    children: np.ndarray,
    edges: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, int]:
    """Write a level's children and edges, and sort each node's rows by branch."""
    rows, start, stop, branch = nodes
    fallback, n_edges = np.zeros(len(start), np.int32), np.zeros(len(start), np.int32)
    code, scratch = table.code, table.scratch
    cursor = np.zeros(MAX_CODES, np.int64)
    n_children, edge = 0, 0
    for node in range(len(start)):
        fallback[node] = LEAF
        if feature[node] == LEAF:
            continue
        node_rows = rows[start[node] : stop[node]]
        branches = branch[start[node] : stop[node]]
        n_branches: Any = np.int64(0)  # a plain 0 would make numba compile `tabulate` again, for that literal
        for child in branches:
            cursor[child] += 1
            n_branches = max(n_branches, child + 1)
        first_child = first_node + len(start) + n_children

        # Tabulated against the branch, each bin has one cell, so the table gives the branch of each code.
        bins = tabulate(sample.codes[feature[node]], node_rows, branches, n_branches, table)
        if n_branches == 2:
            second_leads_by = 0
            for b in range(bins):
                second_leads_by += table.size[b] if table.label[b] else -table.size[b]
            fallback[node] = first_child + (second_leads_by > 0)
        for b in range(bins):
            if sample.nominal[feature[node]] or code[b] == MISSING:
                edges[edge, 0] = code[b]
            elif b == bins - 1:
                edges[edge, 0] = NO_LIMIT
            elif table.label[b] != table.label[b + 1]:
                edges[edge, 0] = (code[b] + code[b + 1] - 1) // 2
            else:
                continue
            edges[edge, 1] = first_child + table.label[b]
            edge += 1
            n_edges[node] += 1

        offset = 0
        for child in range(n_branches):
            children[n_children, 0] = first_node + node
            children[n_children, 1] = start[node] + offset
            children[n_children, 2] = cursor[child]
            cursor[child], offset = offset, offset + cursor[child]
            n_children += 1
        for i in range(len(node_rows)):
            scratch[cursor[branches[i]]] = node_rows[i]
            cursor[branches[i]] += 1
        for i in range(len(node_rows)):
            node_rows[i] = scratch[i]
        for child in range(n_branches):
            cursor[child] = 0
    return fallback, n_edges, n_children
