"""Groups and weights inside composites, for the members that scikit-learn's routing trips over."""

import pickle

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    AdaBoostClassifier,
    HistGradientBoostingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegressionCV, RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate

from tests.algorithms.helpers import trained
from tests.algorithms.test_weights import GROUPS, LINEAR, WEIGHTS, X, Y, follows_the_heavy_rows, scaled, warned
from tests.support.cases import slow_except
from tests.support.tables import config, table

MEMBERS = {
    "histogram boosting": HistGradientBoostingClassifier(max_iter=5, learning_rate=0.5),
    "LogisticRegressionCV": LogisticRegressionCV(Cs=[1.0, 10.0], cv=2),
    "RidgeClassifierCV": RidgeClassifierCV(scoring="accuracy"),
    "AdaBoost": AdaBoostClassifier(n_estimators=2),
}
COMPOSITES = {
    "search": lambda member, cv: GridSearchCV(member, {}, cv=cv, error_score="raise"),
    "search of a pipeline": lambda member, cv: GridSearchCV(scaled(member), {}, cv=cv, error_score="raise"),
    "vote": lambda member, cv: VotingClassifier([("a", member), ("b", scaled(LINEAR))]),
    "calibrator": lambda member, cv: CalibratedClassifierCV(scaled(member), cv=cv),
    "stack": lambda member, cv: StackingClassifier([("a", scaled(member))], cv=cv),
}


@pytest.mark.filterwarnings("ignore::FutureWarning")  # of LogisticRegressionCV's defaults, which are what is tested
@pytest.mark.parametrize("given", slow_except(["groups and weights", "weights", "groups"], 0))
@pytest.mark.parametrize("composite", slow_except(COMPOSITES, "search of a pipeline"))
@pytest.mark.parametrize("member", MEMBERS)
def test_a_member_is_fitted_and_gets_the_weights(member, composite, given):
    grouped, weighted = "groups" in given, "weights" in given
    estimator = COMPOSITES[composite](MEMBERS[member], GroupKFold(2) if grouped else 2)
    groups, weights = GROUPS if grouped else None, WEIGHTS if weighted else None
    model = trained({"estimator": estimator}, X, Y, groups=groups, weights=weights)
    assert follows_the_heavy_rows(pickle.loads(pickle.dumps(model))) == weighted
    assert not warned(estimator, grouped)


def test_a_search_of_adaboost_by_groups_scores_as_it_does_outside():
    boosting, x = AdaBoostClassifier(n_estimators=5, random_state=0), X[["x"]]
    search = GridSearchCV(boosting, {}, cv=GroupKFold(3))
    found = trained({"estimator": search, "preprocess": "none"}, x, Y, groups=GROUPS).cv_results_
    expected = cross_validate(boosting, x, Y, groups=GROUPS, cv=GroupKFold(3))["test_score"]
    assert [found[f"split{fold}_test_score"][0] for fold in range(3)] == expected.tolist()
    assert type(boosting) is AdaBoostClassifier


def test_a_stack_by_groups_equals_one_that_is_given_those_folds():
    x = X[["x"]]
    stack = StackingClassifier([("a", LINEAR)], cv=GroupKFold(3))
    found = trained({"estimator": stack, "preprocess": "none"}, x, Y, groups=GROUPS)
    expected = StackingClassifier([("a", LINEAR)], cv=list(GroupKFold(3).split(x, Y, GROUPS))).fit(x, Y)
    assert np.array_equal(found.predict_proba(x), expected.predict_proba(x))
    assert isinstance(found.cv, GroupKFold)


@pytest.mark.parametrize("weights", slow_except([None, WEIGHTS], 1), ids=["unweighted", "weighted"])
@pytest.mark.parametrize("cv", [2, GroupKFold(2)], ids=str)
def test_a_stack_of_a_booster_and_an_encoded_member_is_fitted_with_groups(cv, weights):
    stack = StackingClassifier([("linear", LINEAR), ("booster", LGBMClassifier(n_estimators=5))], cv=cv)
    model = trained({"estimator": stack}, X, Y, groups=GROUPS, weights=weights)
    assert follows_the_heavy_rows(model) == (weights is not None)


def test_a_run_scores_composites_and_one_that_cannot_be_routed_fails_alone(run, tmp_path):
    table().assign(w=np.arange(3000) % 3 + 1, g=np.arange(3000) // 4).to_parquet(path := tmp_path / "table.parquet")
    algorithms = {
        "misspelt": GridSearchCV(scaled(LINEAR), {}, cv=2, scoring="acuracy"),
        "searched": COMPOSITES["search of a pipeline"](MEMBERS["histogram boosting"], 2),
        "adaboost": COMPOSITES["search"](MEMBERS["AdaBoost"], GroupKFold(2)),
        "stack": COMPOSITES["stack"](LINEAR, GroupKFold(2)),
    }
    summary = run(config(path, algorithms=algorithms, feature_tests=False), weight="w", group="g", blocks=2).summary
    assert (set(summary["failed"]), set(summary["means"])) == ({"misspelt"}, {"searched", "adaboost", "stack"})
