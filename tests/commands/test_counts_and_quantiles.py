"""Deviances, quantiles and exposure in whole runs and their exports."""

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from click.testing import CliRunner
from sklearn import metrics
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import mcpbench
from mcpbench import InputError
from mcpbench.algorithms.for_metric.outputs import Exposure
from mcpbench.cli import main

QUICK = {"blocks": 2, "curves": False, "feature_tests": False, "split": "random", "folds": 3}
FEATURES = ["age", "power", "new"]


def policies(rows=3000):
    """Return claims over an exposure in days. A `new` policy has a short exposure, but the same rate."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["age", "power"])
    frame["new"] = (rng.random(rows) < 0.3).astype(float)
    frame["days"] = rng.uniform(np.where(frame.new, 5, 200), np.where(frame.new, 60, 365))
    return frame.assign(claims=rng.poisson(frame.days / 700 * np.exp(0.5 * frame.age - 0.3 * frame.power)))


def warnings(result):
    return {warning["code"]: warning["message"] for warning in result.summary["warnings"]}


@pytest.mark.quick
def test_counts_over_an_exposure_match_a_glm_with_an_offset_and_a_plain_booster(run, tmp_path):
    frame = policies()
    frame.to_csv(tmp_path / "policies.csv", index=False, sep=";", decimal=",")
    booster = {"n_estimators": 20, "num_leaves": 4}
    algorithms = {"linear": {}, "lightgbm": {"params": booster}, "ridge": {"estimator": "linear"}}
    algorithms["ridge"]["params"] = {"loss": "squared_error"}
    settings = {"target": "claims", "exposure": "days", "metric": "poisson_deviance", "algorithms": algorithms}
    result = run(tmp_path / "policies.csv", **settings, **QUICK)
    assert result.summary["details"]["data"]["columns"] == FEATURES
    assert "needs predictions above 0" in result.summary["failed"]["ridge"]
    assert result.summary["tuning"]["lightgbm"]["params"] == {"objective": "poisson"}

    X = sm.add_constant(frame[FEATURES])
    glm = sm.GLM(frame.claims, X, family=sm.families.Poisson(), exposure=frame.days).fit()
    plain = lightgbm.LGBMRegressor(objective="poisson", verbose=-1, n_jobs=1, **booster)
    plain.fit(frame[FEATURES], frame.claims / frame.days, sample_weight=frame.days)
    file = tmp_path / "model.joblib"
    assert CliRunner().invoke(main, ["export", result.out, "--model", file, "--algorithm", "linear"]).exit_code == 0
    model = joblib.load(file)
    expected = glm.predict(X, exposure=frame.days).to_numpy()
    assert model.predict(frame) == pytest.approx(expected, rel=0.01)
    assert model.predict(pd.read_csv(tmp_path / "policies.csv", sep=";")) == pytest.approx(model.predict(frame))
    assert model.predict(frame.assign(days=2 * frame.days)) == pytest.approx(2 * model.predict(frame))
    assert model.fit(frame, frame.claims).predict(frame) == pytest.approx(expected, rel=0.01)
    by_booster = (plain.predict(frame[FEATURES]) * frame.days).to_numpy()
    assert result.model("lightgbm").predict(frame) == pytest.approx(by_booster, rel=1e-4)
    models = {"linear": model, "lightgbm": result.model("lightgbm")}
    stated, implied = (
        mcpbench.compare(frame, target="claims", models=models, metric="poisson_deviance", exposure=column)
        for column in ("days", None)
    )
    assert implied.summary["verdict"]["baseline"] == stated.summary["verdict"]["baseline"]
    for faulty in (frame.drop(columns="days"), frame.assign(days=np.nan), frame.assign(days=-1)):
        with pytest.raises(ValueError, match="'days'"):
            model.predict(faulty)


def test_an_exposure_works_with_weights_groups_periods_segments_and_the_fewest_features(run):
    frame = policies().assign(w=np.arange(3000) % 3 + 1.0, shop=np.arange(3000) // 5, day=np.arange(3000) // 10)
    metric = {"name": "tweedie_deviance", "power": 1.5}
    roles = {"exposure": "days", "weight": "w", "group": "shop", "time": "day", "segments": ["new"]}
    algorithms = {"linear": {}, "forest": {"params": {"n_estimators": 3}}}
    result = run(
        frame, target="claims", metric=metric, algorithms=algorithms, periods=6, blocks=2, curves=False,
        feature_tests=False, margin=0.2, minimal_features=["linear"], **roles,
    )  # fmt: skip
    assert "'forest' has no objective for tweedie_deviance(power=1.5)" in warnings(result)["no_objective"]
    by_period = [
        metrics.mean_tweedie_deviance(fold.actual, fold.predicted, power=1.5, sample_weight=frame.w[fold.row])
        for _, fold in result.predictions("linear").groupby("fold")
    ]
    assert result.summary["means"]["linear"] == pytest.approx(np.mean(by_period))
    assert len(result.tables["segments"]) == 2 and "age" in result.summary["minimal_features"]["linear"]["features"]
    family = sm.families.Tweedie(var_power=1.5)
    X = sm.add_constant(frame[FEATURES])
    glm = sm.GLM(frame.claims, X, family=family, exposure=frame.days, var_weights=frame.w).fit()
    assert result.model("linear").predict(frame) == pytest.approx(glm.predict(X, exposure=frame.days), rel=0.01)


def test_a_scorer_name_gets_totals_and_the_baseline_of_the_built_in_metric(run, tmp_path):
    settings = QUICK | {"target": "claims", "exposure": "days", "segments": ["new"]}
    settings["algorithms"] = {"linear": {}, "age": {"estimator": "linear", "include": ["age"]}}
    built_in, named = (
        run(policies(), metric=metric, **settings) for metric in ("poisson_deviance", "neg_mean_poisson_deviance")
    )
    assert named.summary["means"]["linear"] == pytest.approx(-built_in.summary["means"]["linear"])
    assert named.summary["verdict"]["baseline"] == pytest.approx(-built_in.summary["verdict"]["baseline"])
    assert len(named.tables["segments"]) == 2


def test_a_feature_that_only_goes_with_the_exposure_is_not_selected(run):
    settings = QUICK | {"feature_tests": {"permutations": 199}, "final": False, "folds": None}
    algorithms = {"linear": {}, "selected": {"estimator": "linear", "select": True}}
    result = run(
        policies(), target="claims", exposure="days", metric="poisson_deviance", algorithms=algorithms, **settings
    )
    assert result.summary["details"]["selected"]["linear"] == ["age", "power"]
    assert result.model("selected").feature_names_in_.tolist() == ["age", "power", "days"]


def test_selection_keeps_a_feature_that_only_goes_with_the_exposure_at_most_alpha_of_the_time():
    rng = np.random.default_rng(0)
    kept = []
    for draw in range(60):
        is_new = rng.random(2000) < 0.15
        X = pd.DataFrame({"new": is_new * 1.0, "years": np.where(is_new, 0.05, 1) * rng.uniform(0.5, 1, 2000)})
        selector = mcpbench.RandomizationSelector(Ridge(), n_permutations=99, random_state=draw)
        model = make_pipeline(selector, DummyRegressor())
        Exposure("years", 1, 1).fit(model, X, rng.poisson(0.4 * X.years), None, None)
        kept.append(selector.get_support().any())
    assert np.mean(kept) <= 0.05


@pytest.mark.parametrize("metric", ["poisson_deviance", "rmse", "sklearn.metrics.mean_absolute_error"])
def test_a_metric_of_numbers_settles_the_task_for_small_counts(run, metric):
    algorithms = {"linear": {}, "age": {"estimator": "linear", "include": ["age"]}}
    result = run(policies(600), target="claims", metric=metric, algorithms=algorithms, **QUICK)
    assert result.summary["details"]["data"]["task"] == "regression"
    assert len(np.unique(result.model().predict(policies(600)))) > 100


def test_training_rows_without_an_event_are_named_as_the_cause(run):
    frame = policies(600).assign(claims=np.arange(600) % 300 == 0).astype({"claims": int})
    result = run(
        frame, target="claims", metric="poisson_deviance", **QUICK | {"folds": None, "final": False, "blocks": 4}
    )
    assert "training rows have no target above 0" in result.summary["failed"]["boosting"]


def test_for_a_quantile_the_mean_does_not_beat_the_baseline_and_quantile_regression_does(run):
    frame = policies()[FEATURES]
    frame["amount"] = np.random.default_rng(1).exponential(np.exp(0.3 * frame.age))
    scorer = metrics.make_scorer(metrics.mean_pinball_loss, alpha=0.9, greater_is_better=False)
    settings = QUICK | {"target": "amount"}
    settings["algorithms"] = {"linear": {}, "power": {"estimator": "linear", "include": ["power"]}}
    means, quantiles = (run(frame, metric=own, **settings) for own in (scorer, {"name": "pinball", "quantile": 0.9}))
    assert means.outcome == "no_better_than_baseline"
    assert means.summary["verdict"]["baseline"] == pytest.approx(-quantiles.summary["verdict"]["baseline"], rel=1e-3)
    assert (quantiles.outcome, quantiles.recommended) == ("ship", "linear")
    assert np.mean(frame.amount <= quantiles.model().predict(frame)) == pytest.approx(0.9, abs=0.005)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({}, {"metric": "gamma_deviance"}, "needs a target above 0, but 'claims' goes down to 0"),
        ({"claims": lambda frame: frame.claims - 1}, {"metric": "poisson_deviance"}, "needs a target of 0 or more"),
        ({"days": lambda frame: frame.days.mask(frame.index < 2)}, {"exposure": "days"}, "'days' is missing in 2 rows"),
        ({"days": "long"}, {"exposure": "days"}, "The exposure column 'days' holds text"),
        (
            {"claims": lambda frame: frame.claims.map("n{}".format)},
            {"exposure": "days"},
            "holds text, but data.exposure",
        ),
        ({}, {"exposure": "days", "task": "classification"}, "not for classes"),
        ({}, {"exposure": "days", "include": ["days"]}, "cannot also be"),
    ],
)
def test_a_target_or_an_exposure_that_does_not_suit_is_refused(run, change, settings, message):
    with pytest.raises(InputError, match=message):
        run(policies(300).assign(**change), target="claims", **settings, **QUICK)
