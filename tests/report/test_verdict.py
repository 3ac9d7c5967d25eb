import subprocess
import sys

import pytest

from mcpbench.commands.result import Result
from mcpbench.notices import Code, Notice
from mcpbench.report.numbers import Scale
from tests.report.cases import analysis, run
from tests.report.cases import verdict_lines as verdict

CLEAR = {"zeta": 0.15, "mid": 0.17, "alpha": 0.2}
CLOSE = {"zeta": 0.15, "mid": 0.1505, "alpha": 0.2}


def said(summary):
    return " ".join(verdict(summary))


def test_a_sole_winner_is_named_with_its_size_score_gap_and_confidence():
    lead, score, gap, scope, size, confidence = verdict(run(CLEAR))
    assert lead == "Ship zeta: it is the best of 3 algorithms."
    assert scope == "Holds for: Rows like these, with 1,000 training rows (1% of the table)."
    assert "15.00%" in score and "30.00%" in score
    assert "the nearest, mid, by 2.00 points (1." in gap
    assert size.startswith("This is for 1,000 training rows, 1% of the table.") and size.endswith("set final: true.")
    assert confidence == "Gaps are judged at 95% confidence, allowing for all 3 pairs."


def test_higher_is_better_turns_the_winner_and_keeps_the_gap_positive():
    summary = run(CLEAR, metric="roc_auc", higher=True, baseline=0.1)
    assert verdict(summary)[0].startswith("Ship alpha:")
    assert "alpha has a ROC AUC of 0.2000" in said(summary)
    assert "the nearest, mid, by 0.0300 (0.0" in said(summary)


@pytest.mark.parametrize("higher", [False, True])
def test_an_undecided_pair_has_no_winner_and_is_never_called_the_same(higher):
    means = {name: 0.5 - mean for name, mean in CLOSE.items()} if higher else CLOSE
    summary = run(means, higher=higher, baseline=0.1 if higher else 0.3)
    pair = next(pair for pair in summary["pairs"] if (pair["a"], pair["b"]) == ("mid", "zeta"))
    worse = pair["high"] if higher else -pair["low"]
    text = said(summary)
    assert text.startswith("Too close to call between zeta and mid. Use zeta, the leader.")
    assert f"it could lose at most {worse * 100:.2f} points" in text
    assert "settle" in text
    assert not any(word in text for word in ("same", "equivalent", " tie", "Ship"))


def test_with_a_margin_the_cheapest_equivalent_algorithm_ships():
    text = said(run(CLOSE, margin=0.01, seconds={"zeta": 3.0, "mid": 0.05, "alpha": 0.01}))
    assert text.startswith("Ship mid: it is the cheapest algorithm shown to be within 1 point of the best.")
    assert "zeta is ahead of it, but any gap is shown to be within 1 point, and mid is 60 times as fast" in text


def test_a_margin_too_narrow_to_show_anything_leaves_the_run_undecided():
    assert verdict(run(CLOSE, margin=0.0001))[0].startswith("Too close to call")


def test_equivalence_without_times_does_not_claim_to_be_cheapest():
    lead = verdict(analysis(CLOSE, margin=0.01))[0]
    assert lead == "Choose zeta: it has the best mean of the 2 algorithms shown to be within 0.01 of the best."


def test_identical_algorithms_tie():
    summary = run({"a": 0.15, "b": 0.15, "c": 0.2}, noise={"a": 0, "b": 0, "c": 0.004})
    assert verdict(summary)[0] == "A tie: a and b scored identically on every block. Use a."


def test_equal_means_are_not_a_tie():
    assert verdict(run({"a": 0.15, "b": 0.15}))[0].startswith("Too close to call")


def test_a_constant_gap_on_few_blocks_is_undecided():
    assert "too few blocks to tell" in said(run({"a": 0.15, "b": 0.16}, noise=0, shape=(3,)))


