"""Choose the feature test for each estimator. The selector and the distributed run both start here."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from mcpbench import limits
from mcpbench.errors import InputError, suggestion
from mcpbench.portable.text import listing
from mcpbench.selection.base import Settings, Study
from mcpbench.selection.builtin import BuiltInStudy
from mcpbench.selection.fitted import HalvesStudy, RelianceStudy
from mcpbench.selection.scores import SCORE_NAMES

TESTS = ("association", "reliance")


def check_settings(permutations: int, alpha: float, test: str, *, fitted: bool) -> None:
    """Refuse a test that could select nothing. `fitted` says that some estimator has no built-in score."""
    if not isinstance(test, str) or test not in TESTS:
        raise InputError(f"test must be 'association' or 'reliance', not {test!r}.{suggestion(str(test), TESTS)}")
    if not isinstance(alpha, Real) or not 0 < alpha < 1:
        raise InputError(f"alpha must be a number between 0 and 1, not {alpha!r}.")
    whole = isinstance(permutations, Integral) and not isinstance(permutations, bool)
    if not whole or not 1 <= permutations <= limits.PERMUTATIONS:
        raise InputError(
            f"The number of permutations must be a whole number from 1 to {limits.PERMUTATIONS:,}, "
            f"not {permutations!r}."
        )
    halves = 2 if fitted and test == "association" else 1
    if halves / (permutations + 1) > alpha:
        raise InputError(
            f"{permutations:,} permutations cannot give a p-value below {halves / (permutations + 1):.3g}, so no "
            f"feature could be selected at alpha {alpha:g}. Use at least {math.ceil(halves / alpha) - 1:,}."
        )


def studies(estimators: Mapping[str, Any], settings: Settings) -> list[Study]:
    """Return the feature tests for these estimators, where None stands for plain chi-square."""
    chosen: list[Study] = []
    scores: dict[str, str] = {}
    for name, estimator in estimators.items():
        score = "chi_square" if estimator is None else getattr(estimator, "feature_score", None)
        if settings.test == "reliance":
            if estimator is None:
                raise InputError("The reliance test asks what a fitted model relies on, so it needs an estimator.")
            chosen.append(RelianceStudy((name,), settings, estimator))
        elif not isinstance(score, str):
            chosen.append(HalvesStudy((name,), settings, estimator))
        elif score in SCORE_NAMES:
            scores[name] = score
        else:
            raise InputError(f"The feature_score of {name!r} is {score!r}; it must be one of {listing(SCORE_NAMES)}.")
    check_settings(settings.permutations, settings.alpha, settings.test, fitted=bool(chosen))
    if scores:
        chosen.insert(0, BuiltInStudy(tuple(scores), settings, tuple(scores.values())))
    return chosen
