"""Jensen and Cohen, section 6: what widens the gap Pr(maximum >= x) - Pr(one score >= x)."""

import numpy as np

from mcpbench.execution.units import Arrays
from mcpbench.papers.evidence import Claim, PaperSection, equals, every, falls, rate, series
from mcpbench.papers.simulation import Simulation

CORRELATIONS = (0.0, 0.25, 0.5, 0.75, 0.9, 1.0)
SAMPLE_SIZES = (10, 20, 40, 80, 160)
LEADS = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0)  # in standard deviations
_MANY = 10


def draw(rng: np.random.Generator, replicates: int) -> Arrays:
    """Return whether the maximum reached the threshold while the first score did not. That chance is the gap."""
    first, second = rng.standard_normal((2, replicates, 1))
    rho, sizes = np.array(CORRELATIONS), np.array(SAMPLE_SIZES)
    accurate = 5 * rng.binomial(sizes, 0.5, (_MANY, replicates, len(sizes))) >= 3 * sizes  # 60% right by guessing
    return {
        "dependence": (first < 0) & (rho * first + np.sqrt(1 - rho**2) * second >= 0),
        "size_two": ~accurate[0] & accurate[1],
        "size_many": ~accurate[0] & accurate.any(axis=0),
        "lead": (first + np.array(LEADS) < 0) & (second >= 0),
    }


SIMULATION = Simulation("influences", draw, 100_000, 25_000)


def section(arrays: Arrays) -> PaperSection:
    steps = {name: list(events.T) for name, events in arrays.items()}
    gaps = {name: [rate(events) for events in step] for name, step in steps.items()}
    independent, *_, identical = gaps["dependence"]
    at_sizes = f"at {', '.join(map(str, SAMPLE_SIZES))} rows"
    claims = [
        Claim(
            "Section 6.1, Figure 3",
            "The gap shrinks as two scores become correlated, from 0.25 to 0.",
            f"{series(gaps['dependence'], '.3f')} as the correlation goes from 0 to 1.",
            every([falls(steps["dependence"]), equals(independent, 0.25, 0.01), equals(identical, 0, 0.01)]),
        ),
        Claim(
            "Section 6.2, Figure 4",
            "With two scores, the gap grows as the sample gets smaller.",
            f"{series(gaps['size_two'], '.3f')} {at_sizes}.",
            falls(steps["size_two"]),
        ),
        Claim(
            "Section 6",
            "With any number of scores, the gap grows as the sample gets smaller.",
            f"With {_MANY} scores: {series(gaps['size_many'], '.3f')} {at_sizes}. The paper proves it for two only.",
            falls(steps["size_many"]),
        ),
        Claim(
            "Section 6.3, Figure 5",
            "The gap shrinks as one score's expected value pulls ahead, from 0.25 to nearly 0.",
            f"{series(gaps['lead'], '.3f')} as the lead goes from 0 to {LEADS[-1]:g} standard deviations.",
            every([falls(steps["lead"]), equals(gaps["lead"][0], 0.25, 0.01)]),
        ),
    ]
    settings = {"correlations": CORRELATIONS, "sample_sizes": SAMPLE_SIZES, "leads": LEADS, "many": _MANY}
    return PaperSection({"replicates": len(arrays["lead"]), **settings, "gaps": gaps}, claims)
