"""A user's scorer: its direction, its positive class and its name."""

import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as oracle
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer

from mcpbench import InputError
from mcpbench.config.load import parse
from mcpbench.metrics.choose import choose
from mcpbench.metrics.replay import best_class, best_number, with_checked_scorer
from mcpbench.metrics.scorer import scorer_metric, scorer_name
from mcpbench.task import Task
from tests.support.marks import slow_except

NUMBERS, TWO, THREE = [], [0, 1], ["a", "b", "c"]


def checked(scorer, labels, positive=None):
    config = parse({"data": {"path": "t", "target": "y", "positive": positive}, "metric": scorer})
    classes = tuple(str(label).lower() for label in labels)
    counts = {label: 100 - place for place, label in enumerate(classes)}
    metric, scoring = choose(config, Task.CLASSIFICATION if labels else Task.REGRESSION, counts, classes)
    return with_checked_scorer(scoring, metric, np.array(labels), ["amount"])


def own_loss(y_true, y_pred):
    return np.mean(np.abs(y_true - y_pred) ** 1.5)


def loss_by_amount(estimator, X, y):
    return np.average(estimator.predict(X) != y, weights=X["amount"])


@pytest.mark.parametrize(
    ("scorer", "labels"),
    [
        (make_scorer(oracle.mean_absolute_error), NUMBERS),
        (make_scorer(oracle.median_absolute_error), NUMBERS),
        (make_scorer(oracle.mean_pinball_loss, alpha=0.9), NUMBERS),
        (make_scorer(oracle.mean_poisson_deviance), NUMBERS),
        (make_scorer(own_loss), NUMBERS),
        (make_scorer(oracle.r2_score, greater_is_better=False), NUMBERS),
        (make_scorer(oracle.log_loss, response_method="predict_proba"), THREE),
        (make_scorer(oracle.brier_score_loss, response_method="predict_proba"), ["no", "yes"]),
        (make_scorer(oracle.f1_score, greater_is_better=False), ["no", "yes"]),
        (loss_by_amount, TWO),
    ],
    ids=lambda value: scorer_name(value) if callable(value) else str(len(value)),
)
def test_a_scorer_that_prefers_worse_predictions_is_refused(scorer, labels):
    with pytest.raises(InputError, match=r"prefers worse predictions.*greater_is_better=False"):
        checked(scorer, labels)


@pytest.mark.parametrize("name", slow_except(get_scorer_names(), "f1", "neg_log_loss", "r2", "roc_auc"))
def test_each_of_scikit_learns_scorers_is_taken_and_refused_once_reversed(name):
    scorer, refused = get_scorer(name), 0
    for labels in (NUMBERS,) if scorer_metric(scorer).task is Task.REGRESSION else (TWO, THREE):
        checked(scorer, labels)
        try:
            checked(lambda model, X, y: -scorer(model, X, y), labels)
        except InputError:
            refused += 1
    # These need other targets, or give perfect predictions a placeholder.
    assert refused or name.endswith("_samples") or name in ("top_k_accuracy", "positive_likelihood_ratio")


@pytest.mark.parametrize("name", ["accuracy", "precision", "recall", "jaccard", "matthews_corrcoef", "neg_brier_score"])
def test_a_scorer_name_scores_the_positive_class_as_scikit_learn_scores_the_ones(name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"amount": rng.normal(size=200)})
    is_fraud = X.amount.to_numpy() + rng.normal(size=200) > 0.5
    y = np.where(is_fraud, "fraud", "legit")
    expected = get_scorer(name)(LogisticRegression().fit(X, is_fraud.astype(int)), X, is_fraud.astype(int))
    scoring = checked(name, ["fraud", "legit"], positive="fraud")
    assert scoring.score(LogisticRegression().fit(X, y), X, y) == {name: pytest.approx(expected)}


@pytest.mark.parametrize(
    ("name", "labels", "message"),
    [
        ("f1_samples", TWO, "cannot score this target"),
        ("positive_likelihood_ratio", ["fraud", "legit"], "takes the class that sorts last"),
        ("neg_mean_gamma_deviance", THREE, "is for regression, but the task is classification"),
        ("acuracy", TWO, "Did you mean 'accuracy'"),
    ],
)
def test_a_scorer_name_that_does_not_suit_the_target_is_refused(name, labels, message):
    with pytest.raises(InputError, match=message):
        checked(name, labels, positive="fraud" if "fraud" in labels else None)


