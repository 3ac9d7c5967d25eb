"""The stages that a budget runs one algorithm at a time, best first, for as long as its time lasts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from mcpbench.algorithms.blend import Blend
from mcpbench.analyses.features import FeatureTests, test_features
from mcpbench.budget.budget import Budget
from mcpbench.budget.costs import Costs
from mcpbench.commands.run.conclude import Conclusion
from mcpbench.config.tuning import BLEND, DEFAULTS_OF, FEATURE_TESTS_OF
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.final import FinalEvaluation
from mcpbench.summary import Verdict
from mcpbench.tuning.gains import Gains, as_gain, gains_over_defaults
from mcpbench.tuning.stage import Tuned

_ONE_FEATURE_SHARE = 0.1  # of the time of a fit on all the features, for a fit on one


def single_algorithms(experiment: Experiment, verdict: Verdict) -> list[str]:
    """Return the algorithms that have a score, other than a blend: the recommended one, and then the best first."""
    ranked = sorted(verdict["means"], key=lambda name: name != verdict["recommended"])
    return [name for name in ranked if not isinstance(experiment.algorithm(name), Blend)]


def measure_gains(tuned: Tuned, final: FinalEvaluation, conclusion: Conclusion, budget: Budget) -> dict[str, Gains]:
    """Return what tuning gained for each algorithm, and what blending gained over the best of them."""
    verdict = conclusion.verdict
    singles = single_algorithms(tuned.experiment, verdict)
    best = next(name for name in verdict["means"] if name in singles)
    has_blend = len(singles) < len(verdict["means"])
    gains = {BLEND: Gains(over_best=as_gain(conclusion.evidence.lead(BLEND, best), best))} if has_blend else {}
    splits = final.partition.splits
    for place, name in enumerate(name for name in singles if name in tuned.defaults):

        def estimate(costs: Costs, name: str = name, later: bool = place > 0) -> float:
            # The later ones leave most of the time to the feature tests.
            return costs.with_defaults(name, final.train_rows, len(splits)) * (4 if later else 1.2)

        with_blend = has_blend and name == best and BLEND not in final.race.dropped
        stage = partial(gains_over_defaults, tuned, name=name, with_blend=with_blend)
        for own, gain in (budget.if_time(DEFAULTS_OF + name, stage, estimate) or {}).items():
            gains[own] = gains.get(own, Gains())._replace(over_defaults=gain)
    return gains


def test_features_in_time(experiment: Experiment, names: Sequence[str], budget: Budget) -> FeatureTests:
    """Test the features of these algorithms, in this order."""
    tests = FeatureTests({}, {})
    design = experiment.design
    rows = design.pooled_blocks * design.train_rows // 2
    features = len(experiment.blocks.schema.features)
    for name in names if experiment.config.feature_tests else ():

        def estimate(costs: Costs, name: str = name) -> float:
            return costs.with_defaults(name, rows, 1) * (1 + 2 * features * _ONE_FEATURE_SHARE)

        alone = replace(experiment, algorithms=[experiment.algorithm(name)])
        if own := budget.if_time(FEATURE_TESTS_OF + name, partial(test_features, alone), estimate):
            tests = FeatureTests({**tests.findings, **own.findings}, {**tests.failures, **own.failures})
    return tests
