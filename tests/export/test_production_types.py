"""An exported model gets in production what it got in training, or raises an error that names the column."""

import datetime
import io
import json
import pickle
import uuid
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import mcpbench
from tests.export.test_model import QUICK, ROWS, Keeps, cycle, kept
from tests.support.postgres import PASSWORD, connect, postgres_server

pytestmark = [pytest.mark.filterwarnings("ignore:The default"), pytest.mark.xdist_group("production types")]

IDS = [uuid.UUID(int=number) for number in (1, 2**127 + 12345, 2**100 + 39)]
LOCAL = pd.Series(pd.date_range("2023-11-05 07:30:00.250", periods=ROWS, freq="31h")).mask(np.arange(ROWS) == 3)
FRAME = pd.DataFrame(
    {
        "local": LOCAL,
        "zoned": LOCAL.dt.tz_localize("Asia/Tokyo"),
        "day": LOCAL.dt.date,
        "born": pd.date_range("1950-01-01", periods=ROWS, freq="90D"),
        "opened": pd.to_datetime(cycle("2020-01-01", "2021-06-01")),
        "month": pd.period_range("2020-01", periods=ROWS, freq="M"),
        "took": pd.to_timedelta(cycle(90, None, 4000), unit="s"),
        "clock": cycle(datetime.time(10, 30), datetime.time(23, 0, 5)),
        "flag": cycle(True, None, False),
        "member": cycle(True, False, False),
        "ratio": np.array(cycle(0.1, 0.7, 2.5), np.float32),
        "rate": cycle(1.5, 2.0, 0.25, 1e20),
        "store": cycle(7, 12, 2**60 + 1),
        "zip": cycle("01234", "00501", "90210"),
        "code": cycle("ab  ", "abcd", "c   "),
        "id": cycle(*IDS),
        "key": cycle(*map(str, IDS)),
        "town": cycle("Oslo", "Bergen", None),
        "note": cycle("a\rb", "c\nd", '"', "", " ", "\x00", "nan", "b'x'"),
        "band": pd.cut(cycle(1, 15, 25), [0, 10, 20, 30]),
        "y": cycle("a", "b"),
    }
)


@pytest.fixture(scope="module")
def model(in_process, tmp_path_factory):
    out = tmp_path_factory.mktemp("types") / "run"

    def run(*arguments, **settings):
        return mcpbench.run(*arguments, scheduler=in_process, no_prefect=True, out=out, **settings)

    return pickle.loads(pickle.dumps(kept(run, FRAME, categorical=["opened", "member", "rate", "store", "id"])))


def through_json(column, **options):
    return pd.Series(json.loads(column.to_json(orient="values", **options)))


def to_bytes(column):
    return column.map(lambda value: uuid.UUID(str(value)).bytes)


TIME_FORMS = {
    "to_json": through_json,
    "to_json in ISO": lambda column: through_json(column, date_format="iso"),
    "int64": lambda column: column.astype("int64"),
    "nanoseconds": lambda column: column.dt.as_unit("ns").astype("int64"),
    "text": lambda column: column.astype(str),
}
SAME = [
    *((name, form, make) for name in ("local", "zoned", "opened") for form, make in TIME_FORMS.items()),
    ("zoned", "another zone", lambda column: column.dt.tz_convert("America/Lima")),
    ("day", "to_json", through_json),
    ("day", "days", lambda column: pa.array(column).cast(pa.int32()).to_pandas()),
    ("day", "timestamps", pd.to_datetime),
    ("born", "to_json in ISO", TIME_FORMS["to_json in ISO"]),
    ("month", "timestamps", lambda column: column.dt.to_timestamp()),
    ("took", "to_json in ISO", TIME_FORMS["to_json in ISO"]),
    ("clock", "to_json", through_json),
    *((name, "numbers", lambda column: column.astype(float)) for name in ("flag", "member")),
    *((name, "text", lambda column: column.map({True: "True", False: "f"})) for name in ("flag", "member")),
    ("ratio", "float64", lambda column: column.astype(str).astype(float)),
    ("rate", "decimals", lambda column: column.map(lambda value: Decimal(f"{value:.2f}"))),
    ("rate", "text", lambda column: column.map("{:.2f}".format)),
    ("store", "text", lambda column: column.astype(str)),
    ("store", "decimals", lambda column: column.map(Decimal)),
    ("zip", "numbers", lambda column: column.astype(int)),
    ("zip", "floats", lambda column: column.astype(float)),
    ("code", "no padding", lambda column: column.str.rstrip()),
    *((name, "text", lambda column: column.astype(str).str.upper()) for name in ("id", "key")),
    *((name, "bytes", to_bytes) for name in ("id", "key")),
    ("key", "objects", lambda column: column.map(uuid.UUID)),
    ("town", "categories", lambda column: pd.Categorical(column, ["Tromsø", "Oslo", "Bergen"], ordered=True)),
    ("town", "bytes", lambda column: column.map(lambda text: bytearray(text.encode()), na_action="ignore")),
    ("band", "text", lambda column: column.astype(str)),
]


