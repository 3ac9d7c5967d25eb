"""What the four trees share once they are grown: probabilities and text."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from mcpbench.learners.base import Classifier, check_count
from mcpbench.learners.contingency import CodedRows
from mcpbench.learners.encoding import MISSING, Column, Nominal
from mcpbench.learners.tree import LEAF, NO_LIMIT, Tree, depth, descend


class TreeClassifier(Classifier):
    """A classifier whose model is one tree."""

    min_samples_leaf: int
    max_depth: int | None

    def export_text(self) -> str:
        """Return the tree as text, one branch per line. A leaf shows its class, its training rows and its errors."""
        check_is_fitted(self)
        tree = self._tree
        lines = []
        pending = [(0, -1, "all rows")]
        while pending:
            node, indent, line = pending.pop()
            if tree.feature[node] == LEAF:
                label = self.classes_[self._node_probabilities(np.array([node])).argmax()]
                size, errors = round(float(tree.size[node]), 1), round(float(tree.errors[node]), 1)
                line += f": {label} ({size:,.14g} rows, {errors:,.14g} wrong)"
            else:
                branches = _branches(tree, node, self._columns[tree.feature[node]])
                pending += reversed([(child, indent + 1, condition) for child, condition in branches])
            if node or tree.feature[node] == LEAF:
                lines.append("|   " * indent + line)
        return "\n".join(lines)

    @abstractmethod
    def _build(self, sample: CodedRows, origin: np.ndarray | None) -> tuple[Tree, np.ndarray]:
        """Return the finished tree, and the rows as `grow` arranged them."""

    def _check_parameters(self) -> None:
        check_count("min_samples_leaf", self.min_samples_leaf, 1)
        if self.max_depth is not None:
            check_count("max_depth", self.max_depth, 1)

    def _learn(self, sample: CodedRows, origin: np.ndarray | None) -> None:
        self._tree, rows = self._build(sample, origin)
        weights = None if sample.weights is None else sample.weights[rows]
        self._counts = _class_counts(self._tree, sample.y[rows], weights, sample.n_classes)
        # Every node gets two pseudo-counts: one split among the classes as the training rows are, and one evenly.
        self._prior = np.bincount(sample.y, sample.weights) / self._tree.size[0] + 1 / sample.n_classes
        self.n_leaves_ = int((self._tree.feature == LEAF).sum())
        self.depth_ = depth(self._tree)
        self.root_feature_ = int(self._tree.feature[0]) if self.depth_ else None

    def _probabilities(self, codes: np.ndarray) -> np.ndarray:
        return self._node_probabilities(descend(self._tree, codes, self._nominal()))

    def _node_probabilities(self, nodes: np.ndarray) -> np.ndarray:
        return (self._counts[nodes].toarray() + self._prior) / (self._tree.size[nodes, None] + 2)


def _class_counts(tree: Tree, labels: np.ndarray, weights: np.ndarray | None, n_classes: int) -> sparse.csr_array:
    """Count the rows by node and class, for the nodes at which a row can stop. A dense array could take gigabytes."""
    parts = []
    sizes = np.where(tree.fallback == LEAF, tree.length, 0)
    # Inner nodes repeat their leaves' rows, so the nodes are taken in runs that hold about as many as the root.
    runs = np.flatnonzero(np.diff(np.cumsum(sizes) // len(labels))) + 1
    for start, size in zip(np.split(tree.start, runs), np.split(sizes, runs), strict=True):
        offsets = np.concatenate([[0], np.cumsum(size)]).astype(np.int32)
        held = np.arange(offsets[-1]) + np.repeat(start - offsets[:-1], size)
        counts = np.ones(len(held), np.int32) if weights is None else weights[held]
        part = sparse.csr_array((counts, labels[held], offsets), shape=(len(size), n_classes))
        part.sum_duplicates()
        parts.append(part.copy())
    return sparse.vstack(parts, format="csr")


def _branches(tree: Tree, node: int, column: Column) -> Iterator[tuple[int, str]]:
    """Yield each child of a node, with the condition that leads to it."""
    edges = slice(tree.first_edge[node], tree.first_edge[node + 1])
    codes_of: dict[int, list[int]] = {}
    for code, child in zip(tree.edge_code[edges].tolist(), tree.edge_child[edges].tolist(), strict=True):
        codes_of.setdefault(child, []).append(code)
    name = column.name
    if isinstance(column, Nominal):
        for child, codes in codes_of.items():
            levels = ", ".join(map(column.text, codes))
            yield child, f"{name} = {levels}" if len(codes) == 1 else f"{name} in {{{levels}}}"
        return
    lower = None
    for child, codes in sorted(codes_of.items(), key=lambda item: item[1][-1]):
        if codes == [MISSING]:
            yield child, f"{name} is missing"
            continue
        upper = None if codes[-1] == NO_LIMIT else column.text(codes[-1])
        if upper is None:
            condition = f"{name} is not missing" if lower is None else f"{name} > {lower}"
        else:
            condition = f"{name} <= {upper}" if lower is None else f"{lower} < {name} <= {upper}"
        yield child, condition + (" or missing" if codes[0] == MISSING else "")
        lower = upper
