"""Whatever the scores, every place that shows the verdict shows the same one."""

from collections import Counter
from typing import get_args

import numpy as np
import pandas as pd
import pytest

import mcpbench
from mcpbench.commands.result import Result, exit_code
from mcpbench.notices import Code, Notice
from mcpbench.report.markdown import markdown
from mcpbench.report.verdict.leaderboard import leaderboard_text
from mcpbench.run_folder.record import outline_of
from mcpbench.run_folder.tables import make_tables
from mcpbench.summary import Outcome
from tests.report.cases import run, verdict_lines
from tests.report.finals import final

HEADLINES = {
    "ship": ("Ship ", "Choose "),
    "too_close": ("Too close to call", "A tie", "Not settled"),
    "depends": ("It depends",),
    "possible_leak": ("Check a possible leak",),
    "no_better_than_baseline": ("Nothing to ship yet",),
    "incomplete": ("Not settled", "Only ", "Nothing to ship yet", "No algorithm finished"),
}


def pick(rng, *options):
    return options[rng.integers(len(options))]


def random_means(rng, names):
    """Error rates whose gaps run from none, through about the noise, to clear."""
    return {name: 0.15 + pick(rng, 0, 0.001, 0.004, 0.01, 0.03, 0.06) * rng.random() for name in names}


def random_run(rng):
    """The means and the settings of a run, either way up, with any mix of troubles."""
    names = "abcde"[: pick(rng, 1, 2, 2, 3, 3, 4, 5, 5)]
    settings = {
        "higher": bool(rng.integers(2)),
        "margin": pick(rng, None, None, 0.0, 0.004, 0.02, 0.5),
        "champion": pick(rng, None, "a", "b", "slow"),
        "seconds": {name: pick(rng, 0.05, 0.06, 3.0) for name in names},
        "warnings": [Notice(Code.POSSIBLE_LEAK, "A leak.", mild=pick(rng, True, False))] * (rng.random() < 0.15),
    }
    behind = pick(rng, *[0.13] * 6, 0.01, -0.05)
    settings["baseline"] = 0.17 - behind if settings["higher"] else 0.15 + behind
    return random_means(rng, names), settings, ["slow"] * (rng.random() < 0.15)


def with_a_final(rng):
    means, settings, failed = random_run(rng)
    on_blocks = random_means(rng, [*means, *failed])
    sizes = {"train_rows": pick(rng, 64_000, 64_000, 700), "race": pick(rng, True, False)}
    settings["on_random"] = random_means(rng, means) if rng.random() < 0.25 else None
    return final(means, on_blocks=on_blocks, failed=failed, noise=pick(rng, 0, 0.002, 0.002), **sizes, **settings)


def blocks_alone(rng):
    means, settings, failed = random_run(rng)
    larger = {
        rows: (sets, random_means(rng, [name for name in means if rng.random() > 0.1] or "a"))
        for rows, sets in ((4000, 5), (20_000, 1))
        if rng.random() < 0.4
    }
    shape = pick(rng, (20,), (4,), (6, 5))
    noise = {name: pick(rng, 0, 0.004, 0.004, 0.03) for name in means}
    settings |= {"comparison": pick(rng, "pairwise", "tukey"), "failed": dict.fromkeys(failed, "crashed")}
    return run(means, sizes=larger, shape=shape, noise=noise, **settings)


def trained_models(rng):
    y = rng.normal(size=pick(rng, 40, 600))
    noise = {name: pick(rng, 0.5, 0.5, 0.52, 0.8, 1.5) for name in "abc"[: pick(rng, 2, 3)]}
    table = pd.DataFrame({name: y + size * rng.normal(size=len(y)) for name, size in noise.items()})
    settings = {"margin": pick(rng, None, 0.1, 5), "champion": pick(rng, None, "a"), "metric": "rmse"}
    return mcpbench.compare(table.assign(y=y), target="y", predictions=list(noise), **settings).summary


