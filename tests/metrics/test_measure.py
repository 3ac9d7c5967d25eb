import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as oracle
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from mcpbench import InputError
from mcpbench.config.load import parse
from mcpbench.metrics.catalog import METRICS
from mcpbench.metrics.choose import choose
from mcpbench.metrics.measure import PredictionArrays, Scoring
from mcpbench.metrics.scorer import load_scorer
from mcpbench.task import Task


def sample(classes, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(len(classes), size=400)
    return pd.DataFrame(rng.normal(codes[:, None], 1.5, (400, 2))), np.array(list(classes), object)[codes]


def measure(scoring, model, X, y):
    return scoring.measure(scoring.predict(model, X, y, argmax=False)[0])


@pytest.mark.parametrize("classes", [("a", "b"), ("a", "b", "c")])
def test_a_models_labels_and_probabilities_are_matched_to_the_classes(classes):
    model = DecisionTreeClassifier(max_depth=4).fit(*sample(classes, 0))
    X, y = sample(classes, 1)
    values = measure(Scoring(classes, "a"), model, X, y)
    assert values["f1"] == pytest.approx(oracle.f1_score(y == "a", model.predict(X) == "a"))
    assert values["roc_auc"] == pytest.approx(oracle.roc_auc_score(y == "a", model.predict_proba(X)[:, 0]))
    assert values["log_loss"] == pytest.approx(oracle.log_loss(y, model.predict_proba(X)))
    assert "cost" not in values and "rmse" not in values


def test_a_metric_is_macro_averaged_or_about_the_positive_class_that_is_named():
    actual = np.array([0, 0, 0, 1, 1, 2])
    predictions = PredictionArrays(actual, np.array([0, 0, 1, 1, 2, 2]))
    by_class = oracle.f1_score(actual, predictions.predicted, average=None)
    values = [Scoring(tuple("abc"), positive).value("f1", predictions) for positive in (*"abc", None)]
    assert values == pytest.approx([*by_class, by_class.mean()])


def test_a_class_that_training_never_saw_gives_a_finite_loss():
    model = LogisticRegression().fit(*sample("ac", 0))
    X, y = sample("abc", 1)
    values = measure(Scoring(("a", "b", "c")), model, X, y)
    assert values["log_loss"] == pytest.approx(oracle.log_loss(y, np.insert(model.predict_proba(X), 1, 0, axis=1)))


def test_a_models_own_threshold_is_respected():
    X, y = sample("ab", 0)
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.9).fit(X, y)
    assert measure(Scoring(("a", "b"), "b"), model, X, y)["error"] == np.mean(model.predict(X) != y)


def test_a_decision_function_ranks_but_is_no_probability():
    X, y = sample("ab", 0)
    model = LinearSVC().fit(X, y)
    values = measure(Scoring(("a", "b"), "a"), model, X, y)
    assert values["roc_auc"] == pytest.approx(oracle.roc_auc_score(y, model.decision_function(X)))
    assert "log_loss" not in values


def test_scorers_carry_their_direction():
    X, y = sample("ab", 0)
    model = LogisticRegression().fit(X, y)
    scorer, higher = load_scorer("sklearn.metrics.matthews_corrcoef")
    assert (scorer(model, X, y), higher) == (oracle.matthews_corrcoef(y, model.predict(X)), True)
    scorer, higher = load_scorer("sklearn.metrics.log_loss")
    assert (scorer(model, X, y), higher) == (oracle.log_loss(y, model.predict_proba(X)), False)
    for name, direction in (("zero_one_loss", False), ("cohen_kappa_score", True)):
        scorer, higher = load_scorer(f"sklearn.metrics.{name}")
        assert (scorer(model, X, y), higher) == (getattr(oracle, name)(y, model.predict(X)), direction)
    with pytest.raises(InputError, match="make_scorer"):
        load_scorer("sklearn.metrics.fbeta_score")
    with pytest.raises(InputError, match="make_scorer"):
        load_scorer("tests.support.estimators.plain_metric")


def chosen(data=None, **settings):
    config = parse({"data": {"path": "t", "target": "y", **(data or {})}, **settings})
    return choose(config, Task.CLASSIFICATION, {"no": 30, "yes": 70}, ("no", "yes"))


def test_the_rarer_class_is_positive_and_costs_imply_their_metric():
    metric, scoring = chosen(costs={"yes": {"no": 5}})
    assert (metric.name, scoring.positive) == ("cost", "no")


@pytest.mark.parametrize("classes", [("0", "1"), ("-1", "1"), ("false", "true")])
def test_one_or_true_is_positive_even_where_it_is_the_majority(classes):
    config = parse({"data": {"path": "t", "target": "y"}, "metric": "f1"})
    assert (
        choose(config, Task.CLASSIFICATION, dict(zip(classes, (20, 80), strict=True)), classes)[1].positive
        == classes[1]
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"metric": "rmse"}, "is for regression"),
        ({"data": {"positive": "Yes"}}, "Did you mean 'yes'"),
        ({"costs": {"yes": {"maybe": 2}}}, "'maybe' is not a class"),
    ],
)
def test_what_does_not_suit_the_target_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        chosen(**settings)


def test_scikit_learns_recall_is_of_the_positive_class():
    X, y = np.zeros((10, 1)), np.array([1] * 9 + [2])
    majority = DummyClassifier().fit(X, y)
    assert [load_scorer("sklearn.metrics.recall_score", label)[0](majority, X, y) for label in (1, 2, None)] == [
        1,
        0,
        0.5,
    ]


@pytest.mark.parametrize("metric", ["error", "balanced_error", "f1", "cost"])
def test_the_size_of_a_mistake_is_what_the_worst_one_does_to_a_perfect_score(metric):
    actual, scoring = np.repeat([0, 1], [950, 50]), Scoring(("no", "yes"), "yes", {"yes": {"no": 5}})
    perfect = scoring.value(metric, PredictionArrays(actual, actual))
    moves = [
        scoring.value(metric, PredictionArrays(actual, actual ^ (np.arange(1000) == row))) - perfect for row in (0, 999)
    ]
    size = scoring.unseen_mistakes(METRICS[metric], {"no": 950, "yes": 50}, 1000).size
    assert size == pytest.approx(np.abs(moves).max(), rel=0.02)
