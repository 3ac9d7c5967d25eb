"""The first screen when a final decides."""

import re

import pytest

from mcpbench.commands.result import Result
from mcpbench.console.output import print_run
from mcpbench.report import render
from mcpbench.report.verdict.compose import compose
from mcpbench.run_folder.record import outline_of
from mcpbench.run_folder.tables import make_tables
from mcpbench.stats.rules import Rules
from mcpbench.verdict.summaries import new_summary
from tests.report.cases import Page, analysis, run
from tests.report.cases import verdict_lines as verdict
from tests.report.finals import final

CLEAR = {"boost": 0.12, "forest": 0.14, "linear": 0.16}
CLOSE = {"boost": 0.12, "linear": 0.1205, "tree": 0.2}
REVERSED = {"boost": 0.17, "forest": 0.18, "linear": 0.15}
SECONDS = {"boost": 3.0, "linear": 0.05, "tree": 0.01}


def leaderboard(summary):
    table = make_tables(summary)["leaderboard"]
    return list(table.astype(object).where(table.notna(), None).itertuples(index=False))


def said(summary):
    return " ".join(verdict(summary))


def test_the_final_overrules_the_blocks_everywhere():
    summary = final(CLEAR, on_blocks=REVERSED, blocks=8)
    assert {"ranking_changes_with_size", "few_blocks"} <= {warning["code"] for warning in summary["warnings"]}
    assert verdict(summary)[0] == "Ship boost: it is the best of 3 algorithms."
    text = said(summary)
    assert "12.00% of rows, against 30.00% for the baseline" in text and "with 64,000 training rows" in text
    assert "95% confidence on 5 folds" in text and "simulation" in text
    assert not any(word in text for word in ("block", "of the table", "fresh run"))
    sections = Page(render(summary, {})[0]).sections
    assert "Few blocks" not in sections["verdict"] and "Few blocks" in sections["warnings"]
    for below in ("means", "pairs", "statistics"):
        assert "at 1,000 training rows a smaller size, which does not decide" in sections[below]
        assert not re.search(r"recommended|\bbest\b", sections[below], re.IGNORECASE)
    assert "64,000 full size" in sections["size"]


@pytest.mark.parametrize("higher", [False, True])
def test_every_format_shows_the_rows_of_the_final(higher, capsys):
    means = {name: 0.6 - mean for name, mean in CLEAR.items()} if higher else CLEAR
    summary = final(means, higher=higher, failed=["slow"])
    leader, *others, failed = leaderboard(summary)
    assert leader == pytest.approx(("boost", means["boost"], 0, None, None, "leader", 64_000, 0.016, 0.004, None))
    assert failed == ("slow", None, None, None, None, "failed", None, None, None, None)
    assert [row.gap for row in others] == pytest.approx([0.02, 0.04])
    print_run(summary)
    html, markdown = render(summary, {})
    shown = Page(html).sections["leaderboard"], markdown, capsys.readouterr().out, repr(Result(summary, {}, None))
    for text in (" ".join(re.sub("[|`]", "", text).split()) for text in shown):
        assert text.count("Leaderboard") == 1 and "Leaderboard at 64,000 training rows" in text
        assert f"boost {leader.value:.2%} leader 16 ms 4 ms" in text and "slow failed" in text
        for row, gap in zip(others, summary["final"]["gaps"], strict=True):
            ends = f"{100 * gap['low']:.2f} to {100 * gap['high']:.2f}"
            assert f"{row.algorithm} {row.value:.2%} {100 * gap['gap']:.2f} {ends} worse" in text


def test_scores_made_elsewhere_have_the_same_leaderboard_without_sizes_or_times():
    leader, other = leaderboard(analysis({"a": 0.7, "b": 0.9}, higher=True))
    assert (leader.algorithm, other.status, other[-3:]) == ("b", "worse", (None, None, None))
    assert other.low < other.gap == pytest.approx(0.2) and other.gap < other.high


