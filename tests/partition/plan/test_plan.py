import re

import numpy as np
import pytest

from mcpbench.config.model import SIZES
from mcpbench.errors import InputError
from tests.support.cutting import planned

ADULT = 45_222


def offered(error):
    """The designs that a refusal says would work."""
    options = re.findall("`(.*?)`", str(error))
    return [{key: int(value) for key, value in re.findall(r"(\w+): (\d+)", option)} for option in options]


@pytest.mark.parametrize(
    "sizes",
    [
        {"blocks": 20, "train_rows": 1250, "test_rows": 1000},
        {"kind": "crossed", "train_blocks": 6, "test_blocks": 5, "train_rows": 5000, "test_rows": 3000},
    ],
)
def test_the_papers_designs_are_kept_as_given(sizes):
    result = planned(ADULT, **sizes)
    assert sizes.items() <= result.design.section().items()
    assert result.reasons == result.notices == []


@pytest.mark.parametrize("kind", ["blocked", "crossed"])
@pytest.mark.parametrize(("rows", "blocks"), [(300, 5), (1000, 10), (5000, 20), (ADULT, 20), (10**10, 20)])
def test_chosen_sizes_are_bounded_and_leave_a_reserve(kind, rows, blocks):
    result = planned(rows, kind=kind)
    design = result.design
    assert design.train_blocks == blocks
    assert 30 <= design.train_rows <= 20_000 and 15 <= design.test_rows <= 10_000
    assert min(rows, 500_000) * 0.8 <= design.rows <= rows - design.test_rows
    assert f"{design.train_rows:,} training rows" in " ".join(result.reasons)


@pytest.mark.parametrize("split", [{"by_time": True}, {"groups": 5000}])
def test_groups_and_time_leave_slack(split):
    assert planned(ADULT, **split).design.rows <= 0.8 * ADULT


@pytest.mark.parametrize(
    ("rows", "final_rows", "blocks", "train_rows"),
    [
        (60_000, 43_200, 10, 3600),
        (400_000, 288_000, 10, 10_000),
        (10**8, 10**6, 10, 20_000),
        (10**8, 10**7, 20, 20_000),
    ],
)
def test_beside_a_final_the_blocks_follow_its_cost_whatever_the_margin(rows, final_rows, blocks, train_rows):
    design = planned(rows, final_rows=final_rows).design
    assert (design.train_blocks, design.train_rows) == (blocks, train_rows)
    assert planned(rows, final_rows=final_rows, margin=0.001).design == design


def test_few_groups_mean_few_blocks():
    assert planned(10**6, groups=16).design.train_blocks == 5
    with pytest.raises(InputError, match=r"40 groups, and the table has 16\. At most 8"):
        planned(10**6, groups=16, blocks=20)


def test_wide_tables_get_smaller_blocks_and_pools():
    design = planned(10**8, columns=1000).design
    assert (design.train_rows, design.max_pooled_rows) == (2000, 20_000)
    assert planned(10**8).design.max_pooled_rows == 1_000_000
    assert planned(10**8, columns=1000, max_pooled_rows=77).design.max_pooled_rows == 77


def test_a_rare_class_gets_larger_blocks_where_the_table_has_them():
    result = planned(10**9, rare=0.0002)
    assert min(result.design.train_rows, result.design.test_rows) == 50_000
    assert result.notices == []


def test_a_class_of_three_rows_is_warned_of_and_does_not_inflate_the_blocks():
    result = planned(10**7, class_counts={"a": 6 * 10**6, "b": 4 * 10**6 - 3, "c": 3}, blocks=20, metric="log_loss")
    ((code, message, *_),) = result.notices
    assert code == "rare_class" and "'c' has 3 of" in message
    assert result.design == planned(10**7).design


def test_a_smaller_margin_gets_a_larger_design():
    rows = [planned(10**9, margin=margin).design.rows for margin in (0.05, 0.002, 0.001)]
    assert planned(10**9).design.rows == rows[0] < rows[1] < rows[2]


def test_a_margin_out_of_reach_is_said_to_be_and_costs_no_training_rows():
    result = planned(ADULT, margin=0.001)
    assert "short of 80%" in result.margin_remark and "the margin, 0.1 points," in result.margin_remark
    assert result.design.train_rows == planned(ADULT).design.train_rows


def test_a_margin_in_unknown_units_sets_no_size():
    result = planned(10**7, class_counts={}, metric="rmse", margin=0.001)
    assert result.design == planned(10**7).design
    assert "did not set any size" in result.margin_remark
    assert result.explanation() == [*result.reasons, result.margin_remark]
    assert result.explanation(gap_measured=True) == result.reasons


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision"])
@pytest.mark.parametrize(("stratify", "test_rows"), [(True, 50), (False, 300)])
def test_a_test_block_that_could_hold_one_class_is_refused(metric, stratify, test_rows):
    table = {"rows": 100_000, "rare": 0.01, "metric": metric, "stratify": stratify}
    with pytest.raises(InputError, match="one class, and 'yes' has only 1,000") as refusal:
        planned(**table, blocks=20, train_rows=1000, test_rows=test_rows)
    (sizes,) = offered(refusal.value)
    rows = planned(**table, **sizes).design.test_rows
    assert rows == 100 if stratify else 20 * 0.99**rows <= 0.001


def test_ranking_with_one_positive_row_cannot_work():
    with pytest.raises(InputError, match="choose another metric"):
        planned(1000, rare=0, metric="roc_auc")


def test_a_table_too_small_is_refused_with_numbers_that_fit():
    with pytest.raises(InputError, match=r"needs 120,000 rows .* has 45,222") as refusal:
        planned(ADULT, blocks=20, train_rows=5000, test_rows=1000)
    assert {"blocks": 7, "train_rows": 5000, "test_rows": 1000} in offered(refusal.value)
    with pytest.raises(InputError, match="too few"):
        planned(12)


def test_any_request_gets_a_design_that_fits_or_a_refusal_whose_advice_works():
    rng = np.random.default_rng(0)

    def pick(*options):
        return options[rng.integers(len(options))]

    for _ in range(400):
        table = {
            "rows": int(10 ** rng.uniform(1, 7)),
            "rare": pick(0.5, 0.1, 0.003),
            "kind": pick("blocked", "crossed"),
            "columns": pick(1, 50, 10_000),
            "metric": pick("error", "roc_auc"),
            "stratify": pick(True, False),
            "groups": pick(None, None, 7, 1000),
            "by_time": pick(False, False, True),
        }
        counts = SIZES[:1] if table["kind"] == "blocked" else SIZES[1:3]
        given = {key: pick(None, None, 2, 7, 50) for key in counts}
        given |= {key: pick(None, None, 3, 100, 5000) for key in SIZES[3:]}
        try:
            design = planned(**table, **given).design
        except InputError as refusal:
            assert "\n" not in str(refusal)
            for sizes in offered(refusal):
                assert planned(**table, **sizes).design.rows <= table["rows"]
        else:
            assert design.rows <= table["rows"] and design.train_rows >= 2 and design.test_rows >= 1
            assert all(value in (None, design.section()[key]) for key, value in given.items())
