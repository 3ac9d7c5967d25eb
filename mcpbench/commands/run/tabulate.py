"""Listing what the stages returned as the rows of the run folder's tables. Nothing here starts work."""

from collections import Counter
from collections.abc import Iterator

from mcpbench.commands.run.summarize import StageResults
from mcpbench.commands.run.tuning import trial_rows
from mcpbench.evaluation.evaluate import Evaluation
from mcpbench.run_folder.tables import ConfusionRow, FeatureRow, LossRow, ScoreRow, Tables, label, make_tables
from mcpbench.summary import Summary


def tabulate(summary: Summary, stages: StageResults) -> Tables:
    """Return every table of a run."""
    main = stages.fits.main
    curve = stages.fits.curve
    final = stages.final
    classes = stages.experiment.scoring.classes
    if final and summary["details"]["curve"] and not final.partition.periods:
        sizes = [size.train_rows for size in (main, *curve)]
        curve = [*curve, *(step for step in (*final.smaller, final) if step.train_rows not in sizes)]
    return make_tables(
        summary,
        scores=_scores(main),
        curves=[row for size in curve for row in _scores(size)],
        final=list(_scores(final)) if final else [],
        confusion=(
            ConfusionRow(name, label(place), label(test.place), classes[actual], classes[predicted], rows)
            for name in main.names
            for place, result in enumerate(main.results[name])
            for test in result.tests
            for actual, predicted, rows in test.confusion
        ),
        features=_features(stages),
        trials=trial_rows(stages.tuned),
        bias_variance=(LossRow(name, p.metric, p.loss, p.bias, p.variance) for name, p in stages.losses.items()),
    )


def _scores(evaluation: Evaluation) -> Iterator[ScoreRow]:
    for name in evaluation.names:
        for place, result in enumerate(evaluation.results[name]):
            for test in result.tests:
                where = (name, label(place), label(test.place), evaluation.train_rows)
                seconds = (result.fit_seconds, test.predict_seconds)
                for metric, value in sorted(test.values.items()):
                    yield ScoreRow(*where, metric, value, *seconds)


def _features(stages: StageResults) -> Iterator[FeatureRow]:
    """Yield a row for each feature of each algorithm that was tested or that selects."""
    for name in stages.scored:
        results = stages.fits.main.results.get(name) or (stages.final.results[name] if stages.final else ())
        test = stages.findings.get(name)
        selects = results[0].kept is not None
        kept = Counter(index for result in results for index in result.kept or ())
        tested = {feature: index for index, feature in enumerate(test.features)} if test else {}
        own = stages.experiment.algorithm(name).features(stages.experiment.blocks.schema.features)
        for index, feature in enumerate(own if test or selects else ()):
            row = FeatureRow(name, feature, kept_fraction=kept[index] / len(results) if selects else None)
            if test:
                i = tested[feature]
                row = row._replace(score=test.score[i], effect_size=test.effect_size[i], p_raw=test.p_raw[i])
                row = row._replace(p=test.p[i], at_floor=test.at_floor[i], selected=test.selected[i])
            yield row
