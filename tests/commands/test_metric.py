"""The deciding metric in whole runs and comparisons: its positive class, and a scorer of the user's own."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score, fbeta_score, make_scorer, mean_absolute_error
from sklearn.model_selection import GridSearchCV

import mcpbench
from mcpbench import InputError
from tests.support.estimators import logged
from tests.support.tables import config, slow, table

QUICK = {"design": {"blocks": 2, "train_rows": 100, "test_rows": 100, "curves": False}, "feature_tests": False}


def test_run_and_compare_score_the_ones_even_as_the_majority_and_the_verdict_says_so(run):
    rng = np.random.default_rng(0)
    y = (rng.random(1000) < 0.8).astype(int)
    frame = pd.DataFrame({"x": rng.normal(2 * y), "y": y})
    settings = QUICK | {"target": "y", "algorithms": ["linear", "naive_bayes"], "final": {"folds": 2}}
    result = run(frame, metric="f1", **settings)
    folds = result.predictions("linear").groupby("fold")
    expected = np.mean([f1_score(fold.actual, fold.predicted) for _, fold in folds])
    assert result.summary["final"]["means"]["linear"] == pytest.approx(expected)

    columns = frame.assign(a=(frame.x > 0.3).astype(int), b=(frame.x > 1).astype(int))
    compared = mcpbench.compare(columns, target="y", predictions=["a", "b"], metric="f1")
    assert compared.summary["means"]["a"] == pytest.approx(f1_score(y, columns.a))
    for page in (repr(result), repr(compared), Path(result.out, "report.md").read_text()):
        assert "F1 score (positive class 1)" in page.replace("`", "").replace("\\", "")
    assert "positive class" not in repr(run(frame, metric="error", **settings))


def test_a_loss_taken_for_a_score_is_refused_before_any_fit(run):
    frame, backwards = table().drop(columns="y"), make_scorer(mean_absolute_error)
    with pytest.raises(InputError, match="metric 'mean_absolute_error' prefers worse predictions"):
        run(frame, target="strong", metric=backwards, **QUICK)
    search = GridSearchCV(Ridge(), {"alpha": [1, 1e6]}, scoring=backwards)
    with pytest.raises(InputError, match="'tuned', the `scoring` of GridSearchCV prefers worse"):
        run(frame, target="strong", algorithms={"tuned": search, "linear": "linear"}, **QUICK)
    with pytest.raises(InputError, match="prefers worse predictions"):
        mcpbench.compare(frame, target="strong", predictions=["weak", "noise"], metric=backwards)


def test_a_live_scorer_decides_a_run_which_resumes_until_the_scorer_changes(run, data, tmp_path):
    def f_beta(beta):
        return make_scorer(lambda y, predicted: fbeta_score(y, predicted, beta=beta, pos_label="yes"))

    log = tmp_path / "log"
    settings = config(data, algorithms=slow(log, delay=0), final={"folds": 2}, **QUICK)
    for beta, refits in ((2, True), (2, False), (0.5, True)):
        before = len(logged(log))
        result = run(settings, metric=f_beta(beta), segments=["colour"])
        assert (len(logged(log)) > before) == refits
        folds = result.predictions("good").groupby("fold")
        expected = np.mean([fbeta_score(fold.actual, fold.predicted, beta=beta, pos_label="yes") for _, fold in folds])
        assert result.summary["final"]["means"]["good"] == pytest.approx(expected)
    assert result.summary["metric"] == json.loads(Path(result.out, "run.json").read_text())["config"]["metric"]
    assert "has a mean scorer" in repr(result)
    assert set(result.model().predict(table())) == {"yes", "no"}


def test_a_live_scorer_decides_a_comparison(tmp_path):
    frame = table().assign(a=lambda rows: np.where(rows.strong > 1, "yes", "no"))
    frame["b"] = np.where(frame.weak > 0, "yes", "no")
    scorer = make_scorer(fbeta_score, beta=2)
    result = mcpbench.compare(frame, target="y", predictions=["a", "b"], metric=scorer, out=tmp_path / "out")
    assert (result.summary["metric"], result.recommended) == ("fbeta_score(beta=2)", "a")
    assert result.summary["means"]["a"] == pytest.approx(fbeta_score(frame.y, frame.a, beta=2, pos_label="yes"))
