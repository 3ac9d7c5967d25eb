"""Values that look like something else: spaces that do not break, serial dates, and columns that are no scores."""

import pandas as pd
import pyarrow as pa
import pytest

from mcpbench import InputError, analyze
from mcpbench.portable.text_formats import ColumnType, parse
from mcpbench.score_tables.read import read_scores
from tests.sources.csv.test_convert import read

SCORES = pd.DataFrame({"random forest": [0.81, 0.84, 0.83], "tree": [0.75, 0.77, 0.72]})


def test_a_no_break_space_makes_no_second_label(tmp_path):
    table, _ = read(tmp_path, "city,y\nNew York,a\nNew\xa0York,b\n\xa0New\u202fYork,a\n")
    assert table["city"].to_pylist() == ["New York"] * 3


def test_a_model_that_was_fitted_with_no_break_spaces_still_gets_them():
    assert parse(pa.array(["New\xa0York"]), ColumnType("text")).to_pylist() == ["New\xa0York"]


def test_a_no_break_space_makes_no_second_algorithm():
    scores = SCORES.rename_axis("fold").reset_index().melt("fold", var_name="algorithm", value_name="accuracy")
    scores.loc[1, "algorithm"] = "random\xa0forest"
    assert read_scores(scores).values.tolist() == SCORES.T.values.tolist()


def test_full_width_digits_are_numbers_but_superscripts_are_not(tmp_path):
    table, notices = read(tmp_path, "x,unit,y\n－１．２５,²,a\n0.5,³,b\n３,²,a\n")
    assert table.select(["x", "unit"]).to_pydict() == {"x": [-1.25, 0.5, 3], "unit": ["²", "³", "²"]}
    assert notices == []


def test_numbers_that_may_be_serial_dates_are_pointed_out(tmp_path):
    table, [notice] = read(tmp_path, "day,pay,y\n" + "".join(f"{45000 + i},{30000 + 999 * i},a\n" for i in range(30)))
    assert table["day"][0].as_py() == 45000
    assert notice.message.startswith("In 'day', the values were read as numbers. If they are serial dates")


@pytest.mark.parametrize(
    ("name", "values", "higher"),
    [
        ("footprint", [512.5, 498.25, 505.5], True),
        ("boosting", [82.5, 80.1, 81.7], True),
        ("learning_rate", [0.01, 0.02, 0.05], False),
        ("latency_ms", [0.11, 0.12, 0.15], False),
    ],
)
def test_a_column_of_other_numbers_does_not_win_a_wide_table(name, values, higher):
    with pytest.raises(InputError, match=f"'{name}'.*long form"):
        analyze(SCORES.assign(**{name: values}), higher_is_better=higher)


def test_a_model_that_diverged_is_only_the_worst():
    assert analyze(SCORES.assign(net=[512.5, 498.25, 505.5]), higher_is_better=False).summary["means"]["net"] > 500
