from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.metrics import brier_score_loss

from mcpbench.analyses.calibration import check_calibration
from mcpbench.commands.run.execute import open_session
from mcpbench.commands.run.job import prepare
from mcpbench.commands.run.profile import profile_table
from mcpbench.evaluation.evaluate import Candidate, EvaluationRequest, by_name, evaluate
from mcpbench.evaluation.final import EXTRAS, measure_row_errors
from mcpbench.evaluation.fit_unit import BlockScore, FitResult
from mcpbench.evaluation.predictions import as_arrays
from mcpbench.execution.failure import blame_algorithm
from mcpbench.execution.units import Output
from tests.support.tables import config

pytestmark = pytest.mark.quick
ALGORITHMS = {"bayes": "sklearn.naive_bayes.GaussianNB", "linear": "linear"}


@pytest.fixture(scope="module")
def stage(data, in_process, tmp_path_factory):
    """An experiment with three folds, its session, and the evaluation of both algorithms on those folds."""
    algorithms = {name: {"estimator": estimator} for name, estimator in ALGORITHMS.items()}
    settings = config(data, algorithms=algorithms, metric="brier")
    job = prepare(settings, {}, out=tmp_path_factory.mktemp("evaluate") / "run", scheduler=in_process)
    with open_session(job, job.out.work, lambda *progress: None) as session:
        experiment = profile_table(job, session).cut(session)
        request = EvaluationRequest(experiment.final, by_name(experiment.algorithms), EXTRAS)
        yield experiment, session, request, *evaluate(experiment, session.runner("Fitting"), request)


def brier_scores(fold):
    actual = fold.rows().y == "yes"
    return {name: float(brier_score_loss(actual, fold.read(name).ranking[:, 1])) for name in fold.units}


def test_stored_predictions_give_the_scores_of_their_folds(stage):
    _, session, _, evaluation = stage
    folds = evaluation.predictions.map(session.runner("Reading"), brier_scores, dict[str, float], "brier")
    for name in ALGORITHMS:
        assert [fold[name] for fold in folds] == pytest.approx(evaluation.values(name, "brier"))


def test_splits_that_are_evaluated_in_rounds_join_to_the_whole(stage):
    experiment, session, request, whole = stage
    rounds = [{"bayes": range(1), "linear": range(2)}, {"bayes": range(1, 3), "linear": range(2, 3)}]
    first, rest = (evaluate(experiment, session.runner("Fitting"), replace(request, splits=s))[0] for s in rounds)
    assert [list(fold.units) for fold in first.predictions.folds] == [["bayes", "linear"], ["linear"]]
    assert first.followed_by(rest) == whole


def average(members, blocks, scoring, split, extras):
    """Do the work of a candidate that fits nothing, and averages its members' stored probabilities."""
    fold = members.folds[split.place]
    parts = [fold.read(name) for name in fold.units]
    probabilities = np.mean([part.ranking for part in parts], axis=0)
    blend = replace(parts[0], predicted=probabilities.argmax(axis=1), ranking=probabilities)
    score = BlockScore(split.place, scoring.measure(blend), 0.0)
    return Output(FitResult(0, 0.0, 0.0, [score], None), as_arrays(split.place, blend, None))


def candidate(name, work):
    return Candidate(name, name, None, lambda *arguments: partial(work, *arguments))


def test_a_candidate_that_is_derived_from_others_is_analysed_like_them(stage):
    experiment, session, request, members = stage
    runner = session.runner("Blending")
    candidates = {**request.candidates, "blend": candidate("blend", partial(average, members.predictions))}
    (evaluation,) = evaluate(experiment, runner, replace(request, candidates=candidates))
    # The Brier score is convex, so a blend does better than its members do on average.
    assert (evaluation.matrix("blend", "brier") < evaluation.scores("brier").values[[0, 2]].mean(axis=0)).all()
    assert list(check_calibration(experiment, session, evaluation).calibration["algorithms"]) == evaluation.names
    for errors in measure_row_errors(experiment, runner, evaluation.predictions):
        assert 0 < errors.of("blend", "linear") < errors.of("bayes", "linear")


def fail_on_folds(blocks, scoring, split, extras):
    with blame_algorithm():
        if split.in_table_order:
            raise ValueError("too many rows")
    return Output(FitResult(0, 0.0, 0.0, [BlockScore(split.place, {"brier": 0.1}, 0.0)], None))


def test_a_failure_drops_a_candidate_from_its_own_request_and_from_all_only_in_the_first(stage):
    experiment, session, _, _ = stage
    candidates = {"frail": candidate("frail", fail_on_folds)}
    on_blocks = EvaluationRequest(experiment.blocks, candidates)
    on_folds = EvaluationRequest(experiment.final, candidates, where=" (fold {})")
    blocks, folds = evaluate(experiment, session.runner("Fitting"), on_blocks, on_folds)
    assert (blocks.names, folds.names) == (["frail"], [])
    assert folds.failures["frail"].cause.endswith(" (fold 1)")
    folds, blocks = evaluate(experiment, session.runner("Fitting"), on_folds, on_blocks)
    assert (blocks.names, blocks.failures) == ([], {})