def test_a_change_with_size_is_told():
    summary = run({"linear": 0.15, "boost": 0.16}, sizes={4000: (5, {"linear": 0.145, "boost": 0.125})})
    lines = verdict(summary)
    assert lines[0] == "Ship boost: it beats linear." and "with 4,000 training rows" in lines[3]
    assert "boost is wrong on 12.50%" in lines[1] and "by 2.00 points (1." in lines[2]
    assert "Warning (ranking_changes_with_size): At 1,000 training rows 'linear'" in repr(Result(summary, {}, None))


def test_a_change_with_size_does_not_ship_an_unproven_winner():
    sizes = {4000: (5, {"linear": 0.145, "boost": 0.125, "forest": 0.1251})}
    text = said(run({"linear": 0.15, "boost": 0.16, "forest": 0.16}, sizes=sizes))
    assert text.startswith("Too close to call between boost and forest.")
    assert "ship" not in text.lower()


def test_a_change_with_size_can_end_in_a_cheaper_pick():
    sizes = {4000: (5, {"linear": 0.145, "boost": 0.115, "tree": 0.116})}
    seconds = {"linear": 0.1, "boost": 5.0, "tree": 0.2}
    lines = verdict(run({"linear": 0.15, "boost": 0.16, "tree": 0.16}, sizes=sizes, seconds=seconds, margin=0.01))
    assert lines[0].startswith("Ship tree: it is the cheapest")


def test_advice_gives_the_planned_run_in_the_metrics_units():
    summary = run({"a": 0.15, "b": 0.152}, rows=10**7)
    blocks = summary["details"]["advice"]["train_blocks"]
    assert f"{blocks} blocks (1,000 training rows each, {2000 * blocks:,} rows in all" in verdict(summary)[-1]
    assert "80% power for a gap of 0.20 points" in verdict(summary)[-1] and "final: true" in verdict(summary)[-1]
    assert "even 20 blocks" in verdict(run({"a": 0.15, "b": 0.152}, rows=40_000))[-1]
    assert "too close to settle" in verdict(run({"a": 0.15, "b": 0.15001}, rows=10**7))[-1]
    larger = run({"a": 0.16, "b": 0.159}, sizes={4000: (5, {"a": 0.15, "b": 0.151})}, rows=10**7)
    assert "test blocks (4,000 training rows each" in verdict(larger)[-1]


def test_a_choice_at_a_larger_size_quotes_that_size_and_its_scores():
    lines = verdict(run({"a": 0.15, "b": 0.17}, sizes={4000: (5, {"a": 0.12, "b": 0.16})}))
    assert lines[0] == "Ship a: it beats b." and "with 4,000 training rows" in lines[3]
    assert "12.00%" in lines[1] and "4.00 points" in lines[2]


def test_nothing_ships_against_an_untested_larger_size():
    lines = verdict(run({"a": 0.15, "b": 0.17}, sizes={20_000: (1, {"a": 0.14, "b": 0.13})}))
    assert lines[0] == "Not settled: a is the best choice so far, but b is ahead at 20,000 training rows."
    assert lines[1] == "A hint, from an untested size: at 20,000 rows b is ahead of a by 1.00 points."


def test_a_rival_without_a_score_at_the_deciding_size_is_named():
    summary = run(CLEAR, sizes={4000: (5, {"zeta": 0.12, "mid": 0.16})})
    assert "There is no score at 4,000 training rows for alpha." in verdict(summary)[1]


def test_nothing_ships_that_does_not_beat_the_baseline():
    assert verdict(run(CLEAR, baseline=0.15))[0].startswith("Nothing to ship yet: even zeta")


@pytest.mark.parametrize("means", [CLEAR, {"zeta": 0.15}])
def test_a_pick_behind_the_baseline_is_called_worse(means):
    assert verdict(run(means, baseline=0.14))[0].endswith("even zeta is worse than the baseline.")
    assert "worse" not in verdict(run(means, baseline=0.1501))[0]


