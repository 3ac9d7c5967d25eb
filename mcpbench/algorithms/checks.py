"""Refusing, before any fit, an algorithm that would not mean on this table what it means outside."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from mcpbench.algorithms.boosters import Booster
from mcpbench.algorithms.column_parameters import by_position, column_parameters
from mcpbench.algorithms.column_types import check_selectors
from mcpbench.algorithms.encoding import behind_one_hot
from mcpbench.algorithms.roster import Algorithm
from mcpbench.errors import InputError, listing, suggestion
from mcpbench.notices import Code, Notice
from mcpbench.routing import parts, splits_by_group, without_weights


def check_on_table(algorithm: Algorithm, roles: Mapping[str, str], kinds: Mapping[str, str], has_group: bool) -> None:
    """Check an algorithm against each feature's role and stored kind, and against whether rows have groups."""
    name, estimator = algorithm.name, replace(algorithm, labels=None).plain(seed=0)
    _check_own_columns(algorithm, roles, kinds)
    roles = {column: roles[column] for column in algorithm.features(roles)}
    labels = {column for column, role in roles.items() if role != "numeric"}
    check_selectors(name, estimator, {column: kinds[column] for column in roles}, labels)
    if not has_group and (splitter := next(filter(splits_by_group, parts(estimator)), None)):
        raise InputError(f"Algorithm {name!r} splits with {type(splitter).__name__}, which needs data.group.")
    if nominal := [column for column, role in roles.items() if role == "nominal"]:
        for parameter, _ in column_parameters(list(behind_one_hot(estimator))):
            raise InputError(
                f"Algorithm {name!r} sets {parameter}, which points at columns, but one-hot encoding "
                f"{listing(nominal, 3)} moves the columns. Encode them in a Pipeline of your own, or use an "
                "estimator with native categories: boosting, lightgbm, xgboost or catboost."
            )
    for parameter, value in column_parameters(estimator):
        if algorithm.selection and by_position(value):
            raise InputError(
                f"Algorithm {name!r} sets {parameter} by position, but `select: true` moves the columns. "
                "Drop one of the two."
            )
    if isinstance(estimator, Booster):
        for parameter, column in estimator.declared_categories():
            if column not in (roles if isinstance(column, str) else range(len(roles))):
                hint = suggestion(column, roles) if isinstance(column, str) else " Positions start at 0."
                raise InputError(f"Algorithm {name!r}: {column!r} in {parameter} is not a feature.{hint}")


def _check_own_columns(algorithm: Algorithm, features: Collection[str], columns: Collection[str]) -> None:
    """Refuse an `include` or `exclude` that names what is not there, or that leaves nothing."""
    name, entry = algorithm.name, algorithm.entry
    for key, named in (("include", entry.include or ()), ("exclude", entry.exclude)):
        for column in named:
            if column not in columns:
                hint = suggestion(column, features)
                raise InputError(f"Algorithm {name!r}: {key} names {column!r}, but the table has no such column.{hint}")
            if key == "include" and column not in features:
                raise InputError(
                    f"Algorithm {name!r}: include names {column!r}, which is not a feature of this run. "
                    f"The features are {listing(features)}."
                )
    if not algorithm.features(features):
        raise InputError(f"Algorithm {name!r} is left with no features by its own include or exclude.")


def unused_weights(algorithms: Sequence[Algorithm], column: str, has_group: bool) -> Iterator[Notice]:
    """Warn of each algorithm that the weights do not reach, or reach only in part."""
    for algorithm in algorithms:
        if names := without_weights(algorithm.plain(seed=0), grouped=has_group):
            yield Notice(
                Code.WEIGHTS_UNUSED,
                f"In {algorithm.name!r}, {' and '.join(names)} cannot be given `sample_weight`, so the weight "
                f"{column!r} is not used there. Its scores are still weighted, so it may be at a disadvantage.",
            )
