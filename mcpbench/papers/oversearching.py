"""Jensen and Cohen, section 4.3: searching more rules finds one that scores better and predicts worse.

A tree searches greedily, so this needs a learner whose search can be widened: the best conjunction, by exhaustion.
"""

from functools import cache
from itertools import combinations, product

import numpy as np
from scipy.special import log_ndtr

from mcpbench.execution.units import Arrays
from mcpbench.learners.adjusted import log_bonferroni
from mcpbench.papers.evidence import Claim, PaperSection, difference, every, exceeds, mean, points
from mcpbench.papers.simulation import Simulation
from mcpbench.papers.two_by_two import g_statistic

ROWS, ATTRIBUTES, LABEL_NOISE = 100, 10, 0.3
LENGTHS = (1, 2, 3, 4)
_INPUTS = (np.arange(2**ATTRIBUTES)[:, None] >> np.arange(ATTRIBUTES)) & 1
_CHANCE = np.where(_INPUTS[:, 0] & _INPUTS[:, 1], 1 - LABEL_NOISE, LABEL_NOISE)  # of the positive class


@cache
def rules() -> tuple[np.ndarray, np.ndarray]:
    """Return the inputs that each rule calls positive, shortest rules first, and the rules up to each length."""
    covers, sizes = [], []
    for length in LENGTHS:
        for columns, values in product(combinations(range(ATTRIBUTES), length), product((0, 1), repeat=length)):
            covers.append((_INPUTS[:, columns] == values).all(axis=1))
        sizes.append(len(covers))
    return np.array(covers, dtype=np.float32), np.array(sizes)


def draw(rng: np.random.Generator, replicates: int) -> Arrays:
    covers, sizes = rules()
    counts = rng.multinomial(ROWS, np.concatenate([1 - _CHANCE, _CHANCE]) / len(_CHANCE), replicates)
    negatives, positives = np.split(counts.astype(np.float32), 2, axis=1)
    both, ones = ((count @ covers.T).astype(int) for count in (positives, positives + negatives))
    total = positives.sum(axis=1, keepdims=True).astype(int)
    scores = np.where(ROWS * both > ones * total, g_statistic(both, ones, total, ROWS), 0)
    plain = np.stack([scores[:, :size].argmax(axis=1) for size in sizes], axis=1)
    best = np.take_along_axis(scores, plain, 1)
    # The remedy: each space's best score is adjusted for the size of that space before the spaces are compared.
    log_p = log_bonferroni(log_ndtr(-np.sqrt(best)), np.log(sizes))
    space = np.stack([log_p[:, : i + 1].argmin(axis=1) for i in range(len(sizes))], axis=1)
    error = _CHANCE.mean() + covers @ (1 - 2 * _CHANCE) / len(_CHANCE)  # exact, over every input
    return {"score": best, "none": error[plain], "bonferroni": error[np.take_along_axis(plain, space, 1)]}


SIMULATION = Simulation("oversearching", draw, 5_000, 500)


def section(arrays: Arrays) -> PaperSection:
    score, plain, adjusted = (arrays[key].T for key in ("score", "none", "bonferroni"))
    enough = LENGTHS.index(2)  # the smallest space that holds the true rule
    sizes = rules()[1].tolist()
    cost, cost_adjusted = (difference(error[-1], error[enough]) for error in (plain, adjusted))
    change, change_early = (difference(adjusted[i], plain[i]) for i in (-1, enough))
    wider = f"from {sizes[enough]:,} rules to {sizes[-1]:,}"
    claims = [
        Claim(
            "Section 4.3",
            "A wider search finds models that score better and predict worse.",
            f"Going {wider} raises the score from {score[enough].mean():.1f} to {score[-1].mean():.1f}, and the "
            f"true error by {points(cost)}.",
            every([exceeds(difference(score[-1], score[enough])), exceeds(cost)]),
        ),
        Claim(
            "Sections 4.3 and 7.4",
            "Adjusting each score for the number of models searched keeps the error from rising so much.",
            f"With Bonferroni's adjustment, going {wider} costs {points(cost_adjusted)}.",
            exceeds(difference(plain[-1] - plain[enough], adjusted[-1] - adjusted[enough])),
        ),
        Claim(
            "Sections 4.3 and 7.4",
            "Adjusted scores pick a better model from the widest search.",
            f"Bonferroni's adjustment changes the error by {points(change)} at {sizes[-1]:,} rules, and by "
            f"{points(change_early)} at {sizes[enough]:,}. It treats overlapping rules as independent tries.",
            exceeds(difference(plain[-1], adjusted[-1])),
        ),
    ]
    figures = {key: [mean(values) for values in arrays[key].T] for key in arrays}
    return PaperSection({"replicates": score.shape[1], "lengths": LENGTHS, "rules": sizes, **figures}, claims)
