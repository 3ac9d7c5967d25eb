from mcpbench.report.history import changes

MONDAY = {"run": "mon", "finished": "2025-01-06T02:00:00", "metric": "error", "means": {"a": 0.15, "b": 0.17}}
MONDAY |= {"best": ["a"], "recommended": "a", "features": {"a": ["x", "y"], "b": ["x", "y"]}, "from_final": False}


def test_one_run_has_no_changes():
    assert changes([]) == changes([MONDAY]) == []


def test_scores_the_best_set_and_features_move():
    tuesday = MONDAY | {"run": "tue", "means": {"a": 0.18, "b": 0.16}, "best": ["b"], "recommended": "b"}
    tuesday["features"] = {"a": ["x", "z"], "b": ["x", "z"]}
    assert changes([MONDAY, tuesday]) == [
        "tue: The recommendation changed from a to b.",
        "tue: b joined and a left the best set.",
        "tue: In error rate, b fell from 17.00% to 16.00% and a rose from 15.00% to 18.00%.",
        "tue: The selected features of a and b gained z, and lost y.",
    ]


def test_another_question_is_named_and_is_no_change_of_mind():
    inputs = {"path": "eu.parquet", "content": "1", "columns": "1", "rows": "1", "algorithms": {"a": "1", "b": "1"}}
    before = MONDAY | {"inputs": inputs}
    after = before | {"run": "tue", "best": ["b"], "recommended": "b"}
    for change, said in (
        ({"means": {"b": 0.17, "c": 0.3}}, "adds c and has no score for a"),
        ({"inputs": inputs | {"path": "us.csv", "content": "2"}}, "read another table (us.csv, not eu.parquet)"),
        ({"inputs": inputs | {"columns": "2"}}, "has other features"),
        ({"inputs": inputs | {"rows": "2"}}, "has other settings under data"),
        ({"inputs": inputs | {"algorithms": {"a": "1", "b": "2"}}}, "has other settings for b"),
    ):
        lines = changes([before, after | change])
        assert lines[0] == f"tue: This run differs from mon: it {said}."
        assert "recommendation changed" not in " ".join(lines)
    for same in ({"content": "grown"}, {"path": "moved.parquet"}):
        assert changes([before, after | {"inputs": inputs | same}])[0] == "tue: The recommendation changed from a to b."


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


def test_a_final_is_not_compared_with_blocks():
    tuesday = MONDAY | {"run": "tue", "means": {"a": 0.1, "b": 0.12}, "from_final": True}
    text = " ".join(changes([MONDAY, tuesday]))
    assert "it was decided at full size" in text and "not compared" in text and "fell" not in text
    assert "a fell from 10.00% to 9.00%" in " ".join(changes([tuesday, tuesday | {"means": {"a": 0.09, "b": 0.12}}]))
