from functools import reduce
from operator import add

import numpy as np
import pytest
from scipy.special import expit, softmax
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, f1_score, zero_one_loss

from mcpbench.analyses.calibration import binned, calibration
from mcpbench.analyses.reliability import THRESHOLDS, ProbabilityBins, reliability
from mcpbench.metrics.measure import PredictionArrays, Scoring

TWO = Scoring(("no", "yes"), "yes")


def draw(rng, rows, shift=0.0):
    """Log odds, and outcomes that follow them."""
    odds = rng.normal(shift, 1.5, rows)
    return odds, rng.random(rows) < expit(odds)


def judged(probability, happened, weights=None, group_rows=None):
    bins = ProbabilityBins.of(probability, happened, weights, group_rows)
    found = calibration(TWO, "error", {"a": bins}, 0.05)
    return found["algorithms"]["a"]["status"] if found else "undecided"


def test_bins_fed_in_batches_give_scikit_learns_curve():
    odds, happened = draw(np.random.default_rng(0), 5000)
    probability = expit(2 * odds)
    batches = [ProbabilityBins.of(probability[rows], happened[rows]) for rows in np.array_split(np.arange(5000), 7)]
    bins = reduce(add, batches)
    starts = [0, *(np.searchsorted(THRESHOLDS, np.arange(1, 10) / 10) + 1)]
    weights, _, sums = np.add.reduceat(bins.array(), starts, axis=2)
    observed, predicted = calibration_curve(happened, probability, n_bins=10)
    assert bins.rows == 5000
    assert weights[1] / weights.sum(axis=0) == pytest.approx(observed)
    assert sums.sum(axis=0) / weights.sum(axis=0) == pytest.approx(predicted)


def test_points_match_scikit_learn_and_the_exact_binomial_interval():
    rng = np.random.default_rng(1)
    probability = np.repeat([0.15, 0.45, 0.85], 400)
    happened = rng.random(1200) < probability**2
    found = reliability(ProbabilityBins.of(probability, happened), 0.05)
    observed, predicted = calibration_curve(happened, probability, n_bins=10)
    assert [point["observed"] for point in found.points] == pytest.approx(observed)
    assert [point["predicted"] for point in found.points] == pytest.approx(predicted)
    assert found.error == pytest.approx(np.abs(observed - predicted).mean())
    for point in found.points:
        exact = binomtest(round(400 * point["observed"]), 400).proportion_ci()
        assert (point["low"], point["high"]) == pytest.approx(tuple(exact))


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("metric", ["error", "balanced_error", "f1", "cost"])
def test_weighted_metrics_at_thresholds_match_scikit_learn(metric, positive):
    rng = np.random.default_rng(2)
    odds, happened = draw(rng, 600)
    chance, actual, weights = expit(odds).round(2), happened.astype(int), rng.exponential(size=600)  # on the edges
    both = np.column_stack([(1 - chance).round(2), chance])
    scoring = Scoring(("no", "yes"), ("no", "yes")[positive], {"yes": {"no": 5}, "no": {"no": 0.1}})
    bins = binned(scoring, PredictionArrays(actual, both.argmax(axis=1), both, True, weights))
    found = calibration(scoring, metric, {"a": bins}, 0.05)
    oracle = {
        "error": zero_one_loss,
        "balanced_error": lambda *labels, **weighed: 1 - balanced_accuracy_score(*labels, **weighed),
        "f1": lambda *labels, **weighed: f1_score(*labels, pos_label=positive, **weighed),
        "cost": lambda *labels, **weighed: (
            confusion_matrix(*labels, normalize="all", **weighed) * [[0.1, 1], [5, 0]]
        ).sum(),
    }[metric]
    values = dict(zip(found["thresholds"], found["algorithms"]["a"]["values"], strict=True))
    for threshold in (1e-6, 0.015, 0.07, 0.29, 0.5, 0.57, 0.99, 0.999999):
        predicted = np.where(both[:, positive] > threshold, positive, 1 - positive)
        assert values[threshold] == pytest.approx(oracle(actual, predicted, sample_weight=weights))


