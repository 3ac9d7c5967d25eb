"""The algorithms of a run: each one's recipe, checked and given a key."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline

from mcpbench import seeds
from mcpbench.algorithms import lightgbm_parameters
from mcpbench.algorithms.booster_checks import check_boosters
from mcpbench.algorithms.boosters import Booster, LightGBM, XGBoost, wrapper_for
from mcpbench.algorithms.build import BUILT_IN, as_given, build, pretrained_notices, unfitted
from mcpbench.algorithms.encoding import with_encoding
from mcpbench.algorithms.for_metric.outputs import Exposure, OutputStep, ThresholdSearch
from mcpbench.algorithms.identity import identify
from mcpbench.algorithms.names import BOOSTERS, entries
from mcpbench.algorithms.positive_class import with_positive_as_one
from mcpbench.algorithms.settings import Settings, TrainingSet
from mcpbench.algorithms.wrapper import PriorIfEmpty
from mcpbench.config.model import AlgorithmConfig, Config, FeatureTestConfig
from mcpbench.errors import InputError
from mcpbench.execution.slots import Needs
from mcpbench.notices import Notice
from mcpbench.partition.inner_splits import INNER_PARTS
from mcpbench.partition.store.load import as_labels
from mcpbench.routing import parts
from mcpbench.selection import RandomizationSelector
from mcpbench.sources.schema import Schema
from mcpbench.task import Task
from mcpbench.utils.imports import resolve

BASELINE = ""  # no algorithm may have this name
_THREADS_FROM_CELLS = 1_000_000  # on fewer, threads mostly wait for each other
_PATIENCE_A_CELL = 1e-7  # seconds; about a tenth of the time of a quick fit


@dataclass(frozen=True)
class Algorithm:
    """A named recipe from which workers build an unfitted estimator."""

    name: str
    entry: AlgorithmConfig
    task: Task
    plain_key: str  # a digest of the parameters, source and columns, without the name or the selection
    sources: Mapping[str, str] = field(default_factory=dict)
    selection: tuple[int, float, Any] | None = None  # permutations, alpha and test
    notices: tuple[Notice, ...] = ()
    constant: tuple[str, ...] = ()  # features that it gets with one value in every row
    is_known_estimator: bool = False  # it is built in, or a booster of its library's own class
    labels: tuple[Any, Any] | None = None  # the table's negative and positive class, which it gets as 0 and 1
    # These two follow from the deciding metric. The feature tests use neither, nor the tuned settings.
    objective: Mapping[str, str | float] = field(default_factory=dict)  # parameters, which its own overrule
    output: OutputStep | ThresholdSearch | None = None
    tuned: Settings = field(default_factory=Settings)
    # If settings were chosen within each training set: the algorithm for each. Its own are then only for the export.
    variants: Mapping[TrainingSet, Self] = field(default_factory=dict)

    @property
    def key(self) -> str:
        for_metric = (dict(self.objective), repr(self.output)) if self.objective or self.output else ()
        tuned = [self.tuned.description()] if self.tuned else []
        return seeds.digest(self.plain_key, self.selection, *for_metric, *tuned)

    def on(self, training_set: TrainingSet) -> Self:
        """Return the algorithm as it is fitted on these rows, with settings that their test rows had no part in."""
        if not self.variants:
            return self
        return self.variants.get(training_set) or self.variants[TrainingSet(training_set.store)]

    def at_size(self, rows: int) -> Self:
        """Return the algorithm with its tuned settings fixed for a fit on this many rows."""
        return replace(self, tuned=self.tuned.at(rows), variants={})

    @property
    def timeout(self) -> float | None:
        """The seconds allowed for training once and predicting. Each fit that chooses a threshold adds to them."""
        fits = 1 + INNER_PARTS * isinstance(self.output, ThresholdSearch)
        return self.entry.timeout and self.entry.timeout * fits

    @property
    def takes_idle_cores(self) -> bool:
        """Whether it is known to be faster with more threads, with the same predictions, and may have them."""
        is_threaded = self.entry.estimator in ("boosting", "forest") if self.is_built_in else self._boosts_trees
        return is_threaded and self.entry.threads is None and not self.entry.resources

    @property
    def takes_float32(self) -> bool:
        """Whether its model is the same from numbers in either precision, as trees are, which only order them."""
        return self._boosts_trees and not (self.selection or self.constant)

    @property
    def _boosts_trees(self) -> bool:
        """Whether it is a library's own booster that gets the frame as it is, which XGBoost's linear one does not."""
        if self.is_built_in or not self.is_known_estimator:
            return False
        return build(self.entry.estimator, {**self.entry.params, **self.tuned.params}, self.task).takes_categories

    def needs(self, cells: int = 0) -> Needs:
        """Return what a fit of it needs of a worker, on training rows with this many values."""
        patience = cells * _PATIENCE_A_CELL if cells >= _THREADS_FROM_CELLS and self.takes_idle_cores else None
        return Needs(self.entry.threads or 1, 0, self.entry.resources, patience)

    @property
    def gives_probabilities(self) -> bool:
        return hasattr(self.plain(seed=0), "predict_proba")

    @property
    def gives_scores(self) -> bool:
        return self.gives_probabilities or hasattr(self.plain(seed=0), "decision_function")

    @property
    def predicts_likeliest(self) -> bool:
        """Whether the class that it predicts is known to be the one with the highest probability."""
        return self.is_known_estimator and self.output is None

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.entry.estimator, str) and self.entry.estimator in BUILT_IN[self.task]

    @property
    def reads_text(self) -> bool:
        """Whether it may read the words in a text value. Other algorithms treat text only as a category."""
        if self.is_built_in:
            return False
        estimator = build(self.entry.estimator, self.entry.params, self.task)
        if isinstance(estimator, LightGBM | XGBoost):
            return False
        return self.entry.preprocess == "none" or with_encoding(estimator) is estimator

    def features(self, of_table: Iterable[str]) -> list[str]:
        """Return those of the table's features that it gets, in the table's order."""
        excluded = set(self.entry.exclude)
        included = None if self.entry.include is None else set(self.entry.include)
        return [name for name in of_table if name not in excluded and (included is None or name in included)]

    def inputs(self, of_table: Iterable[str]) -> list[str]:
        """Return the columns that it is trained on and predicts from: its features, and then any exposure."""
        return self.features(of_table) + ([self.output.column] if isinstance(self.output, Exposure) else [])

    def including(self, features: Sequence[str]) -> Self:
        """Return the algorithm with these features as its own `include`."""
        entry = self.entry.model_copy(update={"include": tuple(features), "exclude": ()})
        return self._changed(entry=entry, plain_key=seeds.digest(self.plain_key, "include", features))

    def holding_constant(self, features: Sequence[str]) -> Self:
        """Return the algorithm with these features held constant: it gets their columns, but cannot learn from them."""
        return self._changed(constant=tuple(features), plain_key=seeds.digest(self.plain_key, "constant", features))

    def _changed(self, **changes: Any) -> Self:
        variants = {place: replace(variant, **changes) for place, variant in self.variants.items()}
        return replace(self, **changes, variants=variants)

    def with_labels(self, labels: tuple[Any, Any] | None) -> Self:
        """Return the algorithm for a table with this negative and this positive class."""
        if labels is None or (self.is_built_in and not self.entry.params):  # these treat both classes alike
            return self
        return replace(self, labels=labels, plain_key=seeds.digest(self.plain_key, "labels", labels))

    def plain(self, seed: int, index: int = 0, *, with_settings: bool = False) -> Any:
        """Return the estimator with its preprocessing. Seeds ignore the name, so that renaming changes no score."""
        params = {**self.objective, **self.entry.params, **self.tuned.params} if with_settings else self.entry.params
        estimator = build(self.entry.estimator, params, self.task)
        if hasattr(estimator, "get_params"):
            unseeded = {
                name: seeds.random_state(seed, "fit", name, index)
                for name, value in estimator.get_params(deep=True).items()
                if name.rpartition("__")[2] == "random_state" and value is None
            }
            if unseeded:
                estimator.set_params(**unseeded)
        booster_seed = seeds.random_state(seed, "fit", "booster", index)
        for part in parts(estimator):
            if wrapper := wrapper_for(part):
                part.set_params(**wrapper.settings(part.get_params(), booster_seed))
        if self.entry.preprocess == "auto":
            estimator = with_encoding(estimator)
        # Our learners treat both classes alike, and the feature tests must see their `feature_score`.
        if self.labels is None or hasattr(estimator, "feature_score"):
            return estimator
        return with_positive_as_one(estimator, *self.labels)

    def estimator(self, seed: int, index: int) -> Any:
        """Return the estimator with its preprocessing and, if the algorithm selects features, with its selector."""
        estimator = self.plain(seed, index, with_settings=True)
        if self.selection is None:
            return estimator
        plain = self.plain(seed, index)
        permutations, alpha, test = self.selection
        state = seeds.random_state(seed, "select", index=index)
        selector = RandomizationSelector(plain, n_permutations=permutations, alpha=alpha, test=test, random_state=state)
        return Pipeline([("select", selector), ("model", PriorIfEmpty(estimator, str(self.task)))])


def roster(config: Config, task: Task) -> list[Algorithm]:
    """Build each algorithm once, so that a mistake in it is refused before any training."""
    named = entries(config, task)
    tests = config.feature_tests or FeatureTestConfig()
    selection = (tests.permutations, config.alpha, tests.test)
    if not all(name.strip() for name in named):
        raise InputError("algorithms: a name cannot be empty.")
    return [from_entry(name, entry, task, selection if entry.select else None) for name, entry in named.items()]


def for_target(algorithms: Sequence[Algorithm], schema: Schema, positive: str | None) -> list[Algorithm]:
    """Return the algorithms with their positive class set. Refuse a parameter that does not suit the classes."""
    labels = None
    if positive is not None and len(schema.classes) == 2:
        index = schema.classes.index(positive)
        labels = tuple(as_labels(schema, np.array([1 - index, index])).tolist())
    labelled = [algorithm.with_labels(labels) for algorithm in algorithms]
    for algorithm in labelled:
        entry = algorithm.entry
        with naming(algorithm.name):
            check_boosters(build(entry.estimator, entry.params, algorithm.task), entry.params, len(schema.classes))
            algorithm.plain(seed=0)
    return labelled


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Prefix any InputError with the algorithm's name."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they may quote its params; workers ignore them too
            yield
    except InputError as error:
        error.args = (f"Algorithm {name!r}: {error}",)
        raise


def baseline(task: Task, quantile: float | None, constant: Any) -> Algorithm:
    """Return the model that uses no features: `constant` if given, else the majority class, the mean or a quantile."""
    if task == Task.REGRESSION:
        strategy = "constant" if constant is not None else "mean" if quantile is None else "quantile"
        estimator = DummyRegressor(strategy=strategy, quantile=quantile, constant=constant)
    else:
        estimator = DummyClassifier() if constant is None else DummyClassifier(strategy="constant", constant=[constant])
    return from_entry(BASELINE, AlgorithmConfig(estimator=estimator, preprocess="none"), task, selection=None)


def twins(algorithms: list[Algorithm]) -> dict[str, str]:
    """Map each algorithm with `select` to the one in the run that differs from it only by not selecting."""
    plain = {algorithm.plain_key: algorithm.name for algorithm in reversed(algorithms) if not algorithm.selection}
    return {a.name: plain[a.plain_key] for a in algorithms if a.selection and a.plain_key in plain}


def _forwarded_parameters(estimator: Any) -> list[str]:
    """Return the LightGBM parameters that take effect only because we forward them.

    They are part of an algorithm's key, so that a stored run in which they had no effect cannot export a model that
    it never scored.
    """
    boosters = (part for part in parts(estimator) if wrapper_for(part) is LightGBM)
    return [name for booster in boosters for name in lightgbm_parameters.forwarded(booster.get_params())]


def from_entry(name: str, entry: AlgorithmConfig, task: Task, selection: tuple[int, float, Any] | None) -> Algorithm:
    """Return the algorithm for one config entry. `selection` holds its settings for feature selection, if any."""
    estimator = name if entry.estimator is None else entry.estimator
    with naming(name):
        built = build(estimator, entry.params, task)
        check_boosters(built, entry.params, classes=None)
        is_live = hasattr(estimator, "fit") and not isinstance(estimator, type)
        notices = pretrained_notices(name, [as_given(estimator, entry.params, task), estimator if is_live else None])
        if is_live:
            estimator = unfitted(estimator)  # a fitted one would carry its training rows into every task
        description, sources = identify(built)
        if isinstance(estimator, str) and estimator not in (*BUILT_IN[task], *BOOSTERS):
            sources |= identify(resolve(estimator))[1]  # a factory function's own module counts too
        key = seeds.digest(description, sources, entry.preprocess)
        if forwarded := _forwarded_parameters(built):
            key = seeds.digest(key, forwarded)
    if entry.include is not None or entry.exclude:
        key = seeds.digest(key, sorted(entry.include or ()), sorted(entry.exclude))
    entry = entry.model_copy(update={"estimator": estimator})
    algorithm = Algorithm(name, entry, task, key, sources, selection, tuple(notices))
    is_plain_booster = isinstance(built, Booster) and built.is_library_class
    return replace(algorithm, is_known_estimator=algorithm.is_built_in or is_plain_booster)


def by_features(algorithms: Iterable[Algorithm], of_table: Iterable[str]) -> dict[tuple[str, ...], list[Algorithm]]:
    """Group the algorithms by those of the table's features that they get."""
    grouped: dict[tuple[str, ...], list[Algorithm]] = {}
    for algorithm in algorithms:
        grouped.setdefault(tuple(algorithm.features(of_table)), []).append(algorithm)
    return grouped
