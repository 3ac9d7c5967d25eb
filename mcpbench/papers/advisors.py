"""Jensen and Cohen, sections 2, 3 and 7.1: the best of several investment advisors who only guess."""

import numpy as np
from scipy.special import bdtrc

from mcpbench.execution.units import Arrays
from mcpbench.papers.evidence import (
    Claim,
    PaperSection,
    difference,
    equals,
    every,
    exceeds,
    mean,
    percent,
    rate,
    series,
)
from mcpbench.papers.simulation import Simulation

DAYS, TO_PASS = 14, 11
PAPER = {1: 0.0287, 10: 0.253, 30: 0.583}  # the chance that the best of so many candidates passes


def draw(rng: np.random.Generator, replicates: int) -> Arrays:
    market = rng.integers(2, size=(replicates, 1, 2, DAYS), dtype=bool)
    guesses = rng.integers(2, size=(replicates, max(PAPER), 2, DAYS), dtype=bool)
    first, later = np.moveaxis((guesses == market).sum(axis=-1, dtype=np.int8), -1, 0)
    hired = np.stack([first[:, :candidates].argmax(axis=1) for candidates in PAPER], axis=1)
    return {"first": np.take_along_axis(first, hired, 1), "later": np.take_along_axis(later, hired, 1)}


SIMULATION = Simulation("advisors", draw, 100_000, 25_000)


def section(arrays: Arrays) -> PaperSection:
    first, later = arrays["first"].T, arrays["later"].T
    alone = float(bdtrc(TO_PASS - 1, DAYS, 0.5))
    passes, passes_again = ([rate(right >= TO_PASS) for right in days] for days in (first, later))
    rows = [
        {
            "candidates": candidates,
            "paper": paper,
            "exact": 1 - (1 - alone) ** candidates,
            "passes": passes[i],
            "passes_again": passes_again[i],
            "accuracy": mean(first[i] / DAYS),
            "accuracy_later": mean(later[i] / DAYS),
        }
        for i, (candidates, paper) in enumerate(PAPER.items())
    ]
    claims = [
        Claim(
            "Sections 2 and 3",
            "The best of 1, 10 and 30 guessing advisors passes the test 2.87%, 25.3% and 58.3% of the time.",
            f"{series(passes, '.2%')}.",
            every(equals(ours, paper, 0.015) for ours, paper in zip(passes, PAPER.values(), strict=True)),
        ),
        Claim(
            "Section 5.2",
            "The best score overstates how good its owner is.",
            f"The best of 30 is right on {first[-1].mean() / DAYS:.1%} of the days that chose them, and on "
            f"{later[-1].mean() / DAYS:.1%} of later days.",
            exceeds(difference(first[-1], later[-1])),
        ),
        Claim(
            "Section 7.1",
            "Testing the best advisor on new days brings the risk back to 2.87%.",
            f"The best of 30 passes again {percent(passes_again[-1])} of the time.",
            every(equals(ours, PAPER[1], 0.005) for ours in passes_again),
        ),
    ]
    return PaperSection({"replicates": first.shape[1], "rows": rows}, claims)