@pytest.mark.parametrize("case", ["few rows", "rare", "very rare", "weights", "heavy events", "groups"])
@pytest.mark.slow
def test_noise_seldom_puts_a_calibrated_models_interval_above_zero(case):
    rng, above = np.random.default_rng(3), 0
    for _ in range(300):
        rows, shift = {"few rows": (60, 0), "rare": (2000, -5), "very rare": (1000, -8)}.get(case, (500, 0))
        odds, happened = draw(rng, rows, shift)
        weights = group_rows = None
        if case == "weights":
            weights = rng.lognormal(0, 1.5, rows)
        if case == "heavy events":  # one event in ten was kept, and stands for ten
            weights = np.where(happened, 10.0 * (rng.random(rows) < 0.1), 1.0)
        if case == "groups":
            odds, happened, group_rows = odds.repeat(20), happened.repeat(20), 20
        above += reliability(ProbabilityBins.of(expit(odds), happened, weights, group_rows), 0.05).low > 0
    assert above <= 15


@pytest.mark.parametrize(("rows", "shift"), [(20_000, 0), (400_000, -6)])
def test_models_that_rank_alike_are_told_apart(rows, shift):
    odds, happened = draw(np.random.default_rng(4), rows, shift)
    assert judged(expit(odds), happened) == "good"
    assert judged(expit(odds + 0.7), happened) == "bad"
    assert judged(expit(3 * odds), happened) == "bad"
    assert judged(expit(odds[:100]), happened[:100]) == "undecided"


def test_many_classes_are_judged_by_the_likeliest():
    rng, scoring = np.random.default_rng(5), Scoring(tuple("abcde"))
    scores = rng.normal(0, 1.5, (20_000, 5))
    actual, predicted = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1), scores.argmax(axis=1)
    models = {"true": softmax(scores, axis=1), "sure": softmax(3 * scores, axis=1)}
    bins = {name: binned(scoring, PredictionArrays(actual, predicted, given, True)) for name, given in models.items()}
    found = calibration(scoring, "log_loss", bins, 0.05)
    assert [own["status"] for own in found["algorithms"].values()] == ["good", "bad"]
    kept = models["true"].max(axis=1) > 0.7
    at = found["algorithms"]["true"]["values"][found["thresholds"].index(0.7)]
    assert at == pytest.approx(zero_one_loss(actual[kept], predicted[kept]))
    assert binned(scoring, PredictionArrays(actual, predicted, scores)) is None


def mostly_easy(rng, rows, hard_rate):
    """Probabilities that are right on easy rows, and say 27% on the 7% of rows where the event has this rate."""
    is_hard = rng.random(rows) < 0.07
    easy = expit(rng.choice([-5, 5], rows, p=[0.7, 0.3]) + rng.normal(size=rows))
    return np.where(is_hard, 0.27, easy), rng.random(rows) < np.where(is_hard, hard_rate, easy)


@pytest.mark.parametrize(("rows", "least_bad"), [(5000, 0), (40_000, 95)])
@pytest.mark.slow
def test_easy_rows_do_not_hide_a_range_that_is_far_off(rows, least_bad):
    rng = np.random.default_rng(6)
    found = [judged(*mostly_easy(rng, rows, 0.41)) for _ in range(100)]
    assert found.count("good") <= 5 and found.count("bad") >= least_bad


@pytest.mark.parametrize(
    ("rows", "least_good"),
    [(200, 0), (1000, 0), (5000, 90)],
)
@pytest.mark.slow
def test_a_calibrated_model_with_a_few_hard_rows_is_seldom_called_bad(rows, least_good):
    rng = np.random.default_rng(7)
    found = [judged(*mostly_easy(rng, rows, 0.27)) for _ in range(100)]
    assert found.count("bad") <= 1 and found.count("good") >= least_good