def outside_scores(rng):
    rows = pick(rng, 5, 20)
    means = random_means(rng, "abcd"[: pick(rng, 2, 4)])
    table = pd.DataFrame({name: mean + rng.normal(0, 0.005, rows) for name, mean in means.items()})
    table.insert(0, pick(rng, "dataset", "fold"), range(rows))
    return mcpbench.analyze(table, higher_is_better=pick(rng, True, False), margin=pick(rng, None, 0.01, 1)).summary


def check_agreement(summary):
    verdict, result = summary["verdict"], Result(summary, {}, None)
    table = make_tables(summary)["leaderboard"].set_index("algorithm")
    scored = table[table.status != "failed"]
    leader, recommended, ships = scored.index[0], result.recommended, result.outcome == "ship"
    margin = summary["margin"] or 0

    assert ships == verdict["proven"] == summary["recommendation"]["proven"] == (not verdict["reasons"])
    assert verdict_lines(summary)[0].startswith(HEADLINES[result.outcome])
    assert ships == verdict_lines(summary)[0].startswith((f"Ship {recommended}:", f"Choose {recommended}:"))
    assert ships == ("**Ship" in markdown(summary) or "**Choose" in markdown(summary))
    tagged = [line.row["algorithm"] for line in leaderboard_text(summary).lines if "recommended" in line.remarks]
    assert tagged == [recommended] * ships

    assert result.best == summary["best"] == sorted(scored.index[scored.status != "worse"])
    assert summary["recommended"] == recommended and recommended in result.best
    assert list(summary["means"]) == list(scored.index) and list(table.status).count("leader") == 1
    assert set(summary["failed"]) <= set(table.index[table.status == "failed"])
    if verdict["basis"] != "datasets":
        assert summary["means"] == scored.value.to_dict()
        assert (scored.status[scored.low > 0] != "undecided").all()
    if summary["final"]:
        assert (summary["final"]["leader"], summary["final"]["means"]) == (leader, summary["means"])
    entry = outline_of("run", {}, {**summary, "details": {**summary["details"], "data": None}})["entry"]
    assert (entry["best"], entry["means"], entry["recommended"]) == (result.best, summary["means"], recommended)

    if ships:
        assert len(scored) > 1 and (result.best == [recommended] or recommended in verdict["within_margin"])
        assert recommended == leader or verdict["basis"] == "datasets" or scored.high[recommended] < margin
        assert not summary["failed"]
        stopping = {"no_better_than_baseline", "large_margin", "few_units", "possible_leak"}
        assert not [warning for warning in summary["warnings"] if warning["code"] in stopping and "mild" not in warning]
        if verdict["baseline"] is not None:
            sign = 1 if summary["higher_is_better"] else -1
            assert sign * (summary["means"][recommended] - verdict["baseline"]) > 0
            assert sign * (summary["means"][leader] - verdict["baseline"]) >= margin
    if result.outcome == "depends":
        on_random = summary["random_split"]
        assert abs(on_random["means"][on_random["leader"]] - on_random["means"][recommended]) > margin
    if gate := summary["gate"]:
        champion = gate["champion"]
        assert gate["passed"] == (champion in scored.index and not gate["beaten_by"])
        assert not gate["beaten_by"] or champion not in result.best
        assert (leader in gate["beaten_by"]) == (champion in scored.index and scored.low[champion] > margin)
        assert ("The gate is passed" in " ".join(verdict_lines(summary))) == gate["passed"]
        assert summary["failed"] or exit_code(result) == (0 if gate["passed"] else 3)


@pytest.mark.parametrize(
    ("kind", "draws", "outcomes"),
    [
        (with_a_final, 120, set(get_args(Outcome))),
        (blocks_alone, 80, set(get_args(Outcome)) - {"depends"}),
        (trained_models, 20, {"ship", "too_close"}),
        (outside_scores, 30, {"ship", "too_close"}),
    ],
)
def test_the_outcome_best_recommendation_leaderboard_gate_and_headline_agree(kind, draws, outcomes):
    seen = Counter()
    for seed in range(draws):
        summary = kind(np.random.default_rng(seed))
        check_agreement(summary)
        seen[summary["verdict"]["outcome"]] += 1
    assert set(seen) >= outcomes
