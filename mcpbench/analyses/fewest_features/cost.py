"""The most that finding the fewest features could cost, for `--dry-run`."""

from typing import NamedTuple

from mcpbench.analyses.fewest_features.elimination import FEW, MOST_SHUFFLES, REMEASURED, most_sizes
from mcpbench.analyses.fewest_features.search_units import SMALL_SEARCH, shuffled_rows
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.fits import Fitted, expected_times
from mcpbench.partition.final_cut import FinalCut
from mcpbench.partition.plan.feature_search import PARTS, search_design
from mcpbench.partition.plan.folds import train_rows


class Cost(NamedTuple):
    fits: int
    seconds: float


def minimal_cost(experiment: Experiment, pilot: Fitted) -> Cost:
    """The cost if every set passes. Nobody is recommended yet, so the dearest algorithm stands in."""
    asked, cut = experiment.config.minimal_features, experiment.folds
    if not (asked and cut):
        return Cost(0, 0)
    costs = [_cost(experiment, cut, pilot, name) for name in pilot.names if asked is True or name in asked]
    if asked is True:
        return max(costs, key=lambda cost: cost.seconds, default=Cost(0, 0))
    return Cost(sum(cost.fits for cost in costs), sum(cost.seconds for cost in costs))


def _cost(experiment: Experiment, cut: FinalCut, pilot: Fitted, name: str) -> Cost:
    """Time is taken as proportional to rows times features."""
    sizes, features = cut.stored.sizes, len(experiment.algorithm(name).features(cut.stored.schema.features))
    design, times = search_design(cut.splits, sizes, in_time=bool(cut.periods)), expected_times(pilot.results[name])
    searched = train_rows(design.searched, sizes)
    scored, inner = searched // PARTS, PARTS if searched < SMALL_SEARCH and not cut.periods else 1
    folds = [
        (train_rows(split, sizes), sum(sizes[block] for block in split.tests[0].blocks))
        for split in (cut.splits.splits[fold] for fold in design.tested)
    ]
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
    fit, predict = times["fit"] / pilot.splits.train_rows, times["predict"] / experiment.design.test_rows
    seconds = sum(fits * size / features * (fit * trained + predict * tested) for fits, size, trained, tested in work)
    return Cost(sum(fits for fits, *_ in work), seconds)