def test_the_training_frame_is_read_as_it_was(model):
    pd.testing.assert_frame_equal(model.features(FRAME), model.estimator.X_)


@pytest.mark.parametrize(("name", "form", "make"), SAME, ids=[f"{name} as {form}" for name, form, _ in SAME])
def test_another_form_of_a_value_is_the_same_value(model, name, form, make):
    given, expected = FRAME.assign(**{name: make(FRAME[name])}), model.estimator.X_[name]
    pd.testing.assert_series_equal(model.features(given)[name], expected, check_exact=True)
    assert model.features(given[2:3])[name].astype(object).equals(expected[2:3].reset_index(drop=True).astype(object))


REFUSED = [
    ("zoned", lambda column: column.dt.tz_localize(None), "with a time zone in training, and now .* no time zone"),
    ("zoned", lambda column: column.dt.strftime("%Y-%m-%d %H:%M"), "no time zone"),
    ("zoned", lambda column: [column[0], *column[1:].dt.tz_localize(None)], "no time zone"),
    ("local", lambda column: column.dt.tz_localize("Asia/Tokyo"), "no time zone in training"),
    ("local", lambda column: column.dt.strftime("%Y-%m-%dT%H:%M+09:00"), "no time zone in training"),
    ("local", lambda column: column.dt.strftime("%d/%m/%Y"), "not in ISO form"),
    ("local", lambda column: column.dt.strftime("%Y%m%d").astype(float), "unit cannot be told"),
    ("born", through_json, "unit cannot be told"),
    ("took", through_json, "held durations in training, and now holds numbers"),
    ("clock", lambda column: 1030, "held times of day in training"),
    ("flag", lambda column: "maybe", "now holds 'maybe'"),
    ("flag", lambda column: 2, "now holds '2'"),
    ("ratio", lambda column: FRAME["local"], "held numbers in training, and now holds dates"),
    ("store", lambda column: column.astype(float), "lost their last digits"),
    ("town", lambda column: column.astype("category").cat.codes, "held text in training, and now holds numbers"),
    ("town", lambda column: b"\x02\xff\x00", "now holds bytes"),
    ("town", lambda column: [["Oslo"]] * ROWS, "lists or records"),
]


@pytest.mark.parametrize(("name", "make", "cause"), REFUSED, ids=[f"{name}: {cause}" for name, _, cause in REFUSED])
def test_a_form_that_could_be_misread_is_refused(model, name, make, cause):
    with pytest.raises(ValueError, match=f"The column '{name}' .*{cause}"):
        model.predict(FRAME.assign(**{name: make(FRAME[name])}))


def test_a_new_level_is_still_only_new(model):
    new = {"key": uuid.UUID(int=5), "id": uuid.UUID(int=5).bytes, "zip": 77, "store": "none", "code": "AB  "}
    features = model.features(FRAME[:1].assign(**new))
    assert all(features[name][0] not in model.estimator.X_[name].cat.categories for name in new)
    assert features[list(new)].notna().all(axis=None)
    assert model.features(FRAME[:2].assign(rate=["1.50", "none"]))["rate"].tolist() == ["1.5", "none"]


