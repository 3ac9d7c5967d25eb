"""The first screen's order and length, its short labels, and the commands that its advice ends with."""

import re

import pytest

from mcpbench.commands.result import Result
from mcpbench.notices import Code, Notice
from mcpbench.report import render
from mcpbench.report.next_command import run_again
from mcpbench.report.sentences import plain
from tests.report.cases import Page
from tests.report.finals import final

CLEAR = {"boost": 0.12, "forest": 0.14, "linear": 0.16}
GRID = {
    f"lightgbm(num_leaves={leaves}, learning_rate={rate})": 0.12 + leaves / 1e6 + rate / 1e4
    for leaves in (15, 31, 63)
    for rate in (0.05, 0.1)
}
LEAK = Notice(Code.POSSIBLE_LEAK, "'paid' gives it away.", columns=("paid",), advice="To leave it out, run: mcpbench x")


def as_run(summary):
    """Add what only a whole run stores."""
    summary["split"] = summary["split"] or {"kind": "random", "column": None, "found": False}
    summary["details"] |= {"command": "mcpbench run t.csv --target churned", "out": "runs/my t"}
    summary["details"]["importance"] = {"age": 0.5, "plan": 0.3, "city": 0.15, "noise": 0.05}
    pick = summary["recommended"]
    summary["reserved"] = {"algorithm": pick, "rows": 9000, "train_rows": 64_000, "value": 0.121, "reason": None}
    return summary


def grid():
    summary = final(GRID, noise=0.0002)
    settings = [{"parameter": "num_leaves", "spread": 0.0, "values": []}]
    settings[0]["values"].append({"value": "15", "mean": 0.12, "best": 0.12, "combinations": 6, "beaten": 0})
    facts = {"family": "lightgbm", "train_rows": 64_000, "combinations": 6, "scored": 6, "best": next(iter(GRID))}
    return summary | {"grids": [facts | {"settings": settings}]}


def costs():
    summary = final(
        {"boost": 0.12, "linear": 0.1205, "tree": 0.2}, seconds={"boost": 3, "linear": 0.1, "tree": 1}, baseline=0.15
    )
    return summary | {"metric": "cost", "tuning": {"boost": {"params": {}, "trials": 0, "threshold": 0.09}}}


def promotion(result):
    summary = final({"new": 0.12, "prod": 0.1205, "tree": 0.2}, champion="prod")
    facts = {"challenger": "new", "require": "better", "result": result, "gap": 0.0005, "low": -0.002, "high": 0.003}
    facts |= {"test_rows": 80_000, "rows_needed": 2_400_000, "worse_in": []}
    summary["gate"] = summary["verdict"]["gate"] = summary["gate"] | {
        "passed": result == "promoted",
        "promotion": facts,
    }
    return summary


CASES = {
    "Ship boost: it is the best of 3": lambda: final(CLEAR),
    "Any of these will do: 6 algorithms are nearly tied. Use lightgbm(15, 0.05).": grid,
    "It depends: use boost for new values of patient, and linear for known ones.": lambda: final(
        CLEAR, on_random={"linear": 0.05, "boost": 0.1, "forest": 0.11}
    ),
    "Check a possible leak before you ship: paid may give": lambda: final(CLEAR, warnings=[LEAK]),
    "Too close to call between boost and linear. Use boost": costs,
    "Do not promote new over prod.": lambda: promotion("undecided"),
}


@pytest.mark.parametrize("headline", CASES)
def test_the_first_screen_answers_in_order_and_briefly(headline):
    summary = as_run(CASES[headline]())
    html, markdown = render(summary, {})
    before = markdown.partition("## Leaderboard")[0]
    assert len(before.split()) <= 120
    terminal = repr(Result(summary, {}, None))
    for text in (Page(html).sections["verdict"], re.sub("[`*]", "", before.partition("\n\n")[2]), terminal):
        assert text.startswith(headline)
        assert re.findall("How good|How sure|Holds for|Relies on", text) == [
            "How good",
            "How sure",
            "Holds for",
            "Relies on",
        ]
        assert "Mostly age, plan and city, which must be known at prediction time." in text


def test_a_grid_is_spelt_out_once_and_two_names_never_share_a_label():
    summary = as_run(grid())
    html, markdown = render(summary, {})
    first_screen = Page(html).sections["verdict"] + Page(html).sections["leaderboard"]
    for text in (first_screen, markdown):
        assert text.count("num_leaves=") == 1 and "lightgbm(63, 0.1)" in text
    assert summary["recommended"] in GRID

    clashing = final({"lightgbm(15, 0.05)": 0.1, **GRID}) | {"grids": summary["grids"]}
    board = Page(render(clashing, {})[0]).sections["leaderboard"]
    assert board.count("lightgbm(15, 0.05)") == board.count("lightgbm(num_leaves=15, learning_rate=0.05)") == 1


def test_a_scorer_is_called_by_its_last_name():
    summary = final(CLEAR) | {"metric": "company.ml.scoring:expected_margin"}
    markdown = render(summary, {})[1]
    assert markdown.count("company.ml") == 1 and "has a mean expected_margin " in markdown


def test_a_backtest_gives_its_range_of_training_sizes():
    summary = final(CLEAR, periods=list("vwxyz"))
    summary["final"]["least_train_rows"] = 9000
    assert render(summary, {})[1].count("9,000 to 64,000 training rows") == 2


def test_the_terminal_gives_each_warning_once_and_ends_with_the_command():
    rare = Notice(Code.RARE_CLASS, "The class 'x' has only 3 rows.")
    smote = Notice(Code.POSSIBLE_LEAK, "Rows were made up.")
    text = repr(Result(as_run(final(CLEAR, warnings=[LEAK, rare, smote], failed=list("abc"))), {}, None))
    assert [text.count(part) for part in (LEAK.message, "mcpbench x", rare.message, smote.message)] == [1] * 4
    assert text.count("timed out after 600 s") == 3
    assert text.endswith("To leave it out, run:\n  mcpbench x")


def test_a_promoted_challenger_is_what_the_next_command_exports():
    summary = as_run(promotion("promoted"))
    summary["recommended"] = summary["verdict"]["recommended"] = "tree"
    assert "mcpbench export 'runs/my t' --bundle model --algorithm new" in repr(Result(summary, {}, None))
    assert "export" not in repr(Result(as_run(promotion("lost")), {}, None))


@pytest.mark.parametrize(
    ("command", "is_new", "expected"),
    [
        ("mcpbench run 'a b.csv' --group=x --seed 1", False, "run: mcpbench run 'a b.csv' --seed 1 --split random"),
        ("mcpbench run t --out a/ --split order", True, "run: mcpbench run t --split random --out a-2"),
        ("mcpbench run t --out=a", False, "run: mcpbench run t --out=a --split random"),
        ("mcpbench run t --where 'name = ***'", False, "add --split random"),
        (
            "mcpbench run t --where 'a = ***' --time b --out c",
            True,
            "remove --time and --out, and add --split random --out c-2",
        ),
        (None, False, "add --split random"),
    ],
)
def test_the_next_command_replaces_what_it_contradicts(command, is_new, expected):
    assert plain(run_again(command, {"--split": "random"}, is_new_experiment=is_new)) == expected
