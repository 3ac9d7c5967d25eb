"""What must hold for any table of scores."""

import json
from itertools import combinations

import numpy as np
import pytest

from mcpbench.stats.classical.letters import letters
from mcpbench.stats.rules import Rules
from mcpbench.stats.scores import Scores
from tests.stats.tables import summary_of

pytestmark = pytest.mark.filterwarnings("error")


def generated(seed):
    """Any small design; one in three has scores so coarse that ties and constant gaps abound."""
    rng = np.random.default_rng(seed)
    k, shape = rng.integers(2, 7), tuple(rng.integers(2, 10, rng.integers(1, 3)))
    each = (k, *[1] * len(shape))
    values = rng.normal(0, 2, each) + rng.normal(size=(k, *shape)) * rng.choice([0, 0.3, 1, 3], each)
    values = (values.round() if seed % 3 == 0 else values) / 100 + 0.3
    margin, comparison = [None, 0.0, 0.01, 0.03][rng.integers(4)], ["pairwise", "tukey"][rng.integers(2)]
    return Scores(tuple("abcdef"[:k]), values), Rules(bool(seed % 2), margin=margin, comparison=comparison), rng


def conclusions(summary, scores, original=str):
    """What a reader takes away, under the original names. Algorithms with the same scores are interchangeable."""
    verdicts = {}
    for row in summary["pairs"]:
        a, b = original(row["a"]), original(row["b"])
        verdicts[a, b] = row["status"]
        verdicts[b, a] = {"better": "worse", "worse": "better"}.get(row["status"], row["status"])
    pick = scores.of(original(summary["recommended"]))
    return {
        "pairs": verdicts,
        "best": set(map(original, summary["best"])),
        "recommended": (round(pick.mean(), 9), round(pick.std(), 9)),
        "recommendation": (summary["recommendation"]["proven"], summary["recommendation"]["rule"]),
        "warnings": [warning["code"] for warning in summary["warnings"]],
    }


@pytest.mark.parametrize("seed", range(40))
def test_order_names_units_and_direction_change_no_conclusion(seed):
    scores, rules, rng = generated(seed)
    expected = conclusions(summary_of(scores, rules), scores)

    orders = [rng.permutation(n) for n in scores.values.shape]
    renamed = {f"new{i}": scores.names[old] for i, old in zip(rng.permutation(99), orders[0], strict=False)}
    shuffled = Scores(tuple(renamed), scores.values[np.ix_(*orders)])
    assert conclusions(summary_of(shuffled, rules), scores, renamed.get) == expected

    margin = rules.margin and rules.margin * 1e-9
    mirrored = Rules(not rules.higher_is_better, margin=margin, comparison=rules.comparison)
    assert conclusions(summary_of(Scores(scores.names, scores.values * -1e-9), mirrored), scores) == expected


@pytest.mark.parametrize("seed", range(100, 160))
def test_letters_p_values_and_intervals_agree(seed):
    scores, rules, _ = generated(seed)
    summary = summary_of(scores, rules)
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary
    own = {row["algorithm"]: set(row["letters"]) for row in summary["blocks"]["intervals"]}
    for row in summary["pairs"]:
        assert bool(own[row["a"]] & own[row["b"]]) == (row["status"] in ("equivalent", "undecided"))
        assert (row["p"] < 0.05) == (row["low"] > 0 or row["high"] < 0)
    for row in summary["tukey"]:
        a, b = summary["letters"][row["a"]], summary["letters"][row["b"]]
        if row["p"] is None:
            assert (a, b) == (None, None)
        else:
            assert bool(set(a) & set(b)) == (row["p"] >= 0.05)


@pytest.mark.parametrize("share", [0, 0.05, 0.5, 0.95, 1])
def test_letters_match_any_pattern_of_differences(share):
    rng = np.random.default_rng(0)
    names = [str(i) for i in range(100)]
    different = {pair for pair in combinations(names, 2) if rng.random() < share}
    found = {name: set(groups) for name, groups in letters(names, different).items()}
    assert all(found.values())
    assert {(a, b) for a, b in combinations(names, 2) if not found[a] & found[b]} == different
