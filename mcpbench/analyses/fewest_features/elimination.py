"""The order in which features are dropped, as ever smaller sets. It sees the search rows only.

A poor order can make the answer larger than it need be, but not wrong: other rows test each set.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np

Features = tuple[str, ...]

FEW = 20  # up to this many, features go one at a time, by refitting without each
REMEASURED = 4  # of the few, at each step after the first
LEAST_SHARE = 0.2  # is dropped at each step while there are more
MOST_SHARE = 0.5
MOST_SHUFFLES = 500  # at a step; beyond that, features are shuffled several at a time
ALIKE = 0.98  # the correlation from which two features count as copies
_COLUMNS_AT_ONCE = 500


class SearchScorer(Protocol):
    """A way to fit models on some of the search rows and to score them on the others."""

    def losses(self, sets: Sequence[Features]) -> Sequence[float]:
        """Return the loss of a model fitted on each set, or infinity if it cannot be fitted."""

    def shuffle_costs(self, features: Features, bundles: Sequence[Features], step: int) -> Sequence[Sequence[float]]:
        """Return the permutation importance of each bundle of features: on held-out rows, then on training rows."""


class NestedSets(NamedTuple):
    """Ever smaller sets, from the first that lacks a feature down to a single one. Features keep their order."""

    leading: list[Features]  # of many features: those before the one that did best on the search rows
    rest: Iterator[Features]  # the sets of few are not searched for until they are asked for


def nested_sets(features: Features, copies: Sequence[Features], search: SearchScorer) -> NestedSets:
    """Order the features. If they are many, `copies` must divide them all into clusters that are alike."""
    large: list[Features] = []
    while len(features) > FEW:
        large.append(features := _without_many(features, copies, search, len(large)))
    best = int(np.argmin(search.losses(large))) if large[1:] else 0
    return NestedSets(large[:best], chain(large[best:], _one_at_a_time(features, search)))


def most_sizes(features: int) -> list[int]:
    """Return the sizes of the sets if every step drops as few as it may, which costs the most."""
    sizes = [features]
    while (size := sizes[-1]) > 1:
        sizes.append(size - 1 if size <= FEW else max(FEW, size - math.ceil(LEAST_SHARE * size)))
    return sizes[1:]


def _without_many(features: Features, copies: Sequence[Features], search: SearchScorer, step: int) -> Features:
    """Drop the weakest features, or else half of each cluster of copies if a refit shows that to lose no more.

    Copies are shuffled together, since each alone would look weaker than the two are. A feature's cost on the model's
    own rows counts too: on other rows alone, chance often puts a weak feature below those that the model never uses.
    """
    present = set(features)
    clusters = [own for cluster in copies if (own := tuple(name for name in cluster if name in present))]
    thinned = _without(features, [cluster[(len(cluster) + 1) // 2 :] for cluster in clusters])
    if len(clusters) == 1:
        return thinned
    bundles = [tuple(chain(*clusters[first::MOST_SHUFFLES])) for first in range(min(len(clusters), MOST_SHUFFLES))]
    costs, on_own_rows = np.array(search.shuffle_costs(features, bundles, step))
    order = np.lexsort((-np.arange(len(costs)), costs + on_own_rows))
    # On other rows the costs of useless features scatter about zero, so their running sum stays below it.
    harmless = np.count_nonzero(costs[order].cumsum() <= 0)
    count = int(np.clip(harmless, math.ceil(LEAST_SHARE * len(costs)), int(MOST_SHARE * len(costs))))
    to_few = np.searchsorted(np.cumsum([len(bundles[index]) for index in order]), len(features) - FEW) + 1
    strongest = _without(features, [bundles[index] for index in order[: min(count, int(to_few))]])
    if thinned == features:
        return strongest
    of_thinned, of_strongest = search.losses([thinned, strongest])
    return thinned if of_thinned <= of_strongest else strongest


def _one_at_a_time(features: Features, search: SearchScorer) -> Iterator[Features]:
    """Drop the feature without which a refit loses least; of equals, the last.

    A feature's cost seldom falls when another goes, so only the cheapest are measured again. That is what keeps one of
    two copies: each costs nothing until the other has gone.
    """
    if len(features) < 2:
        return
    (loss,) = search.losses([features])
    candidates = features[::-1]
    costs: dict[str, float] = {}
    while len(features) > 1:
        losses = dict(zip(candidates, search.losses([_without(features, [(n,)]) for n in candidates]), strict=True))
        costs |= {name: new - loss if new < math.inf else new for name, new in losses.items()}
        dropped = min(losses, key=losses.__getitem__)
        features = _without(features, [(dropped,)])
        loss = losses[dropped]
        yield features
        candidates = tuple(sorted((name for name in costs if name in features), key=costs.__getitem__)[:REMEASURED])


def _without(features: Features, bundles: Sequence[Features]) -> Features:
    dropped = set(chain(*bundles))
    return tuple(name for name in features if name not in dropped)


def find_copies(features: Features, values: np.ndarray) -> list[Features]:
    """Divide features into clusters whose columns of `values`, rows by features, are almost perfectly correlated."""
    centred = values - values.mean(axis=0)
    scaled = centred / np.maximum(np.linalg.norm(centred, axis=0), np.finfo(float).tiny)
    first_alike = np.arange(len(features))
    for start in range(0, len(features), _COLUMNS_AT_ONCE):
        alike = np.abs(scaled[:, start : start + _COLUMNS_AT_ONCE].T @ scaled) >= ALIKE
        for index, row in enumerate(alike, start):
            if row[:index].any():
                first_alike[index] = first_alike[row.argmax()]
    clusters: dict[int, Features] = {}
    for name, first in zip(features, first_alike.tolist(), strict=True):
        clusters[first] = (*clusters.get(first, ()), name)
    return list(clusters.values())
