"""An exported model gets, from what pandas reads, the very frame that its algorithm was fitted on."""

import datetime
import subprocess
import sys
from decimal import Decimal

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from tests.support.tables import table

ROWS = 240
QUICK = {
    "design": {"blocks": 2, "train_rows": 30, "test_rows": 20, "curves": False},
    "feature_tests": False,
    "final": False,
}


class Keeps(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.X_, self.classes_ = X, np.unique(y)
        return self

    def predict(self, X):
        return np.resize(self.classes_, len(X))


def kept(run, data, **settings):
    algorithms = {"keeps": {"estimator": Keeps(), "preprocess": "none"}, "linear": "linear"}
    return run(data, target="y", algorithms=algorithms, **(QUICK | settings)).model("keeps")


def cycle(*values):
    return [values[row % len(values)] for row in range(ROWS)]


def assert_reads_as_trained(model, frame):
    expected = model.estimator.X_
    pd.testing.assert_frame_equal(model.features(frame), expected)
    shuffled = frame.iloc[::-1, ::-1].assign(extra=1)
    pd.testing.assert_frame_equal(model.features(shuffled), expected[::-1].reset_index(drop=True))
    for row in range(4):  # alone, a row's gaps give its columns other dtypes
        alone = model.features(pd.DataFrame([frame.iloc[row].to_dict()]))
        pd.testing.assert_frame_equal(
            alone.astype(object), expected[row : row + 1].reset_index(drop=True).astype(object)
        )


@pytest.mark.filterwarnings("ignore:In the column 'age'")
def test_from_a_text_file(run, tmp_path):
    written = {
        " padded ": cycle(" red", "green ", "?"),
        "price": cycle("1.234,50", "7,25", "n/a", "12,00"),
        "share": cycle("12%", "7%", ""),
        "age": [str(row) if row % 50 else "unknown" for row in range(ROWS)],
        "day": cycle("01/02/2024", "25/03/2024", ""),
        "at": cycle("2024-01-31 17:45:00+01:00", "2024-06-30 01:00:00+02:00"),
        "zip": cycle("01234", "00501", "90210", ""),
        "grade": cycle("1.50", "2.0", "3"),
        "garage": cycle("None", "Attached", "Detached"),
        "flag": cycle("TRUE", "FALSE", ""),
        "size": cycle("S", "L", "M"),
        "y": cycle("1", "2"),
    }
    pd.DataFrame(written).to_csv(path := tmp_path / "t.csv", sep=";", index=False)
    model = kept(run, path, categorical=["grade", "y"], ordinal={"size": ["S", "M", "L"]})
    for options in ({}, {"dtype": str, "keep_default_na": False}, {"decimal": ",", "dtype_backend": "pyarrow"}):
        assert_reads_as_trained(model, pd.read_csv(path, sep=";", **options))
    frame = pd.read_csv(path, sep=";")
    assert model.predict(frame).tolist() == frame["y"].tolist()
    with pytest.warns(UserWarning, match="'price', text such as 'free' cannot be read"):
        new = model.features(frame[:1].assign(price="free", age="1,5", size="XL", zip=77))
    assert new[["price", "size"]].isna().all(axis=None)
    assert (new["age"][0], new["zip"][0]) == (1.5, "77")


@pytest.mark.quick
def test_from_a_dataframe(run):
    frame = pd.DataFrame(
        {
            "count": pd.array(cycle(1, None, 3), "Int64"),
            "ratio": np.array(cycle(0.1, np.inf, np.nan), np.float32),
            "money": cycle(Decimal("1.10"), None, Decimal("2.35")),
            "flag": cycle(True, None, False),
            "day": cycle(datetime.date(2024, 1, 31), None),
            "at": pd.to_datetime(cycle("2024-01-31 17:45", None)).tz_localize("Asia/Tokyo"),
            "took": pd.to_timedelta(cycle(90, None), unit="s"),
            "town": pd.Categorical(cycle("Oslo", None, " Oslo", "")),
            "store": cycle(7.0, np.nan, 12.0),
            "y": cycle(0.5, 1.5),
        }
    )
    model = kept(run, frame, categorical=["store"])
    assert_reads_as_trained(model, frame)
    assert model.predict(frame).tolist() == frame["y"].tolist()
    with pytest.raises(ValueError, match="lacks 'town'"):
        model.predict(frame.drop(columns="town"))
    with pytest.raises(ValueError, match="'count' held numbers in training, and now holds text"):
        model.predict(frame.assign(count="many"))
    with pytest.raises(TypeError, match="pandas DataFrame"):
        model.predict(frame.to_numpy())


def test_the_cap_and_the_window_choose_the_rows(run):
    frame = pd.DataFrame({"x": np.arange(400), "day": np.arange(400) // 4, "y": np.arange(400) % 2})
    final = {"periods": 2, "window": 30}
    assert kept(run, frame, time="day", final=final).estimator.X_["x"].tolist() == list(range(280, 400))
    rows = kept(run, frame, time="day", final=final | {"train_rows": 50}).estimator.X_["x"]
    assert len(rows) == 50
    assert 280 <= rows.min() < 300 < 380 < rows.max()


def test_the_window_follows_the_calendar_of_the_times_zone(run):
    when = pd.date_range(end="2024-11-05", periods=400, freq="h", tz="America/New_York")  # the 3rd has 25 hours
    frame = pd.DataFrame({"x": np.arange(400), "when": when, "y": np.arange(400) % 2})
    assert len(kept(run, frame, time="when", final={"periods": 2, "window": "4 days"}).estimator.X_) == 97


def test_live_code_and_selection_travel_to_a_fresh_process(run, tmp_path):
    frame = table(600)
    doubled = make_column_transformer((FunctionTransformer(lambda X: 2 * X), ["strong"]))
    algorithms = {"live": make_pipeline(doubled, LogisticRegression()), "few": {"estimator": "gini", "select": True}}
    result = run(frame, target="y", algorithms=algorithms, **QUICK)
    state = np.random.get_state()[1].copy()
    live, few = result.model("live"), result.model("few")
    assert np.array_equal(state, np.random.get_state()[1])
    assert live.predict_proba(frame) == pytest.approx(algorithms["live"].fit(frame, frame["y"]).predict_proba(frame))
    assert list(few.feature_names_in_) == ["weak", "strong"]
    assert few.score(frame[["strong", "weak"]], frame["y"]) > 0.8
    assert permutation_importance(live, frame, frame["y"], n_repeats=1).importances_mean.argmax() == 1
    assert clone(live).fit(frame[:100], frame["y"][:100]).score(frame, frame["y"]) > 0.8

    joblib.dump(live, tmp_path / "model.joblib")
    frame.assign(colour="unseen").to_parquet(tmp_path / "new.parquet")
    code = "import joblib, pandas, sys; print(*joblib.load(sys.argv[1]).predict(pandas.read_parquet(sys.argv[2])))"
    arguments = [sys.executable, "-c", code, tmp_path / "model.joblib", tmp_path / "new.parquet"]
    assert subprocess.run(arguments, capture_output=True, text=True).stdout.split() == list(live.predict(frame))
