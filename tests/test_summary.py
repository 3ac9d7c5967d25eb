import json
from pathlib import Path

from mcpbench.stats.scores import Rules
from mcpbench.summary import Details, Summary, completed, empty_summary

STORED = Path(__file__).parent / "formats/1/summary.json"


def test_a_released_summary_is_completed_and_loses_nothing():
    stored = json.loads(STORED.read_text())
    assert "started" not in stored["details"]
    summary = completed(stored)
    assert set(summary) == set(Summary.__annotations__)
    assert set(summary["details"]) == set(Details.__annotations__)
    assert summary["details"]["started"] is None
    assert all(summary[key] == value for key, value in stored.items() if key != "details")
    assert all(summary["details"][key] == value for key, value in stored["details"].items())
    assert stored == json.loads(STORED.read_text())


def test_empty_summaries_share_nothing():
    one, other = (empty_summary("error", Rules(False), {"kind": "blocked", "blocks": 2}) for _ in range(2))
    one["details"]["plan"].append("a reason")
    assert other["details"]["plan"] == []
