"""A model file that any release exported loads, and predicts as it did. Never regenerate a fixture: add new ones."""

import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest

from mcpbench.algorithms.names import BOOSTERS

FILES = sorted((Path(__file__).parents[1] / "formats").glob("models-*/*.joblib"))


def test_every_expected_model_has_its_file():
    folders = {file.parent for file in FILES}
    assert folders
    for folder in folders:
        assert {file.stem for file in folder.glob("*.joblib")} == set(
            json.loads((folder / "expected.json").read_text())
        )


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_it_loads_and_predicts_the_same(file, tmp_path):
    expected = json.loads((file.parent / "expected.json").read_text())[file.stem]
    read = pd.read_csv if expected["rows"].endswith(".csv") else pd.read_parquet
    rows = read(file.parent / expected["rows"])
    joblib.dump(joblib.load(file), tmp_path / "saved again.joblib")
    for model in (joblib.load(file), joblib.load(tmp_path / "saved again.joblib")):
        assert model.predict(rows).tolist() == pytest.approx(expected["predict"])
        if "classes" in expected:
            assert model.classes_.tolist() == expected["classes"]
            assert model.predict_proba(rows) == pytest.approx(np.array(expected["predict_proba"]), abs=1e-6)
            if file.stem in BOOSTERS:
                bare = model.estimator.model_.predict_proba(model.features(rows))
                assert bare == pytest.approx(np.array(expected["predict_proba"]), abs=1e-6)
