import html
import re

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML

import mcpbench
from mcpbench import InputError
from tests.support.estimators import logged
from tests.support.tables import CENTROID, table

SQUARES = "tests.support.feature_estimators.LeastSquares"
QUICK = {"design": {"blocks": 2, "train_rows": 50, "test_rows": 50, "curves": False}, "feature_tests": False}
MEAN = {"mean": "sklearn.dummy.DummyRegressor"}


def sums(rows, features):
    """`x0` and `x1` make the target."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, features))).add_prefix("x")
    return frame.assign(y=frame.x0 + frame.x1 + rng.normal(size=rows) / 2)


def squares(**params):
    return {"estimator": SQUARES, "preprocess": "none", "params": params}


def test_one_copy_stays_the_run_resumes_and_the_config_lines_give_that_loss(run, tmp_path):
    odd = "<b>no: [1]"
    frame, log = table().rename(columns={"strong": odd}), tmp_path / "log"
    frame = frame.assign(copy=frame[odd])
    good = {"estimator": CENTROID, "params": {"log": str(log)}, "exclude": ["colour"]}
    algorithms = {"good": good, "poor": {"estimator": CENTROID, "include": ["noise"]}}
    settings = QUICK | {"target": "y", "margin": 0.04, "final": {"folds": 5}, "algorithms": algorithms}
    settings["feature_tests"] = {"permutations": 99}
    result = run(frame, minimal_features=True, **settings)
    ((name, chosen),) = result.summary["minimal_features"].items()
    assert (name, set(chosen), chosen["features"]) == ("good", {"features", "loss", "high"}, [odd])
    assert chosen["loss"] < chosen["high"] < 0.04
    search = result.summary["details"]["minimal_features"]["good"]
    assert (search["features"], search["search_rows"], search["folds"], search["held_constant"]) == (4, 540, 4, False)
    assert "good can do with 1 of its 4 features" in repr(result)
    assert "## The fewest features" in (tmp_path / "runs/run/report.md").read_text()
    section = (tmp_path / "runs/run/report.html").read_text().split('id="fewest"')[1].split("</section>")[0]
    for text in ("<svg", ">margin<", "Keep (1)", "Drop (3)", "carries signal", "might do as well", "about causes"):
        assert text in section
    assert odd not in section

    fits = len(logged(log))
    assert run(frame, minimal_features=True, **settings).summary["minimal_features"] == {"good": chosen}
    assert len(logged(log)) == fits

    lines = YAML(typ="safe").load(html.unescape(re.search("<pre>(.*)</pre>", section, re.DOTALL)[1]))
    algorithms["fewest"] = lines["algorithms"]["good"] | {"estimator": CENTROID}
    scores = run(frame, **settings | {"feature_tests": False}).tables["final"].query("metric == 'error'")
    scores = scores.pivot(index="test", columns="algorithm", values="value")
    assert (scores.fewest - scores.good)[1:].mean() == pytest.approx(chosen["loss"])


@pytest.mark.parametrize(
    ("roles", "final"),
    [
        ({"group": "shop"}, {"folds": 4}),
        ({"time": "day"}, {"periods": 3}),
        ({"group": "shop", "time": "day"}, {"periods": 3, "window": 30}),
    ],
    ids=["groups", "time", "both"],
)
def test_the_rows_that_order_the_features_never_test_them(run, tmp_path, roles, final):
    frame, log = sums(900, 2), tmp_path / "log"
    frame = frame.assign(day=np.arange(900) // 9, shop=np.random.default_rng(1).integers(400, size=900))
    algorithms = {"own": squares(log=str(log)) | {"include": ["x0", "x1"]}} | MEAN
    scorer = "tests.support.feature_estimators.logging_scorer"
    settings = QUICK | roles | {"target": "y", "metric": scorer, "margin": 5, "final": final, "algorithms": algorithms}
    run(frame, **settings)
    of_the_final = [call["trained"] for call in logged(log)]
    log.unlink()
    assert len(run(frame, minimal_features=["own"], **settings).summary["minimal_features"]["own"]["features"]) == 1

    def rows(calls, *sides):
        return frame[frame.y.isin([value for call in calls for side in sides for value in call[side]])]

    tests = [call for call in logged(log) if call["trained"] in of_the_final]
    searches = [call for call in logged(log) if call["trained"] not in of_the_final]
    tested, searched = rows(tests, "scored"), rows(searches, "trained", "scored")
    assert len(tested) > 300 and len(searched) > 50
    assert not set(tested.y) & set(searched.y)
    for earlier, later in [(searched, tested), *((rows([one], "trained"), rows([one], "scored")) for one in searches)]:
        assert "group" not in roles or not set(earlier.shop) & set(later.shop)
        assert "time" not in roles or earlier.day.max() < later.day.min()


def test_a_wide_table_an_estimator_that_names_its_columns_and_a_failure(run):
    frame, few = sums(1500, 45).assign(copy=lambda frame: 3 - frame.x0), ["x0", "x1", "x2"]
    algorithms = {
        "wide": squares(),
        "named": squares(names=few) | {"include": few},
        "needs_both": squares() | {"include": few[:2]},
        "single": squares() | {"include": few[:1]},
        "fussy": squares(most_rows=500, width=2) | {"include": ["x0", "x2", "x3"]},
    }
    settings = QUICK | {"target": "y", "margin": 0.05, "algorithms": algorithms, "minimal_features": list(algorithms)}
    result = run(frame, **settings, final={"folds": 4})
    kept = {name: chosen["features"] for name, chosen in result.summary["minimal_features"].items()}
    assert kept.pop("wide") in (["x0", "x1"], ["x1", "copy"])
    assert (len(kept["fussy"]), kept.pop("fussy")[0]) == (2, "x0")
    assert kept == {"named": ["x0", "x1"], "needs_both": ["x0", "x1"], "single": ["x0"]}
    searches = result.summary["details"]["minimal_features"]
    assert [name for name in searches if searches[name]["held_constant"]] == ["named"]
    assert len(searches["wide"]["steps"][0]["dropped"]) >= 10
    assert result.summary["minimal_features"]["needs_both"] == {"features": ["x0", "x1"], "loss": 0, "high": 0}
    warnings = " ".join(warning["message"] for warning in result.summary["warnings"])
    assert "of 'fussy' stopped: " in warnings
    assert "needs_both keeps all 2 features" in repr(result) and "which is over the margin" in repr(result)
    assert "the dropped ones were held constant" in result._repr_html_()


def test_a_few_rows_without_a_mistake_do_not_show_a_small_loss(run):
    frame = pd.DataFrame({"x": np.arange(200) % 2, "copy": np.arange(200) % 2, "y": np.arange(200) % 2})
    settings = QUICK | {"target": "y", "algorithms": ["linear", "naive_bayes"], "minimal_features": ["linear"]}
    summary = run(frame, margin=0.01, final={"folds": 4}, **settings).summary
    assert summary["minimal_features"]["linear"]["features"] == ["x", "copy"]
    (step,) = summary["details"]["minimal_features"]["linear"]["steps"]
    assert (step["loss"], step["high"]) == (0, pytest.approx(1 - 0.05 ** (1 / 150), rel=0.02))


def test_weights_decide_which_feature_stays(run):
    frame = sums(1500, 2).assign(size=np.where(np.arange(1500) % 4, 0.0001, 1))
    frame["y"] = np.where(frame["size"] == 1, frame.x1, 5 * frame.x0)
    settings = {"weight": "size", "margin": 0.02, "final": {"folds": 4}, "algorithms": {"linear": {}} | MEAN}
    summary = run(frame, target="y", minimal_features=True, **settings, **QUICK).summary
    assert summary["minimal_features"]["linear"]["features"] == ["x1"]


def test_a_dry_run_counts_the_fits_that_a_run_with_no_final_then_makes(run, tmp_path):
    log = tmp_path / "log"
    algorithms = {"good": {"estimator": CENTROID, "params": {"log": str(log)}}, "poor": "naive_bayes"}
    settings = QUICK | {"target": "y", "margin": 0.9, "final": False, "algorithms": algorithms}
    frame = table(600).drop(columns=["colour"])
    preview = run(frame, dry_run=True, minimal_features=["good"], **settings)
    counted = preview.summary["fits"] - 2 * 2
    assert f"about {counted} for the fewest features" in repr(preview)
    log.unlink()
    summary = run(frame, minimal_features=["good"], **settings).summary
    assert (summary["final"], summary["minimal_features"]["good"]["features"]) == (None, ["strong"])
    assert len(logged(log)) - 3 == pytest.approx(counted, rel=0.15)  # less the blocks' two and the reserve's


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"minimal_features": True}, "minimal_features needs a `margin`"),
        ({"minimal_features": "yes", "margin": 0}, "minimal_features needs a `margin` above 0"),
        ({"minimal_features": ["lineal"], "margin": 0.1}, "'lineal' is not one of .* Did you mean 'linear'"),
        ({"minimal_features": ["gini", "gini"], "margin": 0.1}, "'gini' is listed twice"),
        ({"minimal_features": 5, "margin": 0.1}, "give true, false or a list of algorithms' names"),
    ],
)
def test_mistakes_are_refused_at_once(data, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        mcpbench.run(data, target="y", algorithms=["linear", "gini"], out=tmp_path, **settings)


def test_two_folds_are_too_few(run, data):
    with pytest.raises(InputError, match=r"but the run has 2\. Raise final\.folds"):
        run(data, target="y", margin=0.1, minimal_features=True, final={"folds": 2}, **QUICK)


def test_a_table_sorted_by_its_target_is_searched_like_any_other(run):
    algorithms = {"linear": "linear", "poor": {"estimator": CENTROID, "include": ["noise"]}}
    settings = QUICK | {"target": "y", "metric": "roc_auc", "margin": 0.04, "final": {"folds": 5}}
    result = run(table().sort_values("y"), algorithms=algorithms, minimal_features=True, **settings)
    assert result.summary["minimal_features"]["linear"]["features"] == ["strong"]
