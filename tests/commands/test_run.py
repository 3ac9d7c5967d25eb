import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import mcpbench
from tests.support import estimators, tables
from tests.support.tables import CENTROID, FAULTY, config, results, table


@pytest.mark.quick
def test_a_clear_winner_is_named_and_its_features_found(undisturbed):
    summary, features = undisturbed.summary, undisturbed.tables["features"]
    assert (undisturbed.best, undisturbed.recommended, summary["recommendation"]["proven"]) == (["good"], "good", True)
    assert summary["baseline"] == pytest.approx(np.mean(table()["y"] == "yes"), abs=0.005)
    assert set(features[features.selected & (features.algorithm == "good")].feature) == {"weak", "strong"}
    assert summary["reserved"]["rows"] == 300
    assert summary["reserved"]["value"] == pytest.approx(summary["means"]["good"], abs=0.06)


@pytest.mark.quick
def test_the_folder_holds_what_was_returned(undisturbed):
    folder = Path(undisturbed.out)
    assert json.loads((folder / "summary.json").read_text(), parse_constant=pytest.fail) == undisturbed.summary
    for name, frame in undisturbed.tables.items():
        pd.testing.assert_frame_equal(pd.read_parquet(folder / "tables" / f"{name}.parquet"), frame, check_dtype=False)
    written = {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}
    assert written[folder / "summary.json"] == max(written.values())
    assert "srcdoc" in undisturbed._repr_html_()
    assert "good" in repr(undisturbed)


@pytest.mark.quick
def test_confusion_counts_give_the_scores(undisturbed):
    confusion = undisturbed.tables["confusion"]
    wrong = confusion[confusion.actual != confusion.predicted].groupby(["algorithm", "train"])["count"].sum()
    errors = undisturbed.tables["scores"].query("metric == 'error'").set_index(["algorithm", "train"])["value"]
    assert (wrong / 120).to_dict() == errors.to_dict()


def test_one_worker_and_two_give_identical_scores_and_p_values(run_on_dask, data, tmp_path):
    algorithms = {"gini": {}, "gini_selected": {"estimator": "gini", "select": True}, "linear": {}}
    algorithms["forest"] = {"params": {"n_estimators": 5}}
    settings = config(data, algorithms=algorithms, feature_tests={"permutations": 999})
    one = run_on_dask(settings)
    two = mcpbench.run(settings, workers=2, no_prefect=True, out=tmp_path / "two")
    assert results(one.tables) == results(two.tables)
    assert one.tables["features"]["p"].nunique() > 3


def test_fits_and_feature_tests_overlap_and_no_fit_exceeds_a_block(run_on_dask, data, tmp_path):
    run_on_dask(config(data, algorithms=tables.slow(tmp_path / "log", delay=0.02), final=False))
    fits = estimators.logged(tmp_path / "log")
    whole, single = ([fit["start"] for fit in fits if (fit["shape"][1] > 3) == wide] for wide in (True, False))
    assert min(single) < max(sorted(whole)[:20])
    assert max(fit["shape"][0] for fit in fits) == 120


@pytest.mark.quick
def test_crossed_trains_each_model_once_and_splits_its_loss(run, data, tmp_path):
    design = {"kind": "crossed", "train_blocks": 6, "test_blocks": 5, "train_rows": 300, "test_rows": 240}
    algorithms = tables.slow(tmp_path / "log", delay=0)
    result = run(
        config(data, design=design | {"curves": False}, algorithms=algorithms, feature_tests=False), final=False
    )
    assert len(estimators.logged(tmp_path / "log")) == 2 * 6
    assert len(result.tables["scores"].query("metric == 'error'")) == 2 * 6 * 5
    parts = result.tables["bias_variance"].set_index("algorithm")
    assert (parts.bias + parts.variance).to_dict() == pytest.approx(result.summary["means"])
    assert (parts.variance > 0).all()
    assert result.summary["reserved"]["value"] is None
    assert "less than one test block" in result.summary["reserved"]["reason"]


def test_selected_and_plain_forms_meet_in_a_factorial_table(run, data):
    algorithms = {"naive_bayes": {}, "mine": {"estimator": CENTROID}}
    algorithms |= {f"{n}+": {"estimator": e.get("estimator", n), "select": True} for n, e in algorithms.items()}
    result = run(config(data, algorithms=algorithms))
    assert {"algorithm", "selection", "algorithm:selection"} <= {row["source"] for row in result.summary["factorial"]}
    kept = result.tables["features"].set_index(["algorithm", "feature"])["kept_fraction"]
    assert kept["naive_bayes+", "strong"] == kept["mine+", "strong"] == 1
    assert kept["mine+", "noise"] <= 0.3
    assert kept["mine"].isna().all()


def test_without_a_final_a_failure_at_a_larger_size_only_leaves_a_gap(run, data):
    settings = config(data, feature_tests=False, final=False)
    settings["algorithms"]["small"] = {"estimator": FAULTY, "params": {"rows": 1000}}
    result = run(settings, curves=True)
    sizes = result.tables["curves"].groupby("algorithm")["train_rows"].unique().map(sorted).to_dict()
    assert sizes == {"good": [30, 240, 1200], "poor": [30, 240, 1200], "small": [30, 240]}
    assert result.summary["failed"] == {}
    assert [gap["algorithm"] for gap in result.summary["details"]["gaps"]] == ["small"]


