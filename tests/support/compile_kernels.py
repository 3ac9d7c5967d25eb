"""Fill numba's cache once, so that the tests' many processes do not each compile the same kernels."""

import mcpbench
from tests.support.tables import table

X = table(300)
y = X.pop("y")
for name in mcpbench.__all__:
    if name.endswith("Classifier"):
        getattr(mcpbench, name)().fit(X, y).predict_proba(X)
mcpbench.RandomizationSelector(n_permutations=99).fit(X, y)
