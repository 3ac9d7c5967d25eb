"""What differs in a large fit: its memory is estimated, its rows are narrow, and it predicts in batches."""

import numpy as np
import pytest

from mcpbench.evaluation import fit_unit
from mcpbench.evaluation.memory_use import MemoryUse
from mcpbench.partition.store import load
from mcpbench.utils.peak_memory import PeakMemory
from tests.support.tables import config, results, table


def test_a_peak_that_has_passed_is_measured():
    np.ones(30_000_000)
    peak = PeakMemory()
    np.ones(10_000_000)
    assert 70e6 < peak.growth() < 120e6


def test_a_fixed_cost_is_not_multiplied_by_the_rows():
    use = MemoryUse({1000: 501_000_000, 9000: 509_000_000}, row_bytes=80)
    assert use.at(1_009_000) - use.at(9000) == pytest.approx(1.15e9)
    assert use.at(use.rows_within(4e9)) == pytest.approx(4e9, rel=1e-4)
    assert use.at_most(1_009_000) > 50e9


def test_narrow_rows_and_batches_change_no_score(run, tmp_path, monkeypatch):
    frame = table().assign(count=np.arange(3000), large=2**30 + np.arange(3000) % 7)
    frame.to_parquet(path := tmp_path / "table.parquet")
    algorithms = {"lightgbm": {"params": {"n_estimators": 5}}, "linear": {}}
    settings = config(path, algorithms=algorithms, feature_tests=False, metric="roc_auc")
    usual = run(settings, blocks=2, split="random")
    for module in (load, fit_unit):
        monkeypatch.setattr(module, "LARGE_CELLS", 2000)
    types = []
    train = fit_unit.train
    monkeypatch.setattr(
        fit_unit, "train", lambda own, rows, *rest: types.append((own.name, rows.X.dtypes)) or train(own, rows, *rest)
    )
    assert results(run(settings, blocks=2, split="random", out=tmp_path / "large").tables) == results(usual.tables)
    narrow = {(name, *own.index[own == "float32"]) for name, own in types}
    assert narrow == {("",), ("linear",), ("lightgbm",), ("lightgbm", "count")}
