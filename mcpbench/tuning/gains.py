"""What tuning and blending gained, measured on the final's test rows, which had no part in either."""

from dataclasses import replace
from typing import NamedTuple

from mcpbench.config.tuning import BLEND
from mcpbench.evaluation.final import run_final
from mcpbench.evaluation.session import Session
from mcpbench.stats.intervals.folds import Interval
from mcpbench.summary import Gain
from mcpbench.tuning.stage import Tuned
from mcpbench.utils.strict_json import strict
from mcpbench.verdict.evidence import Lead

STAGE = "Fitting the defaults"
_DEFAULTS = " with its defaults"


class Gains(NamedTuple):
    """One algorithm's gains, as far as they were measured."""

    over_defaults: Gain | None = None
    over_best: Gain | None = None


def gains_over_defaults(tuned: Tuned, session: Session, name: str, *, with_blend: bool) -> dict[str, Gain]:
    """Fit an algorithm's defaults on every fold, and return the lead of its tuned form, and perhaps of the blend.

    Alpha is shared among the tuned algorithms, since a reader looks at the best of them.
    """
    experiment = tuned.experiment
    names = [name, BLEND] if with_blend else [name]
    defaults = replace(tuned.defaults[name], name=name + _DEFAULTS)
    algorithms = [*map(experiment.algorithm, names), defaults]
    final = run_final(replace(experiment, algorithms=algorithms), session.as_one_stage(STAGE), (), {})
    if final is None or defaults.name not in final.names:
        return {}
    leads = {own: final.race.lead(own, defaults.name, len(tuned.defaults)) for own in names if own in final.names}
    return {own: as_gain(lead, name) for own, lead in leads.items()}


def as_gain(lead: Interval | Lead, over: str) -> Gain:
    return strict(Gain(over=over, gain=lead.gap, low=lead.low, high=lead.high))
