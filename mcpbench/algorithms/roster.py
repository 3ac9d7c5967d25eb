"""The algorithms of a run."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline

from mcpbench import seeds
from mcpbench.algorithms.build import BUILT_IN, build
from mcpbench.algorithms.encoding import with_encoding
from mcpbench.algorithms.identity import identify
from mcpbench.algorithms.names import DEFAULTS
from mcpbench.algorithms.selected import PriorIfEmpty
from mcpbench.config.model import AlgorithmConfig, Config, FeatureTestConfig
from mcpbench.errors import InputError
from mcpbench.imports import resolve
from mcpbench.selection import RandomizationSelector

BASELINE = ""  # no algorithm may have this name


@dataclass(frozen=True)
class Algorithm:
    """A recipe, not a model: workers build the estimator from it."""

    name: str
    entry: AlgorithmConfig
    task: str
    plain_key: str  # a digest of the parameters and source, without the name or the selection
    sources: Mapping[str, str] = field(default_factory=dict)
    selection: tuple[int, float, Any] | None = None  # permutations, alpha and test

    @property
    def key(self) -> str:
        return seeds.digest(self.plain_key, self.selection)

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.entry.estimator, str) and self.entry.estimator in BUILT_IN[self.task]

    def plain(self, seed: int, index: int = 0) -> Any:
        """The estimator with its preprocessing. Seeds ignore the name, so that renaming changes no score."""
        estimator = build(self.entry.estimator, self.entry.params, self.task)
        if hasattr(estimator, "get_params"):
            unseeded = [
                name
                for name, value in estimator.get_params(deep=True).items()
                if name.rpartition("__")[2] == "random_state" and value is None
            ]
            if unseeded:
                estimator.set_params(**{name: seeds.random_state(seed, "fit", name, index) for name in unseeded})
        return with_encoding(estimator) if self.entry.preprocess == "auto" else estimator

    def estimator(self, seed: int, index: int) -> Any:
        plain = self.plain(seed, index)
        if self.selection is None:
            return plain
        permutations, alpha, test = self.selection
        selector = RandomizationSelector(
            plain,
            n_permutations=permutations,
            alpha=alpha,
            test=test,
            random_state=seeds.random_state(seed, "select", index=index),
        )
        return Pipeline([("select", selector), ("model", PriorIfEmpty(plain, self.task))])


def roster(config: Config, task: str) -> list[Algorithm]:
    """Build each algorithm once, so that a mistake in it is refused before any training."""
    entries = config.algorithms or {name: AlgorithmConfig() for name in DEFAULTS[task]}
    tests = config.feature_tests or FeatureTestConfig()
    algorithms = []
    for name, entry in entries.items():
        if not name.strip():
            raise InputError("algorithms: a name cannot be empty.")
        try:
            algorithm = _algorithm(name, entry, task)
        except InputError as error:
            raise InputError(f"Algorithm {name!r}: {error}") from None
        selection = (tests.permutations, config.alpha, tests.test) if entry.select else None
        algorithms.append(replace(algorithm, selection=selection))
    return algorithms


def baseline(task: str, metric: str, constant: Any) -> Algorithm:
    """What can be predicted with no features: the constant if given, else the majority class or the target's centre."""
    if task == "regression":
        estimator = DummyRegressor(strategy="median" if metric == "mae" else "mean")
    else:
        estimator = DummyClassifier() if constant is None else DummyClassifier(strategy="constant", constant=[constant])
    return _algorithm(BASELINE, AlgorithmConfig(estimator=estimator, preprocess="none"), task)


def twins(algorithms: list[Algorithm]) -> dict[str, str]:
    """Each selected form that has its plain form in the run, and that form's name."""
    plain = {algorithm.plain_key: algorithm.name for algorithm in reversed(algorithms) if not algorithm.selection}
    return {a.name: plain[a.plain_key] for a in algorithms if a.selection and a.plain_key in plain}


def _algorithm(name: str, entry: AlgorithmConfig, task: str) -> Algorithm:
    estimator = name if entry.estimator is None else entry.estimator
    built = build(estimator, entry.params, task)
    if hasattr(estimator, "fit") and not isinstance(estimator, type):
        estimator = clone(estimator, safe=False)  # a fitted one would carry its training rows into every task
    description, sources = identify(built)
    if isinstance(estimator, str) and estimator not in BUILT_IN[task]:
        sources |= identify(resolve(estimator))[1]  # a factory function's own module counts too
    key = seeds.digest(description, sources, entry.preprocess)
    return Algorithm(name, entry.model_copy(update={"estimator": estimator}), task, key, sources)
