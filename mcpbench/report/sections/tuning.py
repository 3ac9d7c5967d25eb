"""The section on tuning and blending: each algorithm's gain, and its chosen settings as config to paste."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from mcpbench.limits import FEWEST_TRIALS
from mcpbench.report.config_text import as_yaml
from mcpbench.report.figures.bars import Axis
from mcpbench.report.numbers import Scale
from mcpbench.report.verdict.tuning import blend_weights, search_method, tuned_algorithms
from mcpbench.summary import Gain, Summary, Tuning

PASTE_NOTE = (
    "These are the settings that are exported. Use them as config on new rows: on this table, a run with them would "
    "test on rows that chose them."
)


class TunedRow(NamedTuple):
    algorithm: str
    trials: int
    best_trial: int | None
    state: str
    gain: Gain | None
    weight: float | None


@dataclass(frozen=True)
class TuningSection:
    method: str
    rows: list[TunedRow]
    axis: Axis
    tick: Callable[[float], str]
    has_blend: bool
    config: str  # as YAML; empty if nothing was tuned
    note: str = PASTE_NOTE


def tuning_section(summary: Summary) -> TuningSection | None:
    """Return the section, or None if nothing was tuned or blended."""
    if not (method := search_method(summary)):
        return None
    weights = blend_weights(summary)
    rows = [
        TunedRow(name, own["trials"], own.get("best_trial"), _state(own), own.get("over_defaults"), weights.get(name))
        for name, own in tuned_algorithms(summary).items()
    ]
    gains = [row.gain for row in rows if row.gain]
    axis = Axis.covering([0.0, *(end for gain in gains for end in (gain["low"], gain["gain"], gain["high"]))])
    return TuningSection(
        method, rows, axis, partial(Scale.of(summary).tick, gap=True), bool(weights), chosen_config(summary)
    )


def _state(tuning: Tuning) -> str:
    if "best_trial" not in tuning:
        return "every trial failed"
    if not tuning.get("is_improving"):
        return "hardly improving"
    return "still improving" if tuning["trials"] >= FEWEST_TRIALS else "too few trials to tell"


def chosen_config(summary: Summary) -> str:
    """Return each tuned algorithm's entry, with the chosen settings among its `params`."""
    given: Any = summary["details"]["config"].get("algorithms", {})
    full_names = summary["details"].get("full_names", {})
    tuned = {full_names.get(label, label): own for label, own in tuned_algorithms(summary).items()}
    entries = {name: _entry(given[name], own["params"]) for name, own in tuned.items()}
    return as_yaml({"algorithms": entries}, compact=True) if entries else ""


def _entry(given: Mapping[str, Any], chosen: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: given[key] for key in ("select", "timeout", "include", "exclude") if given.get(key)}
    kept |= {"preprocess": "none"} if given["preprocess"] == "none" else {}
    return {"estimator": given["estimator"], "params": {**given["params"], **chosen}, **kept, "tune": False}