@pytest.mark.parametrize("fields", [{"mild": True}, {"about": ("mid",)}])
def test_a_leak_that_is_mild_or_only_helps_a_loser_leaves_the_headline_alone(fields):
    summary = run(CLEAR, warnings=[Notice(Code.POSSIBLE_LEAK, "'x0' carries most of the prediction.", **fields)])
    assert verdict(summary)[:2] == [verdict(run(CLEAR))[0], "Possible leak: 'x0' carries most of the prediction."]


def test_a_leak_stops_the_lead_from_saying_ship():
    lead, caution, *_ = verdict(run(CLEAR, warnings=[Notice(Code.POSSIBLE_LEAK, "'duration' gives the target away.")]))
    assert lead.startswith("Check a possible leak before you ship: the score of zeta")
    assert "'duration'" in caution


def test_failures_are_named_with_their_cause():
    lines = verdict(run(CLEAR, failed={"mine": "timed out after 600 s"}))
    assert lines[0] == "Not settled: zeta is the best choice so far, but mine failed and might have won."
    assert lines[1] == "mine failed and is left out of the comparison: timed out after 600 s."


def test_one_algorithm_is_not_a_comparison():
    alone = run({"a": 0.15}, failed={"b": "crashed"})
    assert verdict(alone)[0] == "Only a finished, so nothing was compared."
    assert "confidence" not in said(alone)


def test_a_margin_that_the_baseline_would_meet_ships_nothing():
    assert verdict(run(CLOSE, margin=0.5))[0].endswith("of 50 points is so wide that a useless model would meet it.")


def test_the_gate():
    failing = said(run(CLEAR, champion="mid", margin=0.005))
    assert "not passed: the champion, mid, is shown to trail zeta by more than 0.5 points at 1,000" in failing
    assert "The gate is passed" in said(run(CLOSE, champion="mid"))
    assert "not passed: the champion, gone, has no score" in said(run(CLEAR, champion="gone"))


def test_the_reserved_score_or_why_there_is_none():
    check = {"algorithm": "zeta", "rows": 5000, "train_rows": 20_000, "value": 0.1432, "reason": None}
    assert "On 5,000 reserved rows it scored 14.32%." in verdict(run(CLEAR) | {"reserved": check})[2]
    missing = check | {"value": None, "reason": "less than a test block is left"}
    text = said(run(CLEAR) | {"reserved": missing})
    assert "the score may be optimistic" in text and "Less than a test block is left." in text


def test_scores_made_elsewhere_are_never_rescaled():
    assert Scale.of(run(CLEAR)).score(0.15) == "15.00%"
    assert Scale.of(analysis(CLEAR)).score(0.15) == "0.1500"
    in_percent = analysis({"a": 16.65, "b": 20.05}, noise=1)
    assert "a has a mean error of 16.65 (lower is better). How sure (95%): It beats b by 3.40 (" in said(in_percent)


def test_a_name_cannot_send_escapes_to_the_terminal():
    assert said(run({"a\x1b[2J\x02\nb": 0.15, "c": 0.2})).isprintable()


def test_the_verdict_loads_no_heavy_library():
    code = "import sys, mcpbench.console.output, mcpbench.report.history; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "mcpbench.report.verdict.compose" in loaded
    assert not {"matplotlib", "pandas", "jinja2"} & set(loaded)


def test_a_pick_that_failed_at_a_larger_size_says_so():
    lead, caution, *_ = verdict(run(CLEAR, sizes={20_000: (1, {"mid": 0.12, "alpha": 0.16})}))
    assert lead.startswith("Not settled: zeta") and caution.startswith("zeta failed at 20,000 training rows")


def test_the_advised_run_decides_at_the_size_that_its_power_is_for():
    sizes = {4000: (5, {"a": 0.15, "b": 0.151})}
    assert "design.curves to false" in said(run({"a": 0.16, "b": 0.159}, sizes=sizes, rows=10**7))
    assert "design.curves" not in said(run({"a": 0.15, "b": 0.152}, rows=10**7))