def test_too_close_to_call_names_the_cheapest_and_what_it_could_lose():
    summary = final(CLOSE, seconds=SECONDS, baseline=0.15)
    lost = {name: f"{100 * most:.2f} points" for name, most in summary["verdict"]["most_lost"].items()}
    headline, _, how_sure, *_ = verdict(summary)
    behind = f"{100 * summary['verdict']['leaderboard'][1]['high']:.2f} points"
    assert headline == "Too close to call between boost and linear. Use boost, the leader."
    assert how_sure == (
        f"How sure (95%): Against linear it is undecided: it could lose at most {lost['boost']}. It beats tree. "
        f"linear is 60 times as fast, and at most {behind} behind."
    )
    board = Page(render(summary, {})[0]).sections["leaderboard"]
    assert "undecided cheapest" in board and "recommended" not in board
    assert "as fast" not in said(final(CLOSE))


def test_gaps_that_are_negligible_beside_the_lead_over_the_baseline_mean_that_any_will_do():
    summary = final(CLOSE, seconds=SECONDS, noise=0.0008)
    assert verdict(summary)[0] == "Any of these will do: boost and linear are nearly tied. Use boost."
    assert (summary["verdict"]["outcome"], summary["verdict"]["near_tie"]) == ("too_close", True)
    assert (
        "or to be nearly tied with the leader, were dropped early"
        in render(final(CLOSE, race=True, noise=0.0003), {})[1]
    )


def test_twenty_leaders_are_counted_in_the_headline():
    headline, _, how_sure, *_ = verdict(final({f"m{index}": 0.12 + index / 1e5 for index in range(20)}))
    assert headline == "Too close to call between 20 algorithms. Use m0, the leader."
    assert "Against 19 others it is undecided" in how_sure


def test_identical_scores_tie():
    summary = final({"a": 0.12, "b": 0.12}, noise=0, seconds={"a": 3.0, "b": 1.0})
    assert verdict(summary)[0] == "A tie: a and b scored identically on every fold. Use a."
    assert "b is 3 times as fast." in said(summary)


def test_one_that_is_only_a_little_cheaper_does_not_displace_the_leader():
    seconds = {"boost": 1.5, "linear": 1.0, "tree": 9.0}
    assert "as fast" not in said(final(CLOSE, seconds=seconds))
    assert "cheapest" not in Page(render(final(CLOSE, seconds=seconds), {})[0]).sections["leaderboard"]
    headline = verdict(final(CLOSE, seconds=seconds, margin=0.15))[0]
    assert headline.startswith("Ship boost: it has the best mean of the cheapest algorithms shown to be within")


def test_with_a_margin_a_cheaper_one_than_the_leader_ships():
    summary = final(CLOSE, seconds=SECONDS, margin=0.02)
    assert verdict(summary)[0].startswith("Ship linear: it is the cheapest algorithm shown to be within 2 points")
    board = Page(render(summary, {})[0]).sections["leaderboard"]
    assert "boost 12.00% leader 2.4 s" in board and "equivalent recommended" in board


def test_a_failure_at_full_size_is_not_a_loss():
    summary = final(CLEAR, failed=["slow"])
    headline, caution, *_ = verdict(summary)
    assert headline.startswith("Not settled: boost") and "slow failed and might have won" in headline
    assert caution == "slow failed at full size, so it might have won: timed out after 600 s."
    assert summary["verdict"]["outcome"] == "incomplete"


def test_a_small_final_does_not_ship_against_larger_blocks():
    headline = verdict(final(CLEAR, on_blocks=REVERSED, train_rows=700))[0]
    assert headline == "Not settled: boost is the best choice so far, but linear is ahead at 1,000 training rows."


def test_the_finals_own_baseline_is_the_one_to_beat():
    assert verdict(final(CLEAR, baseline=0.11))[0].endswith("is worse than the baseline.")
    assert verdict(final(CLEAR, baseline=0.1201))[0].endswith("is not shown to beat the baseline.")


