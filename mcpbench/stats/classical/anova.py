"""Analysis of variance for balanced tables with one score a cell, in the unrestricted mixed model."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import special

from mcpbench.stats.results import AnovaRow, WholeModel
from mcpbench.stats.rules import NOISE
from mcpbench.stats.scores import TINY, Scores

Axes = tuple[int, ...]


class Term(NamedTuple):
    """The sum of squares and the degrees of freedom of one source of variation."""

    ss: float
    df: float

    @property
    def ms(self) -> float:
        return self.ss / self.df


def effect(values: np.ndarray, axes: Axes) -> np.ndarray:
    """Return the main effect or interaction of these axes. For all axes, that is the residual."""
    result = values.mean(axis=tuple(set(range(values.ndim)) - set(axes)), keepdims=True)
    for axis in axes:
        result = result - result.mean(axis=axis, keepdims=True)
    return result


def terms(values: np.ndarray) -> dict[Axes, Term]:
    """Return every effect's sum of squares: main effects first, the residual last."""
    table = {}
    for order in range(1, values.ndim + 1):
        for axes in combinations(range(values.ndim), order):
            part = effect(values, axes)
            is_rounding = np.abs(part).max() <= NOISE * np.abs(values).max()
            ss = 0.0 if is_rounding else float(np.mean(part**2) * values.size)
            table[axes] = Term(ss, math.prod(values.shape[axis] - 1 for axis in axes))
    return table


def error_term(table: Mapping[Axes, Term], source: Axes, random: Axes) -> tuple[float, float]:
    """Return the mean square that `source` is tested against (NaN if not positive), and its degrees of freedom.

    It is the source's interaction with the random factor that it lacks. If it lacks two, it is both interactions
    less the three-way one, with Satterthwaite's degrees of freedom.
    """
    lacking = [axis for axis in random if axis not in source]
    parts = [
        ((-1) ** (order + 1), table[tuple(sorted(source + extra))])
        for order in range(1, len(lacking) + 1)
        for extra in combinations(lacking, order)
    ]
    ms = sum(sign * term.ms for sign, term in parts)
    if not ms > NOISE * sum(term.ms for _, term in parts):
        return math.nan, parts[0][1].df if len(parts) == 1 else math.nan
    if len(parts) == 1:
        return ms, parts[0][1].df
    return ms, 1 / sum((term.ms / ms) ** 2 / term.df for _, term in parts)


def f_tail(f: float, df: float, df_den: float) -> float:
    return float(np.maximum(special.fdtrc(df, df_den, f), TINY))


def _row(source: str, term: Term, error: tuple[float, float] = (math.nan, math.nan)) -> AnovaRow:
    ms, df_den = error
    f = term.ms / ms
    p = f_tail(f, term.df, df_den)
    return {"source": source, "df": term.df, "ss": term.ss, "ms": term.ms, "f": f, "df_den": df_den, "p": p}


def _factors(crossed: bool) -> tuple[str, ...]:
    return ("algorithm", "train", "test") if crossed else ("algorithm", "block")


def _source(axes: Axes, factors: Sequence[str]) -> str:
    return "residual" if len(axes) == len(factors) else ":".join(factors[axis] for axis in axes)


def anova(values: np.ndarray, *, crossed: bool) -> list[AnovaRow]:
    """Return the ANOVA table, in which algorithms are fixed and blocks, training sets and test sets are random."""
    table = terms(values)
    factors = _factors(crossed)
    *effects, residual = table
    # In the unrestricted model a random factor's mean square holds its interaction with the algorithms too.
    every_axis = tuple(range(values.ndim))
    rows = [_row(_source(axes, factors), table[axes], error_term(table, axes, every_axis)) for axes in effects]
    return [*rows, _row("residual", table[residual])]


def algorithm_error(values: np.ndarray) -> tuple[float, float]:
    return error_term(terms(values), (0,), tuple(range(1, values.ndim)))


def whole_model(values: np.ndarray) -> WholeModel:
    """Test all effects together against the residual, as Frydman et al. do. This does not test the algorithms."""
    *effects, residual = terms(values).values()
    model = Term(sum(term.ss for term in effects), sum(term.df for term in effects))
    row = _row("model", model, (residual.ms or math.nan, residual.df))
    return WholeModel(
        df=model.df, ss=model.ss, f=row["f"], df_den=row["df_den"], p=row["p"], ss_total=model.ss + residual.ss
    )


def variance_components(values: np.ndarray, *, crossed: bool) -> dict[str, float]:
    """Return the moment estimate of each random source's variance. A negative estimate is given as zero."""
    table = terms(values)
    factors = _factors(crossed)
    components = {}
    for axes in list(table)[1:]:
        excess = sum((-1) ** (len(o) - len(axes)) * term.ms for o, term in table.items() if set(axes) <= set(o))
        repeats = values.size / math.prod(values.shape[axis] for axis in axes)
        components[_source(axes, factors)] = max(excess, 0.0) / repeats
    return components


def factorial(scores: Scores, twins: Mapping[str, str]) -> list[AnovaRow] | None:
    """Test algorithm, selection and their interaction, each against its own interactions with the blocks.

    Return None unless the algorithms pair off exactly into plain and selected forms. One pair gives only `selection`.
    """
    forms = sorted((plain, selected) for selected, plain in twins.items() if {plain, selected} <= set(scores.names))
    if sorted(name for pair in forms for name in pair) != sorted(scores.names):
        return None
    values = np.array([[scores.of(name) for name in pair] for pair in forms])
    table = terms(values)
    random = tuple(range(2, values.ndim))
    sources = {"algorithm": (0,), "selection": (1,), "algorithm:selection": (0, 1)}
    return [
        _row(name, table[axes], error_term(table, axes, random)) for name, axes in sources.items() if table[axes].df
    ]
