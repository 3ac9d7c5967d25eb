"""Spacing never makes a class. Case or a full stop does only if `data.labels` says so."""

import numpy as np
import pandas as pd
import pytest

from mcpbench.config.model import DataConfig
from mcpbench.errors import InputError
from mcpbench.sources.checks import target as target_checks
from mcpbench.sources.readers import open_source
from tests.support.cutting import assert_same, blocks_of, counts_of, in_parts, people, with_column, write, write_parts

CLEAN = people()
SPACED = {"yes": ["yes ", " yes", "yes\xa0"], "no": ["no  "]}
CASED = {"yes": ["Yes", "yes ", "YES."], "no": ["no."]}
REFUSAL = r"'YES\.', 'Yes', 'yes'.*--labels merge.*--labels exact.*data\.labels"


def respelled(spellings):
    """The clean table with every third label spelt in another way."""
    labels = CLEAN["y"].to_pylist()
    for row in range(0, len(labels), 3):
        others = spellings[labels[row]]
        labels[row] = others[row // 3 % len(others)]
    return with_column(CLEAN, "y", labels)


def saved(folder, table, kind):
    if kind == "parquet":
        return write_parts(folder, in_parts(table, 3))
    table.to_pandas().to_csv(path := folder.with_suffix(".csv"), index=False)
    return path


@pytest.mark.parametrize("kind", ["parquet", pytest.param("csv", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("spellings", "labels"), [(SPACED, None), (SPACED, "exact"), (CASED, "merge")])
def test_spellings_of_one_class_give_the_clean_blocks(tmp_path, kind, spellings, labels):
    blocks = blocks_of(saved(tmp_path / "typed", respelled(spellings), kind), labels=labels)
    assert blocks.schema.classes == ("no", "yes")
    assert_same(blocks, blocks_of(saved(tmp_path / "clean", CLEAN, kind)))


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_case_or_a_full_stop_is_refused_before_any_worker_starts(tmp_path, kind):
    path = saved(tmp_path / "typed", respelled(CASED), kind)
    with pytest.raises(InputError, match=REFUSAL):
        open_source(DataConfig(path=str(path), target="y"))


def test_a_spelling_past_the_first_rows_is_refused_too(tmp_path, monkeypatch):
    monkeypatch.setattr(target_checks, "SAMPLE_ROWS", 20)
    path = write(tmp_path / "t.parquet", with_column(CLEAN, "y", [*CLEAN["y"].to_pylist()[:-2], "Yes", "YES."]))
    open_source(DataConfig(path=str(path), target="y"))
    with pytest.raises(InputError, match=REFUSAL):
        counts_of(path)


def test_exact_keeps_two_vowels_apart(tmp_path):
    path = write(tmp_path / "t.parquet", with_column(CLEAN, "y", ["hid", "hId", "hId ", "had"] * 50))
    assert counts_of(path, labels="exact").class_counts == {"hId": 100, "had": 50, "hid": 50}


def test_weights_are_added_up_by_class(tmp_path):
    weights = np.arange(1.0, 201)
    path = write(tmp_path / "t.parquet", with_column(respelled(CASED), "w", weights))
    expected = pd.Series(weights).groupby(CLEAN["y"].to_pylist()).sum().to_dict()
    assert counts_of(path, labels="merge", weight="w").weights.by_label == expected


def test_one_class_in_two_spellings_leaves_nothing_to_predict(tmp_path):
    path = write(tmp_path / "t.parquet", with_column(CLEAN, "y", ["yes", "yes "] * 100))
    with pytest.raises(InputError, match="only one value, 'yes'"):
        counts_of(path)


def test_true_and_false_in_a_text_file_may_have_any_case(tmp_path):
    path = saved(tmp_path / "t", with_column(CLEAN, "y", ["True", "TRUE", "false", "False"] * 50), "csv")
    assert counts_of(path).class_counts == {"false": 100, "true": 100}
