"""Permutation importance: which features an algorithm's predictions depend on most.

A feature's importance is the mean squared change in the predictions for test rows when its values are replaced by those
of random training rows. No prediction is scored, so it is steady on few rows and is the same under every metric. It
describes one model, and tests nothing.
"""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mcpbench import seeds
from mcpbench.algorithms.blend import Blend
from mcpbench.algorithms.roster import Algorithm
from mcpbench.evaluation.experiment import Experiment
from mcpbench.evaluation.fit_unit import Extras, Fit
from mcpbench.evaluation.session import Session
from mcpbench.execution.cluster import Submission
from mcpbench.execution.failure import Failure, blame_algorithm
from mcpbench.execution.units import Output, Unit
from mcpbench.partition.partition import Partition
from mcpbench.partition.store.load import Rows

STAGE = "Ranking features"
LOADED_ROWS = 20_000  # to train on, and to draw test rows from
MOST_FEATURES = 2000
TEST_ROWS = (50, 1000)  # the fewest and the most
_LEAST_PREDICTIONS = 10_000  # a larger table allows one for each of its test rows, as its own comparison made
_CELLS_A_CALL = 2_000_000
_MOST_STORED = 20


def rank_features(experiment: Experiment, session: Session, name: str, partition: Partition) -> dict[str, float]:
    """Return the most important features of an algorithm, each with its share of the total, largest first.

    The model is fitted on a sample of the partition's last training set. A blend's members are measured side by side,
    and count by their weights. The result is empty if a fit fails or the table is too wide.
    """
    algorithm = experiment.algorithm(name)
    weighted = [(algorithm, 1.0)]
    if isinstance(algorithm, Blend):
        weighted = list(zip(algorithm.members, algorithm.weights, strict=True))
    features = len(partition.schema.features)
    if features > MOST_FEATURES:
        return {}
    test_rows = int(np.clip(max(_LEAST_PREDICTIONS, partition.test_rows) // features, *TEST_ROWS))
    tasks = [_task(experiment, member, partition, test_rows) for member, _ in weighted]
    total: Counter[str] = Counter()
    for outcome, (_, weight) in zip(session.runner(STAGE).run_in_order(tasks), weighted, strict=True):
        if isinstance(outcome, Failure):
            return {}
        total.update({feature: weight * change for feature, change in outcome.items() if change > 0})
    return {feature: change / total.total() for feature, change in total.most_common(_MOST_STORED)}


def _task(
    experiment: Experiment, algorithm: Algorithm, partition: Partition, test_rows: int
) -> Submission[dict[str, float]]:
    stored = partition.stored
    split = partition.splits[-1].capped(stored.sizes, LOADED_ROWS)
    split = replace(split, tests=(split.tests[0]._replace(rows=LOADED_ROWS),))
    fit = Fit(algorithm, stored, experiment.scoring, split, Extras())
    key = seeds.digest(experiment.key, stored.store.name, algorithm.key, experiment.scoring.key, vars(split), test_rows)
    unit = Unit(experiment.work / "importance", key, dict[str, float], partial(_mean_changes, fit, test_rows))
    return Submission(unit, algorithm.timeout, subject=algorithm.name, needs=algorithm.needs())


def _mean_changes(fit: Fit, test_rows: int) -> Output[dict[str, float]]:
    """Fit the model, and return the mean squared change in its predictions when each feature is shuffled."""
    algorithm = fit.algorithm
    model = fit.train()[0].model
    features = algorithm.features(fit.blocks.schema.features)
    columns = algorithm.inputs(features)
    draw = partial(
        _draw, size=test_rows, rng=seeds.generator(fit.blocks.seed, "importance"), by_class=bool(fit.scoring.classes)
    )
    rows = draw(fit.blocks.load_test(fit.split, columns))
    shuffled = draw(fit.blocks.load_train(fit.split, columns)).X  # a column may be constant in one period's test rows

    def predict(tables: list[pd.DataFrame]) -> np.ndarray:
        """Return an array of tables by rows by outputs. Tables are joined, since each call has a fixed cost."""
        X = pd.concat(tables, ignore_index=True)
        with blame_algorithm():
            made, _ = fit.scoring.predict(model, X, np.tile(rows.y, len(tables)), argmax=algorithm.predicts_likeliest)
        outputs = made.predicted if made.ranking is None else made.ranking
        if fit.scoring.classes and made.ranking is None:
            outputs = np.eye(len(fit.scoring.classes))[outputs]
        return outputs.reshape(len(tables), len(rows.y), -1)

    def with_shuffled(feature: str) -> pd.DataFrame:
        table = rows.X.copy(deep=False)
        table[feature] = shuffled[feature]
        return table

    unchanged = predict([rows.X])
    at_once = max(1, _CELLS_A_CALL // (len(rows.y) * (len(features) + len(fit.scoring.classes))))
    changes: list[float] = []
    for start in range(0, len(features), at_once):
        changed = predict(list(map(with_shuffled, features[start : start + at_once])))
        changes += np.square(changed - unchanged).mean(axis=(1, 2)).tolist()
    return Output(dict(zip(features, changes, strict=True)))


def _draw(rows: Rows, size: int, rng: np.random.Generator, *, by_class: bool) -> Rows:
    """Draw rows by their weights. Each class gets an equal share, or a column that marks a rare one would be missed."""
    chances = pd.Series(1.0 if rows.weight is None else rows.weight, range(len(rows.y)))
    if by_class:
        chances /= chances.groupby(rows.y).transform("sum")
    return rows.take(rng.choice(len(rows.y), size, p=chances / chances.sum()))
