import gzip
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

from mcpbench import limits
from mcpbench.errors import InputError
from mcpbench.score_tables import sheet
from mcpbench.score_tables.column_names import direction_by_name
from mcpbench.score_tables.read import read_scores

VALUES = np.random.default_rng(0).uniform(0.1, 0.3, (3, 12))
NAMES = ("forest", "linear", "tree")
WIDE = pd.DataFrame(VALUES.T, columns=NAMES, index=pd.Index(range(1, 13), name="block"))
LONG = WIDE.reset_index().melt("block", var_name="algorithm", value_name="error")[["algorithm", "block", "error"]]
TEXT = LONG.to_csv(index=False, lineterminator="\n")
SMALL = "algorithm,block,error\na,1,0.1\na,2,0.2\nb,1,0.3\nb,2,0.4\n"


def saved(folder, content, name="s.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def assert_clean(table, column):
    assert (table.names, table.column) == (NAMES, column)
    assert table.train_labels == table.test_labels
    np.testing.assert_array_equal(table.values, VALUES)


LONG_FORMS = {
    "clean": TEXT,
    "shuffled": LONG.sample(frac=1, random_state=0)[["error", "block", "algorithm"]].to_csv(index=False),
    "row index": LONG.to_csv(),
    "other names": TEXT.replace("algorithm,block", " Model , FOLD "),
    "unknown block name": TEXT.replace("block", "round"),
    "decimal commas": LONG.to_csv(sep=";", decimal=",", index=False),
    "utf-16": TEXT.replace(",", "\t").encode("utf-16"),
    "title and padding": "Results, final\n\n" + TEXT.replace(",", " , ").replace("\n", "\r\n"),
    "windows": ("Résultats\n" + TEXT).encode("cp1252"),
    "totals": TEXT + "Total,,7.2\n",
    "extra columns": LONG.assign(fit_time=1.5, remarks="ok").to_csv(index=False),
    "paired train and test": LONG.rename(columns={"block": "train"}).assign(test=LONG.block + 50).to_csv(index=False),
}
WIDE_FORMS = {
    "labelled": WIDE.to_csv(),
    "bare": WIDE.to_csv(index=False),
    "reversed": WIDE.iloc[::-1, ::-1].to_csv(),
    "unnamed index": WIDE.rename_axis(None).to_csv(),
    "pandas index": WIDE.rename_axis("Unnamed: 0").to_csv(),
    "counter": WIDE.rename_axis("round").to_csv(),
    "years": WIDE.set_axis(pd.Index(range(2001, 2013), name="year")).to_csv(),
    "words": WIDE.set_axis(pd.Index([f"site {i}" for i in range(12)], name="where")).to_csv(),
    "repeats and folds": WIDE.assign(repeat=np.arange(12) // 4, fold=np.arange(12) % 4).to_csv(index=False),
    "remarks": WIDE.assign(remarks="checked").to_csv(index=False),
    "mean row": WIDE.to_csv() + "Mean,0.2,0.2,0.2\n",
    "a row for each algorithm": WIDE.T.add_prefix("fold ").rename_axis("model").to_csv(),
    "unnamed rows of algorithms": WIDE.T.add_prefix("fold ").to_csv(),
    "rows of algorithms with means": WIDE.T.add_prefix("fold_").assign(mean=WIDE.mean()).rename_axis("name").to_csv(),
    "grid search": WIDE.T.add_prefix("split").add_suffix("_test_score").rename_axis("params").to_csv(),
    "more summaries": WIDE.to_csv() + "".join(f"{row},0.2,0.2,0.2\n" for row in ("Avg.", "Std Dev", "Mean rank:")),
    "described": pd.concat([WIDE, WIDE.describe()]).to_csv(),
}


@pytest.mark.parametrize("form", LONG_FORMS)
def test_long_forms(tmp_path, form):
    assert_clean(read_scores(saved(tmp_path, LONG_FORMS[form])), "error")


@pytest.mark.parametrize("form", WIDE_FORMS)
def test_wide_forms(tmp_path, form):
    assert_clean(read_scores(saved(tmp_path, WIDE_FORMS[form])), None)


def test_frames_parquet_and_compressed_text(tmp_path):
    LONG.to_parquet(tmp_path / "s.parquet")
    packed = saved(tmp_path, gzip.compress(TEXT.encode()), "s.csv.gz")
    indexed = LONG.set_index(["algorithm", "block"])
    for source in (LONG, LONG.sample(frac=1, random_state=1), indexed, tmp_path / "s.parquet", packed):
        assert_clean(read_scores(source), "error")
    for source in (WIDE, WIDE.reset_index(drop=True), LONG.pivot(index="block", columns="algorithm")):
        assert_clean(read_scores(source), None)


def test_crossed_table_long_or_wide():
    values = np.arange(12).reshape(2, 3, 2) / 7
    index = pd.MultiIndex.from_product(
        [["a", "b"], ["r1", "r2", "r10"], ["c1", "c2"]], names=["algorithm", "train", "test"]
    )
    long = pd.Series(values.ravel(), index, name="AUC")
    for frame in (long.reset_index().iloc[::-1], long.unstack("algorithm")):
        table = read_scores(frame)
        assert (table.train_labels, table.test_labels) == (("r1", "r2", "r10"), ("c1", "c2"))
        np.testing.assert_array_equal(table.values, values)


def test_percent_signs_are_read_and_never_rescaled(tmp_path):
    table = read_scores(saved(tmp_path, "a;b\n15,5 %;20%\n16%;21,25%\n"))
    assert table.values.tolist() == [[15.5, 16], [20, 21.25]]


def test_workbook_with_a_notes_sheet_an_offset_table_and_percent_format(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Exported", 2024])
    page = book.create_sheet("Scores")
    for row in ([], [None, "Results"], [None, "Fold", "a", "b"], [None, 1, 0.15, "0.25"], [None, 2, 0.125, 0.5]):
        page.append(row)
    page["C4"].number_format = "0.0%"
    book.save(tmp_path / "s.xlsx")
    table = read_scores(tmp_path / "s.xlsx")
    assert (table.names, table.values.tolist()) == (("a", "b"), [[0.15, 0.125], [0.25, 0.5]])
    message = " ".join(notice.message for notice in table.notices)
    assert "only the sheet 'Scores'" in message
    assert "15% is 0.15" in message


def test_a_runs_own_scores_give_its_metric(tmp_path):
    scores = LONG.rename(columns={"block": "train", "error": "value"})
    scores = scores.assign(test=scores.train, train_rows=100, metric="error", fit_seconds=0.5, predict_seconds=0.1)
    path = tmp_path / "tables" / "scores.parquet"
    path.parent.mkdir()
    pd.concat([scores.assign(metric="brier", value=0.5), scores]).to_parquet(path, index=False)
    with pytest.raises(InputError, match="several metrics: 'brier', 'error'"):
        read_scores(path)
    (tmp_path / "summary.json").write_text(json.dumps({"metric": "error"}))
    assert_clean(read_scores(path), "error")
    assert_clean(read_scores(scores), "error")


def test_names_that_differ_only_by_case_are_pointed_out(tmp_path):
    [notice] = read_scores(WIDE.rename(columns={"forest": "Tree"})).notices
    assert notice.code == "similar_labels"
    assert "'Tree', 'tree'" in notice.message
    with pytest.raises(InputError, match=r"'A', 'a' differ only by case.*scores are missing"):
        read_scores(saved(tmp_path, SMALL.replace("a,2", "A,2")))


def test_a_transposed_frame_is_not_read_as_a_comparison_of_its_blocks():
    with pytest.raises(InputError, match="may be blocks or algorithms"):
        read_scores(WIDE.T)
    assert_clean(read_scores(WIDE.T.rename_axis("algorithm")), None)


def test_percentages_beside_fractions_are_pointed_out():
    [notice] = read_scores(WIDE.assign(tree=WIDE.tree * 100)).notices
    assert "'tree' look like percentages" in notice.message


def test_algorithms_may_have_awkward_names():
    names = ["mean", "model", "time series forest"]
    assert list(read_scores(WIDE.set_axis(names, axis=1)).names) == names
    assert len(read_scores(WIDE.add_suffix("_error")).names) == 3
    assert len(read_scores(WIDE.set_axis(names[::-1], axis=1)).names) == 3
    assert read_scores(LONG.replace({"tree": "mean", "linear": "None"})).names == ("None", "forest", "mean")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SMALL.replace("b,2,0.4\n", ""), "missing the score of 'b' on block '2'"),
        (SMALL.replace("0.4", "NaN"), "missing the score of 'b' on block '2'"),
        (SMALL + "a,2,0.2\n", "'a' on block '2' is repeated, on line 3 and line 6"),
        (SMALL.replace("0.4", "failed"), "'b' on block '2' is 'failed', on line 5"),
        (SMALL.replace("0.4", "inf"), "finite number"),
        (SMALL.replace("0.4", "40%"), "'40%' on line 5 of s.csv has a % sign and '0.1' on line 2 has none"),
        (SMALL.replace("0.4", '"0,4"'), "different decimal marks"),
        (SMALL.replace("b,2", ",2"), "no 'algorithm' on line 5"),
        (SMALL.split("\n", 1)[1], "no header"),
        ("a;b\n1.234;2.345\n3.456;4.567\n", "'1.234' on line 2 of s.csv may have a decimal mark"),
        ("a;b\n15,2;15.231\n14,1;16,5\n", "'15.231' on line 2 of s.csv may have a decimal mark"),
        ("algorithm,block,error\n", "no scores"),
        ("algorithm,block,error\na,1,0.1\nb,1,0.2\n", "one block only"),
        ("algorithm,block,error\na,1,0.1\na,2,0.2\n", "'a' only"),
        ("block,a\n1,0.1\n2,0.2\n", "'a' only"),
        ("a\n0.1\n0.2\n", "at least two algorithms"),
        ("algorithm,train,test,e\n" + "".join(f"{a},1,{t},0.5\n" for a in "ab" for t in range(5)), "1 by 5"),
        ("algorithm,error\na,0.1\na,0.2\nb,0.3\nb,0.4\n", "no block column"),
        ("model,accuracy,f1\na,0.1,0.2\nb,0.3,0.4\n", "no block column"),
        ("algorithm,block,auc,f1\na,1,0.1,0.2\n", "several score columns: 'auc', 'f1'"),
        ("a,a,b\n0.1,0.2,0.3\n", "more than one column named 'a'"),
        ("a,,b\n0.1,0.2,0.3\n0.2,0.3,0.4\n", "Column 2 of s.csv has scores but no name"),
        ("block,a,b\n1,0.1,\n2,0.2,\n", "missing the score of 'b'"),
        ("size,a,b\n500,0.1,0.2\n500,0.2,0.3\n", "'size' of s.csv does not look like"),
        ("a,b,Mean\n0.1,0.3,0.2\n0.2,0.4,0.3\n", "'Mean' of s.csv does not look like"),
        ("Mean,a,b\n0.2,0.1,0.3\n0.3,0.2,0.4\n", "'Mean' of s.csv does not look like"),
        *(
            (f"{names}\n0.1,0.3,0.2\n0.2,0.4,0.3\n", f"'{odd}' of s.csv does not look like")
            for names, odd in [
                ("fit_time,test_score,train_score", "test_score"),
                ("accuracy,f1,roc_auc", "accuracy"),
                ("a,b,diff", "diff"),
                ("a,a_std,b", "a_std"),
                ("a,b,b_time", "b_time"),
                ("a_train,a_test,b_test", "a_test"),
            ]
        ),
        ("fold 1,fold 2\n0.1,0.3\n0.2,0.4\n", "may be blocks or algorithms"),
        (WIDE.to_csv() + "Mittelwert,0.2,0.2,0.2\n", "'Mittelwert' on line 14 of s.csv is among numbered blocks"),
        (pd.concat([WIDE, WIDE.agg(["mean", "std"])]).round(4).to_csv(index=False), "line 14 of s.csv are the means"),
        (SMALL.replace(",1,", ",train,").replace(",2,", ",test,"), "'test', 'train' rows"),
        (LONG.assign(error="0.1 ± 0.02", epochs=3).to_csv(), "several score columns: 'error', 'epochs'"),
    ],
)
def test_refusal_names_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_scores(saved(tmp_path, content))


