"""Permutation importance: which features an algorithm's predictions depend on most.

A feature's importance is the mean squared change in the predictions when its values are shuffled among the test rows.
That needs no target, so it is steady on few rows and is the same under every metric. It describes one model, and tests
nothing.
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

STAGE = "Ranking features"
TRAIN_ROWS = 20_000
TEST_ROWS = 1000
FEWEST_TEST_ROWS = 50
MOST_CELLS = 200_000_000  # to predict in all, which grows with the square of the number of features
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
    test_rows = min(TEST_ROWS, MOST_CELLS // len(partition.schema.features) ** 2)
    if test_rows < FEWEST_TEST_ROWS:
        return {}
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
    split = partition.splits[-1].capped(stored.sizes, TRAIN_ROWS)
    split = replace(split, tests=(split.tests[0]._replace(rows=test_rows),))
    fit = Fit(algorithm, stored, experiment.scoring, split, Extras())
    key = seeds.digest(experiment.key, stored.store.name, algorithm.key, experiment.scoring.key, vars(split))
    unit = Unit(experiment.work / "importance", key, dict[str, float], partial(_mean_changes, fit, test_rows))
    return Submission(unit, algorithm.timeout, subject=algorithm.name, needs=algorithm.needs())


def _mean_changes(fit: Fit, test_rows: int) -> Output[dict[str, float]]:
    """Fit the model, and return the mean squared change in its predictions when each feature is shuffled."""
    algorithm = fit.algorithm
    model = fit.train()[0].model
    features = algorithm.features(fit.blocks.schema.features)
    rows = fit.blocks.load_test(fit.split, algorithm.inputs(features))
    rng = seeds.generator(fit.blocks.seed, "importance")
    rows = rows.take(rng.permutation(len(rows.y))[:test_rows])
    shuffled = rows.X.take(rng.permutation(len(rows.y))).reset_index(drop=True)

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
        changes += np.average(np.square(changed - unchanged).mean(axis=2), axis=1, weights=rows.weight).tolist()
    return Output(dict(zip(features, changes, strict=True)))
