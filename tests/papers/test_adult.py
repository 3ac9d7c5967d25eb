from pathlib import Path

import numpy as np
import pytest

from mcpbench.config.file import read_config
from mcpbench.config.load import parse
from mcpbench.papers import adult, training_size
from mcpbench.score_tables.read import read_scores
from mcpbench.stats.rules import Rules
from mcpbench.stats.scores import Scores
from tests.stats.tables import summary_of

ROOT = Path(__file__).parents[2]


def summaries(**renamed):
    """Tables that were built to have the paper's means and sums of squares."""
    found = {}
    for kind, file in (("blocked", "paper_table2.csv"), ("crossed", "paper_table3.csv")):
        table = read_scores(ROOT / "tests" / "reference" / file)
        names = tuple(({"chi_squared": "chaid"} | renamed).get(name, name) for name in table.names)
        found[kind] = summary_of(Scores(names, table.values / 100), Rules(higher_is_better=False))
    return found


@pytest.mark.parametrize("kind", adult.DESIGNS)
def test_the_example_config_is_the_experiment(kind):
    example = parse(read_config(ROOT / "conf" / f"paper-{kind}.yaml"))
    assert Path(example.data.path).read_bytes() == adult.SHIPPED.read_bytes()
    assert example == parse(adult.config(kind, example.data.path))


def test_the_papers_own_tables_bear_out_its_ranking():
    found = summaries()
    section = adult.section(found)
    assert [claim.verdict for claim in section.claims[:4] + section.claims[5:9]] == ["holds"] * 8
    assert section.figures["implied_f"] == pytest.approx(found["blocked"]["anova"][0]["f"], rel=1e-3)
    for row in found["crossed"]["anova"][:-1]:
        assert row["f"] == pytest.approx(adult.PAPER["crossed"]["anova"][row["source"]]["f"], rel=0.03)


def test_another_winner_overturns_it():
    claims = adult.section(summaries(gini="gain_ratio", gain_ratio="gini")).claims
    assert [claim.verdict for claim in claims if "best" in claim.claim] == ["does not hold"] * 2


@pytest.mark.parametrize(("gain", "verdict"), [(0.0, "holds"), (0.01, "undecided"), (0.03, "does not hold")])
def test_the_gain_from_more_rows_is_judged_against_one_point(gain, verdict):
    small = np.random.default_rng(0).random((28, 10_000)) < gain
    arrays = {"full": np.zeros(10_000), "by_row": small.mean(axis=0), "by_block": small.mean(axis=1), "train_rows": 9}
    assert training_size.section({"gini": arrays}).claims[0].verdict == verdict


def test_an_undefined_f_test_does_not_show_that_the_test_sets_are_alike():
    found = summaries()
    next(row for row in found["crossed"]["anova"] if row["source"] == "test").update(f=None, p=None)
    assert [claim.verdict for claim in adult.section(found).claims if "test set" in claim.claim] == ["undecided"]
