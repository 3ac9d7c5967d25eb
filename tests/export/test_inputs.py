"""Both forms of a model take rows in any usual container, and the joblib one works with scikit-learn's tools."""

import datetime
import json
import pickle
import warnings
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import partial_dependence
from sklearn.model_selection import FixedThresholdClassifier, cross_val_score
from sklearn.utils import estimator_checks, estimator_html_repr
from sklearn.utils.validation import check_is_fitted

import mcpbench
from mcpbench.portable.booster_columns import BoosterColumns
from mcpbench.portable.inputs import as_column
from mcpbench.portable.loading import load_folder
from mcpbench.portable.raw_columns import RawColumn
from mcpbench.portable.single_values import ValueReader
from mcpbench.portable.text_formats import ColumnType
from mcpbench.portable.trained_types import TrainedType
from tests.export.bundles import ALGORITHMS, new_orders, orders, run_on_orders

NEW = new_orders()
ARROW = pa.Table.from_pandas(NEW)
CATEGORIES = pl.from_arrow(ARROW).with_columns(pl.col("home town").cast(pl.Categorical))
FORMS = {
    "records": ARROW.to_pylist(),
    "pandas records": NEW.to_dict("records"),
    "json": json.loads(NEW.to_json(orient="records", date_format="iso", double_precision=15)),
    "lists": ARROW.to_pydict(),
    "series": dict(NEW.items()),
    "arrow": ARROW,
    "batch": ARROW.to_batches()[0],
    "polars": pl.from_arrow(ARROW),
    "polars columns": CATEGORIES.to_dict(),
    "polars categories": CATEGORIES,
}


