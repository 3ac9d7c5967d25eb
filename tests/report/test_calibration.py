import json
import re

import numpy as np
import pytest
from scipy.special import expit

from mcpbench.analyses.calibration import calibration
from mcpbench.analyses.reliability import ProbabilityBins
from mcpbench.metrics.measure import Scoring
from mcpbench.report.html import html
from tests.report.finals import final


def summary_of(slopes, *, shift=0.0, rows=20_000, scoring=None):
    """A final, best first, of algorithms that multiply the true log odds by these. None gives no probabilities."""
    rng = np.random.default_rng(0)
    odds = rng.normal(shift, 1.5, rows)
    happened = rng.random(rows) < expit(odds)
    bins = {
        name: ProbabilityBins.of(expit(slope * odds), happened) for name, slope in slopes.items() if slope is not None
    }
    summary = final({name: 0.1 + 0.02 * place for place, name in enumerate(slopes)})
    found = calibration(scoring or Scoring(("no", "<yes>"), "<yes>"), "roc_auc", bins, 0.05)
    summary["calibration"] = json.loads(json.dumps(found, allow_nan=False))
    return summary


def section(summary):
    found = re.search(r'<section id="calibration">.*?</section>', html(summary, {}), re.DOTALL)[0]
    assert found.count("<svg") == 2
    assert "<yes>" not in found
    return " ".join(re.sub(r"<[^>]+>", " ", found).split()).replace(" ,", ",").replace(" .", ".")


def test_a_badly_calibrated_leader_is_named():
    text = section(summary_of({"sure": 3, "true": 1, "timid": 0.3, "svm": None}))
    assert "sure has the best score, but is badly calibrated" in text
    assert "Of the others, timid is badly calibrated" in text
    assert "no probabilities from svm" in text


@pytest.mark.parametrize(
    ("rows", "said"), [(40_000, "but is badly calibrated: where"), (1500, "do not settle whether .* but where")]
)
def test_the_range_that_is_off_is_named(rows, said):
    probability = np.repeat([0, 0.27, 1], np.array([63, 7, 30]) * rows // 100)
    happened = np.where(probability == 0.27, np.arange(rows) * 41 % 100 < 41, probability == 1)
    summary = final({"first": 0.1, "second": 0.12})
    bins = {"first": ProbabilityBins.of(probability, happened)}
    summary["calibration"] = calibration(Scoring(("no", "yes"), "yes"), "roc_auc", bins, 0.05)
    assert re.search(f"{said} it says 27%, the class is yes in 41% of rows", section(summary))


def test_the_figures_make_room_for_one_that_is_named_as_badly_calibrated():
    summary = summary_of(dict.fromkeys(["first", "second", "third", "fourth", "fifth"], 1) | {"timid": 0.3})
    found = re.search(r'<section id="calibration">.*?</section>', html(summary, {}), re.DOTALL)[0]
    assert "The figures show 5 of the 6" in found
    for figure in re.findall(r"<svg.*?</svg>", found, re.DOTALL):
        assert set(re.findall(r"first|second|third|fourth|fifth|timid", figure)) == {
            "first", "second", "third", "fourth", "timid"
        }  # fmt: skip


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"rows": 80}, "do not settle whether true is well calibrated"),
        ({"shift": -6, "rows": 400_000}, "F1 score at each threshold"),
        ({"scoring": Scoring(tuple("abc"))}, "Probability of the likeliest class"),
    ],
)
def test_a_calibrated_leader_raises_no_alarm(options, said):
    text = section(summary_of({"true": 1, "constant": 0, "certain": 1e6}, **options))
    assert said in text
    assert "best score, but" not in text
