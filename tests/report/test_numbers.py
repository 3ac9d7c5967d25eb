import pytest

from mcpbench.report.numbers import Scale, duration, p_value


@pytest.mark.parametrize(
    ("metric", "values", "precision", "value", "text"),
    [
        ("error", [0.16], 0.005, 0.16471, "16.47%"),
        ("error", [0.0002], 0.00001, 0.000213, "0.021%"),
        ("error", [0.16], 0.005, 0.00001, "0.001%"),
        ("error", [0.0], 0.0, 0.0, "0.00%"),
        ("rmse", [45_231.7], 300, 45_231.7, "45,232"),
        ("rmse", [3e-12], 0, 3.21e-12, "3.21e-12"),
        ("r2", [0.71, 0.72, -4e18], 0.01, 0.71234, "0.7123"),
        ("r2", [0.71, 0.72, -4e18], 0.01, -4e18, "−4e+18"),
        ("roc_auc", [0.99991], 0.000004, 0.999912, "0.999912"),
        ("rmse", [1.0], 0, None, "–"),
    ],
)
def test_scores_keep_the_digits_that_matter(metric, values, precision, value, text):
    assert Scale.fitted(metric, values, precision=precision).score(value) == text


def test_p_is_never_zero():
    assert [p_value(p) for p in (0.0, 1e-300, 0.0001, 0.04809, 1.0)] == [
        "< 0.0001",
        "< 0.0001",
        "0.0001",
        "0.0481",
        "1",
    ]


def test_durations():
    written = [duration(seconds) for seconds in (0.00042, 0.0338, 0.9999, 12.34, 3600)]
    assert written == ["0.42 ms", "33.8 ms", "1 s", "12.3 s", "60 min"]
