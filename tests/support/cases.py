"""Split a test's cases between `make quick` and `make test`."""

import pytest


def slow_except(cases, *quick, unpack=False):
    """Mark each case as slow, except those that `quick` names: by key for a dict of cases, otherwise by index.

    With `unpack`, each case is a tuple of several parameters.
    """
    keys = list(cases) if isinstance(cases, dict) else range(len(cases))
    assert set(quick) <= set(keys)
    return [
        pytest.param(*(case if unpack else [case]), marks=() if key in quick else pytest.mark.slow)
        for key, case in zip(keys, cases, strict=True)
    ]