def test_a_dataframe_with_live_estimators_and_a_scorer(run):
    class Contrary(LogisticRegression):
        def predict(self, X):
            return np.where(super().predict(X) == "yes", "no", "yes")

    algorithms = {"z_right": LogisticRegression(), "a_wrong": Contrary()}
    options = {"target": "y", "algorithms": algorithms, "feature_tests": False, "curves": False, "blocks": 10}
    options["final"] = False
    result = run(table(), metric="tests.support.estimators.recall", **options)
    assert (result.best, result.summary["higher_is_better"]) == (["z_right"], True)
    assert sum(result.summary["means"].values()) == pytest.approx(1)
    assert not hasattr(algorithms["z_right"], "coef_")


def test_regression_is_inferred_and_scored_in_the_right_direction(run):
    frame = table().drop(columns=["y", "strong"])
    frame["price"] = 3 * frame["weak"] + np.random.default_rng(1).normal(size=len(frame))
    algorithms = {
        "linear": {},
        "stump": {"estimator": "sklearn.tree.DecisionTreeRegressor", "params": {"max_depth": 1}},
    }
    options = {"target": "price", "algorithms": algorithms, "blocks": 10, "feature_tests": {"permutations": 199}}
    result = run(frame, metric="r2", **options)
    assert result.best == ["linear"]
    assert result.summary["means"]["linear"] == pytest.approx(0.9, abs=0.02)
    assert result.summary["details"]["data"]["task_inferred"]
    assert set(result.tables["features"].query("selected").feature) == {"weak"}


def test_with_a_margin_the_cheaper_of_two_equals_is_recommended(run_on_dask, data):
    algorithms = {"a_slow": estimators.Costly(delay=0.1), "quick": {"estimator": CENTROID}}
    result = run_on_dask(config(data, algorithms=algorithms, margin=0.01, feature_tests=False))
    assert [pair["status"] for pair in result.summary["pairs"]] == ["equivalent"]
    assert result.recommended == "quick"


def test_an_undecided_run_without_curves_learns_what_is_short_from_its_test_blocks(run, tmp_path):
    """Centroids of 200 rows hardly vary, so nearly all the noise comes from the 40 test rows."""
    table(300_000).to_parquet(data := tmp_path / "large.parquet")  # so that there are rows for the advised run
    algorithms = {"all": {"estimator": CENTROID}, "two": {"estimator": CENTROID, "params": {"columns": 2}}}
    design = {"blocks": 12, "train_rows": 200, "test_rows": 40, "curves": False}
    result = run(config(data, algorithms=algorithms, design=design, feature_tests=False, metric="error", final=False))
    assert result.summary["details"]["advice"]["short"] == "test_rows"
    assert "uncertainty comes from the test rows" in Path(result.out, "report.html").read_text()


def test_a_dry_run_foretells_the_run_and_writes_nothing(data, tmp_path, run):
    settings = config(data, algorithms=tables.slow(tmp_path / "log", delay=0), feature_tests=False)
    settings["final"] = {"race": False}
    preview = mcpbench.run(settings, curves=True, dry_run=True, workers=1, out=tmp_path / "dry")
    assert not (tmp_path / "dry").exists()
    (tmp_path / "log").unlink()
    result = run(settings, curves=True)
    assert preview.summary["design"] == result.summary["design"]
    assert preview.summary["fits"] == len(estimators.logged(tmp_path / "log")) - 1  # one more for the reserved score
    gap, se = preview.summary["detectable_gap"]["typical"], result.summary["pairs"][0]["se"]
    assert 1.5 * se < gap < 6 * se  # about 3.2 standard errors, both estimated from ten blocks
    assert "Expected time" in repr(preview)


def test_a_metric_that_an_algorithm_cannot_give_is_refused_before_training(run, data, tmp_path):
    settings = config(data, algorithms=tables.slow(tmp_path / "log"), metric="log_loss")
    settings["algorithms"]["svm"] = "sklearn.svm.LinearSVC"
    with pytest.raises(mcpbench.InputError, match="'svm' has no predict_proba"):
        run(settings)
    assert not estimators.logged(tmp_path / "log")


def test_a_pipeline_that_would_lose_its_text_columns_is_refused_before_training(run, data):
    columns = make_column_transformer((OneHotEncoder(), make_column_selector(dtype_include=object)))
    with pytest.raises(mcpbench.InputError, match=r"'mine' picks columns .* would miss 'colour'"):
        run(config(data, algorithms={"mine": make_pipeline(columns, LogisticRegression()), "linear": {}}))


def test_a_margin_in_points_cannot_let_a_poor_champion_through(run, data):
    with pytest.raises(mcpbench.InputError, match=r"write 0\.01"):
        run(config(data, margin=1, gate={"champion": "poor"}))


def test_the_baseline_for_costs_is_the_cheapest_constant(run, data):
    summary = run(config(data, costs={"yes": {"no": 5}}, feature_tests=False)).summary
    assert summary["metric"] == "cost"
    assert summary["baseline"] == pytest.approx(np.mean(table()["y"] == "no"), abs=0.005)


def test_a_refused_dataframe_is_not_stored(run, tmp_path):
    with pytest.raises(mcpbench.InputError, match="Did you mean 'y'"):
        run(table(), target="Y")
    assert not list(tmp_path.iterdir())
