import pytest


def slow_except(cases, *quick):
    """Mark each of a test's cases as slow, apart from those listed. A tuple holds one case's several arguments."""
    assert all(case in cases for case in quick)
    return [
        pytest.param(*(case if isinstance(case, tuple) else [case]), marks=() if case in quick else pytest.mark.slow)
        for case in cases
    ]