def test_the_best_constant_of_a_scorer_is_that_of_its_formula():
    rng = np.random.default_rng(0)
    y, weights, exposure = rng.lognormal(size=(3, 2000))
    X = pd.DataFrame(index=range(2000))
    pinball = checked(make_scorer(oracle.mean_pinball_loss, alpha=0.8, greater_is_better=False), NUMBERS)
    quantile = np.quantile(y, 0.8, weights=weights, method="inverted_cdf")
    assert best_number(pinball, X, y, weights, None) == pytest.approx(quantile, rel=1e-3)
    as_loss = checked("sklearn.metrics.mean_squared_error", NUMBERS)
    assert best_number(as_loss, X, y, None, exposure) == pytest.approx(y @ exposure / (exposure @ exposure), rel=1e-4)

    is_rare = (y > 4).astype(int)
    best = {name: best_class(checked(name, TWO), X, is_rare, None, np.array(TWO)) for name in ("jaccard", "accuracy")}
    assert best == {"jaccard": 1, "accuracy": None}


def test_a_scorer_whose_direction_cannot_be_shown_is_taken():
    def size(estimator, X, y):
        return -estimator.tree_.node_count

    def alarms(estimator, X, y):
        return -np.mean(estimator.predict(X) == 1)

    def clock(estimator, X, y):
        return time.perf_counter()

    for scorer in (size, alarms, clock):
        assert checked(scorer, TWO).scorer == scorer.__name__
    assert checked(oracle.mean_absolute_error, NUMBERS).scorer == "mean_absolute_error"  # in its own direction


@pytest.mark.parametrize(
    ("labels", "arguments", "positive", "scored"),
    [
        ([0, 1], {}, None, 1),
        ([0, 1], {}, 0, 0),
        ([1, 2], {}, None, 1),
        ([0, 1], {"pos_label": 0}, None, 0),
        (["no", "yes"], {}, None, "yes"),
        (["no", "yes"], {}, "no", "no"),
        ([False, True], {"pos_label": 0}, None, False),
    ],
)
def test_a_scorer_is_about_the_class_that_the_run_calls_positive(labels, arguments, positive, scored):
    scoring = checked(make_scorer(oracle.recall_score, **arguments), labels, positive)
    X, y = np.zeros((2, 1)), np.array(labels)
    always = DummyClassifier(strategy="constant", constant=[scored]).fit(X, y)
    assert scoring.positive == str(scored).lower()
    assert list(scoring.score(always, X, y).values()) == [1]


def test_a_pos_label_that_contradicts_the_config_or_the_target_is_refused():
    with pytest.raises(InputError, match=r"pos_label is 0, but data\.positive is '1'"):
        checked(make_scorer(oracle.f1_score, pos_label=0), TWO, positive=1)
    with pytest.raises(InputError, match="pos_label is 'fraud', but the target's classes"):
        checked(make_scorer(oracle.f1_score, pos_label="fraud"), TWO)


def test_a_live_scorer_is_named_by_its_function_and_its_plain_arguments():
    def rmse(y_true, y_pred, **arguments):
        return 0

    names = {
        "fbeta_score(beta=2)": make_scorer(oracle.fbeta_score, beta=2),
        "fbeta_score(beta=0.5)": make_scorer(partial(oracle.fbeta_score, beta=0.5)),
        "f1_score(average=macro)": get_scorer("f1_macro"),
        "f1_score(average=weighted)": get_scorer("f1_weighted"),
        "neg_mean_absolute_error": get_scorer("neg_mean_absolute_error"),
        "rmse_scorer": make_scorer(rmse, token=1234, server="db.internal"),  # not the built-in metric, and no secrets
        "scorer": lambda estimator, X, y: 0,
    }
    assert [scorer_name(scorer) for scorer in names.values()] == list(names)


@pytest.mark.parametrize(
    ("scorer", "is_fraction"),
    [
        (make_scorer(oracle.fbeta_score, beta=2), True),
        ("sklearn.metrics.precision_score", True),
        (make_scorer(oracle.accuracy_score, normalize=False), False),
        (make_scorer(oracle.balanced_accuracy_score, adjusted=True), False),
        (make_scorer(lambda actual, predicted: 100 * oracle.f1_score(actual, predicted)), False),
    ],
)
def test_the_range_of_scikit_learns_fractions_is_known(scorer, is_fraction):
    config = parse({"data": {"path": "t", "target": "y"}, "metric": scorer})
    metric, scoring = choose(config, Task.CLASSIFICATION, {"0": 9, "1": 3}, ("0", "1"))
    assert metric.score_range(scoring.class_info) == ((0, 1) if is_fraction else (-np.inf, np.inf))
