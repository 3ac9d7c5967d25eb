import numpy as np
import pytest
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

from mcpbench.portable import encoders
from tests.support.tables import table


@pytest.mark.parametrize("cells", [150, 10**6], ids=["in chunks", "at once"])
@pytest.mark.parametrize("numbers", [make_pipeline(SimpleImputer(add_indicator=True), MinMaxScaler()), "passthrough"])
@pytest.mark.parametrize(("levels", "mode"), [(3, "always"), (40, "always"), (40, "never")])
def test_one_hot_equals_a_column_transformer(monkeypatch, cells, numbers, levels, mode):
    monkeypatch.setattr(encoders, "CELLS_AT_ONCE", cells)
    monkeypatch.setattr(encoders, "FITTED_CELLS", cells // 2)  # two of the three columns of numbers at a time
    X = table(400).drop(columns="y").assign(colour=np.arange(400) % levels).astype({"colour": "category"})
    X.loc[::7, "weak"], X.loc[::5, "noise"] = np.nan, 0
    twin = make_column_transformer(
        (numbers, make_column_selector(dtype_exclude="category")),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=mode == "always"), ["colour"]),
        sparse_threshold=0.5,
    )
    ours, theirs = (encoder.fit(X[:30]).transform(X) for encoder in (encoders.OneHot(numbers, mode), twin))
    assert sparse.issparse(ours) == sparse.issparse(theirs) == (levels == 40 and mode == "always")
    np.testing.assert_array_equal(*(sparse.csr_matrix(matrix).toarray() for matrix in (ours, theirs)))
