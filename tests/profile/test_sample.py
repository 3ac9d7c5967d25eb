"""Samples are bounded, keep related rows together, and do not depend on how the table is stored."""

import numpy as np
import pandas as pd
import pytest

from mcpbench import seeds
from mcpbench.profile import sample as sample_module
from mcpbench.profile.sample import Draw
from mcpbench.sources import parquet
from mcpbench.utils.shuffle import uniform
from tests.profile.helpers import sampler_of


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    rows = 5000
    return pd.DataFrame(
        {
            "who": pd.Series(rng.integers(400, size=rows)).map("p{}".format),
            "x": np.where(rng.random(rows) < 0.1, np.inf, rng.normal(size=rows)),
            "y": np.where(rng.random(rows) < 0.05, np.nan, rng.normal(size=rows)),
        }
    )


def drawn(frame, draw, **settings):
    with sampler_of(frame, **settings) as (sampler, columns):
        return sampler.draw([Draw(50), draw], columns).load(1)


def test_single_rows_are_those_with_the_lowest_priorities(frame):
    sample = drawn(frame, Draw(300))
    usable = np.flatnonzero(frame.y.notna())
    expected = np.sort(usable[np.argsort(uniform(usable, seeds.key(0, "profile groups")))[:300]])
    assert sample.position.tolist() == expected.tolist()
    rows = frame.iloc[expected]
    assert sample.y.tolist() == rows.y.tolist()
    np.testing.assert_array_equal(sample.columns["x"], rows.x.replace(np.inf, np.nan))
    assert [sample.levels["who"][code - 1] for code in sample.columns["who"]] == rows.who.tolist()


def test_groups_are_drawn_whole_up_to_their_cap(frame):
    sample = drawn(frame, Draw(600, 12, ("who",)))
    sizes = frame.who.iloc[sample.position].value_counts()
    whole = frame.dropna(subset="y").who.value_counts()[sizes.index].clip(upper=12)
    assert len(sample) == 600
    assert (sizes != whole).sum() <= 1  # the last group may be cut short


@pytest.mark.parametrize("draw", [Draw(300), Draw(300, 10), Draw(300, 5, ("who",))])
def test_spans_batches_and_column_groups_change_nothing(frame, draw, monkeypatch):
    whole = drawn(frame, draw)
    write = pd.DataFrame.to_parquet
    scan = sample_module.scan
    monkeypatch.setattr(
        pd.DataFrame, "to_parquet", lambda *args, **options: write(*args, row_group_size=700, **options)
    )
    monkeypatch.setattr(parquet, "SPAN_ROWS", 1000)
    monkeypatch.setattr(sample_module, "GROUPED_COLUMNS", 1)
    monkeypatch.setattr(sample_module, "scan", lambda span, columns: scan(span, columns, 256))
    parts = drawn(frame, draw)
    assert parts.position.tolist() == whole.position.tolist()
    assert parts.levels == whole.levels
    np.testing.assert_equal(parts.columns, whole.columns)


def test_the_seed_decides_the_rows(frame):
    assert len(set(drawn(frame, Draw(300)).position) & set(drawn(frame, Draw(300), seed=1).position)) < 60
