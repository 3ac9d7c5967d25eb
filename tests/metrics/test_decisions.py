"""Choosing a threshold, and the rules that turn scores into classes."""

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn import metrics

from mcpbench.metrics.arrays import ClassInfo
from mcpbench.metrics.catalog import METRICS
from mcpbench.metrics.decisions import choose_threshold
from mcpbench.portable.rules import CheapestClass, Threshold

COSTS = np.array([[0, 1], [9, 0]])
CLASSES = ClassInfo(2, 1, COSTS)
LOSSES = {
    "cost": lambda *given, **weights: (metrics.confusion_matrix(*given, normalize="all", **weights) * COSTS).sum(),
    "f1": lambda *given, **weights: 1 - metrics.f1_score(*given, **weights),
    "balanced_error": lambda *given, **weights: 1 - metrics.balanced_accuracy_score(*given, **weights),
}


def best_threshold(*arguments, **keywords):
    return choose_threshold(*arguments, **keywords).value


def draw(rows, seed=0):
    rng = np.random.default_rng(seed)
    chance = expit(rng.normal(-2.7, 1.3, rows))
    return chance, rng.random(rows) < chance


@pytest.mark.parametrize("metric", LOSSES)
@pytest.mark.parametrize("form", ["calibrated", "inflated", "margins", "weighted"])
def test_the_threshold_is_about_as_good_as_the_best_of_a_plain_search(metric, form):
    chance, y = draw(10_000)
    scores = {"inflated": expit(logit(chance) + 2), "margins": 3 * logit(chance)}.get(form, chance)
    weights = np.where(y, 4.0, 1.0) if form == "weighted" else None
    chosen = best_threshold(METRICS[metric], CLASSES, scores, y, are_probabilities=form != "margins", weights=weights)
    ours, *others = (
        LOSSES[metric](y, scores > cut, sample_weight=weights)
        for cut in (chosen, *np.quantile(scores, np.linspace(0.1, 0.95, 18)))
    )
    assert ours <= 1.02 * min(others)


def test_on_new_rows_it_loses_less_than_the_samples_own_best_cut():
    chance = np.sort(draw(100_000)[0])
    true_cost = np.append(0, np.cumsum(10 * chance - 1))  # of not calling the rows up to each, less a constant
    ours, plain = [], []
    for seed in range(1, 41):
        scores, y = draw(1000, seed)
        ours.append(expit(best_threshold(METRICS["cost"], CLASSES, logit(scores), y, are_probabilities=False)))
        order = np.argsort(scores)
        plain.append(scores[order][np.cumsum(10 * y[order] - 1).argmin()])
    lost = [np.mean(true_cost[np.searchsorted(chance, cuts)]) - true_cost.min() for cuts in (ours, plain)]
    assert lost[0] < lost[1]


def test_the_costs_follow_the_positive_class_whichever_code_it_has():
    chance, y = draw(3000)
    first, second = (ClassInfo(2, 0, COSTS[::-1, ::-1]), CLASSES)
    chosen = [best_threshold(METRICS["cost"], own, chance, y, are_probabilities=True) for own in (first, second)]
    assert chosen[0] == chosen[1] == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize("are_probabilities", [True, False])
def test_separable_classes_are_cut_in_the_middle_and_a_constant_score_gives_the_cheaper_class(are_probabilities):
    def choose(scores, y):
        return best_threshold(METRICS["cost"], CLASSES, scores, y, are_probabilities=are_probabilities)

    rows = np.arange(200)
    assert choose(np.where(rows < 50, 0.9, 0.7), rows < 50) == pytest.approx(0.8)
    assert choose(np.zeros(200), rows < 60) < 0 < 0.5 < choose(np.full(200, 0.5), rows < 4)


def test_the_rules_with_three_classes():
    probabilities = np.array([[0.5, 0.3, 0.2], [0.1, 0.2, 0.7], [0.85, 0.1, 0.05]])
    assert Threshold(1, 0.25)(probabilities).tolist() == [1, 2, 0]
    assert CheapestClass(((0, 1, 1), (1, 0, 1), (5, 5, 0)))(probabilities).tolist() == [2, 2, 0]
