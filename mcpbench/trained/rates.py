"""Detecting predictions of a rate, where the target's own total over each row's exposure was expected."""

from collections.abc import Iterable, Iterator

import numpy as np

from mcpbench.metrics.metric import Metric
from mcpbench.notices import Code, Notice
from mcpbench.portable.text import listing
from mcpbench.sources.schema import Schema
from mcpbench.trained.stream import PredictedRows

_USUAL_BIAS = 0.05  # of a model's total, as a share of the target's
_STANDARD_ERRORS = 3


def rate_notices(rows: PredictedRows, names: Iterable[str], schema: Schema, metric: Metric) -> Iterator[Notice]:
    """Warn of models whose total matches the target's only once each prediction is multiplied by its exposure.

    Short and long exposures are added up apart, since a model that is merely biased can match the overall total by
    chance. The total of predicted quantiles need not match, so nothing can be said of those.
    """
    if schema.exposure is None or metric.baseline_quantile is not None:
        return
    weights = rows.carried.get("weight", np.ones(len(rows)))
    exposure = rows.carried["exposure"]
    is_long = exposure > np.median(exposure)
    halves = np.array([~is_long, is_long]) * weights
    halves = halves[halves @ rows.actual > 0]
    totals = halves @ rows.actual
    rates = []
    for name in names if len(totals) else ():
        predicted = rows.predictions[name].predicted
        noise = _STANDARD_ERRORS * np.linalg.norm(halves * (rows.actual - predicted * exposure), axis=1) / totals
        with np.errstate(all="ignore"):
            as_given, as_rate = (np.abs(np.log(halves @ own / totals)) for own in (predicted, predicted * exposure))
        is_off = (as_given > np.maximum(_USUAL_BIAS, noise)).any()
        if is_off and as_rate.max() < as_given.max() / 2 and (as_rate < _USUAL_BIAS + noise).all():
            rates.append(name)
    if rates:
        yield Notice(
            Code.PREDICTS_RATES,
            f"The predictions of {listing(rates)} add up to the total of {schema.target!r} only when they are "
            f"multiplied by {schema.exposure!r}, so they seem to be rates. They were judged as they are, as totals. If "
            f"they are rates, multiply them by {schema.exposure!r} and give the result as a column.",
            about=tuple(rates),
        )
