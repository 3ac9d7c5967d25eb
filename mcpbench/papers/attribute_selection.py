"""Jensen and Cohen, section 4.2: an attribute with many settings wins because it has more tries."""

import numpy as np
import pandas as pd

from mcpbench.execution.units import Arrays
from mcpbench.learners import AdjustedTreeClassifier
from mcpbench.papers.evidence import Claim, PaperSection, at_most, difference, every, exceeds, rate
from mcpbench.papers.overfitting import ADJUSTMENTS, REMEDIES
from mcpbench.papers.simulation import Simulation, stacked

ROWS, LABEL_NOISE = 250, 0.4
LEVELS = (2, 2, 8, 32)  # only the first attribute bears on the class
_TOLERANCE = 0.05


def _frame(codes: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({f"x{i}": pd.Categorical(column) for i, column in enumerate(codes.T)})


def _replicate(rng: np.random.Generator) -> Arrays:
    codes = rng.integers(LEVELS, size=(ROWS, len(LEVELS)))
    X, y = _frame(codes), codes[:, 0] ^ (rng.random(ROWS) < LABEL_NOISE)
    seed = int(rng.integers(2**31))
    # At alpha 1 a tree always splits, so that only the choice of attribute differs.
    stumps = [AdjustedTreeClassifier(name, alpha=1, max_depth=1, random_state=seed) for name in ADJUSTMENTS]
    return {"chosen": np.array([stump.fit(X, y).root_feature_ for stump in stumps], dtype=int)}


def draw(rng: np.random.Generator, replicates: int) -> Arrays:
    return stacked([_replicate(rng) for _ in range(replicates)])


SIMULATION = Simulation("attribute_selection", draw, 800, 80)


def section(arrays: Arrays) -> PaperSection:
    chosen = dict(zip(ADJUSTMENTS, arrays["chosen"].T, strict=True))
    shares = {name: [rate(chosen[name] == i) for i in range(len(LEVELS))] for name in ADJUSTMENTS}
    preference = {name: difference(chosen[name] == len(LEVELS) - 1, chosen[name] == 1) for name in ADJUSTMENTS}

    def choices(name: str) -> str:
        real, few, *_, many = (share.value for share in shares[name])
        return f"The real attribute is chosen {real:.1%} of the time, 32-valued noise {many:.1%}, two-valued {few:.1%}."

    claims = [
        Claim(
            "Section 4.2",
            "Without an adjustment a tree prefers attributes with many values.",
            choices("none"),
            exceeds(preference["none"]),
        )
    ]
    for name, words in REMEDIES.items():
        gained = difference(chosen[name] == 0, chosen["none"] == 0)
        claims.append(
            Claim(
                "Section 7",
                f"The preference for many values is removed by {words}.",
                choices(name),
                every([at_most(preference[name], 0, _TOLERANCE), exceeds(gained)]),
            )
        )
    return PaperSection({"replicates": len(arrays["chosen"]), "levels": LEVELS, "chosen": shares}, claims)
