"""Detecting predictions of a rate, where the target's own total over each row's exposure was expected."""

from collections.abc import Iterable, Iterator

import numpy as np

from mcpbench.errors import listing
from mcpbench.metrics.metric import Metric
from mcpbench.notices import Code, Notice
from mcpbench.sources.schema import Schema
from mcpbench.trained.stream import PredictedRows

_USUAL_BIAS = 0.05  # of a model's total, as a share of the target's
_STANDARD_ERRORS = 3


def rate_notices(rows: PredictedRows, names: Iterable[str], schema: Schema, metric: Metric) -> Iterator[Notice]:
    """Warn of models whose total matches the target's only once each prediction is multiplied by its exposure.

    The total of predicted quantiles need not match, so nothing can be said of those.
    """
    if schema.exposure is None or metric.baseline_quantile is not None:
        return
    weights = rows.carried.get("weight", np.ones(len(rows)))
    if (total := weights @ rows.actual) <= 0:
        return
    rates = []
    for name in names:
        predicted = rows.predictions[name].predicted
        multiplied = predicted * rows.carried["exposure"]
        noise = _STANDARD_ERRORS * np.linalg.norm(weights * (rows.actual - multiplied)) / total
        with np.errstate(all="ignore"):
            off_as_given, off_as_rate = np.abs(np.log(np.array([predicted, multiplied]) @ weights / total))
        if off_as_given > max(_USUAL_BIAS, noise) and off_as_rate < min(off_as_given / 2, _USUAL_BIAS + noise):
            rates.append(name)
    if rates:
        yield Notice(
            Code.PREDICTS_RATES,
            f"The predictions of {listing(rates)} add up to the total of {schema.target!r} only when they are "
            f"multiplied by {schema.exposure!r}, so they seem to be rates. They were judged as they are, as totals. If "
            f"they are rates, multiply them by {schema.exposure!r} and give the result as a column.",
            about=tuple(rates),
        )
