"""Probabilities of the other class are refused, and models that are merely bad are judged."""

import numpy as np
import pytest
from scipy.special import expit, logit

import mcpbench
from mcpbench import InputError
from tests.support.marks import slow_except
from tests.trained.tables import gap, predictions

PAIR = {"target": "y", "predictions": ["good", "poor"], "metric": "roc_auc"}


@pytest.mark.parametrize("positive", [None, 1])
@pytest.mark.parametrize("rows", [100, 3000])
def test_the_other_classs_probability_is_refused(positive, rows):
    table = predictions(rows).assign(good=lambda table: 1 - table.good)
    with pytest.raises(InputError, match=r"'good' are lower where the target is '1'.*about '0'.*1 minus"):
        mcpbench.compare(table, **PAIR, positive=positive)


def test_if_all_are_reversed_the_flag_that_is_named_works():
    table = predictions()
    with pytest.raises(InputError, match="--positive '1'"):
        mcpbench.compare(table, **PAIR, positive=0)
    assert mcpbench.compare(table, **PAIR, positive=1).summary["recommended"] == "good"


def test_one_extreme_score_does_not_hide_a_reversal():
    table = predictions().assign(poor=lambda table: -logit(table.poor).mask(table.index == 0, 1e9))
    with pytest.raises(InputError, match="'poor' are lower"):
        mcpbench.compare(table, **PAIR)


@pytest.mark.parametrize("constant", [0, 0.3, *slow_except([1, 0.0, 0.1, 0.7])])
@pytest.mark.parametrize("metric", slow_except(["roc_auc", "log_loss", "error"], "roc_auc"))
def test_a_constant_column_is_judged_and_worse(constant, metric):
    result = mcpbench.compare(predictions().assign(poor=constant), **PAIR | {"metric": metric})
    assert result.summary["recommended"] == "good" and gap(result)["status"] == "worse"


@pytest.mark.slow
def test_a_model_a_little_under_chance_is_judged_unless_its_mean_is_the_other_classs():
    table = predictions(60_000)
    weak = expit(logit(table.y.mean()) + 0.1 * (np.random.default_rng(1).normal(size=len(table)) - 0.1 * table.y))
    result = mcpbench.compare(table.assign(poor=weak), **PAIR)
    assert 0.46 < result.summary["means"]["poor"] < 0.48 and gap(result)["status"] == "worse"
    with pytest.raises(InputError, match="'poor' are lower"):
        mcpbench.compare(table.assign(poor=weak + 1 - 2 * table.y.mean()), **PAIR)


@pytest.mark.slow
def test_a_useless_model_on_a_few_large_groups_is_judged():
    rng = np.random.default_rng(2)
    table = predictions(30).assign(customer=range(30))
    table = table.loc[table.index.repeat(40)].reset_index(drop=True)
    areas = []
    for _ in range(12):
        useless = table.assign(poor=rng.random(30).repeat(40))
        areas.append(mcpbench.compare(useless, **PAIR, group="customer").summary["means"]["poor"])
    assert min(areas) < 0.45


def test_a_model_that_is_worse_than_chance_is_judged_by_its_classes():
    table = predictions().assign(poor=lambda table: (table.poor < 0.5).astype(int))
    assert gap(mcpbench.compare(table, **PAIR | {"metric": "error"}))["status"] == "worse"
