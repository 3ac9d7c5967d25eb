import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.optimize import minimize
from sklearn.metrics import log_loss, make_scorer, mean_poisson_deviance

import mcpbench
from mcpbench.cli import main
from mcpbench.errors import InputError
from mcpbench.tuning.blending import greedy_weights
from tests.support.tables import table
from tests.tuning.estimators import SEEN, settings, shrunk

MEMBERS = {name: shrunk(name, None, scale=2) | {"include": [name, "row"]} for name in ("a", "b")}


@pytest.fixture(scope="module")
def halves(tmp_path_factory):
    """A table whose columns `a` and `b` are equally good, so that a blend of one model for each beats both."""
    frame = table(4000)
    noise = np.random.default_rng(5).normal(size=(2, len(frame)))
    path = tmp_path_factory.mktemp("halves") / "table.parquet"
    signal = 1.5 * (frame.y == "yes")
    frame[["y"]].assign(a=signal + noise[0], b=signal + noise[1], row=np.arange(len(frame))).to_parquet(path)
    return path


@pytest.fixture(scope="module")
def blended(halves, in_process, tmp_path_factory):
    SEEN.clear()
    config = settings(halves, MEMBERS, blend=True)
    result = mcpbench.run(config, scheduler=in_process, no_prefect=True, out=tmp_path_factory.mktemp("blend"))
    return result, list(SEEN)


def test_it_is_the_weighted_average_at_the_sum_of_the_costs_and_repeats_no_fit(blended):
    result, seen = blended
    weights = result.summary["tuning"]["blend"]["weights"]
    assert (result.outcome, result.recommended, sum(weights.values())) == ("ship", "blend", 1)
    rows = result.predictions().pivot(index="row", columns="algorithm", values="p_yes").dropna()
    assert rows.blend.to_numpy() == pytest.approx(weights["a"] * rows.a + weights["b"] * rows.b)
    for name in ("scores", "final"):
        times = result.tables[name].query("metric == 'log_loss'").set_index(["algorithm", "train"])
        times = times[["fit_seconds", "predict_seconds"]]
        assert times.loc["blend"].to_numpy() == pytest.approx((times.loc["a"] + times.loc["b"]).to_numpy())
    fits = [column for column, _, purpose, method, _ in seen if (purpose, method) == ("training", "fit")]
    assert len(fits) == 2 * (3 + 3 + 1)  # on the blocks, on the folds and for the reserve
    gain, nearest = result.summary["tuning"]["blend"]["over_best"], result.summary["verdict"]["leaderboard"][1]
    assert (gain["over"], gain["low"], gain["high"]) == (nearest["algorithm"], nearest["low"], nearest["high"])
    assert gain["low"] > 0 and "Blending gained" in repr(result)


def test_the_exported_blend_averages_its_exported_members(blended, halves, tmp_path):
    result, _ = blended
    assert CliRunner().invoke(main, ["export", result.out, "--model", str(tmp_path / "m")]).exit_code == 0
    model, frame = joblib.load(tmp_path / "m"), pd.read_parquet(halves)
    weights = result.summary["tuning"]["blend"]["weights"]
    expected = sum(weight * result.model(name).predict_proba(frame) for name, weight in weights.items())
    assert model.predict_proba(frame) == pytest.approx(expected)
    assert list(model.predict(frame)) == list(np.where(expected[:, 1] > 0.5, "yes", "no"))
    assert model.fit(frame, frame.y).predict_proba(frame) == pytest.approx(expected)


def test_with_a_margin_a_single_model_within_it_is_recommended(run, halves):
    result = run(settings(halves, MEMBERS, blend=True, margin=0.3))
    assert next(iter(result.summary["means"])) == "blend" and result.recommended in MEMBERS


def test_a_blend_of_copies_ties_with_them(run, halves):
    summary = run(settings(halves, dict.fromkeys("xyz", MEMBERS["a"]), blend=True)).summary
    assert not summary["verdict"]["proven"] and len(summary["best"]) == 4
    assert summary["recommended"] != "blend"