def test_missing_and_damaged_files(tmp_path):
    for source, message in [
        (tmp_path / "none.csv", "no file"),
        (tmp_path, "is a folder"),
        (saved(tmp_path, TEXT, "s.xlsx"), "not an xlsx"),
        (saved(tmp_path, TEXT, "s.parquet"), "cannot be read as Parquet"),
        (VALUES, "not a ndarray"),
    ]:
        with pytest.raises(InputError, match=message):
            read_scores(source)


def test_limits(tmp_path, monkeypatch):
    for shape, what in [((2, limits.ALGORITHMS + 1), "algorithms"), ((limits.BLOCKS + 1, 2), "blocks")]:
        with pytest.raises(InputError, match=f"{what}, over the limit"):
            read_scores(pd.DataFrame(np.full(shape, 0.5)).add_prefix("m"))
    monkeypatch.setattr(sheet, "MOST_CELLS", 50)
    for source in (LONG, saved(tmp_path, TEXT)):
        with pytest.raises(InputError, match="over the limit of 50 cells"):
            read_scores(source)


def test_timings_are_not_taken_for_scores_that_cannot_be_read():
    frame = pd.DataFrame({"algorithm": list("aabb"), "block": [1, 2, 1, 2], "error": "0.1 ± 0.02", "seconds": 1.5})
    with pytest.raises(InputError, match="±"):
        read_scores(frame)


def test_only_a_known_column_name_gives_a_direction():
    names = ("Accuracy (%)", "ROC AUC", "RMSE", "tweedie_deviance(power=1.5)", "precision_at(share=0.1)", "score")
    assert [direction_by_name(name) for name in names] == [True, True, False, False, True, None]