def test_a_size_well_under_the_tables_gives_its_share_the_trend_and_the_setting():
    capped = {"train_rows": 1_000_000, "rows": 50_000_000}
    steady = said(final(CLEAR, **capped))
    assert "This is for 1,000,000 training rows, 2% of the table. The last step in size, from" in steady
    assert "The gap was not shown to be moving" in steady
    assert "set final.train_rows: all" in steady
    closing = compose(final(CLEAR, on_blocks={"boost": 0.12, "forest": 0.2, "linear": 0.25}, **capped))
    assert "The gap was still moving" in closing.cautions[0]
    assert "shrank from 8.00 to 2.00 points" in closing.cautions[0]
    assert "use more final.folds" in said(final(CLEAR, train_rows=40_000))


def test_the_race_says_who_left_when_and_what_that_saved():
    summary = final(CLOSE, seconds=SECONDS | {"tree": 2.0}, race=True, baseline=0.15)
    markdown = render(summary, {})[1]
    assert "worse; dropped after fold 1" in markdown and "placed by its gap to the leader" in markdown
    assert "`tree` after fold 1. That saved about 8 s of 25.2 s" in markdown
    rout = render(final({"a": 0.1, "b": 0.2}, race=True), {})[1]
    assert "Fitting ended after 1 of 5 folds." in rout and "placed" not in rout
    assert "dropped" not in render(final(CLOSE), {})[1]


def test_periods_are_a_rolling_backtest():
    summary = final(CLEAR, periods=["Jan", "Feb", "Mar", "Apr", "May"], train_rows=40_000)
    summary["details"]["data"] |= {"time": "day", "cutoff": "2024-03-01"}
    sections = Page(render(summary, {})[0]).sections
    assert "on 5 periods" in sections["notes"] and "was not measured" in sections["notes"]
    assert "5 periods of day, the first Jan and the last May" in sections["design"]
    assert "The blocks have one cutoff (2024-03-01)" in sections["design"]
    assert "The verdict holds for that test period" not in sections["design"]


def test_blocks_as_large_as_the_periods_are_not_shown_as_the_final():
    summary = final(CLEAR, on_blocks=REVERSED, periods=["Jan", "Feb", "Mar", "Apr", "May"], train_rows=1000)
    sections = Page(render(summary, {})[0]).sections
    assert "1,000 full size" not in sections["size"] and "the periods, which decide" in sections["size"]
    assert "Training rows" in sections["size"] and "Training rows" not in sections["verdict"]


def test_a_small_table_hears_nothing_of_blocks_but_does_hear_of_a_rare_class(capsys):
    summary = final(CLOSE, block_rows=24, train_rows=187, rows=208)
    summary["warnings"] = [{"code": "rare_class", "message": "The class 'x' has only 3 rows."}]
    print_run(summary)
    html, markdown = render(summary, {})
    sections, printed = Page(html).sections, capsys.readouterr().out
    header = html[html.index("<header") : html.index("</header>")]
    for text in (printed, markdown, header, sections["verdict"], sections["leaderboard"]):
        assert "block" not in text.lower()
    assert "5 folds" in header and "Rare class" in sections["verdict"] and "only 3 rows" in printed


def test_a_final_alone_is_enough_for_a_report():
    whole = final(CLEAR)
    summary = new_summary("error", whole["design"], Rules(False), whole["verdict"])
    summary["details"]["data"] = whole["details"]["data"]
    sections = Page(render(summary, {})[0]).sections
    assert "Ship boost" in sections["verdict"] and "means" not in sections


def test_nothing_ships_when_every_algorithm_failed_in_the_final():
    headline, caution, *_ = verdict(
        run({"a": 0.1, "b": 0.2}, failed=dict.fromkeys("ab", "no memory"), final_failed=True)
    )
    assert headline.startswith("Nothing to ship yet: every algorithm failed at full size.")
    assert caution.startswith("a failed at full size")


def test_history_keeps_the_scores_that_gave_the_recommendation():
    summary = final(CLEAR, on_blocks=REVERSED)
    summary["details"]["data"] = None
    entry = outline_of("today", {}, summary)["entry"]
    assert (entry["means"], entry["best"], entry["from_final"]) == (summary["final"]["means"], ["boost"], True)
