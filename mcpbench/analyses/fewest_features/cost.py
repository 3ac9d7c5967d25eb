"""The most that finding the fewest features could cost, for `--dry-run`."""

from typing import NamedTuple

from mcpbench.analyses.fewest_features.elimination import FEW, MOST_SHUFFLES, REMEASURED, most_sizes
from mcpbench.analyses.fewest_features.search_units import SearchDesign, shuffled_rows
from mcpbench.evaluation.evaluate import Evaluation
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.search_rows import SMALL_SEARCH
from mcpbench.partition.inner_splits import INNER_PARTS


class SearchCost(NamedTuple):
    fits: int
    seconds: float


def minimal_cost(experiment: Experiment, pilot: Evaluation) -> SearchCost:
    """Return the cost if every set passes. Nothing is recommended yet, so the slowest algorithm is assumed."""
    asked = experiment.config.minimal_features
    if not (asked and experiment.feature_folds):
        return SearchCost(0, 0)
    design = SearchDesign.of(experiment.feature_folds)
    costs = [_cost(experiment, design, pilot, name) for name in pilot.names if asked is True or name in asked]
    if asked is True:
        return max(costs, key=lambda cost: cost.seconds, default=SearchCost(0, 0))
    return SearchCost(sum(cost.fits for cost in costs), sum(cost.seconds for cost in costs))


def _cost(experiment: Experiment, design: SearchDesign, pilot: Evaluation, name: str) -> SearchCost:
    """Estimate one algorithm's cost, taking time as proportional to rows times features."""
    sizes = design.tested.stored.sizes
    features = len(experiment.algorithm(name).features(design.tested.schema.features))
    searched = design.searched.source.train_rows(sizes)
    scored = searched // INNER_PARTS
    inner = INNER_PARTS if searched < SMALL_SEARCH and not design.tested.periods else 1
    folds = [(split.train_rows(sizes), split.test_rows(sizes)) for split in design.tested.splits]
    work = []  # fits, and for each its features, training rows and predicted rows
    sets = most_sizes(features)
    for before, size in zip([features, *sets], sets, strict=False):
        work += [(1, size, *fold) for fold in folds]
        if before > FEW:
            work.append((inner, size, searched - scored, scored))
            bundles = min(before, MOST_SHUFFLES)
            most = shuffled_rows(searched, bundles)
            predicted = (bundles + 1) * (min(scored, most) + min(searched - scored, most // 2))
            work.append((1, before, searched - scored, predicted))
        else:
            refits = before + 1 if before == min(features, FEW) else min(before, REMEASURED)
            work.append((refits * inner, size, searched - scored, scored))
    if experiment.final is None and sets:
        work += [(1, features, *fold) for fold in folds]
    times = pilot.elapsed_times(name)
    fit = times["fit"] / pilot.train_rows
    predict = times["predict"] / experiment.design.test_rows
    seconds = sum(fits * size / features * (fit * trained + predict * tested) for fits, size, trained, tested in work)
    return SearchCost(sum(fits for fits, *_ in work), seconds)