@pytest.fixture(scope="module")
def both(in_process, tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")
    run = partial(mcpbench.run, scheduler=in_process, no_prefect=True, out=root / "run")
    result = run_on_orders(run, "state", {name: ALGORITHMS[name] for name in ("lightgbm", "linear")})
    result.bundle(root / "bundle", "lightgbm")
    return result.model("lightgbm"), load_folder(root / "bundle")


@pytest.mark.parametrize("form", FORMS)
def test_every_container_gives_the_dataframes_predictions(both, form):
    expected = both[0].predict_proba(NEW)
    for model in both:
        assert np.array_equal(model.predict_proba(FORMS[form]), expected)
        if isinstance(records := FORMS[form], list):
            assert np.array_equal(np.vstack([model.predict_proba(record) for record in records[:25]]), expected[:25])
            assert np.array_equal(model.predict_proba(records[:4]), expected[:4])


def test_every_container_is_checked(both):
    record = FORMS["records"][1]
    lacking = {name: value for name, value in record.items() if name != "size"}
    for model in both:
        for rows in (lacking, [record] * 20 + [lacking], ARROW.drop_columns("size"), CATEGORIES.drop("size")):
            with pytest.raises(ValueError, match="lacks 'size'"):
                model.predict(rows)
        for column, value in {"noise": "many", "at": "2024-03-01 12:00", "home town": 3, "ratio": [1]}.items():
            for rows in (record | {column: value}, [record | {column: value}] * 20):
                with pytest.raises(ValueError, match=f"column '{column}'"):
                    model.predict(rows)
        with pytest.raises(ValueError, match="differ in length"):
            model.predict(FORMS["lists"] | {"size": ["S"]})
        with pytest.raises(TypeError, match=r"numpy\.ndarray"):
            model.predict(NEW.to_numpy())


def test_the_joblib_model_is_a_fitted_scikit_learn_estimator(both):
    model = both[0]
    frame, targets = orders(300, seed=3)
    y = targets["state"]
    check_is_fitted(model)
    assert is_classifier(model) and model.n_features_in_ == len(frame.columns)
    assert "TableModel" in estimator_html_repr(model)
    estimator_checks.check_valid_tag_types("TableModel", model)
    assert model.get_params().keys() > model.get_params(deep=False).keys()
    for unfitted in (clone(model), pickle.loads(pickle.dumps(clone(model)))):
        assert not hasattr(unfitted, "classes_") and not hasattr(unfitted, "n_features_in_")
        for use in (check_is_fitted, lambda own: own.predict(frame)):
            with pytest.raises(NotFittedError):
                use(unfitted)
    calibrated = CalibratedClassifierCV(FrozenEstimator(model)).fit(frame, y)
    assert calibrated.score(frame, y) > 0.7
    cut = FixedThresholdClassifier(FrozenEstimator(model), threshold=0.2, pos_label="fraud").fit(frame, y)
    assert np.array_equal(cut.predict(frame) == "fraud", model.predict_proba(frame)[:, 0] >= 0.2)
    curve = partial_dependence(model, frame.dropna(), ["größe [m]"], grid_resolution=3)["average"][0]
    assert curve[0] > curve[-1]
    assert cross_val_score(model, frame, y, cv=2, scoring="roc_auc").min() > 0.7


MOMENT = datetime.datetime(2024, 3, 31, 17, 45, 1, 123457)
VALUES = [
    *(0, 3, -2.5, 0.1, 1e300, 2**60, 10**30, True, None, np.nan, np.inf, np.float32(0.1), np.int64(3), Decimal("1.1")),
    *(1_711_900_000, "3", " 3", "", "x", "2024-03-31", "2024-02-30", "2024-03-31T17:45", "1969-12-31 23:59:59.9"),
    *("2024-03-31T17:45:01.123456Z", "2024-03-31T17:45:01-03:30", "2024-03-31T24:00", "9999-12-31", pd.NaT, pd.NA),
    *(MOMENT, MOMENT.date(), MOMENT.replace(tzinfo=datetime.UTC), pd.Timestamp(MOMENT, tz="Asia/Tokyo")),
    pd.Timestamp(MOMENT) + pd.Timedelta(500, "ns"),
]


@pytest.mark.filterwarnings("ignore:In the column")
@pytest.mark.parametrize(
    ("kind", "more", "written"),
    [
        ("number", {}, None),
        ("number", {"is_float32": True}, None),
        ("number", {"money_digits": 2}, None),
        ("number", {}, ColumnType("float", ",")),
        ("boolean", {}, None),
        ("local time", {}, None),
        ("zoned time", {}, None),
        ("local time", {}, ColumnType("date", day_first=True, missing=("9999-12-31",))),
        ("zoned time", {}, ColumnType("zoned_time")),
    ],
    ids=str,
)
def test_a_single_value_is_read_as_a_column_of_it_is(kind, more, written):
    is_time = kind.endswith("time")
    trained = TrainedType("c", kind, *((1.7e9, 1.72e9) if is_time else (0, 5)), **more)
    column = RawColumn("c", "numeric", is_time, written=written, trained=trained)
    reader = ValueReader(column)

    def outcome(read, value):
        try:
            return repr(float(read(value)))
        except ValueError as error:
            return str(error)

    with np.errstate(over="ignore"):
        for value in VALUES * 2:
            assert outcome(reader, value) == outcome(lambda own: column.read(as_column([own]))[0], value), value


@pytest.mark.parametrize(
    ("kind", "levels", "written"),
    [
        ("text", ["a b", "Oslo", "pad ", "true", "7", "007", "0123456789abcdef0123456789abcdef", "å"], None),
        ("text", ["a b", "Oslo", "true", "7"], ColumnType("text", missing=("NA",), plain_spaces=True)),
        ("text", ["true", "7"], ColumnType("text", respell=True)),
        ("number", ["-2", "3", "7", "7.5"], None),
        ("number", ["3", "7"], ColumnType("integer")),
    ],
    ids=str,
)
def test_a_single_level_is_coded_as_a_column_of_it_is(kind, levels, written):
    column = RawColumn("c", "nominal", written=written, trained=TrainedType("c", kind))
    column = column.with_training_values(pd.Series(levels, dtype="category"))
    coding = BoosterColumns({"c": "c"}, {"c": pd.CategoricalDtype(levels)})
    reader = ValueReader(column, partial(coding.numbers, "c"), coding.levels["c"])
    words = [
        "a b",
        "a  b",
        " Oslo",
        "oslo",
        "pad",
        "TRUE",
        "NA",
        "7.0",
        "a\u030a",
        "new-1",
        "01234567-89AB-cdef-0123-456789abcdef",
    ]
    with warnings.catch_warnings(action="ignore"):
        for value in [*levels, *words, 7, 7.0, 7.5, -2, 99, True, None]:
            expected = coding.numbers("c", pd.Series(column.read(as_column([value]))))[0]
            assert reader(value) == pytest.approx(expected, nan_ok=True), value
