"""Finding a metric from its name, and checking a config's name before anything heavy is loaded."""

import re
from functools import cache
from typing import Any

from mcpbench.errors import InputError, suggestion
from mcpbench.metrics.catalog import FAMILIES, METRICS
from mcpbench.metrics.metric import BuiltInMetric, Metric, UsesPositive
from mcpbench.portable.text import listing

_OTHER_NAMES = {"auc": "roc_auc", "mse": "rmse", "profit": "cost", "quantile": "pinball", "lift": "precision_at"}
# Of scikit-learn's scorer names.
_TREATS_CLASSES_ALIKE = re.compile(
    r"(balanced_)?accuracy|matthews_corrcoef|neg_log_loss|(f1|precision|recall|jaccard)_(macro|micro|weighted)"
)
_WITH_PARAMETERS = re.compile(r"(\w+) *\((.*)\)")


def is_import_path(value: Any) -> bool:
    """Return whether a setting names an object to import, as opposed to something built in."""
    return isinstance(value, str) and ("." in value or ":" in value) and "(" not in value


def is_scorer(metric: Any) -> bool:
    """Return whether the config's `metric` is a scorer: live, by import path, or by its name in scikit-learn."""
    return callable(metric) or (isinstance(metric, str) and built_in(metric) is None)


def built_in(name: str) -> BuiltInMetric | None:
    """Return the built-in metric of that name, which may give a parameter, or None if there is none."""
    return METRICS.get(name) or _with_parameter(name)


def built_in_metric(name: str) -> BuiltInMetric:
    """Return the metric of a name that is known to be built in."""
    return built_in(name) or METRICS[name]


@cache
def _with_parameter(name: str) -> BuiltInMetric | None:
    """Read `pinball(quantile=0.9)`, or `pinball(0.9)` for short."""
    match = _WITH_PARAMETERS.fullmatch(name)
    if match is None or (family := FAMILIES.get(match[1])) is None:
        return None
    try:
        value = float(re.sub(f"^ *{family.parameter} *=", "", match[2]))
    except ValueError:
        return None
    return family.make(f"{match[1]}({family.parameter}={value:.15g})", value) if family.allows(value) else None


def metric_named(name: str, higher_is_better: bool) -> Metric:
    """Return the built-in metric of that name, or else the facts of a user's scorer with that direction."""
    uses_positive: UsesPositive = "never" if _TREATS_CLASSES_ALIKE.fullmatch(name) else "always"
    return built_in(name) or Metric(name, name, None, higher_is_better, needs="model", uses_positive=uses_positive)


def check_metric(name: Any, margin: float | None, *, has_costs: bool) -> None:
    """Raise if the metric is unknown or lacks its costs, or if the margin is wider than its whole range."""
    if name is None or callable(name) or is_import_path(name):
        return
    if (metric := built_in(name)) is None:
        _check_other_name(name)
    elif metric.fraction and margin is not None and margin >= 1:
        raise InputError(
            f"margin is {margin:g}, but {name} runs from 0 to 1, so no gap could ever matter. "
            f"If you mean percentage points, write {margin / 100:g}."
        )
    elif metric.needs_costs and not has_costs:
        raise InputError(f'metric `{name}` needs `costs`, such as costs: {{"yes": {{"no": 5}}}}.')


def _check_other_name(name: str) -> None:
    """Raise unless this is one of scikit-learn's scorer names."""
    stem = name.partition("(")[0].strip()
    if family := FAMILIES.get(stem):
        key = family.parameter
        raise InputError(
            f"metric {name!r}: {stem} takes one parameter, `{key}`, which must be {family.allowed}. Write "
            f"{{name: {stem}, {key}: {family.example}}} in a config, or --metric '{stem}({family.example})'."
        )
    if stem in METRICS:
        raise InputError(f"metric {name!r}: {stem} takes no parameter.")
    if name in _OTHER_NAMES:
        hint = f" Use {_OTHER_NAMES[name]!r}."
    else:
        from sklearn.metrics import get_scorer_names  # slow to load

        if name in get_scorer_names():
            return
        hint = suggestion(stem, [*METRICS, *FAMILIES, *get_scorer_names()])
    known = listing([*METRICS, *FAMILIES], len(METRICS) + len(FAMILIES))
    raise InputError(
        f"Unknown metric {name!r}.{hint} Known: {known}, any of scikit-learn's scorer names, or a scorer's import path."
    )