def test_a_scorer_scores_the_blend_as_the_built_in_metric_does(run, halves, blended):
    scorer = make_scorer(log_loss, greater_is_better=False, response_method="predict_proba")
    config = settings(halves, MEMBERS, blend=True, metric=scorer)
    by_scorer = run(config).summary
    assert by_scorer["tuning"]["blend"]["weights"] == blended[0].summary["tuning"]["blend"]["weights"]
    assert abs(by_scorer["means"]["blend"]) == pytest.approx(blended[0].summary["means"]["blend"])


def test_counts_with_an_exposure_are_blended_and_exported_as_totals(run):
    rng = np.random.default_rng(0)
    frame = table(2500).drop(columns="y").assign(years=rng.uniform(0.2, 2, 2500))
    frame["claims"] = rng.poisson(frame.years * np.exp(0.4 * frame.strong))
    stopping = {"early_stopping_rounds": 3, "n_estimators": 500, "num_leaves": 4}
    config = settings("", {"linear": {}, "lightgbm": {"params": stopping}}, metric="poisson_deviance", blend=True)
    config["design"] = {"kind": "crossed", "train_blocks": 2, "test_blocks": 2, "train_rows": 200, "test_rows": 100}
    keywords = {key: value for key, value in config.items() if key != "data"}
    result = run(frame, target="claims", exposure="years", split="random", **keywords)
    weights = result.summary["tuning"]["blend"]["weights"]
    expected = sum(weight * result.model(name).predict(frame) for name, weight in weights.items())
    assert result.model("blend").predict(frame) == pytest.approx(expected)
    assert mean_poisson_deviance(frame.claims, expected) == pytest.approx(result.summary["means"]["blend"], rel=0.1)
    assert "blend" in set(result.tables["bias_variance"].algorithm)


def test_a_member_that_fails_in_the_final_takes_the_blend_with_it(run, data):
    faulty = {"estimator": "tests.support.estimators.Faulty", "params": {"rows": 1500}}
    failed = run(settings(data, {"linear": {}, "faulty": faulty}, blend=True)).summary["failed"]
    assert set(failed) == {"faulty", "blend"} and "its member 'faulty' failed" in failed["blend"]


def test_a_blend_needs_two_algorithms_with_probabilities(run, data):
    with pytest.raises(InputError, match="at least two algorithms that have predict_proba"):
        run(settings(data, {"linear": {}, "svm": "sklearn.svm.LinearSVC"}, blend=True, metric="error"))


@pytest.mark.quick
@pytest.mark.parametrize("seed", range(5))
def test_the_weights_are_nearly_as_good_as_a_solver_finds(seed):
    rng = np.random.default_rng(seed)
    errors = dict(zip("abcd", rng.normal(size=(4, 6)) @ rng.normal(size=(6, 300)), strict=True))

    def loss(counts):
        return np.mean(np.average([errors[name] for name in counts], 0, list(counts.values())) ** 2)

    best = minimize(lambda weights: loss(dict(zip("abcd", weights, strict=True))), [0.25] * 4, bounds=[(1e-9, 1)] * 4)
    assert loss(greedy_weights(list(errors), loss)) < 1.02 * best.fun


def test_a_leak_in_one_members_features_keeps_the_blend_from_shipping(run, halves, tmp_path):
    frame = pd.read_parquet(halves)
    # The profile finds this, but a linear model cannot use it, so the blend still beats both members.
    frame["answer"] = (frame.y == "yes") * np.random.default_rng(1).choice([-1.0, 1.0], len(frame))
    frame.to_parquet(path := tmp_path / "leaky.parquet")
    members = {
        name: {"estimator": "linear", "include": own} for name, own in {"a": ["a"], "b": ["b", "answer"]}.items()
    }
    result = run(settings(path, members, blend=True))
    assert (result.recommended, result.outcome) == ("blend", "possible_leak")