def test_times_of_a_text_file(run, tmp_path):
    FRAME[["local", "zoned", "member", "y"]].to_csv(tmp_path / "t.csv", index=False)
    model = kept(run, tmp_path / "t.csv", final=False)
    written = pd.read_csv(tmp_path / "t.csv").assign(member=FRAME["member"].astype(int).astype(str))
    for frame in (written, FRAME, pd.read_json(io.StringIO(FRAME[list(written)].to_json()), convert_dates=False)):
        pd.testing.assert_frame_equal(model.features(frame), model.estimator.X_, check_exact=True)
    for name, other in (("local", "zoned"), ("zoned", "local")):
        with pytest.raises(ValueError, match=f"The column '{name}' held .* time zone"):
            model.predict(written.assign(**{name: written[other]}))


def query(*more):
    columns = [
        f"(array[{', '.join(repr(str(one)) for one in IDS)}])[n % 3 + 1]::uuid as id",
        "(array['ab', 'abcd', 'c'])[n % 3 + 1]::char(4) as code",
        "(n * 0.25)::numeric(8, 2) as price",
        "n * interval '90 seconds' + (n % 3) * interval '1 month' as wait",
        "timestamptz '2024-01-01 00:00:00+01' + n * interval '1 hour' as seen",
        "date '2024-01-01' + n::int as due",
        "n % 5 = 0 as flag",
        *more,
        "n % 2 as y",
    ]
    return f"select {', '.join(columns)} from generate_series(1, {ROWS}) as numbers(n) order by n"


def trained_on(run, path, sql):
    algorithms = {"keeps": {"estimator": Keeps(), "preprocess": "none"}, "linear": "linear"}
    config = {"data": {"path": path, "query": sql, "target": "y"}, "algorithms": algorithms, "final": False} | QUICK
    return run(config).model("keeps")


def test_columns_as_duckdb_returns_them(run, tmp_path):
    duckdb.connect(path := str(tmp_path / "shop.duckdb")).close()
    model = trained_on(run, path, query())
    for frame in (duckdb.sql(query()).df(), duckdb.sql(query()).to_arrow_table().to_pandas()):
        pd.testing.assert_frame_equal(model.features(frame), model.estimator.X_, check_exact=True)
    refuses_an_interval_as_a_bare_number(model, duckdb.sql(query()).df())


def refuses_an_interval_as_a_bare_number(model, frame):
    """`to_json` writes milliseconds, and training had seconds."""
    with pytest.raises(ValueError, match="'wait' held durations in training, and now holds numbers"):
        model.predict(frame.assign(wait=90_000))


def test_columns_as_adbc_returns_them(run, monkeypatch):
    sql = query("(n * 1.5)::money as fee", "(nullif(n, 9) * 1.25)::money as tip")
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    with postgres_server() as address:
        model = trained_on(run, address, sql)
        with connect(address) as connection, connection.cursor() as cursor:
            cursor.execute(sql)
            table = cursor.fetch_arrow_table()
    frame, expected = table.to_pandas(), model.estimator.X_
    assert (frame["fee"][0], expected["fee"][0], frame["code"][0]) == (150, 1.5, "abcd")
    as_amounts = frame.assign(fee=expected["fee"], tip=expected["tip"])
    for given in (frame, table.to_pandas(types_mapper=pd.ArrowDtype), as_amounts):
        pd.testing.assert_frame_equal(model.features(given), expected, check_exact=True)
    refuses_an_interval_as_a_bare_number(model, frame)
    assert model.features(frame[:1].assign(tip=5.0))[["fee", "tip"]].iloc[0].tolist() == [1.5, 5]
    with pytest.raises(ValueError, match=r"'tip' held money .* amounts or cents"):
        model.predict(frame[100:])  # a gap elsewhere made its cents floats
