"""Listing what the stages returned as the rows of the run folder's tables. Nothing here starts work."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from mcpbench.commands.run.summarize import Outcomes
from mcpbench.evaluation.fit_unit import FitResult
from mcpbench.run_folder.tables import ConfusionRow, FeatureRow, LossRow, ScoreRow, Tables, label, make_tables
from mcpbench.summary import Summary


def tabulate(summary: Summary, outcomes: Outcomes) -> Tables:
    """Every table of a run."""
    main, classes = outcomes.fits.main, outcomes.experiment.scoring.classes
    sizes, played, cut = outcomes.fits.curve, outcomes.played, outcomes.experiment.final
    curves = [row for size in sizes for row in _scores(size.results, size.names, size.splits.train_rows)]
    final = list(_scores(played.results, played.race.names, cut.splits.train_rows)) if played and cut else []
    on_curve = (
        cut and not cut.periods and all(size.splits.train_rows != cut.splits.train_rows for size in (main, *sizes))
    )
    return make_tables(
        summary,
        scores=_scores(main.results, main.names, main.splits.train_rows),
        curves=[*curves, *(final if summary["details"]["curve"] and on_curve else ())],
        final=final,
        confusion=(
            ConfusionRow(name, label(place), label(test.place), classes[actual], classes[predicted], rows)
            for name in main.names
            for place, result in enumerate(main.results[name])
            for test in result.tests
            for actual, predicted, rows in test.confusion
        ),
        features=_features(outcomes),
        bias_variance=(LossRow(name, p.metric, p.loss, p.bias, p.variance) for name, p in outcomes.losses.items()),
    )


def _scores(results: Mapping[str, Sequence[FitResult]], names: Sequence[str], train_rows: int) -> Iterator[ScoreRow]:
    for name in names:
        for place, result in enumerate(results[name]):
            for test in result.tests:
                where, seconds = (name, label(place), label(test.place)), (result.fit_seconds, test.predict_seconds)
                for metric, value in sorted(test.values.items()):
                    yield ScoreRow(*where, train_rows, metric, value, *seconds)


def _features(outcomes: Outcomes) -> Iterator[FeatureRow]:
    """A row for each feature of each algorithm that was tested or that selects."""
    main, findings = outcomes.fits.main, outcomes.findings
    for name in outcomes.scored:
        results = main.results.get(name) or (outcomes.played.results[name] if outcomes.played else ())
        found = findings.get(name)
        selects = results[0].kept is not None
        kept = Counter(index for result in results for index in result.kept or ())
        tested = {feature: index for index, feature in enumerate(found.features)} if found else {}
        own = outcomes.experiment.algorithm(name).features(outcomes.experiment.blocks.schema.features)
        for index, feature in enumerate(own if found or selects else ()):
            row = FeatureRow(name, feature, kept_fraction=kept[index] / len(results) if selects else None)
            if found:
                i = tested[feature]
                row = row._replace(score=found.score[i], effect_size=found.effect_size[i], p_raw=found.p_raw[i])
                row = row._replace(p=found.p[i], at_floor=found.at_floor[i], selected=found.selected[i])
            yield row
