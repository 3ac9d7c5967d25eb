import pytest

from mcpbench.config.load import parse
from mcpbench.tuning.spaces import space_for
from mcpbench.tuning.trees import for_scoring
from mcpbench.tuning.trial import TrialResult
from tests.algorithms.helpers import algorithm

pytestmark = pytest.mark.quick
ROWS = 10_000


def trial(trees, needed):
    return TrialResult(1.0, 1, ROWS, trees=trees, has_stopped=trees == needed, trees_needed=needed)


def rate_and_trees(result, most_trees):
    config = parse({"data": {"path": "t", "target": "y"}})
    space = space_for(algorithm({"estimator": "lightgbm", "tune": True}), config, ROWS, False)
    params = for_scoring(space, {}, result, most_trees, ROWS).at(ROWS).params
    return params["learning_rate"], params["n_estimators"]


def test_spare_trees_lower_the_rate_in_proportion_and_too_few_raise_it_by_less():
    result = trial(348, 348)  # so about 400 at the trial's rate of 0.1
    assert rate_and_trees(result, 4000) == (0.02, 2001)
    assert rate_and_trees(result, 800) == (0.05, 800)
    assert rate_and_trees(result, 400) == (0.1, 400)
    assert rate_and_trees(result, 100) == (0.2, 100)


def test_one_split_that_did_not_stop_does_not_double_the_trees_of_the_others():
    combined = TrialResult.combined([trial(250, 250), trial(250, 250), trial(500, 1000)])
    assert not combined.has_stopped
    assert rate_and_trees(combined, 1000) == rate_and_trees(trial(500, 500), 1000)
