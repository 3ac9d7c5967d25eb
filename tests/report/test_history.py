from mcpbench.report.history import changes

MONDAY = {"run": "mon", "finished": "2025-01-06T02:00:00", "metric": "error", "means": {"a": 0.15, "b": 0.17}}
MONDAY |= {"best": ["a"], "recommended": "a", "features": {"a": ["x", "y"], "b": ["x", "y"]}}


def test_one_run_has_no_changes():
    assert changes([]) == changes([MONDAY]) == []


def test_scores_the_best_set_and_features_move():
    tuesday = MONDAY | {"run": "tue", "means": {"a": 0.18, "b": 0.16, "c": 0.3}, "best": ["b"], "recommended": "b"}
    tuesday["features"] = {"a": ["x", "z"], "b": ["x", "z"]}
    assert changes([MONDAY, tuesday]) == [
        "tue: The recommendation changed from a to b.",
        "tue: b joined and a left the best set.",
        "tue: New: c.",
        "tue: In error rate, b fell from 17.00% to 16.00% and a rose from 15.00% to 18.00%.",
        "tue: The selected features of a and b gained z, and lost y.",
    ]


def test_a_steady_run_says_so():
    assert changes([MONDAY, MONDAY | {"run": "tue"}]) == [
        "tue: The recommendation is still a, and the best set is unchanged.",
        "tue: No algorithm's error rate moved.",
        "tue: The selected features are unchanged.",
    ]


def test_scores_in_different_metrics_are_not_compared():
    text = " ".join(changes([MONDAY, MONDAY | {"metric": "roc_auc", "means": {"a": 0.9, "b": 0.8}}]))
    assert "The metric changed from error to roc_auc" in text
    assert "rose" not in text


def test_rates_that_were_given_in_percent_are_not_scaled_again():
    before = MONDAY | {"metric": "balanced_error", "means": {"a": 15.0}}
    assert "a rose from 15.00 to 16.00." in " ".join(changes([before, before | {"means": {"a": 16.0}}]))
